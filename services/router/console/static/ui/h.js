// Describes elements for Preact. A string only ever becomes a text node or an attribute's value.
//
// By convention a function with a Capitalised name is a component: it may use hooks, and is given to h.
// One with a lower-case name uses none, and is simply called.
import { createElement, isValidElement } from "../vendor/preact.js";

/** @import { JSX, VNode } from "../vendor/preact.js" */
/** @typedef {VNode<any> | string | number | false | null | undefined | Children} Child False and null show nothing. */
/** @typedef {Child[]} Children */
/** @typedef {{key?: string | number}} Keyed */
/**
 * @template {string} Spec
 * @typedef {Spec extends `${infer Tag}.${string}` ? Tag : Spec} TagOf
 */
/**
 * @template {string} Spec
 * @typedef {JSX.IntrinsicElements[TagOf<Spec> & keyof JSX.IntrinsicElements]
 *   & {[name: `data-${string}`]: string | number | boolean | undefined}} Attributes
 */

/**
 * An element, from "tag.class.class", optional attributes, and children.
 * @template {string} Spec
 * @overload
 * @param {Spec} spec
 * @param {Attributes<Spec> | Child} [attributes]
 * @param {...Children} children
 * @returns {VNode<any>}
 */
/**
 * A component, with its props and children.
 * @template Props
 * @overload
 * @param {(props: Props) => Child} component
 * @param {NoInfer<Props> & Keyed} props
 * @param {...Children} children
 * @returns {VNode<any>}
 */
/**
 * @param {string | ((props: object) => Child)} type
 * @param {...(object | Child)} content
 */
export function h(type, ...content) {
  const [first] = content;
  const hasProps = typeof first === "object" && first !== null && !Array.isArray(first) && !isValidElement(first);
  /** @type {{class?: string}} */
  const props = hasProps ? first : {};
  const children = hasProps ? content.slice(1) : content;
  if (typeof type !== "string") return createElement(type, props, ...children);
  const [tag = "", ...classes] = type.split(".");
  if (props.class) classes.push(props.class);
  return createElement(tag, { ...props, class: classes.join(" ") || undefined }, ...children);
}
