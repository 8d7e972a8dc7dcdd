// One channel: its segment means as steps over the bands between the cuts, and the symbols that they get.

import { $ } from "./dom.js";
import { hasLetters } from "./format.js";
import {
  AXIS_HEIGHT,
  Axis,
  begin,
  box,
  drawAlarm,
  drawBreaks,
  drawLabels,
  drawTimes,
  outline,
  write,
} from "./paint.js";
import { MISSING } from "./recent.js";
import { Scale } from "./scale.js";

const LEFT = 50;
const RIGHT = 22;
const TILE_HEIGHT = 24;
const BAND_OPACITY = 0.36;
const UNMATCHED_OPACITY = 0.22;

const scale = new Scale();

/** Returns its axis, and whether its scale is still moving. */
export function drawCloseup(view) {
  const { recent, theme, channel } = view;
  const { pen, width, height } = begin($("closeup"), theme);
  const columns = Math.max(8, Math.floor((width - LEFT - RIGHT) / (hasLetters(recent.alphabet) ? 15 : 26)));
  const around = view.focus === null ? Infinity : view.focus + (columns >> 1);
  const next = Math.min(recent.next, Math.max(around, recent.first + columns));
  const axis = new Axis(next - columns, next, LEFT, width - RIGHT);
  const tall = height - AXIS_HEIGHT - TILE_HEIGHT - 8;
  const segments = [];
  for (let seq = axis.first; seq < next; seq++) {
    const cell = recent.cell(seq, channel);
    if (cell < 0) continue;
    const cuts = recent.cutsAt(seq, channel);
    segments.push({ seq, symbol: recent.symbols[cell], mean: recent.means[cell], cuts });
  }
  const owner = JSON.stringify([recent.stream, recent.epoch, channel]);
  const y = (value) => tall * Math.min(Math.max(scale.depth(value), 0), 1);

  if (
    scale.fit(
      owner,
      [...(segments.at(-1)?.cuts ?? [])],
      segments.map(({ mean }) => mean),
    )
  ) {
    drawBands(pen, view, segments, axis, y);
    drawValues(pen, theme, y, tall);
  }
  const events = axis.events(recent);
  const labels = drawBreaks(pen, theme, events, axis, 0, tall);
  drawLabels(
    pen,
    theme,
    labels.map(([x, text]) => [x + 6, text]),
    axis.right,
  );
  drawSteps(pen, theme, segments, axis, y, tall);
  for (const { type, seq, channel: name } of events) {
    if (name === recent.channels[channel]) drawAlarm(pen, theme, type, axis.x(seq + 0.5), 10);
  }
  drawTiles(pen, view, segments, axis, tall + 6);
  const { seq } = view.cursor?.channel === channel ? view.cursor : {};
  if (seq >= axis.first && seq < next) {
    Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 1 });
    pen.strokeRect(axis.x(seq), 0.5, axis.column, tall + 6 + TILE_HEIGHT);
  }
  drawTimes(pen, theme, recent, axis, height - AXIS_HEIGHT);
  return { axis, isMoving: scale.isMoving };
}

function drawBands(pen, { theme, palette }, segments, axis, y) {
  const stretches = [];
  for (const { seq, cuts } of segments) {
    const last = stretches.at(-1);
    if (last?.next === seq && last.cuts.buffer === cuts?.buffer) last.next++;
    else if (cuts?.every(Number.isFinite)) stretches.push({ seq, next: seq + 1, cuts });
  }
  let edges = [];
  for (const { seq, next, cuts } of stretches) {
    const left = Math.round(axis.x(seq));
    const width = Math.round(axis.x(next)) - left;
    edges = [-Infinity, ...cuts, Infinity].map((value) => Math.round(y(value)));
    pen.globalAlpha = BAND_OPACITY;
    for (const band of palette.keys()) {
      box(
        pen,
        bandFill(pen, palette, band, edges),
        left,
        edges[band + 1],
        width,
        edges[band] - edges[band + 1],
      );
    }
    pen.globalAlpha = 1;
    for (let cut = 1; cut < palette.length; cut++) {
      if (cut === 1 || edges[cut - 1] - edges[cut] > 3) box(pen, theme.surface, left, edges[cut], width, 1);
    }
  }
  pen.font = `600 11px ${theme.mono}`;
  palette.forEach(({ css, ink, label }, band) => {
    const [top, height] = [edges[band + 1], edges[band] - edges[band + 1]];
    box(pen, css, axis.right + 3, top, RIGHT - 3, height);
    if (height >= 8) write(pen, label, ink, axis.right + (RIGHT + 3) / 2, top + height / 2, "center");
  });
  pen.font = theme.font;
}

