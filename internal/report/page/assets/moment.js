
/** Seconds on either side of a moment that belong to it. */
const momentReach = 2;
/** More than this would make a busy moment slow to show. */
const mostShown = 200;

/** Shows what was picked, what else happened then, and what the programs logged.
 * @param {Timeline} timeline @param {Item[]} picked @returns {HTMLElement[]} */
function drawMoment(timeline, picked) {
  const at = picked[0].at, until = Math.min(picked.at(-1).at, at + 5 * momentReach);
  const near = (/** @type {{at: number}} */ entry) => entry.at >= at - momentReach && entry.at <= until + momentReach;
  const chosen = new Set(picked), others = timeline.items.filter((item) => near(item) && !chosen.has(item));
  const logs = timeline.logs.filter(near);
  const clock = new Date(Date.parse(timeline.start) + at * 1000).toISOString().slice(11, 19);
  const firstChange = picked.find((item) => item.detail);
  return [
    el("h2", {}, `At ${duration(at)} `, el("small", {}, `${clock} UTC on the cluster's clock`)),
    el("div", { class: "columns" },
      el("div", {},
        ...shortened(picked, (item) => drawItem(item, item === firstChange)),
        others.length > 0 && el("h3", {}, "Around then"),
        ...shortened(others, (item) => drawItem(item, false)),
      ),
      el("div", { class: "logs" },
        el("h3", {}, logs.length ? "Logged around then" : "Nothing was logged around then"),
        ...shortened(logs, (line) => el("pre", {}, el("b", {}, `${duration(line.at)} ${line.source} `), line.text)),
      ),
    ),
  ];
}

/** @param {Item} item @param {boolean} open @returns {HTMLElement} */
function drawItem(item, open) {
  const title = [el("time", {}, duration(item.at)), item.trouble && "▲ ", item.title];
  if (!item.detail) return el("p", { class: "item" }, ...title);
  return el("details", open ? { open: "" } : {}, el("summary", {}, ...title), el("pre", {}, item.detail));
}

/** @template T @param {T[]} entries @param {(entry: T) => HTMLElement} draw @returns {HTMLElement[]} */
function shortened(entries, draw) {
  const drawn = entries.slice(0, mostShown).map(draw);
  if (entries.length > mostShown) drawn.push(el("p", {}, `and ${entries.length - mostShown} more, in the spec's directory`));
  return drawn;
}
