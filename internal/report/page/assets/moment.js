import { clock, span } from "page/axis.js";
import { button, el, fill, unpack } from "page/dom.js";

/** Seconds on either side of a moment that belong to it. */
const reach = 2;
/** More than this would make a busy moment slow to show. */
const mostShown = 200;

/** A panel at the foot of the window with what was picked, what else happened then, and what the programs logged. */
export class Moment {
  element = el("aside", { class: "moment", "aria-label": "Details", "aria-live": "polite", tabindex: 0, hidden: true });
  /** @type {Map<Chunk, Promise<Item[]>>} */
  #unpacked = new Map();
  /** @type {Picked | undefined} */
  #latest;
  /** @type {Element | null} */
  #opener = null;

  /** @param {Timeline} timeline @param {Chunk[]} chunks */
  constructor(timeline, chunks) {
    this.timeline = timeline;
    this.chunks = chunks;
  }

  close() {
    if (this.element.contains(document.activeElement) && this.#opener instanceof HTMLElement) this.#opener.focus();
    this.element.hidden = true;
  }

  /** @param {Picked} picked */
  async show(picked) {
    const { at, items, row, until = at } = picked;
    this.#latest = picked;
    this.#opener = document.activeElement;
    const near = (/** @type {Item} */ item) => Math.abs(item.at - at) <= reach;
    const [changes, around, logs] = await Promise.all([
      row ? this.#details(at, until, (item) => item.row === row) : [],
      this.#details(at - reach, at + reach, (item) => item.row !== row && item.row !== "Log"),
      this.#details(at - reach, at + reach, (item) => item.row === "Log"),
    ]);
    if (picked !== this.#latest) return;

    const own = [...items, ...changes], chosen = new Set(own), first = own.find((item) => item.detail);
    const others = [...this.timeline.items.filter((item) => near(item) && !chosen.has(item) && item.row !== row), ...around].sort((a, b) => a.at - b.at);
    fill(this.element, [
      el("header", {}, el("h2", {}, `At ${span(at)} `, el("small", {}, `${clock(this.timeline, at)} UTC`)), button("Close", () => this.close())),
      el("div", { class: "columns" },
        el("div", {}, shortened(own, (item) => this.#item(item, item === first)),
          others.length > 0 && el("h3", {}, "Around then"), shortened(others, (item) => this.#item(item, false))),
        el("div", { class: "logs" }, el("h3", {}, logs.length ? "Logged around then" : "Nothing was logged around then"),
          shortened(logs, (line) => el("pre", {}, el("b", {}, `${clock(this.timeline, line.at, true)} ${line.title} `), line.detail))),
      ),
    ]);
    this.element.hidden = false;
    this.element.scrollTop = 0;
    if (this.#opener?.matches("button")) this.#opener.scrollIntoView({ block: "nearest" }); // or the panel could cover it
  }

  /** Unpacks no more than it needs, since the details of a large fleet run to hundreds of megabytes.
   * @param {number} from @param {number} to @param {(item: Item) => boolean} wanted @returns {Promise<Item[]>} */
  async #details(from, to, wanted) {
    const found = [];
    for (const chunk of this.chunks.filter((chunk) => chunk.from <= to && chunk.to >= from)) {
      const items = this.#unpacked.get(chunk) ?? /** @type {Promise<Item[]>} */ (unpack(chunk.items));
      this.#unpacked.set(chunk, items);
      found.push(...(await items).filter((item) => item.at >= from && item.at <= to && wanted(item)));
      if (found.length > mostShown) break;
    }
    return found;
  }

  /** @param {Item} item @param {boolean} open @returns {HTMLElement} */
  #item(item, open) {
    const title = [el("time", {}, clock(this.timeline, item.at, true)), item.trouble && "▲ ", item.title];
    if (!item.detail) return el("p", { class: "item" }, title);
    return el("details", { open }, el("summary", {}, title), el("pre", {}, item.detail));
  }
}

/** @param {Item[]} items @param {(item: Item) => HTMLElement} draw @returns {Child[]} */
export function shortened(items, draw) {
  return [...items.slice(0, mostShown).map(draw), items.length > mostShown && el("p", { class: "faint" }, "There is more in the history and the logs, beside this page.")];
}
