// A stream's newest segments, in rings of a fixed size, with the events that fall among them.

export const MISSING = 255;
const MOST_SEGMENTS = 4096;
const MOST_CELLS = 1 << 18;
const MOST_CUTS = 1 << 22;
const MOST_EVENTS = 1 << 14;
const EVENTS = ["gap", "marker", "anomaly", "drift"];

/** How many segments are held: a power of two. */
export function capacityFor(channels) {
  return Math.min(MOST_SEGMENTS, 2 ** Math.floor(Math.log2(MOST_CELLS / channels)));
}

export class Recent {
  /** From a `stream` message. */
  constructor({ stream, epoch, channels, alphabet, segment, rate, seq }) {
    Object.assign(this, { stream, epoch, channels, alphabet });
    /** Seconds a segment, or 0 if the stream does not say. */
    this.period = typeof segment === "string" ? parseFloat(segment) : rate ? segment / rate : 0;
    this.capacity = capacityFor(channels.length);
    /** Segments from `first` up to `next` are held, but for gaps. */
    this.first = this.next = seq;
    this.indexOf = new Map(channels.map((name, index) => [name, index]));
    this.seqs = new Float64Array(this.capacity).fill(-1);
    this.times = new Float64Array(this.capacity);
    this.warming = new Uint8Array(this.capacity);
    this.symbols = new Uint8Array(this.capacity * channels.length);
    this.flat = new Uint8Array(this.symbols.length);
    this.means = new Float64Array(this.symbols.length);
    this.cuts = [];
    this.events = [];
    this.forgetMatches();
  }

  /** A copy that no later message changes. */
  copy() {
    return Object.assign(new Recent(this), structuredClone(this));
  }

  /** A segment's place in the rings, or -1 if it is not held. */
  row(seq) {
    return seq >= this.first && this.seqs[seq % this.capacity] === seq ? seq % this.capacity : -1;
  }

  /** A symbol's place in `symbols`, `means` and `flat`, or a negative number if it is not held. */
  cell(seq, channel) {
    return this.row(seq) * this.channels.length + channel;
  }

  /** NaN where there is none. */
  time(seq) {
    return this.times[this.row(seq)] ?? NaN;
  }

  /** The cuts that judged a segment, if they are known. */
  cutsAt(seq, channel) {
    const count = this.alphabet - 1;
    return this.cuts
      .findLast((cuts) => cuts.seq <= seq)
      ?.values.subarray(channel * count, (channel + 1) * count);
  }

  /** A channel's matches that lie at least partly from `first` up to `next`. */
  matchesIn(channel, first, next) {
    return this.matches[channel].filter((match) => match.next > first && match.seq < next);
  }

  forgetMatches() {
    this.matches = this.channels.map(() => []);
  }

  take(message) {
    if (message.type === "symbols") this.#takeSymbols(message);
    else if (message.type === "match") this.#takeMatch(message);
    else if (message.type === "cuts") this.#takeCuts(message);
    else if (EVENTS.includes(message.type)) this.#takeEvent(message);
  }

  #takeSymbols({ seq, time, symbols, means, warming = 0, flat = [] }) {
    const width = this.channels.length;
    const flatChannels = flat.map((name) => this.indexOf.get(name));
    symbols.forEach((values, index) => {
      const row = (seq + index) % this.capacity;
      this.seqs[row] = seq + index;
      this.times[row] = (time ?? NaN) + index * this.period;
      this.warming[row] = index < warming;
      for (let channel = 0, cell = row * width; channel < width; channel++, cell++) {
        this.symbols[cell] = values[channel] ?? MISSING;
        this.means[cell] = means[index][channel] ?? NaN;
        this.flat[cell] = 0;
      }
      for (const channel of flatChannels) this.flat[row * width + channel] = 1;
    });
    this.#reach(seq + symbols.length);
  }

  #takeMatch({ channel, seq, next }) {
    const matches = this.matches[this.indexOf.get(channel)];
    matches.push({ seq, next });
    while (matches[0]?.next <= this.first) matches.shift();
  }

  #takeCuts({ seq, cuts }) {
    const values = Float64Array.from(cuts.flat(), (cut) => cut ?? NaN);
    if (this.cuts.at(-1)?.seq === seq) this.cuts.pop();
    this.cuts.push({ seq, values });
    while (this.cuts[1]?.seq <= this.first || this.cuts.length * values.length > MOST_CUTS) this.cuts.shift();
  }

  #takeEvent(event) {
    if (event.reason === "epoch") return;
    if (this.events.push(event) > MOST_EVENTS) this.events.shift();
    if (event.type === "gap") this.#reach(event.next);
  }

  #reach(next) {
    this.next = Math.max(this.next, next);
    this.first = Math.max(this.first, this.next - this.capacity);
    while (this.events.length && (this.events[0].next ?? this.events[0].seq) < this.first)
      this.events.shift();
  }
}
