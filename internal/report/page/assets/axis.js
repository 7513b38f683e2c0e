
/** Places times across the page, in percent of its width. Most of a spec is waiting, so a long wait can be drawn shorter.
 * @param {Timeline} timeline @param {boolean} shrinkWaits */
function axisOf(timeline, shrinkWaits) {
  const longestGap = shrinkWaits ? 4 : Infinity;
  const times = [...new Set([0, ...timeline.items.map((item) => item.at), Math.max(timeline.seconds, 1)])];
  const gaps = times.slice(1).map((to, i) => ({ from: times[i], to }));
  let width = 0;
  const places = [0, ...gaps.map((gap) => (width += Math.min(gap.to - gap.from, longestGap)))].map((place) => (100 * place) / width);
  const place = (/** @type {number} */ time) => interpolate(times, places, time);
  return {
    place,
    time: (/** @type {number} */ percent) => interpolate(places, times, percent),
    /** @type {(from: number, to: number) => string} the style of something that lasts that long */
    span: (from, to) => `left:${place(from)}%;width:${place(to) - place(from)}%`,
    waits: gaps.filter((gap) => gap.to - gap.from > 3 * longestGap),
  };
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
