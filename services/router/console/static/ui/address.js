// The address is #/PAGE/ARG/ARG?NAME=VALUE. Filters and paging live in it, so they survive Back and a reload.
import { Shared, useShared } from "./shared.js";

/** @typedef {{page: string, args: string[], query: URLSearchParams}} Address */
/** @typedef {Record<string, string | string[] | undefined>} Query An empty value is left out. */

/** Starts the name of each parameter that says which page of a list is shown. */
export const PAGING = "page";

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // typed by hand, with a bare %
  }
}

/** @returns {Address} */
function readAddress() {
  const [path = "", ...query] = location.hash.split("?");
  const [, page = "", ...args] = path.split("/").map(decode);
  return { page, args, query: new URLSearchParams(query.join("?")) };
}

const address = new Shared(readAddress());
addEventListener("hashchange", () => {
  address.value = readAddress();
});

export const useAddress = () => useShared(address);

/**
 * The href of a page, such as hrefOf(["trees", id], {call: "2"}).
 * @param {string[]} path
 * @param {Query} query
 */
export function hrefOf(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values || []].flat().map((value) => [name, value]));
  const search = new URLSearchParams(pairs).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

/**
 * The href of the present address with some parameters changed.
 * @param {Query} changes
 */
export function hrefWith(changes) {
  const { page, args, query } = address.value;
  const present = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  return hrefOf([page, ...args], { ...present, ...changes });
}

/**
 * Goes to an href. With replace, Back skips the present address.
 * @param {string} href
 */
export function go(href, { replace = false } = {}) {
  if (replace) history.replaceState(null, "", href);
  else if (href !== location.hash) history.pushState(null, "", href);
  address.value = readAddress();
}

/**
 * Changes filters, and takes every list back to its first page. Use replace for one that changes as it is typed.
 * @param {Query} changes
 */
export function setFilters(changes, { replace = false } = {}) {
  const paging = [...address.value.query.keys()].filter((name) => name.startsWith(PAGING));
  const firstPages = Object.fromEntries(paging.map((name) => [name, ""]));
  go(hrefWith({ ...firstPages, ...changes }), { replace });
}

/**
 * The value of one parameter, or "".
 * @param {string} name
 */
export const useFilter = (name) => useAddress().query.get(name) ?? "";
