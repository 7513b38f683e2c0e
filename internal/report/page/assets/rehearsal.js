/** @typedef {{at: number, ready: number, of: number}} Level */
/** @typedef {{name: string, lowest?: Level, lowestAvailability?: number, recoverySeconds: number, recovered: boolean, podsEvicted: number, podsLost: number, levels: Level[]}} Workload */
/**
 * @typedef {object} Rehearsal The entry of that name in report.json. Without workloads, its scenario never began.
 * @property {string} scenario
 * @property {string} start
 * @property {number} seconds
 * @property {string} command
 * @property {{name: string, value: string}[]} settings
 * @property {string[]} [substituted]
 * @property {string[]} [ignored]
 * @property {string[]} [warnings]
 * @property {string[]} [failures]
 * @property {number} endedAt
 * @property {boolean} converged
 * @property {Workload[]} [workloads]
 * @property {{at: number, name: string, effect?: string, missed?: boolean, edit?: boolean}[]} steps
 * @property {{atStart: number, peak: number, atEnd: number, approximate?: boolean, failedLaunches: number, levels: Level[], replaced: {at: number, name: string, nodePool: string, reason: string, detail?: string}[]}} nodes
 * @property {number} podsEvicted
 * @property {number} podsLost
 * @property {{total: number, perHourAtStart: number, perHourAtEnd: number, prices: string}} [cost]
 * @property {{at: number, seconds: number, atEnd?: boolean, subject: string, cause: string, reason: string}[]} stuck
 * @property {Record<string, string[]>} invariants
 */

/** @param {Report & {rehearsal: Rehearsal}} report @returns {HTMLElement} */
function drawRehearsal(report) {
  const { rehearsal } = report;
  const facts = [`${duration(rehearsal.seconds)} from ${rehearsal.start}`, `${duration(report.clusterSeconds)} of cluster time in ${duration(report.wallSeconds)}`];
  /** @type {(heading: string, lines?: string[]) => HTMLElement | undefined} */
  const list = (heading, lines) => lines && el("section", {}, el("h2", {}, heading), el("ul", {}, ...lines.map((line) => el("li", {}, line))));
  return el("div", { class: "rehearsal" },
    el("h1", { tabindex: -1 }, `Rehearsal of ${rehearsal.scenario} `, badge(report.result)),
    el("p", { class: "facts" }, facts.join(" · ")),
    ...[report.error, ...(rehearsal.failures ?? [])].map((text) => text && el("pre", { class: "reason" }, text)),
    el("details", { open: "" }, el("summary", {}, "Settings"),
      el("dl", {}, ...rehearsal.settings.flatMap((setting) => [el("dt", {}, setting.name), el("dd", {}, setting.value.replaceAll("\n", " · "))]))),
    list("Warnings", rehearsal.warnings),
    ...(rehearsal.workloads ? drawOutcome(rehearsal) : []),
    list("Substituted", rehearsal.substituted),
    list("Ignored", rehearsal.ignored),
    el("p", {}, "The same faults again: ", el("code", {}, rehearsal.command)),
  );
}

