// The scripts are joined into one module, and this one comes first.

/** @typedef {{at: number, row: string, title: string, detail?: string, trouble?: boolean}} Item */
/** @typedef {{at: number, state: string, reason?: string}} Phase */
/** @typedef {{name: string, phases: Phase[]}} NodeClaim */
/** @typedef {{at: number, ready: number, of: number}} Level */
/** @typedef {{at: number, source: string, text: string}} LogLine */
/** @typedef {{start: string, seconds: number, nodeClaims: NodeClaim[], pods: Level[], items: Item[], logs: LogLine[]}} Timeline */
/**
 * @typedef {object} Spec A spec's entry in report.json, with what the page adds.
 * @property {string} title
 * @property {string} suite
 * @property {string} name
 * @property {string} state
 * @property {string} reason
 * @property {number} clusterSeconds
 * @property {number} wallSeconds
 * @property {{step?: string, location?: string, evidence?: string, rerun?: string}} [failure]
 * @property {string[]} [notes]
 * @property {{name: string, value: number, unit?: string}[]} [kpis]
 * @property {string} [bugReport]
 * @property {boolean} [seemsFixed]
 * @property {string} [timeline]
 * @property {string} [missing]
 */
/**
 * @typedef {object} Report
 * @property {string} result
 * @property {number} clusterSeconds
 * @property {number} wallSeconds
 * @property {string} [error]
 * @property {Rehearsal} [rehearsal]
 */

/**
 * Makes an element. Strings become text nodes, which is why nothing from a run is ever read as markup.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string | false | undefined)} children
 * @returns {HTMLElement}
 */
function el(tag, attributes, ...children) {
  const isSVG = tag === "svg" || tag === "path";
  const element = isSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {number} seconds @returns {string} such as 4.2s or 10m05s */
function duration(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds), pad = (/** @type {number} */ n) => String(n).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}h${pad(minutes)}` : minutes}m${pad(whole % 60)}s`;
}

/** @type {Record<string, string>} */
const signs = { failed: "✕", "known-bug": "⚑", skipped: "–", passed: "✓", partial: "◐" };

/** @param {string} state @returns {HTMLElement} */
function badge(state) {
  return el("span", { class: `badge ${state}` }, `${signs[state]} ${state}`);
}

/** @param {string} heading @param {string[]} heads @param {(Node | string | undefined)[][]} rows @returns {HTMLElement | false} */
function drawTable(heading, heads, rows) {
  return rows.length > 0 && el("section", {}, el("h2", {}, heading), el("table", {},
    el("thead", {}, el("tr", {}, ...heads.map((head) => el("th", { scope: "col" }, head)))),
    el("tbody", {}, ...rows.map((cells) => el("tr", {}, ...cells.map((cell) => el("td", {}, cell))))),
  ));
}
