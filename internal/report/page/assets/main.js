
/** @param {string} packed gzip in base64 @returns {Promise<Timeline>} */
async function unpack(packed) {
  const text = atob(packed), bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const timeline = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  for (const list of ["nodeClaims", "pods", "items", "logs"]) timeline[list] ??= [];
  return timeline;
}

/** @param {Spec} spec @returns {Promise<HTMLElement>} */
async function drawSpec(spec) {
  const { step, location, evidence, rerun } = spec.failure ?? {};
  const facts = [`${duration(spec.clusterSeconds)} of cluster time in ${duration(spec.wallSeconds)}`, step && `failed while ${step}`, location];
  return el("div", {},
    el("a", { href: "#" }, contents.report.rehearsal ? "← The answer" : "← All specs"),
    el("h1", { tabindex: -1 }, `${spec.title} `, badge(spec.state)),
    el("p", {}, `Karpenter ${spec.name}.`),
    el("p", { class: "facts" }, facts.filter(Boolean).join(" · ")),
    spec.reason && el("pre", { class: "reason" }, spec.reason),
    spec.bugReport?.startsWith("https://") && el("p", {}, el("a", { href: spec.bugReport, rel: "noreferrer" }, spec.bugReport)),
    ...(spec.notes ?? []).map((note) => el("p", {}, note)),
    spec.kpis && el("ul", {}, ...spec.kpis.map((kpi) => el("li", {}, `${kpi.name}: ${Number(kpi.value.toFixed(2))} ${kpi.unit ?? ""}`))),
    rerun && el("p", {}, "Rerun: ", el("code", {}, rerun)),
    evidence && el("details", {}, el("summary", {}, "The last state, and Karpenter's latest events"), el("pre", {}, evidence)),
    spec.timeline ? explore(await unpack(spec.timeline)) : el("p", {}, `No timeline: ${spec.missing}.`),
  );
}

/** @param {Timeline} timeline @returns {HTMLElement} */
function explore(timeline) {
  const shrink = el("input", { type: "checkbox", checked: "" });
  const frame = el("div", {}), moment = el("section", { class: "moment", "aria-live": "polite" });
  const draw = () => {
    moment.replaceChildren(el("p", { class: "facts" }, "Pick a mark or a phase to see what changed and what was logged. Arrow keys move between them."));
    frame.replaceChildren(drawTimeline(timeline, shrink.checked, (items) => moment.replaceChildren(...drawMoment(timeline, items))));
  };
  shrink.addEventListener("change", draw);
  draw();
  return el("div", {}, el("div", { class: "filters" }, el("label", {}, shrink, "Shrink long waits"), legend()), frame, moment);
}

/** @type {{report: Report & {specs: Spec[]}, specs: Spec[], setup: string, answer: string}} */
const contents = JSON.parse(document.getElementById("contents").textContent);
const specs = contents.report.specs.map((spec, i) => ({ ...spec, ...contents.specs[i] }));
// Kept, so that its filters outlast a visit to a spec.
const { rehearsal, result } = contents.report;
const overview = rehearsal ? drawRehearsal(rehearsal, result, contents.answer) : drawOverview(contents.report, contents.setup, specs);

/** Shows the spec that the address names, or else the overview. */
async function route() {
  const address = location.hash, wanted = new URLSearchParams(`title=${address.slice(1)}`).get("title");
  const spec = specs.find((candidate) => candidate.title === wanted);
  const view = spec ? await drawSpec(spec) : overview;
  if (address !== location.hash) return;
  document.title = `${spec ? `${spec.title} ${spec.state}` : contents.report.result} · Sawhorse`;
  document.querySelector("main").replaceChildren(view);
  view.querySelector("h1").focus();
}
addEventListener("hashchange", route);
route();
