
/** Places times across the page. Most of a spec is waiting, so a long wait can be drawn shorter than it was. */
class Axis {
  /** @param {Timeline} timeline @param {boolean} shrinkWaits */
  constructor(timeline, shrinkWaits) {
    const longestGap = shrinkWaits ? 4 : Infinity;
    /** @type {number[]} */
    this.times = [...new Set([0, ...timeline.items.map((item) => item.at), Math.max(timeline.seconds, 1)])];
    /** @type {number[]} */
    this.places = [0];
    /** @type {{from: number, to: number}[]} */
    this.waits = [];
    this.times.slice(1).forEach((to, i) => {
      const from = this.times[i];
      this.places.push(this.places[i] + Math.min(to - from, longestGap));
      if (to - from > 3 * longestGap) this.waits.push({ from, to });
    });
    const width = this.places.at(-1);
    this.places = this.places.map((place) => (100 * place) / width);
  }

  /** @param {number} time @returns {number} a percentage of the width */
  place(time) {
    return interpolate(this.times, this.places, time);
  }

  /** @param {number} place @returns {number} */
  time(place) {
    return interpolate(this.places, this.times, place);
  }

  /** @param {number} from @param {number} to @returns {string} the style of something that lasts that long */
  span(from, to) {
    return `left:${this.place(from)}%;width:${this.place(to) - this.place(from)}%`;
  }
}

/** @param {number[]} xs rising @param {number[]} ys @param {number} x @returns {number} */
function interpolate(xs, ys, x) {
  let [low, high] = [0, xs.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    [low, high] = xs[middle] <= x ? [middle, high] : [low, middle];
  }
  return ys[low] + ((ys[high] - ys[low]) * (x - xs[low])) / (xs[high] - xs[low]);
}