/** @param {Rehearsal} rehearsal @returns {(HTMLElement | false)[]} */
function drawOutcome(rehearsal) {
  const { nodes, cost } = rehearsal, verdicts = Object.values(rehearsal.invariants);
  const totals = {
    Nodes: `${nodes.atStart} at the start, ${nodes.peak} at the peak, ${nodes.atEnd} at the end${nodes.approximate ? "; these counts are approximate" : ""}`,
    "Nodes replaced": `${nodes.replaced.length}; launches that failed: ${nodes.failedLaunches}`,
    "Pods evicted": `${rehearsal.podsEvicted}, and ${rehearsal.podsLost} lost without an eviction`,
    Cost: cost ? `${cost.total.toFixed(2)} in all; ${cost.perHourAtStart.toFixed(2)} an hour at the start and ${cost.perHourAtEnd.toFixed(2)} at the end, in ${cost.prices}`
      : "not shown, since generic instance types stand in",
    Invariants: `${verdicts.filter((violations) => violations.length === 0).length} of ${verdicts.length} held`,
    Converged: rehearsal.converged ? "yes" : "no",
  };
  return [
    el("h2", {}, "Availability"),
    drawLevels(rehearsal),
    el("p", { class: "facts" }, "Green is Ready, and red is wanted but not Ready. The dotted line is where all faults were lifted. ",
      el("a", { href: "#rehearsal" }, "The timeline"), " has every node, event and log line."),
    drawTable("Workloads", ["Workload", "Lowest availability", "Time to recover", "Evicted", "Lost"], rehearsal.workloads.map((w) => [
      w.name, w.lowest ? `${Math.floor(w.lowestAvailability)}% (${w.lowest.ready} of ${w.lowest.of})` : "wants no pods",
      w.recovered ? (w.recoverySeconds ? duration(w.recoverySeconds) : "–") : "not recovered", w.podsEvicted, w.podsLost,
    ])),
    el("dl", {}, ...Object.entries(totals).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)])),
    drawTable("Stuck", ["From", "For", "What", "Cause", "Reason"],
      (rehearsal.stuck ?? []).map((s) => [duration(s.at), s.atEnd ? "to the end" : duration(s.seconds), s.subject, s.cause, s.reason])),
    drawTable("Nodes replaced", ["At", "Node", "NodePool", "Why"],
      nodes.replaced.map((node) => [duration(node.at), node.name, node.nodePool, [node.reason, node.detail].filter(Boolean).join(": ")])),
    drawTable("Steps", ["At", "Step", "Effect"], rehearsal.steps.map((step) => [duration(step.at), step.name, step.effect ?? ""])),
  ];
}

/** @param {string} heading @param {string[]} heads @param {(string | number)[][]} rows @returns {HTMLElement | false} */
function drawTable(heading, heads, rows) {
  return rows.length > 0 && el("section", {}, el("h2", {}, heading), el("div", { class: "rows", tabindex: 0 }, el("table", {},
    el("thead", {}, el("tr", {}, ...heads.map((head) => el("th", { scope: "col" }, head)))),
    el("tbody", {}, ...rows.map((cells) => el("tr", {}, ...cells.map((cell) => el("td", {}, String(cell)))))),
  )));
}

/** @param {Rehearsal} rehearsal @returns {HTMLElement} */
function drawLevels(rehearsal) {
  const length = Math.max(rehearsal.endedAt, 1), place = (/** @type {number} */ at) => (100 * at) / length;
  /** @type {(name: string, levels: Level[]) => HTMLElement} */
  const graph = (name, levels) => {
    const most = levels.reduce((highest, level) => Math.max(highest, level.of), 0), height = Math.max(most, 1);
    /** @type {(count: (level: Level) => number) => string} */
    const area = (count) => `M0 ${height}${levels.map((level) => `H${place(level.at)}V${height - count(level)}`).join("")}H100V${height}Z`;
    return row(`${name} (0 to ${most})`, "pods", [
      el("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": `${name}: Ready, against wanted` },
        el("path", { class: "wanted", d: area((level) => level.of) }),
        el("path", { class: "ready-pods", d: area((level) => Math.min(level.ready, level.of)) })),
    ]);
  };
  /** @type {(name: string, sign: string, marks: {at: number, title: string}[]) => HTMLElement | false} */
  const marks = (name, sign, all) => all.length > 0 && row(name, "", [...Map.groupBy(all, (mark) => Math.round(place(mark.at))).values()].map((near) =>
    el("span", { class: "mark", style: `left:${place(near[0].at)}%`, title: near.map((mark) => `${duration(mark.at)}: ${mark.title}`).join("\n") }, sign)));
  return el("div", { class: "chart" },
    row("Cluster time", "ticks", [0, 1, 2, 3, 4, 5, 6, 7].map((i) => el("span", { style: `left:${i * 12.5}%` }, duration((i * length) / 8)))),
    marks("Steps", "◆", rehearsal.steps.map((step) => ({ at: step.at, title: [step.name, step.effect].filter(Boolean).join(": ") }))),
    marks("Nodes replaced", "✕", rehearsal.nodes.replaced.map((node) => ({ at: node.at, title: `${node.name}: ${node.reason}` }))),
    graph("Nodes", rehearsal.nodes.levels),
    ...rehearsal.workloads.map((workload) => graph(workload.name, workload.levels)),
    rehearsal.seconds < length && el("div", { class: "backdrop" }, el("div", { class: "lifted", style: `left:${place(rehearsal.seconds)}%` })),
  );
}
