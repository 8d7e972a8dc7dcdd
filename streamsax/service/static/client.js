// The streamsax client for browsers and Node. It imports nothing, so this one file can be copied anywhere.

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 3000;
const PATIENCE_MS = 10_000;
const WAITING_CHARACTERS = 8 << 20;
const PLACES_A_MESSAGE = 2000;
// After these errors the server hangs up, for the client to come back.
const PASSING_ERRORS = ["reset", "stalled", "store", "internal"];

/** What another try cannot mend. `status` is that of HTTP, if there is one: 401 asks for a token. */
export class StreamsaxError extends Error {
  name = "StreamsaxError";

  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The server's answer to `/streams`. `name` is a wildcard, and `search` holds words to find in names. */
export async function streams(server, { name, search, limit, token, signal } = {}) {
  checkToken(token);
  const url = new URL("streams", String(server).replace(/\/?$/, "/"));
  return (await ask(withParameters(url, { name, search, limit }), token, signal)).json();
}

/**
 * Follow `ws://HOST:PORT/subscribe/PATTERN`, with `for await`, until the loop is left or `signal` aborts.
 * It resumes after a break with nothing lost or repeated. `start` is the wire's `from`. `timeout` bounds
 * the first connection, in seconds. `onStatus` hears "connected" and "disconnected".
 */
export async function* subscribe(url, options = {}) {
  const { start, epoch, means, cuts, match, channel, token, signal, timeout = 10, onStatus } = options;
  checkToken(token);
  const given = { from: start, epoch, means: means ? 1 : null, cuts: cuts ? 1 : null, match, channel };
  const target = withParameters(subscriptionUrl(url), { ...given, resume: 1 });
  const places = new Places();
  let giveUpAt = Date.now() + 1000 * timeout;
  let pause = FIRST_PAUSE_MS;
  let status;
  const report = (news) => status !== news && onStatus?.((status = news));

  while (!signal?.aborted) {
    if (places.areComplete) for (const name of ["from", "epoch"]) target.searchParams.delete(name);
    const link = new Link(target, token, places.messages(), signal);
    const began = Date.now();
    try {
      for (let text; (text = await link.receive()) !== undefined && !signal?.aborted;) {
        const message = JSON.parse(text);
        if (message.type === "error") {
          if (PASSING_ERRORS.includes(message.code)) continue;
          throw new StreamsaxError(message.message);
        }
        giveUpAt = Infinity;
        report("connected");
        if (places.note(message)) yield message;
      }
    } finally {
      link.close();
    }
    if (signal?.aborted || link.wasFull) continue;
    if (!link.hasOpened) await throwIfRefused(target, token, signal);
    if (signal?.aborted) return;
    if (Date.now() > giveUpAt) {
      const advice = "Is streamsax serve running? A page from elsewhere needs its --allow-origin.";
      throw new StreamsaxError(`cannot reach ${target.origin}. ${advice}`);
    }
    report("disconnected");
    if (Date.now() - began > LONGEST_PAUSE_MS) pause = FIRST_PAUSE_MS;
    await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random() / 2)));
    pause = Math.min(1.5 * pause, LONGEST_PAUSE_MS);
  }
}

/** One websocket, read one text at a time. */
class Link {
  hasOpened = false;
  /** Whether it hung up because its reader fell behind: a websocket has no other way to hold a sender up. */
  wasFull = false;
  #texts = [];
  #waiting = 0;
  #isQuiet = false;
  #isClosed = false;
  #wake;
  #socket;
  #watch;
  #signal;

