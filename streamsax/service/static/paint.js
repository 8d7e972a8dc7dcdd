// What the charts share: colours, a canvas at the screen's resolution, the time axis and the events' marks.

import { element } from "./dom.js";
import { clock, spell } from "./format.js";

// Stops along viridis (van der Walt and Smith, CC0), whose lightness alone tells low from high.
const VIRIDIS = [
  [72, 26, 108],
  [65, 68, 135],
  [49, 104, 142],
  [35, 136, 142],
  [34, 168, 132],
  [84, 197, 104],
  [165, 219, 54],
  [253, 231, 37],
];
const THEME_COLOURS = ["page", "surface", "line", "ink", "muted", "alarm", "alarm-tint", "gap"];
const TICK_PIXELS = 120;
export const AXIS_HEIGHT = 20;
export const LABEL_HEIGHT = 22;

/** For each symbol, its `label`, its colour as `rgb` and as `css`, and an `ink` to write on it with. */
export function paletteOf(alphabet) {
  return Array.from({ length: alphabet }, (_, symbol) => {
    const place = (symbol / (alphabet - 1)) * (VIRIDIS.length - 1);
    const [below, above] = [VIRIDIS[Math.floor(place)], VIRIDIS[Math.ceil(place)]];
    const rgb = below.map((value, index) => Math.round(value + (above[index] - value) * (place % 1)));
    return { label: spell(symbol, alphabet), rgb, css: `rgb(${rgb})`, ink: place < 3.4 ? "#fff" : "#10141c" };
  });
}

export function tile({ label, css, ink }) {
  const made = element("span", { className: "tile" }, label);
  Object.assign(made.style, { background: css, color: ink });
  return made;
}

export function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const theme = Object.fromEntries(THEME_COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const pen = element("canvas", { width: 5, height: 5 }).getContext("2d");
  pen.fillStyle = theme.muted;
  for (let step = 0; step < 5; step++) pen.fillRect(step, 4 - step, 1, 1);
  const hatch = pen.createPattern(pen.canvas, "repeat");
  return { ...theme, hatch, font: `11px ${style.fontFamily}`, mono: style.getPropertyValue("--mono") };
}

/** A cleared canvas's context, which draws in CSS pixels, and its size in those. */
export function begin(canvas, theme) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down)
    Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.setTransform(across / width, 0, 0, down / height, 0, 0);
  Object.assign(pen, { font: theme.font, textBaseline: "middle", lineJoin: "round" });
  box(pen, theme.surface, 0, 0, width, height);
  return { pen, width, height };
}

export function box(pen, fill, left, top, width, height) {
  pen.fillStyle = fill;
  pen.fillRect(left, top, width, height);
}

export function write(pen, text, colour, x, y, align = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign: align });
  pen.fillText(text, x, y);
}

/** A frame that shows on any colour. */
export function outline(pen, theme, left, top, width, height) {
  for (const [strokeStyle, lineWidth] of [
    [theme.surface, 4],
    [theme.ink, 2],
  ]) {
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.strokeRect(left, top, width, height);
  }
}

/** Segments from `first` up to `next`, laid across pixels from `left` to `right`. */
export class Axis {
  constructor(first, next, left, right) {
    Object.assign(this, { first, next, left, right, column: (right - left) / (next - first) });
  }

  /** A segment's left edge, or the nearer end. */
  x(seq) {
    return this.left + (Math.min(Math.max(seq, this.first), this.next) - this.first) * this.column;
  }

  seq(x) {
    return x >= this.left && x < this.right ? this.first + Math.floor((x - this.left) / this.column) : null;
  }

  /** The stretches over which `test(seq)` holds, as [left, width]. */
  runs(test) {
    const runs = [];
    for (let seq = this.first; seq < this.next; seq++) {
      const began = seq;
      while (seq < this.next && test(seq)) seq++;
      if (seq > began) runs.push([this.x(began), this.x(seq) - this.x(began)]);
    }
    return runs;
  }

  /** The events that lie on it. */
  events(recent) {
    return recent.events.filter(({ seq, next = seq }) => next >= this.first && seq < this.next);
  }
}

/** Ticks ride along with their segments, and so stay true across a gap of unknown length. */
export function drawTimes(pen, theme, recent, axis, top) {
  const stride = 2 ** Math.ceil(Math.log2(Math.max(1, TICK_PIXELS / axis.column)));
  for (let seq = Math.ceil(axis.first / stride) * stride; seq < axis.next; seq += stride) {
    if (recent.row(seq) < 0) continue;
    const [x, time] = [axis.x(seq), recent.time(seq)];
    const text = Number.isNaN(time) ? `segment ${seq}` : clock(time, stride * recent.period || 1);
    if (x + 5 + pen.measureText(text).width > axis.right) continue;
    box(pen, theme.muted, x, top + 2, 1, 13);
    write(pen, text, theme.muted, x + 5, top + 11);
  }
}

/** Gaps and markers, which cross all channels. Returns their labels, as [x, text]. */
export function drawBreaks(pen, theme, events, axis, top, height) {
  const labels = [];
  for (const { type, seq, next, reason, label } of events) {
    const x = axis.x(seq);
    if (type === "gap") {
      box(
        pen,
        theme.gap,
        x - (next === seq ? 2 : 0),
        top,
        Math.max(axis.x(next) - x, 4 * (next === seq)),
        height,
      );
      labels.push([x, `gap: ${reason}`]);
    } else if (type === "marker") {
      box(pen, theme.surface, x - 2, top, 4, height);
      box(pen, theme.ink, x - 1, top, 2, height);
      labels.push([x, label]);
    }
  }
  return labels;
}

/** Each label has the room up to the next. Hovering tells what is cut off. */
export function drawLabels(pen, theme, labels, right) {
  labels.sort(([one], [other]) => one - other);
  labels.forEach(([x, text], index) => {
    const room = (labels[index + 1]?.[0] ?? right + 6) - x - 6;
    if (room < 12) return;
    pen.save();
    pen.beginPath();
    pen.rect(x, 0, room, LABEL_HEIGHT);
    pen.clip();
    write(pen, text, theme.ink, x, LABEL_HEIGHT / 2);
    pen.restore();
  });
}

/** The ring of an anomaly, or the triangle of a drift. */
export function drawAlarm(pen, theme, type, x, y) {
  pen.beginPath();
  if (type === "anomaly") pen.arc(x, y, 5, 0, 2 * Math.PI);
  else
    for (const [dx, dy] of [
      [0, -5],
      [5, 4],
      [-5, 4],
    ])
      pen.lineTo(x + dx, y + dy);
  pen.closePath();
  Object.assign(pen, { strokeStyle: theme.surface, lineWidth: 6 });
  pen.stroke();
  Object.assign(pen, {
    fillStyle: type === "anomaly" ? theme.surface : theme.alarm,
    strokeStyle: theme.alarm,
    lineWidth: 2.5,
  });
  pen.fill();
  pen.stroke();
}