function drawValues(pen, theme, y, tall) {
  Object.assign(pen, { fillStyle: theme.muted, textAlign: "right" });
  for (const value of scale.ticks(tall).filter((value) => y(value) > 5 && y(value) < tall - 3)) {
    const [plain, scientific] = [String(value), value.toExponential()];
    pen.fillText(
      plain.length > Math.max(7, scientific.length) ? scientific : plain,
      LEFT - 8,
      y(value),
      LEFT - 8,
    );
    pen.fillRect(LEFT - 5, Math.round(y(value)), 4, 1);
  }
}

/** The outer bands have no far edge, and fade away. */
function bandFill(pen, palette, band, edges) {
  const { css, rgb } = palette[band];
  if (band > 0 && band < palette.length - 1) return css;
  const [inner, outer] = band ? [edges[band], edges[band + 1]] : [edges[1], edges[0]];
  const fade = pen.createLinearGradient(0, inner, 0, outer);
  fade.addColorStop(0, css);
  fade.addColorStop(1, `rgba(${rgb},0.15)`);
  return fade;
}

function drawSteps(pen, theme, segments, axis, y, tall) {
  const [risers, treads, strays] = [new Path2D(), new Path2D(), new Path2D()];
  segments.forEach(({ seq, symbol, mean }, index) => {
    if (symbol === MISSING) return box(pen, theme.hatch, axis.x(seq), 0, axis.column, tall);
    const before = segments[index - 1];
    if (before?.seq === seq - 1 && before.symbol !== MISSING) {
      risers.moveTo(axis.x(seq), y(before.mean));
      risers.lineTo(axis.x(seq), y(mean));
    }
    if (y(mean) === 0 || y(mean) === tall) {
      const base = y(mean) ? tall - 7 : 7;
      strays.moveTo(axis.x(seq + 0.5), y(mean));
      strays.lineTo(axis.x(seq + 0.5) - 4, base);
      strays.lineTo(axis.x(seq + 0.5) + 4, base);
    } else {
      treads.rect(axis.x(seq) - 0.5, y(mean) - 1.5, axis.column + 1, 3);
    }
  });
  Object.assign(pen, { strokeStyle: theme.ink, fillStyle: theme.ink, lineWidth: 1, globalAlpha: 0.5 });
  pen.stroke(risers);
  pen.globalAlpha = 1;
  pen.fill(treads);
  pen.fill(strays);
}

function drawTiles(pen, { recent, theme, palette, channel, pattern }, segments, axis, top) {
  const matches = recent.matchesIn(channel, axis.first, axis.next);
  pen.font = `600 13px ${theme.mono}`;
  for (const { seq, symbol } of segments) {
    const { css, ink, label } = palette[symbol] ?? { css: theme.line, ink: theme.ink, label: "_" };
    const isLit = !pattern || matches.some((match) => match.seq <= seq && seq < match.next);
    const left = Math.round(axis.x(seq));
    pen.globalAlpha = isLit ? 1 : UNMATCHED_OPACITY;
    box(pen, css, left, top, Math.round(axis.x(seq + 1)) - left - 1, TILE_HEIGHT);
    pen.globalAlpha = 1;
    write(pen, label, isLit ? ink : theme.muted, axis.x(seq + 0.5) - 0.5, top + TILE_HEIGHT / 2, "center");
  }
  for (const { seq, next } of matches) {
    outline(pen, theme, axis.x(seq) - 0.5, top - 1, axis.x(next) - axis.x(seq), TILE_HEIGHT + 2);
  }
  pen.font = theme.font;
}
