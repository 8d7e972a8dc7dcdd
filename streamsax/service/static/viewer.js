// One stream: it subscribes, keeps the view that the controls choose, and has the charts drawn.

import { SERVER, changeAddress, readAddress, subscriptionTo } from "./address.js";
import { StreamsaxError, streams, subscribe } from "./client.js";
import { drawCloseup } from "./closeup.js";
import { download } from "./csv.js";
import { Cursor } from "./cursor.js";
import { $, setText, showStatus } from "./dom.js";
import { count } from "./format.js";
import { faultsOf, showHealth } from "./health.js";
import { introduce, showNotice, spanFor } from "./intro.js";
import { paletteOf, readTheme } from "./paint.js";
import { BANK, bankOf, drawRaster, layOutRaster } from "./raster.js";
import { Recent, capacityFor } from "./recent.js";
import { showTallies } from "./tallies.js";

const FRAME_MS = 30;
const PANEL_MS = 500;
const TYPING_MS = 200;
// Segments back from the newest. The close-up can show more of them than the raster.
const LEAST_SEARCHED = 256;
const IDLE_SECONDS = 5;
const WAITING = "Waiting for this stream. It appears here once something is published to it.";

/** Until `access.signal` aborts. It throws if the token is refused. */
export async function showViewer(name, access) {
  $("name").textContent = name;
  showNotice("");
  if (name.includes("*")) return location.replace(`#search=${encodeURIComponent(name.replaceAll("*", " "))}`);
  try {
    await new Viewer(name, access).follow();
  } catch (error) {
    if (!(error instanceof StreamsaxError) || error.status === 401) throw error;
    showStatus("Refused");
    showNotice(`The server refused: ${error.message}`);
  }
}

class Viewer {
  /** What the charts show. While paused, its `recent` is a copy. `focus` is the segment to look at then. */
  view = null;
  /** Where the last frame put things. */
  drawn = null;
  #name;
  #access;
  #live = null;
  #cursor;
  #matching;
  #connection = "connecting";
  #activeAt = -Infinity;
  #drawnAt = 0;
  #isFrameDue = false;
  #arePanelsStale = false;

