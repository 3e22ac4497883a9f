// Shows a model's Markdown. No string is ever parsed as HTML, and nothing is loaded from elsewhere.
import { h } from "../ui/h.js";
import { useMemo } from "../vendor/hooks.js";
import { lex } from "./lex.js";

/** @import { Child } from "../ui/h.js" */
/** @import { MarkedToken, Token, Tokens } from "../vendor/marked.js" */

const LINKED_PROTOCOLS = ["http:", "https:", "mailto:"];
/** A text's headings rank below those of the page. */
const HEADINGS = ["h3", "h4", "h5", "h6"];

/** @type {Record<string, string>} The named characters that models write. marked itself reads the numbered ones. */
// prettier-ignore
const NAMED_CHARACTERS = {
  "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&nbsp;": "\u00a0", "&copy;": "©",
  "&ndash;": "–", "&mdash;": "—", "&hellip;": "…", "&times;": "×", "&deg;": "°", "&larr;": "←", "&rarr;": "→",
};

/** @param {string} text */
const withCharacters = (text) => text.replace(/&[a-z]{2,6};/g, (name) => NAMED_CHARACTERS[name] ?? name);

/**
 * The whole address that a link may lead to, or "" for one of another kind.
 * @param {string} href
 */
function safeAddress(href) {
  const url = URL.canParse(href) && new URL(href);
  return url && LINKED_PROTOCOLS.includes(url.protocol) ? url.href : "";
}

/**
 * @param {string} href
 * @param {Child} content
 */
function link(href, content) {
  const address = safeAddress(href);
  if (!address) return content;
  return h("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" }, content);
}

/** @param {Tokens.List} token */
function list({ ordered, start, items }) {
  const rows = items.map((item) => h("li", { class: item.task ? "task" : "" }, nodesOf(item.tokens)));
  return ordered ? h("ol", { start: Number(start) }, rows) : h("ul", rows);
}

/** @param {Tokens.Table} token */
function table({ header, rows }) {
  /** @type {(tag: "th" | "td", cells: Tokens.TableCell[]) => Child} */
  const row = (tag, cells) =>
    h(
      "tr",
      cells.map(({ align, tokens }) => h(tag, { "data-align": align ?? undefined }, nodesOf(tokens))),
    );
  const body = rows.map((cells) => row("td", cells));
  return h("div.scrolls", { tabIndex: 0 }, h("table", h("thead", row("th", header)), h("tbody", body)));
}

/** @param {boolean} checked */
const checkbox = (checked) =>
  h("input", { type: "checkbox", checked, disabled: true, "aria-label": checked ? "Done" : "Not done" });

/**
 * @param {MarkedToken} token
 * @returns {Child}
 */
function nodeOf(token) {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return h("p", nodesOf(token.tokens));
    case "heading":
      return h(/** @type {"h6"} */ (HEADINGS[token.depth - 1] ?? "h6"), nodesOf(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, nodesOf(token.tokens));
    case "hr":
    case "br":
      return h(token.type);
    case "list":
      return list(token);
    case "checkbox":
      return checkbox(token.checked);
    case "table":
      return table(token);
    case "code":
      return h("pre.code.scrolls", { tabIndex: 0 }, token.text);
    case "codespan":
      return h("code", token.text);
    case "link":
      return link(token.href, token.tokens.length ? nodesOf(token.tokens) : token.href);
    case "image":
      return link(token.href, token.text ? `Image: ${token.text}` : "Image");
    case "html":
      return token.block ? h("p.prose", token.raw.trimEnd()) : token.raw;
    case "escape":
      return token.text;
    case "text":
      return token.tokens ? nodesOf(token.tokens) : withCharacters(token.text);
    default:
      return token.raw;
  }
}

/**
 * @param {Token[]} tokens
 * @returns {Child}
 */
const nodesOf = (tokens) => /** @type {MarkedToken[]} */ (tokens).map(nodeOf);

/** @param {string} text */
function render(text) {
  const tokens = lex(text);
  return h("div.markdown", tokens ? nodesOf(tokens) : h("p.prose", text));
}

/**
 * A text that is too long or too intricate is shown as it was written.
 * @param {{text: string}} props
 */
export const Markdown = ({ text }) => useMemo(() => render(text), [text]);
