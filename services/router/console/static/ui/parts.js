// Small pieces that many pages show.
import { fullTime, shortId, shortTime } from "../format.js";
import { useLayoutEffect } from "../vendor/hooks.js";
import { hrefOf } from "./address.js";
import { h } from "./h.js";

/** @import { Child } from "./h.js" */

/**
 * Names the browser's tab.
 * @param {string} title
 */
export function useTitle(title) {
  useLayoutEffect(() => {
    document.title = `${title} · brood`;
  }, [title]);
}

/**
 * The usual page: a title, a line about it, filters and buttons, and then the children.
 * One with another layout draws its own main element, and calls useTitle.
 * @param {{title: string, about?: Child, tools?: Child, class?: string, children?: Child}} props
 */
export function Page({ title, about, tools, class: classes, children }) {
  useTitle(title);
  const words = h("div", h("h1", title), about && h("p.muted", about));
  return h("main", { class: classes }, h("div.heading.top", words, tools && h("div.actions", tools)), children);
}

/** @type {(title: string, ...hint: Child[]) => Child} */
export const empty = (title, ...hint) => h("div.empty", h("strong", title), h("p", hint));

/** @type {(name: string, value: Child, note?: Child) => Child} */
export const stat = (name, value, note) => h("div.stat", h("span", name), h("strong", value), note && h("small", note));

/** @param {string} tone a run's state, or "approval" */
export const badge = (tone, text = tone) => h("span.badge", { "data-tone": tone }, text);

/**
 * @param {number} part from 0 to 1
 * @param {string} tone
 */
export const meter = (part, tone) => h("div.meter", { "data-tone": tone, style: { "--part": part } });

/**
 * A time in the browser's zone.
 * @param {string} [time]
 */
export const when = (time) => (time ? h("time", { dateTime: time, title: fullTime(time) }, shortTime(time)) : "–");

/**
 * @param {string} id
 * @param {Child} content
 */
export const runLink = (id, content = shortId(id)) => h("a", { href: hrefOf(["trees", id]) }, content);

/**
 * Names and their values. One with no value is left out.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const pairs = Object.entries(values).map(([name, value]) => value && [h("dt", name), h("dd", value)]);
  return h("dl.facts", pairs);
}

const HIDDEN_CHARACTER = /((?![\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/**
 * Spells out each character that is invisible, looks like a space, or reorders its neighbours.
 * @param {string} text
 */
export function spelledOut(text) {
  // The split puts each such character at an odd place.
  const pieces = text.split(HIDDEN_CHARACTER).map((piece, i) => {
    if (i % 2 === 0) return piece;
    const hex = Number(piece.codePointAt(0)).toString(16).toUpperCase();
    return h("mark", `U+${hex.padStart(4, "0")}`);
  });
  return h("pre.code", pieces);
}
