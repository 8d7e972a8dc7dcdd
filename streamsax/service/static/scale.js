// The close-up's scale of values. It is nearly linear among the cuts and logarithmic far from them,
// so that a blink or a glitch fits without squeezing the bands flat.

// Heights are asinh((value - middle) / unit). The outer cuts lie two units from the middle, at 1.44.
const LEAST_REACH = 2.1;
const MOST_REACH = 5;
const HEADROOM = 0.15;
const EASING = 0.2;
const TICK_PIXELS = 36;

export class Scale {
  /** Whether it is still on its way to the last fit. */
  isMoving = false;
  #owner;
  #shape = null;

  /** Move towards a fit to these cuts and means. For another `owner`, jump there. Returns whether it has one. */
  fit(owner, cuts, means) {
    const wanted = shapeFor(cuts.filter(Number.isFinite), means.filter(Number.isFinite));
    if (owner !== this.#owner) [this.#owner, this.#shape] = [owner, wanted];
    const shape = (this.#shape ??= wanted);
    this.isMoving = false;
    if (!wanted) return shape !== null;
    const off = (key) => Math.abs(wanted[key] - shape[key]);
    const distance = (off("middle") + off("unit")) / wanted.unit + off("low") + off("high");
    if (!(distance < 50)) this.#shape = wanted;
    else if (distance > 0.03) {
      for (const key in shape) shape[key] += (wanted[key] - shape[key]) * EASING;
      this.isMoving = true;
    }
    return true;
  }

  /** How far down the chart a value lies: 0 at the top, 1 at the bottom. */
  depth(value) {
    const { middle, unit, low, high } = this.#shape;
    return (high - Math.asinh((value - middle) / unit)) / (high - low);
  }

  /** Round values, about evenly spread over so many pixels. They are rounder where they are further apart. */
  ticks(pixels) {
    const { middle, unit, low, high } = this.#shape;
    const stride = Math.max(1, Math.ceil((2 * (high - low) * TICK_PIXELS) / pixels) / 2);
    const ticks = [];
    for (let height = Math.ceil(low / stride) * stride; height < high; height += stride) {
      const coarsest = 0.6 * unit * Math.cosh(height);
      const power = 10 ** Math.floor(Math.log10(coarsest));
      const grain = coarsest < 5 * power ? power : 5 * power;
      ticks.push(Number((Math.round((middle + unit * Math.sinh(height)) / grain) * grain).toPrecision(13)));
    }
    return ticks;
  }
}

function shapeFor(cuts, means) {
  const values = cuts.at(-1) > cuts[0] ? cuts : [...cuts, ...means];
  if (!values.length) return null;
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const middle = least / 2 + most / 2;
  const unit = most / 4 - least / 4 || Math.abs(middle) / 1000 || 1;
  const heights = means.map((mean) => Math.asinh((mean - middle) / unit));
  const reach = (sign) =>
    Math.min(Math.max(LEAST_REACH, ...heights.map((each) => sign * each + HEADROOM)), MOST_REACH);
  return { middle, unit, low: -reach(-1), high: reach(1) };
}
