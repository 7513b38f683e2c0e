
/** The rows above and below the NodeClaims, with the sign of their marks. */
const rowsAbove = { Failure: "✕", Steps: "▸", Faults: "◆", "Provider calls": "●", "Karpenter's events": "■" };
const rowsBelow = { "Other objects": "·" };
const podsRow = "Pods ready";
const phaseNames = ["launching", "registered", "ready", "unhealthy", "disrupted", "draining", "gone"];
/** Marks closer than this percentage of the width become one. */
const markWidth = 1.6;

/** The first of the items that are picked sets the moment.
 * @param {Timeline} timeline @param {boolean} shrinkWaits @param {(items: Item[]) => void} pick @returns {HTMLElement} */
function drawTimeline(timeline, shrinkWaits, pick) {
  const axis = axisOf(timeline, shrinkWaits);
  const byRow = Map.groupBy(timeline.items, (item) => item.row);
  const cursor = el("div", { class: "cursor", hidden: "" });

  /** @type {(items: Item[], attributes: Record<string, string>, label: string, text: string) => HTMLElement} */
  const button = (items, attributes, label, text) => {
    const made = el("button", { ...attributes, tabindex: -1, title: label, "aria-label": label }, text);
    made.addEventListener("click", () => {
      chart.querySelector(".picked")?.classList.remove("picked");
      made.classList.add("picked");
      cursor.hidden = false;
      cursor.style.left = `${axis.place(items[0].at)}%`;
      pick(items);
    });
    return made;
  };

  /** @type {(name: string, sign: string) => HTMLElement[]} */
  const marks = (name, sign) =>
    [...Map.groupBy(byRow.get(name) ?? [], (item) => Math.floor(axis.place(item.at) / markWidth)).values()].map((items) => {
      const trouble = items.some((item) => item.trouble), more = items.length > 1 ? ` and ${items.length - 1} more` : "";
      const attributes = { class: trouble ? "mark trouble" : "mark", style: `left:${axis.place(items[0].at)}%` };
      return button(items, attributes, `${duration(items[0].at)}: ${items[0].title}${more}`, trouble && sign !== "✕" ? "▲" : sign);
    });

  /** @type {(claim: NodeClaim) => HTMLElement[]} */
  const phases = (claim) =>
    claim.phases.map((phase, i) => {
      const last = i === claim.phases.length - 1, end = last ? timeline.seconds : claim.phases[i + 1].at;
      const during = (byRow.get(claim.name) ?? []).filter((item) => item.at >= phase.at && (item.at < end || item.at === phase.at || last));
      const text = phase.reason ? `${phase.state}: ${phase.reason}` : phase.state;
      const lasting = phase.state === "gone" ? "" : ` for ${duration(end - phase.at)}`;
      const items = [{ at: phase.at, row: claim.name, title: `${claim.name} is ${text}${lasting}` }, ...during];
      return button(items, { class: `phase ${phase.state}`, style: axis.span(phase.at, end) }, `${duration(phase.at)}: ${items[0].title}`, text);
    });

  /** @type {(rows: Record<string, string>) => HTMLElement[]} */
  const markRows = (rows) => Object.entries(rows).filter(([name]) => byRow.has(name)).map(([name, sign]) => row(name, "", marks(name, sign)));

  const waits = axis.waits.map((wait) => el("div", { class: "wait", style: axis.span(wait.from, wait.to) }));
  const chart = el("div", { class: "chart", role: "group", "aria-label": "Timeline. Arrow keys move between its marks." },
    el("div", { class: "backdrop" }, ...waits, cursor),
    ticks(axis.time),
    ...markRows(rowsAbove),
    timeline.pods.length > 0 && graph(podsRow, timeline.pods, axis.place, marks(podsRow, "·")),
    el("div", { class: "claims" }, ...timeline.nodeClaims.map((claim) => row(claim.name, "claim", phases(claim)))),
    ...markRows(rowsBelow),
  );
  roveWithArrows(chart);
  return chart;
}

/** @param {string} name @param {string} kind @param {HTMLElement[]} contents @returns {HTMLElement} */
function row(name, kind, contents) {
  return el("div", { class: `row ${kind}` }, el("div", { class: "label", title: name }, name), el("div", { class: "track" }, ...contents));
}

/** @param {(percent: number) => number} time @returns {HTMLElement} */
function ticks(time) {
  return row("Cluster time", "ticks", [0, 1, 2, 3, 4, 5, 6, 7].map((i) => el("span", { style: `left:${i * 12.5}%` }, duration(time(i * 12.5)))));
}

/** @param {string} name @param {Level[]} levels @param {(time: number) => number} place @param {HTMLElement[]} marks @returns {HTMLElement} */
function graph(name, levels, place, marks = []) {
  const most = levels.reduce((highest, level) => Math.max(highest, level.of), 0), height = Math.max(most, 1);
  /** @type {(count: (level: Level) => number) => string} */
  const area = (count) => `M0 ${height}${levels.map((level) => `H${place(level.at)}V${height - count(level)}`).join("")}H100V${height}Z`;
  return row(`${name} (0 to ${most})`, "pods", [
    el("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": `${name}: Ready, against all` },
      el("path", { class: "wanted", d: area((level) => level.of) }),
      el("path", { class: "ready-pods", d: area((level) => Math.min(level.ready, level.of)) })),
    ...marks,
  ]);
}

/** The chart is one stop for Tab, however many rows it has. @param {HTMLElement} chart */
function roveWithArrows(chart) {
  const tracks = [...chart.querySelectorAll(".track")].map((track) => [...track.querySelectorAll("button")]).filter((buttons) => buttons.length);
  let stop = tracks[0]?.[0];
  stop?.setAttribute("tabindex", "0");
  chart.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    stop.tabIndex = -1;
    stop = target;
    stop.tabIndex = 0;
  });
  chart.addEventListener("keydown", (event) => {
    const y = tracks.findIndex((buttons) => buttons.includes(stop)), x = tracks[y].indexOf(stop);
    const left = (/** @type {HTMLElement} */ button) => parseFloat(button.style.left);
    const nearest = (/** @type {HTMLElement[] | undefined} */ buttons) => buttons?.findLast((button) => left(button) <= left(stop)) ?? buttons?.[0];
    const moves = {
      ArrowLeft: tracks[y][x - 1], ArrowRight: tracks[y][x + 1], Home: tracks[y][0], End: tracks[y].at(-1),
      ArrowUp: nearest(tracks[y - 1]), ArrowDown: nearest(tracks[y + 1]),
    };
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    moves[event.key]?.focus();
  });
}

/** @returns {HTMLElement} */
function legend() {
  return el("p", { class: "legend" },
    ...phaseNames.map((name) => el("span", { class: `phase ${name}` }, name)),
    el("span", {}, "▲ warning or failed call"), el("span", {}, "┄ pods that are not Ready"), el("span", { class: "wait" }, "shrunk wait"),
  );
}
