// Reads Markdown into marked's tokens, within a bounded effort.
//
// Some texts take marked a time that grows with the square of their length, or nest until the stack is full.
// Effort is counted rather than timed, so that a text looks the same on every machine.
import { Lexer } from "../vendor/marked.js";

/** @import { Token } from "../vendor/marked.js" */

const MOST_CHARACTERS = 200_000;
const MOST_LINES = 10_000;
const MOST_DEPTH = 24;
/** Blocks, items, cells and marks. Each may become an element. */
const MOST_PIECES = 20_000;
/** How many characters may be looked at in search of closing marks. */
const MOST_SEARCHED = 3_000_000;

/** What may open something inside a line. marked looks for its end in all the rest of the paragraph. */
const OPENING_MARK = /[*_~`[<@\\]|\s{8}/g;

/** Throws once a text has taken too much. */
class BoundedLexer extends Lexer {
  #depth = 0;
  #pieces = 0;
  #searched = 0;

  /**
   * @param {number} pieces
   * @param {number} searched
   */
  #spend(pieces, searched) {
    this.#pieces += pieces;
    this.#searched += searched;
    const isTooMuch = this.#pieces > MOST_PIECES || this.#searched > MOST_SEARCHED || this.#depth > MOST_DEPTH;
    if (isTooMuch) throw new RangeError("This Markdown is too intricate.");
  }

  /**
   * @template T
   * @param {() => T} lex
   */
  #nested(lex) {
    this.#depth++;
    const tokens = lex();
    this.#depth--;
    return tokens;
  }

  /**
   * @override
   * @param {string} text
   * @param {any} [tokens]
   * @param {boolean} [followsClippedParagraph]
   * @returns {any}
   */
  blockTokens(text, tokens, followsClippedParagraph) {
    this.#spend(1, text.length);
    return this.#nested(() => super.blockTokens(text, tokens, followsClippedParagraph));
  }

  /**
   * @override
   * @param {string} text
   * @param {Token[]} [tokens]
   */
  inline(text, tokens) {
    this.#spend(1, 0);
    return super.inline(text, tokens);
  }

  /**
   * @override
   * @param {string} text
   * @param {Token[]} [tokens]
   */
  inlineTokens(text, tokens) {
    const marks = text.match(OPENING_MARK)?.length ?? 0;
    this.#spend(marks / 2, (marks * text.length) / 2);
    return this.#nested(() => super.inlineTokens(text, tokens));
  }
}

/**
 * The blocks of a text, or undefined if it is too long or too intricate to read.
 * @param {string} text
 * @returns {Token[] | undefined}
 */
export function lex(text) {
  if (text.length > MOST_CHARACTERS || text.split("\n").length > MOST_LINES) return undefined;
  try {
    return new BoundedLexer({ gfm: true, breaks: true }).lex(text);
  } catch {
    return undefined;
  }
}
