// What a workflow's gate asks, and how a typed answer becomes its JSON response.

/**
 * A gate's request, as Lobster's envelope has it.
 * @typedef {object} GateRequest
 * @property {"approval_request" | "input_request"} type
 * @property {unknown} prompt
 * @property {unknown} [items]
 * @property {unknown} [preview]
 * @property {unknown} [subject]
 * @property {unknown} [defaults]
 */
/** @typedef {{type?: unknown, properties?: Record<string, Schema>, required?: string[]}} Schema */

const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);

/**
 * Keeps a number's own digits where the browser can, since a long id would be rounded.
 * @param {string} _name
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
const keepDigits = (_name, value, context) =>
  typeof value === "number" && rawJSON && context ? rawJSON(context.source) : value;

/**
 * @param {string} request
 * @returns {GateRequest}
 */
export const readGate = (request) => JSON.parse(request, keepDigits);

/**
 * A string as it is, nothing as "", and any other value as JSON.
 * @param {unknown} value
 */
export function textOf(value) {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/**
 * Whether the request was too large to keep what it is about.
 * @param {GateRequest} gate
 */
export const lostItsSubject = (gate) => !((gate.type === "approval_request" ? "items" : "subject") in gate);

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * The property that plain text stands for, if the schema is an object that needs just one string.
 * @param {Schema} schema
 */
function soleTextProperty({ properties = {}, required = [] }) {
  const [name = "", ...others] = required.length ? required : Object.keys(properties);
  return others.length === 0 && properties[name]?.type === "string" ? name : "";
}

/**
 * Turns what was typed into JSON. Plain text is a string, or the one string that an object needs.
 * @param {string} typed
 * @param {string} responseSchema
 */
export function responseOf(typed, responseSchema) {
  /** @type {Schema} */
  const schema = JSON.parse(responseSchema);
  if (schema.type === "string") return JSON.stringify(typed);
  const property = soleTextProperty(schema);
  if (property && !typed.trimStart().startsWith("{")) return JSON.stringify({ [property]: typed });
  return isJson(typed) ? typed : JSON.stringify(typed);
}
