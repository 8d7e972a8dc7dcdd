// All channels against time, a cell a symbol.

import { $, element, fill, setText } from "./dom.js";
import {
  AXIS_HEIGHT,
  Axis,
  LABEL_HEIGHT as TOP,
  begin,
  box,
  drawAlarm,
  drawBreaks,
  drawLabels,
  drawTimes,
  outline,
} from "./paint.js";
import { MISSING } from "./recent.js";

/** Channels shown at a time. */
export const BANK = 128;
const ROW = { least: 11, most: 40 };
// What the page needs above and below the rows, apart from the close-up.
const OTHER_HEIGHT = 320;
const UNMATCHED_OPACITY = 48;
const LEAST_FRAMED = 6;

const cells = element("canvas").getContext("2d");
let image;

/** The channels in the chosen one's bank. */
export function bankOf({ recent, channel }) {
  const first = channel - (channel % BANK);
  return Array.from({ length: Math.min(BANK, recent.channels.length - first) }, (_, index) => first + index);
}

function rowHeight(rows) {
  const room = innerHeight - $("closeup").clientHeight - OTHER_HEIGHT;
  return Math.min(Math.max(Math.floor(Math.max(room, 240) / rows), ROW.least), ROW.most);
}

/** Name the rows, and make room for them. */
export function layOutRaster(view, faults, select) {
  const bank = bankOf(view);
  const row = rowHeight(bank.length);
  $("raster").style.height = `${TOP + row * bank.length + AXIS_HEIGHT}px`;
  $("labels").style.setProperty("--row", `${row}px`);
  $("labels").style.setProperty("--top", `${TOP}px`);
  fill(
    $("labels"),
    bank,
    () => element("button", { tabIndex: -1 }),
    (button, channel) => {
      setText(button, view.recent.channels[channel]);
      button.title = `${view.recent.channels[channel]} ${faults[channel]}`.trim();
      button.classList.toggle("bad", Boolean(faults[channel]));
      button.setAttribute("aria-pressed", channel === view.channel);
      button.onclick = () => select(channel);
    },
  );
}

/** `closeup` is the axis of the close-up, which is framed here. Returns where things were drawn. */
export function drawRaster(view, closeup) {
  const { recent, theme } = view;
  const { pen, width, height } = begin($("raster"), theme);
  const axis = new Axis(recent.next - view.span, recent.next, 0, width);
  const bank = bankOf(view);
  const tall = height - TOP - AXIS_HEIGHT;
  const row = tall / bank.length;
  const y = (channel) => TOP + (channel - bank[0]) * row;

  box(pen, theme.page, 0, TOP, axis.x(recent.first), tall);
  const faulty = paintCells(view, axis, bank);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(cells.canvas, 0, TOP, width, tall);

  for (const channel of bank) {
    if (faulty.has(channel)) drawFaults(pen, view, axis, channel, y(channel), row);
    box(pen, theme.surface, 0, y(channel), width, 1);
  }

  drawMatches(pen, view, axis, bank, y, row);
  const events = axis.events(recent);
  const labels = drawBreaks(pen, theme, events, axis, TOP, tall);
  for (const [left, wide] of axis.runs((seq) => recent.warming[recent.row(seq)])) {
    box(pen, theme.muted, left, TOP - 3, wide, 2);
    labels.push([left, "cuts warming up"]);
  }
  drawLabels(pen, theme, labels, width);
  const [left, right] = [axis.x(Math.max(closeup.first, recent.first)), axis.x(closeup.next)];
  if (right > left) outline(pen, theme, left, y(view.channel), Math.min(right, width - 1) - left, row + 1);
  for (const { type, seq, channel: name } of events) {
    const channel = recent.indexOf.get(name);
    if (bank.includes(channel)) drawAlarm(pen, theme, type, axis.x(seq + 0.5), y(channel) + row / 2);
  }
  if (view.cursor && bank.includes(view.cursor.channel)) {
    outline(pen, theme, axis.x(view.cursor.seq) - 2, y(view.cursor.channel) - 1, axis.column + 4, row + 2);
  }
  drawTimes(pen, theme, recent, axis, TOP + tall);
  return { axis, y, channelAt: (at) => bank[Math.floor((Math.max(at, TOP) - TOP) / row)] };
}

/** One pixel a symbol, to be stretched. Returns the channels that are flat or missing anywhere. */
function paintCells({ recent, palette, pattern }, axis, bank) {
  const span = axis.next - axis.first;
  if (image?.width !== span || image.height !== bank.length) {
    image = new ImageData(span, bank.length);
    Object.assign(cells.canvas, { width: span, height: bank.length });
  }
  const opacity = pattern ? UNMATCHED_OPACITY : 255;
  const bytes = new Uint8Array(4 * (MISSING + 1));
  palette.forEach(({ rgb }, symbol) => bytes.set([...rgb, opacity], 4 * symbol));
  const colours = new Uint32Array(bytes.buffer);
  const pixels = new Uint32Array(image.data.buffer).fill(0);
  const faulty = new Set();
  for (let column = 0; column < span; column++) {
    const cell = recent.cell(axis.first + column, bank[0]);
    for (let index = 0; cell >= 0 && index < bank.length; index++) {
      pixels[index * span + column] = colours[recent.symbols[cell + index]];
      if (recent.flat[cell + index] || recent.symbols[cell + index] === MISSING) faulty.add(bank[index]);
    }
  }
  bank.forEach((channel, index) => {
    for (const match of recent.matchesIn(channel, axis.first, axis.next)) {
      for (let seq = Math.max(match.seq, axis.first); seq < Math.min(match.next, axis.next); seq++) {
        const pixel = index * span + seq - axis.first;
        if (pixels[pixel]) image.data[4 * pixel + 3] = 255;
      }
    }
  });
  cells.putImageData(image, 0, 0);
  return faulty;
}

/** A line around each, since a dark symbol that is lit is still dark. */
function drawMatches(pen, { recent, theme }, axis, bank, y, row) {
  Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 1 });
  for (const channel of bank) {
    for (const { seq, next } of recent.matchesIn(channel, axis.first, axis.next)) {
      const width = axis.x(next) - axis.x(seq);
      if (width >= LEAST_FRAMED) pen.strokeRect(axis.x(seq) + 0.5, y(channel) + 1.5, width - 1, row - 2);
    }
  }
}

function drawFaults(pen, { recent, theme }, axis, channel, top, height) {
  const isMissing = (seq) => recent.symbols[recent.cell(seq, channel)] === MISSING;
  for (const [left, width] of axis.runs(isMissing)) box(pen, theme.hatch, left, top, width, height);
  for (const [left, width] of axis.runs((seq) => recent.flat[recent.cell(seq, channel)] && !isMissing(seq))) {
    box(pen, theme["alarm-tint"], left, top, width, height);
    box(pen, theme.alarm, left, top + height / 2 - 1, width, 2);
  }
}
