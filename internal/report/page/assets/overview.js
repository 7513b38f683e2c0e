
const states = ["failed", "known-bug", "skipped", "passed"];

/** @param {Report} report @param {string} setup @param {Spec[]} specs @returns {HTMLElement} */
function drawOverview(report, setup, specs) {
  const search = el("input", { type: "search", placeholder: "Search ids, names and reasons", "aria-label": "Search" });
  const suite = el("select", { "aria-label": "Suite" }, el("option", { value: "" }, "All suites"),
    ...[...new Set(specs.map((spec) => spec.suite))].map((name) => el("option", { value: name }, name)));
  const boxes = new Map(states.map((state) => [state, el("input", { type: "checkbox", checked: "", value: state })]));
  const list = el("div", {}), found = el("span", { role: "status" });

  const refresh = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const shown = specs.filter((spec) => boxes.get(spec.state).checked && ["", spec.suite].includes(suite.value) &&
      words.every((word) => `${spec.title} ${spec.name} ${spec.reason}`.toLowerCase().includes(word)));
    const failures = shown.filter((spec) => spec.state === "failed");
    const suites = Map.groupBy(shown.filter((spec) => spec.state !== "failed"), (spec) => spec.suite);
    found.textContent = `${shown.length} of ${specs.length} specs`;
    list.replaceChildren(...[["Failures", failures], ...suites].filter(([, group]) => group.length).map(([name, group]) => drawGroup(name, group)));
  };
  const filters = el("div", { class: "filters", role: "search" }, search, suite,
    ...states.map((state) => el("label", {}, boxes.get(state), badge(state), ` ${specs.filter((spec) => spec.state === state).length}`)), found);
  filters.addEventListener("input", refresh);
  refresh();

  return el("div", {},
    el("h1", { tabindex: -1 }, "Sawhorse ", badge(report.result)),
    el("p", { class: "facts" }, `${setup} · ${duration(report.clusterSeconds)} of cluster time in ${duration(report.wallSeconds)}`),
    report.error && el("pre", { class: "reason" }, report.error),
    filters, list,
  );
}

/** @param {string} name @param {Spec[]} specs @returns {HTMLElement} */
function drawGroup(name, specs) {
  return drawTable(name, ["Result", "Spec", "Karpenter…", "Cluster time", "Real time"], specs.map((spec) => [
    badge(spec.state),
    el("a", { href: `#${encodeURIComponent(spec.title).replaceAll("%2F", "/")}` }, spec.title),
    el("div", {}, spec.name, spec.seemsFixed && el("b", {}, " The bug seems fixed."), spec.reason && el("div", { class: "why" }, spec.reason)),
    duration(spec.clusterSeconds), duration(spec.wallSeconds),
  ]));
}
