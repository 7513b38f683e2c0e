/** Writes seconds as the printed answer does: 45s, 10m or 1h5m30s. @param {number} seconds @returns {string} */
export function span(seconds) {
  const whole = Math.round(Math.abs(seconds)), hours = Math.floor(whole / 3600), minutes = Math.floor(whole / 60) % 60;
  const text = `${hours ? `${hours}h` : ""}${whole >= 60 ? `${minutes}m` : ""}${whole % 60}s`.replace("h0m0s", "h").replace("m0s", "m");
  return seconds < 0 && whole > 0 ? `−${text}` : text;
}

/** The time on the cluster's clock, which is how failures and logs give it.
 * @param {Timeline} timeline @param {number} at @param {boolean} tenths @returns {string} */
export function clock(timeline, at, tenths = false) {
  return new Date(Date.parse(timeline.start) + at * 1000).toISOString().slice(11, tenths ? 21 : 19);
}

/** In seconds. A longer wait is drawn as if it took this long. */
const longestGap = 4;
/** In seconds. Each divides the one before it, so that ticks are evenly spaced wherever time is. */
const tickSteps = [86400, 43200, 21600, 10800, 3600, 1800, 600, 300, 60, 30, 10, 5, 1];
/** In pixels. */
const tickWidth = 72;

/** Places times across the chart, of which a part is in view. Most of a spec is waiting, so waits can be drawn shorter. */
export class Axis {
  /** The width of the chart, in pixels. */
  width = 0;
  /** The part that is in view, as shares of the whole. */
  view = { from: 0, size: 1 };

  /** @param {Timeline} timeline @param {boolean} shrinkWaits */
  constructor(timeline, shrinkWaits) {
    const busy = shrinkWaits ? timeline.items.map((item) => item.at) : [];
    this.times = [...new Set([timeline.from, ...busy, Math.max(timeline.to, timeline.from + 1)])];
    const gaps = this.times.slice(1).map((to, i) => ({ from: this.times[i], to }));
    const sums = [0];
    for (const [i, gap] of gaps.entries()) sums.push(sums[i] + Math.min(gap.to - gap.from, longestGap));
    this.shares = sums.map((sum) => sum / sums[gaps.length]);
    this.waits = shrinkWaits ? gaps.filter((gap) => gap.to - gap.from > 3 * longestGap) : [];
  }

  /** @param {number} at @returns {number} pixels from the left, which may be out of view */
  x(at) {
    return ((interpolate(this.times, this.shares, at) - this.view.from) / this.view.size) * this.width;
  }

  /** @param {number} x @returns {number} */
  time(x) {
    return interpolate(this.shares, this.times, this.view.from + (x / this.width) * this.view.size);
  }

  /** @param {number} at @returns {boolean} */
  shows(at) {
    const x = this.x(at);
    return x >= -0.5 && x <= this.width + 0.5;
  }

  /** @param {number} from @param {number} to @returns {string | false} the style of what lasts that long, if it is in view */
  place(from, to) {
    const left = Math.max(this.x(from), 0), right = Math.min(this.x(to), this.width);
    return left <= right && `left:${left}px;width:${right - left}px`;
  }

  /** Brings what is between two pixels into view, but no less than about two seconds. @param {number} left @param {number} right */
  zoom(left, right) {
    const least = Math.min(2 / (this.times[this.times.length - 1] - this.times[0]), 1);
    const size = clamp(((right - left) / this.width) * this.view.size, least, 1);
    const middle = this.view.from + ((left + right) / 2 / this.width) * this.view.size;
    this.view = { from: clamp(middle - size / 2, 0, 1 - size), size };
  }

  /** @returns {number[]} round times whose labels fit, the roundest first */
  ticks() {
    const from = this.time(0), to = this.time(this.width - tickWidth / 1.3);
    /** @type {number[]} */
    const ticks = [];
    for (const step of tickSteps.filter((step) => (to - from) / step < 5000)) {
      // Where time is even, a step that does not fit would only fill odd corners.
      if (this.times.length === 2 && this.x(from + step) < tickWidth && ticks.length > 2) break;
      for (let at = Math.ceil(from / step - 1e-6) * step; at <= to; at += step) {
        if (ticks.every((other) => Math.abs(this.x(other) - this.x(at)) >= tickWidth)) ticks.push(at);
      }
    }
    return ticks;
  }
}

/** @param {number} value @param {number} least @param {number} most @returns {number} */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/** @param {number[]} xs rising @param {number[]} ys @param {number} x @returns {number} */
function interpolate(xs, ys, x) {
  let low = 0, high = xs.length - 1;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (xs[middle] <= x) low = middle;
    else high = middle;
  }
  return ys[low] + ((ys[high] - ys[low]) * (x - xs[low])) / (xs[high] - xs[low]);
}
