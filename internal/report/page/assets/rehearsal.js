/**
 * @typedef {object} Rehearsal The entry of that name in report.json. Without workloads, its scenario never began.
 * @property {string} scenario
 * @property {number} seconds
 * @property {number} endedAt
 * @property {{name: string, levels: Level[]}[]} [workloads]
 * @property {{at: number, name: string, effect?: string}[]} steps
 * @property {{levels: Level[], replaced: {at: number, name: string, nodePool: string, reason: string, detail?: string}[]}} nodes
 * @property {{at: number, seconds: number, atEnd?: boolean, subject: string, cause: string, reason: string}[]} stuck
 */

/** @param {Rehearsal} rehearsal @param {string} result @param {string} answer as it was printed @returns {HTMLElement} */
function drawRehearsal(rehearsal, result, answer) {
  return el("div", { class: "rehearsal" },
    el("h1", { tabindex: -1 }, `Rehearsal of ${rehearsal.scenario} `, badge(result)),
    el("pre", {}, answer),
    ...(rehearsal.workloads ? drawOutcome(rehearsal) : []),
  );
}

/** @param {Rehearsal} rehearsal @returns {(HTMLElement | false)[]} */
function drawOutcome(rehearsal) {
  const { nodes } = rehearsal, length = Math.max(rehearsal.endedAt, 1), place = (/** @type {number} */ at) => (100 * at) / length;
  /** @type {(name: string, sign: string, marks: {at: number, name: string}[]) => HTMLElement | false} */
  const marks = (name, sign, all) => all.length > 0 && row(name, "", [...Map.groupBy(all, (mark) => Math.round(place(mark.at))).values()].map((near) =>
    el("span", { class: "mark", style: `left:${place(near[0].at)}%`, title: near.map((mark) => `${duration(mark.at)}: ${mark.name}`).join("\n") }, sign)));
  return [
    el("h2", {}, "Availability"),
    el("div", { class: "chart" },
      ticks((percent) => (percent * length) / 100),
      marks("Steps", "◆", rehearsal.steps),
      marks("Nodes replaced", "✕", nodes.replaced),
      graph("Nodes", nodes.levels, place),
      ...rehearsal.workloads.map((workload) => graph(workload.name, workload.levels, place)),
      rehearsal.seconds < length && el("div", { class: "backdrop" }, el("div", { class: "lifted", style: `left:${place(rehearsal.seconds)}%` })),
    ),
    el("p", { class: "facts" }, "Green is Ready, and red is wanted but not Ready. The dotted line is where all faults were lifted. ",
      el("a", { href: "#rehearsal" }, "The timeline"), " has every node, event and log line."),
    drawTable("Stuck", ["From", "For", "What", "Cause", "Reason"],
      (rehearsal.stuck ?? []).map((s) => [duration(s.at), s.atEnd ? "to the end" : duration(s.seconds), s.subject, s.cause, s.reason])),
    drawTable("Nodes replaced", ["At", "Node", "NodePool", "Why"],
      nodes.replaced.map((node) => [duration(node.at), node.name, node.nodePool, [node.reason, node.detail].filter(Boolean).join(": ")])),
    drawTable("Steps", ["At", "Step", "Effect"], rehearsal.steps.map((step) => [duration(step.at), step.name, step.effect])),
  ];
}
