// What is set once for a stream: the facts, the explanation, the choices and the legend.

import { $, element, setText } from "./dom.js";
import { count, duration, hasLetters, rate } from "./format.js";
import { tile } from "./paint.js";
import { BANK } from "./raster.js";

const SPANS = [64, 128, 256, 512, 1024, 2048, 4096];
const USUAL_SPAN = { segments: 128, seconds: 12 };
const MOST_LABELLED = 16;

const spansOf = (recent) => SPANS.filter((span) => span <= recent.capacity);

/** How many segments the raster shows: as many as `wanted`, if that is a choice. */
export function spanFor(recent, wanted) {
  const spans = spansOf(recent);
  const isEnough = (span) => span >= USUAL_SPAN.segments && span * (recent.period || 1) >= USUAL_SPAN.seconds;
  return spans.includes(wanted) ? wanted : (spans.find(isEnough) ?? spans.at(-1));
}

/** Show a notice, or nothing yet, in place of the charts. */
export function showNotice(text) {
  setText($("notice"), text);
  for (const id of ["facts", "pattern-error"]) setText($(id), "");
  $("charts").hidden = $("tools").hidden = true;
}

export function introduce(description, { recent, palette, span }) {
  const { channels, alphabet, period } = recent;
  const isTimed = typeof description.segment === "string";
  const segment = isTimed ? duration(period) : count(description.segment, "frame");
  showNotice("");
  $("charts").hidden = $("tools").hidden = false;
  $("facts").textContent = [
    count(channels.length, "channel"),
    !isTimed && rate(description),
    `a symbol every ${period ? duration(period) : segment.replace(/^1 /, "")}`,
    `alphabet of ${alphabet}`,
  ]
    .filter(Boolean)
    .join(" · ");
  $("first-step").textContent = `Take the mean of ${segment}`;

  const [low, high] = [palette[0].label, palette.at(-1).label];
  $("pattern").disabled = $("word-hint").hidden = !hasLetters(alphabet);
  $("pattern").placeholder = hasLetters(alphabet)
    ? `try ${high.repeat(4)} or ${low}.?${high}`
    : "needs letters";

  const option = (text, value = text) => element("option", { value }, text);
  $("channel").replaceChildren(...channels.map((name) => option(name)));
  const banks = [...channels.keys()].filter((channel) => channel % BANK === 0);
  $("bank").replaceChildren(
    ...banks.map((at) => option(`${at + 1}–${Math.min(at + BANK, channels.length)}`)),
  );
  $("bank").hidden = banks.length === 1;
  const lengthOf = (segments) => (period ? duration(segments * period) : count(segments, "segment"));
  $("span").replaceChildren(...spansOf(recent).map((segments) => option(lengthOf(segments), segments)));
  $("span").value = span;

  $("scale").replaceChildren(...palette.map(tile));
  for (const id of ["scale", "histogram"]) $(id).classList.toggle("dense", alphabet > MOST_LABELLED);
  $("words").replaceChildren();
}
