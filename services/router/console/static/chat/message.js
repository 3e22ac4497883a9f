// One message of a conversation. What people and the agent say stands out, and the work between is folded.
import { word } from "../format.js";
import { Markdown } from "../markdown/markdown.js";
import { Expandable } from "../tree/expandable.js";
import { partView } from "../tree/message.js";
import { h } from "../ui/h.js";
import { badge, when } from "../ui/parts.js";
import { FileList } from "./files.js";

/** @import { Message, Part, Session, ToolCall, ToolResult } from "brood/api" */
/** @import { Child } from "../ui/h.js" */

/** @param {Part} part */
const plainPart = (part) => partView(part, new Map());

/**
 * @param {Message} message
 * @param {Session} session
 * @param {Child} note stands below it
 */
function userMessage({ parts, attachments }, session, note) {
  // The last part tells the model of the attachments.
  const written = attachments.length ? parts.slice(0, -1) : parts;
  return h(
    "article.said",
    written.length > 0 && h("div.bubble", written.map(plainPart)),
    h(FileList, { session, files: attachments }),
    h("div.byline", note),
  );
}

/**
 * @param {ToolCall} call
 * @param {ToolResult | undefined} result
 */
function callLine(call, result) {
  const failed = call.fault || result?.isError;
  return h(
    Expandable,
    { name: failed ? `${call.name} failed` : call.name, text: call.arguments, tone: failed ? "error" : undefined },
    h("pre.code", call.arguments),
    result ? h("pre.code", result.text || "No output.") : h("small", call.fault || "It has no result."),
  );
}

/** @param {string} text */
export const replyText = (text) => h("article.answer", h(Markdown, { text }));

/**
 * @param {Part} part
 * @param {Message} message
 * @param {ToolResult | undefined} result
 */
function workPart(part, { role, note }, result) {
  const { text, toolCall, toolResult } = part;
  if (toolCall) return callLine(toolCall, result);
  if (toolResult) return null; // it is in the line of its call
  if (!text) return plainPart(part);
  if (role === "ROLE_ASSISTANT") return replyText(text);
  const name = note ? `Note: ${word(note.kind)}` : "Note";
  return h(Expandable, { name, text }, h("p.prose", text));
}

/**
 * @param {Message} message
 * @param {Session} session
 * @param {(ToolResult | undefined)[]} results for each of its parts
 * @returns {Child}
 */
export function messageView(message, session, results) {
  if (message.role === "ROLE_USER") return userMessage(message, session, h("small", when(message.time)));
  return message.parts.map((part, i) => workPart(part, message, results[i]));
}

/**
 * A message that its run has not read.
 * @param {Message} message
 * @param {Session} session
 * @param {"waiting" | "unread"} standing
 */
export const unreadView = (message, session, standing) =>
  h("div.not-read", userMessage(message, session, badge("waiting", standing)));
