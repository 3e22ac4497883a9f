// Building blocks for the tree page, which changes the DOM by hand. A string only ever becomes a text node or an attribute's value.
import { messageOf, required } from "../api.js";
import { fullTime, shortId, shortTime } from "../format.js";
import { toast } from "../ui/toast.js";

/** @typedef {Node | string | number | false | null | undefined} Child Nothing is shown for "", false or null. */
/** @typedef {{[Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => void}} On */
/** @typedef {On & Record<string, string | number | boolean | null | undefined | Function>} Attributes */
/** @typedef {[first?: Attributes | Child | Child[], ...others: (Child | Child[])[]]} Content */
/**
 * @template {string} Spec
 * @typedef {Spec extends `${infer Tag}.${string}` ? Tag : Spec} TagOf
 */

/**
 * @param {Element & ElementCSSInlineStyle} element
 * @param {Attributes} attributes
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * @param {Element & ElementCSSInlineStyle} element
 * @param {string[]} classes
 * @param {Content} content
 */
function fill(element, classes, content) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const item of content.flat()) {
    if (!item && item !== 0) continue;
    if (item instanceof Node) element.append(item);
    else if (typeof item === "object") setAttributes(element, item);
    else element.append(String(item));
  }
}

/**
 * Makes an element from "tag.class.class", optional attributes, and children.
 * An attribute "onX" is a listener, and "--x" a CSS variable.
 * @template {string} Spec
 * @param {Spec} spec
 * @param {Content} content
 */
export function h(spec, ...content) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(required(tag));
  fill(element, classes, content);
  return /** @type {HTMLElementTagNameMap[TagOf<Spec> & keyof HTMLElementTagNameMap]} */ (element);
}

/**
 * Leaves equal text alone, and with it the user's selection.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives parent these children, keeping each old one that is equal, with its focus and what was typed in it.
 * @param {Element} parent
 * @param {(Element | false | (Element | false)[])[]} children
 */
export function patch(parent, ...children) {
  const wanted = children.flat().filter((child) => child !== false);
  wanted.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > wanted.length) parent.lastElementChild?.remove();
}

/**
 * Puts exactly these elements in parent, in order, and moves none that is in place.
 * @param {Element} parent
 * @param {Element[]} elements
 */
export function arrange(parent, elements) {
  const wanted = new Set(elements);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const element of elements) {
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
  }
}

/**
 * Makes a listener that runs one action at a time and shows its failure.
 * @param {() => Promise<unknown>} action
 * @returns {(event: Event) => Promise<void>}
 */
export function actionListener(action) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    await action().catch((error) => toast(messageOf(error), { failed: true }));
    busy = false;
  };
}

/**
 * @param {string} text
 * @param {() => Promise<unknown>} action
 * @param {"plain" | "primary" | "danger"} look
 */
export const button = (text, action, look = "plain") =>
  h("button", { class: look, type: "button", onclick: actionListener(action) }, text);

/** @type {(name: string, value: Child, note?: Child) => HTMLElement} */
export const stat = (name, value, note) => h("div.stat", h("span", name), h("strong", value), note && h("small", note));

/**
 * Adds a line for problems to parent, and returns the function that sets it.
 * @param {Element} parent
 * @returns {import("../api.js").Report}
 */
export function problemLine(parent) {
  const line = h("p.problem", { role: "alert" });
  parent.append(line);
  return (text) => setText(line, text);
}

/** @param {string} [time] */
export const when = (time) => (time ? h("time", { title: fullTime(time) }, shortTime(time)) : "–");

/** @type {(id: string, content?: string) => HTMLElement} */
export const runLink = (id, content = shortId(id)) => h("a", { href: `#/trees/${id}` }, content);

/** @param {string} tone */
export const badge = (tone) => h("span.badge", { "data-tone": tone }, tone);
