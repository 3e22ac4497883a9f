// Tables. Where one is narrow, each row becomes a few labelled lines, so no column is ever hidden.
import { h } from "./h.js";

/** @import { Child } from "./h.js" */
/**
 * A "wide" column takes the spare room and wraps, and on a phone it comes first. "num" aligns right. "state" and
 * "buttons" explain themselves, so on a phone they have no label.
 * @template T
 * @typedef {[title: string, cell: (item: T) => Child, kind?: "wide" | "num" | "state" | "buttons"]} Column
 */

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function table(columns, items, keyOf) {
  const titles = columns.map(([title, , kind]) => h("th", { class: kind }, h("span", title)));
  const rows = items.map((item) => {
    const cells = columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(item)));
    return h("tr", { key: keyOf(item) }, cells);
  });
  return h("div.card.table", h("table", h("thead", h("tr", titles)), h("tbody", rows)));
}

/**
 * The usual content of a wide cell: a title, and notes below it.
 * @param {Child} title
 * @param {...Child} notes
 */
export const lines = (title, ...notes) =>
  h(
    "div.lines",
    title,
    notes.map((note) => note && h("small", note)),
  );
