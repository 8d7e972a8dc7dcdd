// Pointing at a symbol, by mouse, finger or keys, to read its time and value.

import { $, setText } from "./dom.js";
import { clock, count, rounded } from "./format.js";
import { MISSING } from "./recent.js";

const MARGIN = 14;
// How near, in pixels, a marker or an anomaly must be to be told of.
const REACH = 5;
const MOST_EVENTS = 6;
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Cursor {
  #viewer;
  /** The last event of a pointer that is over a chart. The symbols move on under it. */
  #pointer = null;
  #isByKeys = false;

  constructor(viewer, signal) {
    this.#viewer = viewer;
    for (const canvas of [$("raster"), $("closeup")]) {
      const on = (type, handle) => canvas.addEventListener(type, handle, { signal });
      on("pointermove", (event) => this.#point(event));
      on("pointerdown", (event) => this.#point(event));
      on("pointerleave", (event) => event.pointerType !== "touch" && this.#point(null));
      on("pointercancel", () => this.#point(null));
      on("blur", () => this.#point(null));
    }
    $("raster").addEventListener("click", (event) => this.#pick(event), { signal });
    $("raster").addEventListener("keydown", (event) => this.#press(event), { signal });
    addEventListener("scroll", () => this.#pointer && this.#point(null), { signal });
  }

  #point(event) {
    [this.#pointer, this.#isByKeys] = [event, false];
    this.#viewer.redraw();
  }

  #under({ target, clientX, clientY }) {
    const { view, drawn } = this.#viewer;
    if (!drawn) return null;
    const { left, top } = target.getBoundingClientRect();
    const { axis, channelAt } = drawn[target.id];
    const [seq, channel] = [axis.seq(clientX - left), channelAt ? channelAt(clientY - top) : view.channel];
    const isHeld = seq !== null && seq >= view.recent.first && channel !== undefined;
    return isHeld ? { seq, channel, reach: Math.floor(REACH / axis.column) } : null;
  }

  #pick(event) {
    const place = this.#under(event);
    if (!place) return;
    if (this.#viewer.isPaused) this.#viewer.view.focus = place.seq;
    this.#viewer.select(place.channel);
  }

  #press(event) {
    const viewer = this.#viewer;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") return this.#point(null);
    if (event.key !== " " && !KEYS[event.key]) return;
    event.preventDefault();
    if (event.key === " ") return viewer.pause(!viewer.isPaused);
    const [across, down] = KEYS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
    if (across && !viewer.isPaused) viewer.pause(true);
    const { view } = viewer;
    const { first, next, channels } = view.recent;
    if (across)
      view.focus = Math.min(Math.max((view.focus ?? next) + across, first, next - view.span), next - 1);
    [this.#pointer, this.#isByKeys] = [null, true];
    viewer.select(Math.min(Math.max(view.channel + down, 0), channels.length - 1));
    setText($("spoken"), describe(view, this.place() ?? { seq: next - 1, channel: view.channel, reach: 0 }));
  }

  /** The segment and the channel that are pointed at, if any. */
  place() {
    const { focus, channel } = this.#viewer.view;
    if (this.#pointer) return this.#under(this.#pointer);
    return this.#isByKeys && focus !== null ? { seq: focus, channel, reach: 0 } : null;
  }

  showTip() {
    const { view, drawn } = this.#viewer;
    const tip = $("tip");
    tip.hidden = !view.cursor;
    if (!view.cursor) return;
    setText(tip, describe(view, view.cursor));
    const { left, top } = $("raster").getBoundingClientRect();
    const x = this.#pointer?.clientX ?? left + drawn.raster.axis.x(view.cursor.seq);
    const y = this.#pointer?.clientY ?? top + drawn.raster.y(view.cursor.channel + 0.5);
    const beside = (at, size, room) =>
      at + size + 2 * MARGIN < room ? at + MARGIN : Math.max(0, at - MARGIN - size);
    tip.style.left = `${beside(x, tip.offsetWidth, innerWidth)}px`;
    tip.style.top = `${beside(y, tip.offsetHeight, innerHeight)}px`;
  }
}

function describe({ recent, palette }, { seq, channel, reach }) {
  const [name, cell, time] = [recent.channels[channel], recent.cell(seq, channel), recent.time(seq)];
  const symbol = recent.symbols[cell];
  const lines = [
    `${name}: ${cell < 0 ? "no symbol" : symbol === MISSING ? "missing" : palette[symbol].label}`,
  ];
  if (Number.isFinite(recent.means[cell])) lines.push(`mean ${rounded(recent.means[cell], 7)}`);
  if (!Number.isNaN(time)) lines.push(clock(time, recent.period < 1 ? 0 : 1, true));
  lines.push(`segment ${seq}`);
  if (recent.flat[cell]) lines.push("flat or railed");
  if (recent.warming[recent.row(seq)]) lines.push("cuts warming up");
  const near = recent.events.filter(
    (event) =>
      (event.channel ?? name) === name &&
      seq >= event.seq - reach &&
      seq <= Math.max(event.seq, (event.next ?? 0) - 1) + reach,
  );
  return [...lines, ...near.slice(0, MOST_EVENTS).map(describeEvent)].join("\n");
}

function describeEvent({ type, seq, next, reason, label, score, change, before, after }) {
  if (type === "marker") return `marker: ${label}`;
  if (type === "anomaly") return `anomaly, score ${rounded(score, 2)}`;
  if (type === "drift") return `drift: ${change} from ${rounded(before, 5)} to ${rounded(after, 5)}`;
  return `gap of ${next > seq ? count(next - seq, "segment") : "unknown length"}: ${reason}`;
}
