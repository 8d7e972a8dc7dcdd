// Numbers, times and symbols as short text.

const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
// Smaller times count from a recording's start, not from 1970.
const EARLIEST_DATE = 1e8;
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
  ["ms", 1e-3],
];

export const hasLetters = (alphabet) => alphabet <= LETTERS.length;

export const spell = (symbol, alphabet) => (hasLetters(alphabet) ? LETTERS[symbol] : String(symbol));

export const rounded = (value, digits) => String(Number(value.toPrecision(digits)));

export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

export function duration(seconds, digits = 3) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= (size > 1 ? 2 * size : size)) ?? UNITS.at(-1);
  return `${rounded(seconds / size, digits)} ${unit}`;
}

/** A time in the viewer's zone, as precise as times that are `step` seconds apart need. */
export function clock(time, step, withDate = step >= 3600) {
  const places = step < 0.25 ? 3 : step < 1 ? 1 : 0;
  if (time < EARLIEST_DATE) return `${Number(time.toFixed(places))} s`;
  const local = new Date(Math.round(1000 * time) - 60_000 * new Date(1000 * time).getTimezoneOffset());
  const text = local.toJSON()?.replace("T", " ") ?? "";
  return text.slice(withDate ? 0 : 11, places ? 20 + places : step < 60 ? 19 : 16);
}

export function rate({ rate, segment }) {
  if (typeof segment === "string") return `every ${duration(parseFloat(segment))}`;
  return rate ? `${rounded(rate, 5)} Hz` : "";
}
