// The download: a row a segment, as `streamsax encode --format csv` writes it, and then the means.

import { element } from "./dom.js";
import { MISSING } from "./recent.js";

/** Someone's text as a cell that no spreadsheet takes for a formula. */
function textCell(text) {
  const plain = /^\s*[=+\-@]/.test(text) ? `'${text}` : text;
  return /[",;\s]/.test(plain) ? `"${plain.replaceAll('"', '""')}"` : plain;
}

const numberCell = (value) => (Number.isFinite(value) ? value : "");

function table(recent, first) {
  const names = recent.channels.map((name) =>
    ["seq", "time", "markers"].includes(name) ? `${name}_` : name,
  );
  const header = ["seq", "time", ...names, "markers", ...names.map((name) => `${name} mean`)];
  const lines = [header.map(textCell)];
  const markers = recent.events.filter(({ type, seq }) => type === "marker" && seq >= first);
  markers.sort((one, other) => one.seq - other.seq);
  for (let seq = first; seq < recent.next; seq++) {
    if (recent.row(seq) < 0) continue;
    // A marker within a gap goes on the next row.
    const labels = [];
    while (markers[0]?.seq <= seq) labels.push(markers.shift().label);
    const cells = names.map((_, channel) => recent.cell(seq, channel));
    const symbols = cells.map((cell) => (recent.symbols[cell] === MISSING ? "" : recent.symbols[cell]));
    const means = cells.map((cell) => numberCell(recent.means[cell]));
    lines.push([seq, numberCell(recent.time(seq)), ...symbols, textCell(labels.join("; ")), ...means]);
  }
  return lines.map((line) => `${line.join(",")}\n`);
}

export function download({ recent, span }) {
  const first = Math.max(recent.first, recent.next - span);
  const href = URL.createObjectURL(new Blob(table(recent, first), { type: "text/csv" }));
  const name = recent.stream.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 60);
  element("a", { href, download: `${name}-${first}-${recent.next}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
