// Which channels look bad now: flat, missing or noisy.

import { $, element, fill, setText } from "./dom.js";
import { count } from "./format.js";
import { MISSING } from "./recent.js";

const SEGMENTS = 32;
const NOISY = 6;
// Channels are compared only if most are alike, as electrodes are and a weather station's sensors are not.
const ALIKE = { channels: 4, share: 0.7, ratio: 3, longestPeriod: 1 };
const MOST_NAMED = 12;

const median = (values) => Float64Array.from(values).sort()[values.length >> 1];

/** For each channel, its fault, or "". */
export function faultsOf(recent) {
  const seqs = [];
  for (let seq = recent.next - 1; seq >= recent.first && seqs.length < SEGMENTS; seq--) {
    if (recent.row(seq) >= 0) seqs.push(seq);
  }
  const steps = new Map();
  const faults = recent.channels.map((_, channel) => {
    const cells = seqs.map((seq) => recent.cell(seq, channel));
    const means = cells.filter((cell) => recent.symbols[cell] !== MISSING).map((cell) => recent.means[cell]);
    if (means.length < cells.length / 2) return "missing";
    if (recent.flat[cells[0]]) return "flat";
    if (means.length >= SEGMENTS / 2) {
      steps.set(channel, median(means.slice(1).map((mean, index) => Math.abs(mean - means[index]))));
    }
    return "";
  });
  const usual = median([...steps.values()]);
  const alike = [...steps.values()].filter(
    (step) => step < usual * ALIKE.ratio && step > usual / ALIKE.ratio,
  );
  const isFast = recent.period > 0 && recent.period <= ALIKE.longestPeriod;
  if (isFast && steps.size >= ALIKE.channels && alike.length >= ALIKE.share * steps.size) {
    for (const [channel, step] of steps) if (step > NOISY * usual) faults[channel] = "noisy";
  }
  return faults;
}

export function showHealth(recent, faults, select) {
  const bad = [...faults.keys()].filter((channel) => faults[channel]);
  const [named, rest] = $("health").children;
  fill(
    named,
    bad.slice(0, MOST_NAMED),
    () => element("button"),
    (button, channel) => {
      setText(button, `${recent.channels[channel]} ${faults[channel]}`);
      button.onclick = () => select(channel);
    },
  );
  const more = bad.length > MOST_NAMED ? `and ${count(bad.length - MOST_NAMED, "more", "more")}` : "";
  setText(rest, bad.length || recent.next === recent.first ? more : "none flat or missing");
}
