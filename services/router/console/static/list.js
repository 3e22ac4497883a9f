// Tables, and lists that are paged and kept fresh.
import { poll } from "./api.js";
import { button, h, keyedList, problemLine } from "./dom.js";

const PAGE_SIZE = 50;

/**
 * A column's classes: "num" aligns right, "wide" takes the spare room, "extra" is left out on a phone.
 * @template T
 * @typedef {[title: string, cell: (item: T) => import("./dom.js").Child, classes?: string]} Column
 */
/**
 * @template T
 * @typedef {{element: HTMLElement, show: (items: T[]) => void}} View
 */

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {(item: T) => string} keyOf
 * @returns {View<T>}
 */
export function table(columns, keyOf) {
  const titles = columns.map(([title, , classes]) => h("th", { class: classes }, title));
  /** @param {T} item */
  function row(item) {
    const cells = columns.map(([, cell, classes]) => h("td", { class: classes }, cell(item)));
    return h("tr", cells);
  }
  const body = h("tbody");
  const element = h("div.card.scroll", h("table", h("thead", h("tr", titles)), body));
  return { element, show: keyedList(body, keyOf, row) };
}

/**
 * Shows one page of an API list, and only ever asks for that page.
 * @template {{nextPageToken: string}} Answer
 * @template T
 * @param {HTMLElement} parent
 * @param {AbortSignal} signal
 * @param {object} list
 * @param {(page: {pageSize: number, pageToken: string}) => Promise<Answer>} list.load
 * @param {(answer: Answer) => T[]} list.itemsOf
 * @param {View<T>} list.view
 * @param {HTMLElement} list.ifEmpty
 * @returns {{refresh: () => Promise<void>, showFirstPage: () => Promise<void>}}
 */
export function pagedList(parent, signal, { load, itemsOf, view, ifEmpty }) {
  /** @type {string[]} */
  let earlierTokens = [];
  let pageToken = "";
  let nextToken = "";
  let latestRequest = 0;
  const back = button("← Previous", () => turnTo(earlierTokens.pop() ?? ""));
  const forward = button("Next →", () => {
    earlierTokens.push(pageToken);
    return turnTo(nextToken);
  });

  /** @param {string} token */
  function turnTo(token) {
    pageToken = token;
    return refresh();
  }

  function showFirstPage() {
    earlierTokens = [];
    return turnTo("");
  }

  async function refresh() {
    latestRequest += 1;
    const request = latestRequest;
    const answer = await load({ pageSize: PAGE_SIZE, pageToken });
    if (request !== latestRequest) return;
    const items = itemsOf(answer);
    nextToken = answer.nextPageToken;
    view.show(items);
    view.element.hidden = items.length === 0;
    ifEmpty.hidden = items.length > 0;
    back.hidden = earlierTokens.length === 0;
    forward.hidden = !nextToken;
  }

  const report = problemLine(parent);
  for (const element of [view.element, ifEmpty, back, forward]) element.hidden = true;
  parent.append(view.element, ifEmpty, h("div.actions.pager", back, forward));
  poll(signal, refresh, report);
  return { refresh, showFirstPage };
}
