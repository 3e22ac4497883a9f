// Lays out a request in any of the protocols. Text is shown as text, and all that is not known here as JSON.
import { plural } from "../format.js";
import { Expandable } from "../tree/expandable.js";
import { h } from "../ui/h.js";
import { facts } from "../ui/parts.js";

/** @import { Child } from "../ui/h.js" */
/** @typedef {Record<string, unknown>} Fields */

/** The last messages are what the call answers, so they start open unless they are long. */
const OPEN_MESSAGES = 2;
const LONGEST_OPEN = 4000;
const BASE64 = /[A-Za-z0-9+/]{2000,}=*/g;

/** @type {Record<string, string>} */
const tones = { user: "running", assistant: "ok", system: "approval", developer: "approval" };

/** @type {(value: unknown) => Fields} */
const fieldsOf = (value) => (typeof value === "object" && value !== null ? { ...value } : {});

/** @type {(value: unknown) => unknown[]} */
const listOf = (value) => [value ?? []].flat();

/** @param {unknown} value */
function json(value) {
  const text = JSON.stringify(value, null, 2);
  return h(
    "pre.code",
    text.replace(BASE64, (data) => `… ${plural(data.length, "character")} of data …`),
  );
}

/**
 * A message, or a block of one: its text or content, and then its other fields.
 * @param {unknown} value
 * @returns {Child}
 */
function contentView(value) {
  if (typeof value === "string") return value && h("p.prose", value);
  if (Array.isArray(value)) return value.map(contentView);
  if (typeof value !== "object" || value === null) return value !== null && value !== undefined && json(value);
  const { text, content, output, role: _, cache_control: cacheControl, ...others } = fieldsOf(value);
  const inner = [text, content, output].filter((part) => part !== undefined);
  const saysMore = Object.keys(others).some((name) => name !== "type" || inner.length === 0);
  const breakpoint = cacheControl !== undefined && h("small", `Cache breakpoint: ${JSON.stringify(cacheControl)}`);
  return [inner.map(contentView), saysMore && json(others), breakpoint];
}

/**
 * The words in a message, or the names of the tools that it calls.
 * @param {unknown} value
 * @returns {string}
 */
function gistOf(value) {
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.map(gistOf).filter(Boolean).join(" ");
  const { text, content, output, name, function: called, tool_calls: calls } = fieldsOf(value);
  const parts = [text, content, output, typeof name === "string" && `→ ${name}`, called, calls].filter(Boolean);
  return parts.map(gistOf).join(" ");
}

/**
 * Its content is made only once it is opened.
 * @param {{value: unknown}} props
 */
const Content = ({ value }) => contentView(value);

/** @type {(message: unknown, index: number, all: unknown[]) => Child} */
function messageLine(message, index, all) {
  const { role, type } = fieldsOf(message);
  const name = String(role ?? type ?? "message");
  const text = gistOf(message);
  const startsOpen = index >= all.length - OPEN_MESSAGES && text.length <= LONGEST_OPEN;
  return h(Expandable, { name, text, tone: tones[name], startsOpen }, h(Content, { value: message }));
}

/** @param {unknown[]} tools */
function toolsLine(tools) {
  const described = tools.map((tool) => {
    const { name, description } = fieldsOf(fieldsOf(tool).function ?? tool);
    return { name: String(name ?? "tool"), text: String(description ?? ""), tool };
  });
  const lines = described.map(({ name, text, tool }) => h(Expandable, { name, text }, json(tool)));
  const names = described.map(({ name }) => name).join(", ");
  return h(Expandable, { name: plural(tools.length, "tool"), text: names }, lines);
}

/** @param {string} body */
export function readable(body) {
  const { system, instructions, tools, messages, input, ...settings } = fieldsOf(JSON.parse(body));
  const prompt = system ?? instructions;
  const promptLine = { name: "system", text: gistOf(prompt), tone: tones.system };
  const values = Object.entries(settings).map(([name, value]) => [name, h("code", JSON.stringify(value))]);
  return [
    facts(Object.fromEntries(values)),
    h(
      "div.parts",
      listOf(tools).length > 0 && toolsLine(listOf(tools)),
      prompt !== undefined && h(Expandable, promptLine, h(Content, { value: prompt })),
      listOf(messages ?? input).map(messageLine),
    ),
  ];
}
