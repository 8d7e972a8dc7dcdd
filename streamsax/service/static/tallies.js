// One channel's counts, over all that the page holds: its use of each symbol, and its commonest words.

import { $, element, fill, setText } from "./dom.js";
import { count, hasLetters } from "./format.js";
import { tile } from "./paint.js";
import { MISSING } from "./recent.js";

const WORD_LENGTH = 4;
const WORDS_SHOWN = 6;

/** A word is held as a number, with a byte a symbol. One that repeats, as in aaaaaa, counts once. */
function tally(recent, channel) {
  const uses = new Array(recent.alphabet).fill(0);
  const words = new Map();
  let [word, run] = [0, 0];
  for (let seq = recent.first; seq < recent.next; seq++) {
    const symbol = recent.symbols[recent.cell(seq, channel)] ?? MISSING;
    run = symbol === MISSING ? 0 : run + 1;
    if (!run) continue;
    uses[symbol]++;
    const before = word;
    word = (word * 256 + symbol) % 256 ** WORD_LENGTH;
    if (run === WORD_LENGTH || (run > WORD_LENGTH && word !== before))
      words.set(word, (words.get(word) ?? 0) + 1);
  }
  return { uses, words: [...words].sort((one, other) => other[1] - one[1]).slice(0, WORDS_SHOWN) };
}

export function showTallies({ recent, channel, palette, pattern }, setPattern) {
  const { uses, words } = tally(recent, channel);
  const total = uses.reduce((sum, use) => sum + use);
  const most = Math.max(1, ...uses);
  setText($("counted"), `last ${count(total, "symbol")}`);
  const makeBar = () => element("div", { role: "listitem" }, element("i"), element("span"));
  fill($("histogram"), uses, makeBar, (bar, use, symbol) => {
    const { label, css } = palette[symbol];
    bar.title = `${label}: ${use} (${Math.round((100 * use) / (total || 1))}%)`;
    Object.assign(bar.firstChild.style, { height: `${(100 * use) / most}%`, background: css });
    setText(bar.lastChild, label);
  });

  // A word must not be swapped for another under a pointer that is about to pick it.
  const isHeld = matchMedia("(hover: hover)").matches && $("words").querySelector(":hover");
  if (!isHeld)
    fill(
      $("words"),
      words,
      () => element("button"),
      (button, [word, times]) => {
        const symbols = Array.from(
          { length: WORD_LENGTH },
          (_, at) => palette[(word >>> (8 * at)) & 255],
        ).reverse();
        const spelled = symbols.map(({ label }) => label).join(hasLetters(recent.alphabet) ? "" : " ");
        const label = `${spelled}, ${count(times, "time")}`;
        button.disabled = !hasLetters(recent.alphabet);
        if (button.ariaLabel === label) return;
        Object.assign(button, { value: spelled, ariaLabel: label });
        button.replaceChildren(...symbols.map(tile), element("small", {}, String(times)));
      },
    );
  for (const button of $("words").children) {
    button.setAttribute("aria-pressed", button.value === pattern);
    button.onclick = () => setPattern(button.value === pattern ? "" : button.value);
  }
}