  constructor(url, token, greetings, signal) {
    const secret = token && btoa(token).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    this.#socket = new WebSocket(url, secret ? ["streamsax", `token.${secret}`] : []);
    this.#socket.onopen = () => {
      this.hasOpened = true;
      for (const text of greetings) this.#socket.send(text);
    };
    this.#socket.onmessage = ({ data }) => this.#take(data);
    this.#socket.onclose = this.#socket.onerror = this.close;
    this.#signal = signal;
    signal?.addEventListener("abort", this.close);
    // A pulled cable closes nothing, and scripts cannot ping. So after a silence, see if the server is there.
    this.#watch = setInterval(() => {
      const health = new URL(url.href.replace(/\/subscribe\/.*/, "/health"));
      if (!this.hasOpened) this.close();
      else if (this.#isQuiet) ask(health).catch(() => this.#isQuiet && this.close());
      this.#isQuiet = true;
    }, PATIENCE_MS);
  }

  #take(text) {
    this.#isQuiet = false;
    if (this.#waiting > WAITING_CHARACTERS) {
      this.wasFull = true;
      return this.close();
    }
    this.#texts.push(text);
    this.#waiting += text.length;
    this.#wake?.();
  }

  /** The next text, or undefined once it is closed and all is read. */
  async receive() {
    if (!this.#texts.length && !this.#isClosed) await new Promise((resolve) => (this.#wake = resolve));
    const text = this.#texts.shift();
    this.#waiting -= text?.length ?? 0;
    return text;
  }

  close = () => {
    if (this.#isClosed) return;
    this.#isClosed = true;
    clearInterval(this.#watch);
    this.#signal?.removeEventListener("abort", this.close);
    this.#socket.onmessage = null;
    this.#socket.close();
    this.#wake?.();
  };
}

/** How far each stream has been read: its epoch, `seq` and `serial`. */
class Places {
  /** Whether any stream that is not among them must be new, and is to be read from its start. */
  areComplete = false;
  #byStream = new Map();

  /** Returns whether the message is news. */
  note(message) {
    const place = this.#byStream.get(message.stream);
    if (message.type === "subscribed") {
      this.areComplete = true;
      return false;
    }
    if (message.type === "stream") return this.#noteStream(place, message);
    if (!place) return true;
    if (message.type === "match") return this.#noteMatch(place, message);
    if (message.type === "deleted") this.#byStream.delete(message.stream);
    if (message.type === "symbols") place.seq = message.seq + message.symbols.length;
    if (message.type === "gap") place.seq = Math.max(place.seq, message.next);
    place.serial = message.serial ?? place.serial;
    return true;
  }

  #noteStream(place, { seq, serial, ...rest }) {
    const description = JSON.stringify(rest);
    const isNews = place?.description !== description;
    const kept = isNews ? { description, epoch: rest.epoch, ends: new Map(), lastEnd: 0 } : place;
    this.#byStream.set(rest.stream, { ...kept, seq, serial });
    return isNews;
  }

  /** Matching resumes a look-back early, for matches that were under way, so some come again. */
  #noteMatch(place, { channel, seq, next, resume }) {
    if (next < place.lastEnd || seq < (place.ends.get(channel) ?? 0)) return false;
    place.ends.set(channel, next);
    Object.assign(place, { lastEnd: next, seq: Math.max(place.seq, resume), serial: null });
    return true;
  }

  /** What tells a server where to resume. */
  *messages() {
    const all = Array.from(this.#byStream, ([name, { epoch, seq, serial }]) => [name, [epoch, seq, serial]]);
    while (all.length) {
      yield JSON.stringify({ streams: Object.fromEntries(all.splice(0, PLACES_A_MESSAGE)), more: true });
    }
    yield JSON.stringify({ streams: {}, known: this.areComplete });
  }
}

function checkToken(token) {
  if (/[^ -~]/.test(token ?? "")) throw new StreamsaxError("a token must be printable ASCII", 401);
}

function subscriptionUrl(url) {
  const text = String(url).replace(/^http/, "ws");
  if (/^wss?:\/\/[^/@]+\/(.*\/)?subscribe\/./.test(text)) return new URL(text);
  throw new StreamsaxError("the URL must name a stream, as in ws://127.0.0.1:8765/subscribe/eeg");
}

function withParameters(url, parameters) {
  for (const [name, value] of Object.entries(parameters)) {
    if (value != null) url.searchParams.set(name, value);
  }
  return url;
}

/** A GET. It throws a StreamsaxError if it is refused, and another error if the server is out of reach. */
async function ask(url, token, signal) {
  const response = await fetch(url.href.replace(/^ws/, "http"), {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
  });
  if (response.ok) return response;
  const reason = (await response.text()).trim().slice(0, 1000);
  throw response.status < 500 ? new StreamsaxError(reason, response.status) : new Error(reason);
}

/** A websocket does not say why its handshake failed, so ask again by plain HTTP. 426 finds no fault. */
async function throwIfRefused(url, token, signal) {
  await ask(url, token, signal).catch((error) => {
    if (error instanceof StreamsaxError && error.status !== 426) throw error;
  });
}
