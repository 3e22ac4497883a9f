// Forms and their fields.
import { useState } from "../vendor/hooks.js";
import { useAction } from "./action.js";
import { setFilters, useFilter } from "./address.js";
import { useDraft } from "./drafts.js";
import { h } from "./h.js";
import { useSeenGuard } from "./seen.js";

/** @import { Child } from "./h.js" */
/** @typedef {{name: string, value: string, onInput: (event: {currentTarget: {value: string}}) => void}} Binding */
/** @typedef {[value: string, text: string]} Choice */

/**
 * A form whose button is guarded as an ActionButton is. A failure shows in it, and leaves what was typed.
 * Ctrl+Enter sends it from any field.
 * @param {object} props
 * @param {string} props.label of its button
 * @param {string} props.subject as for an ActionButton
 * @param {() => unknown} props.act
 * @param {string} [props.done]
 * @param {import("./action.js").Look} [props.look]
 * @param {boolean} [props.disabled]
 * @param {string} [props.class]
 * @param {Child} [props.beside] what stands next to its button
 * @param {Child} [props.children]
 */
export function Form({ label, subject, act, done, look = "primary", disabled, class: classes, beside, children }) {
  const ref = useSeenGuard(`${label} ${subject}`);
  const [problem, setProblem] = useState("");
  const [isBusy, run] = useAction(setProblem);

  /** @param {Event} event */
  function onSubmit(event) {
    event.preventDefault();
    if (disabled) return;
    setProblem("");
    run(act, done);
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown({ key, ctrlKey, metaKey, repeat, target }) {
    const isSend = key === "Enter" && (ctrlKey || metaKey) && !repeat;
    if (isSend && target instanceof HTMLTextAreaElement) target.form?.requestSubmit();
  }

  return h(
    "form.stack",
    { class: classes, onSubmit, onKeyDown },
    children,
    problem && h("p.problem", { role: "alert" }, problem),
    h("div.actions", h("button", { ref, class: look, disabled, "aria-busy": isBusy }, label), beside),
  );
}

/**
 * The attributes that tie an input, a textarea or a menu to a value.
 * @param {string} name
 * @param {string} value
 * @param {(value: string) => void} set
 * @returns {Binding}
 */
export const binding = (name, value, set) => ({ name, value, onInput: (event) => set(event.currentTarget.value) });

/**
 * A form's values, kept as a draft. It holds only those that were changed, so the others follow initial.
 * @template {Record<string, string>} Values
 * @param {string} draftName
 * @param {Values} initial
 */
export function useFields(draftName, initial) {
  const [changed, setChanged, sent] = useDraft(draftName, /** @type {Partial<Values>} */ ({}));
  /** @type {Values} */
  const values = { ...initial, ...changed };
  /** @param {keyof Values & string} name */
  const bind = (name) => binding(name, values[name] ?? "", (value) => setChanged({ ...changed, [name]: value }));
  return { values, changed, bind, sent };
}

/** @type {(label: string, control: Child, hint?: Child) => Child} */
export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

/**
 * A value that is not among the choices is shown as one more, so that a menu never hides what is in force.
 * @param {Binding & {"aria-label"?: string}} attributes
 * @param {Choice[]} choices
 */
export function menu(attributes, choices) {
  const { value: chosen } = attributes;
  const isListed = choices.some(([value]) => value === chosen);
  const options = choices.map(([value, text]) => h("option", { value }, text));
  return h("select", attributes, options, !isListed && h("option", { value: chosen }, chosen));
}

/**
 * A menu that sets one parameter of the address. The default choice has the value "", or else fallback.
 * @param {{name: string, label: string, choices: Choice[], fallback?: string}} props
 */
export function FilterMenu({ name, label, choices, fallback = "" }) {
  const bound = binding(name, useFilter(name) || fallback, (value) => setFilters({ [name]: value }));
  return menu({ ...bound, "aria-label": label }, choices);
}

/**
 * A field that sets one parameter of the address as it is typed in.
 * @param {{name: string, label: string}} props
 */
export function FilterText({ name, label }) {
  const bound = binding(name, useFilter(name), (value) => setFilters({ [name]: value }, { replace: true }));
  return h("input", { ...bound, type: "search", placeholder: label, "aria-label": label, autocomplete: "off" });
}

/**
 * The names in a field that has commas or spaces between them.
 * @param {string} text
 */
export const listOf = (text) => text.split(/[\s,]+/).filter(Boolean);
