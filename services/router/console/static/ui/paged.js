// Lists that the API gives a page at a time. The address holds the token of each page up to the one on show.
import { useEffect } from "../vendor/hooks.js";
import { go, hrefWith, PAGING, useAddress } from "./address.js";
import { h } from "./h.js";
import { loadProblem, useLoad } from "./load.js";

/** @import { Child } from "./h.js" */
/** @import { Loaded } from "./load.js" */
/**
 * @template Answer, Item
 * @typedef {Loaded<Answer> & {items?: Item[], parameter: string, tokens: string[], nextToken: string}} Paged
 */

const PAGE_SIZE = 50;

/**
 * Keeps one page of a list fresh. A later page that has emptied gives way to the first.
 * @template {{nextPageToken: string}} Answer
 * @template Item
 * @param {(page: {pageSize: number, pageToken: string}, signal: AbortSignal) => Promise<Answer>} load
 * @param {(answer: Answer) => Item[]} itemsOf
 * @param {unknown[]} inputs all else that load depends on
 * @param {{name?: string, everyMs?: number}} options name tells apart the lists of one page
 * @returns {Paged<Answer, Item>} whose items are absent until they are known
 */
export function usePaged(load, itemsOf, inputs, { name, everyMs } = {}) {
  const parameter = name ? `${PAGING}.${name}` : PAGING;
  const tokens = useAddress().query.getAll(parameter);
  const pageToken = tokens.at(-1) ?? "";
  const page = { pageSize: PAGE_SIZE, pageToken };
  const loaded = useLoad((signal) => load(page, signal), [pageToken, ...inputs], { everyMs });
  const items = loaded.value && itemsOf(loaded.value);
  const nextToken = loaded.value?.nextPageToken ?? "";
  const hasEmptied = pageToken !== "" && items?.length === 0 && !nextToken;
  useEffect(() => {
    if (hasEmptied) go(hrefWith({ [parameter]: "" }), { replace: true });
  }, [hasEmptied]);
  return { ...loaded, items: hasEmptied ? undefined : items, parameter, tokens, nextToken };
}

/**
 * The links to a list's other pages, if it has any.
 * @param {Paged<unknown, unknown>} list
 * @param {string} label
 */
export function pager({ parameter, tokens, nextToken }, label = "Page") {
  if (tokens.length === 0 && !nextToken) return null;
  /** @type {(text: string, to: string[]) => Child} */
  const link = (text, to) => h("a.button", { href: hrefWith({ [parameter]: to }) }, text);
  return h(
    "div.actions.pager",
    tokens.length > 0 && link("← Previous", tokens.slice(0, -1)),
    h("span.muted", `${label} ${tokens.length + 1}`),
    nextToken && link("Next →", [...tokens, nextToken]),
  );
}

/**
 * A list as most pages show one: any problem, then its items or what stands for none, then its pager.
 * @template Item
 * @param {Paged<unknown, Item>} list
 * @param {(items: Item[]) => Child} show
 * @param {Child} ifEmpty
 * @returns {Child}
 */
export function pagedList(list, show, ifEmpty) {
  const { items } = list;
  return [loadProblem(list), items && (items.length ? show(items) : ifEmpty), pager(list)];
}