  constructor(name, access) {
    [this.#name, this.#access] = [name, access];
    const { signal } = access;
    this.#cursor = new Cursor(this, signal);
    const on = (target, type, handle) =>
      target.addEventListener(type, () => this.view && handle(), { signal });
    let typing;
    on($("pattern"), "input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.view && this.#setPattern($("pattern").value), TYPING_MS);
    });
    on($("pause"), "click", () => this.pause(!this.isPaused));
    on($("download"), "click", () => download(this.view));
    on($("channel"), "change", () => this.select($("channel").selectedIndex));
    on($("bank"), "change", () => this.select($("bank").selectedIndex * BANK));
    on($("span"), "change", () => {
      changeAddress({ span: $("span").value });
      this.#change({ span: Number($("span").value), focus: null });
      this.#setPattern($("pattern").value);
    });
    on(window, "themechange", () => this.#change({ theme: readTheme() }));
    on(window, "resize", () => this.#change({}));
    const timer = setInterval(() => this.#tick(), PANEL_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.#close();
    });
  }

  get isPaused() {
    return this.view !== null && this.view.recent !== this.#live;
  }

  async follow() {
    // Whatever fails here, the subscription meets too, and reports.
    const listing = await streams(SERVER, { ...this.#access, name: this.#name }).catch(() => null);
    const known = listing?.streams[0];
    if (known?.active) this.#activeAt = Date.now() - 1000 * (listing.time - known.active);
    if (listing && !known) showNotice(WAITING);
    const onStatus = (status) => {
      this.#connection = status;
      this.#showStatus();
    };
    const start = -capacityFor(known?.channels.length ?? 1);
    const options = { ...this.#access, start, means: true, cuts: true, timeout: Infinity, onStatus };
    for await (const message of subscribe(subscriptionTo(this.#name), options)) {
      if (message.type === "stream") this.#open(message);
      else if (message.type === "deleted") this.#close(`This stream was deleted. ${WAITING}`);
      else this.#take(message, message.seq >= (known?.epoch === this.#live.epoch ? known.seq : 0));
    }
  }

  #open(description) {
    const recent = (this.#live = new Recent(description));
    const address = readAddress();
    const channel = recent.indexOf.get(address.channel) ?? 0;
    const [palette, span] = [paletteOf(recent.alphabet), spanFor(recent, Number(address.span))];
    this.view = {
      recent,
      channel,
      span,
      palette,
      theme: readTheme(),
      pattern: "",
      focus: null,
      cursor: null,
    };
    this.drawn = null;
    introduce(description, this.view);
    this.#setPattern(address.match ?? "");
    this.pause(false);
  }

  #close(notice) {
    this.#matching?.abort();
    this.view = this.drawn = null;
    this.#activeAt = -Infinity;
    $("tip").hidden = true;
    if (notice) showNotice(notice);
  }

  #take(message, isNew) {
    this.#live.take(message);
    if (isNew && message.type === "symbols") this.#activeAt = Date.now();
    if (this.isPaused) return;
    this.#arePanelsStale = true;
    this.redraw();
  }

  /** The server finds the matches: its patterns mean the same everywhere, and none can hang the page. */
  async #setPattern(text) {
    const pattern = text.trim();
    this.#matching?.abort();
    const { signal } = (this.#matching = new AbortController());
    if ($("pattern").value.trim() !== pattern) $("pattern").value = pattern;
    changeAddress({ match: pattern || null });
    setText($("pattern-error"), "");
    for (const recent of [this.#live, this.view.recent]) recent.forgetMatches();
    this.#change({ pattern });
    if (!pattern) return;
    const { epoch, next } = this.view.recent;
    const searched = Math.max(this.view.span, LEAST_SEARCHED);
    const start = this.isPaused ? Math.max(0, next - searched) : -searched;
    const options = { token: this.#access.token, signal, start, epoch, match: pattern, timeout: Infinity };
    try {
      for await (const message of subscribe(subscriptionTo(this.#name), options)) {
        if (message.type !== "match") continue;
        if (this.isPaused && message.seq < this.view.recent.next) {
          this.view.recent.take(message);
          this.#arePanelsStale = true;
          this.redraw();
        }
        this.#take(message);
      }
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof StreamsaxError)) throw error;
      setText($("pattern-error"), error.message.replace(/^match\b/, "This").replace(/: in a URL.*/, ""));
      this.#change({ pattern: "" });
    }
  }

  select(channel) {
    changeAddress({ channel: this.view.recent.channels[channel] });
    this.#change({ channel });
  }

  pause(isPaused) {
    $("pause").textContent = isPaused ? "Resume" : "Pause";
    this.#change({ recent: isPaused ? this.#live.copy() : this.#live, focus: null });
    this.#showStatus();
  }

  #change(changes) {
    Object.assign(this.view, changes);
    $("channel").selectedIndex = this.view.channel;
    $("bank").selectedIndex = Math.floor(this.view.channel / BANK);
    this.#showPanels();
    this.redraw();
  }

  #tick() {
    this.#showStatus();
    if (this.view && this.#arePanelsStale && !document.hidden) this.#showPanels();
  }

  #showStatus() {
    const isActive =
      Date.now() - this.#activeAt < 1000 * Math.max(IDLE_SECONDS, 3 * (this.#live?.period ?? 0));
    if (this.#connection === "disconnected") showStatus("Disconnected");
    else if (this.#connection === "connected")
      showStatus(this.isPaused ? "Paused" : isActive ? "Live" : "Idle");
  }

  /** What is read, not watched, changes at a slower pace than the charts. */
  #showPanels() {
    const { view } = this;
    const { recent, span } = view;
    const faults = faultsOf(recent);
    const select = (channel) => this.select(channel);
    layOutRaster(view, faults, select);
    showHealth(recent, faults, select);
    showTallies(view, (word) => this.#setPattern(word));
    const matches = bankOf(view).flatMap((channel) =>
      recent.matchesIn(channel, recent.next - span, recent.next),
    );
    setText($("matches"), view.pattern ? count(matches.length, "match", "matches") : "");
    this.#arePanelsStale = false;
  }

  redraw() {
    if (this.#isFrameDue) return;
    this.#isFrameDue = true;
    requestAnimationFrame((now) => {
      this.#isFrameDue = false;
      if (!this.view) return;
      if (now - this.#drawnAt < FRAME_MS) return this.redraw();
      this.#drawnAt = now;
      this.view.cursor = this.#cursor.place();
      const closeup = drawCloseup(this.view);
      this.drawn = { closeup, raster: drawRaster(this.view, closeup.axis) };
      this.#cursor.showTip();
      $("raster").dataset.next = this.view.recent.next;
      if (closeup.isMoving) this.redraw();
    });
  }
}
