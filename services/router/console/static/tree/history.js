// One run's messages. The newest are read first, and earlier ones when they are asked for.
import { get } from "../api.js";
import { Shared } from "../ui/shared.js";

/** @import { Message } from "brood/api" */

const PAGE_SIZE = 100;
/** Few messages are new at a time, and each may be large. */
const NEWS_PAGE_SIZE = 5;

export class RunHistory {
  /** The messages are oldest first, with no gap. earlierToken leads to those before them, if there are any. */
  known = new Shared({
    messages: /** @type {Message[]} */ ([]),
    unread: /** @type {Message[]} */ ([]),
    earlierToken: "",
  });
  /** Whether the newest messages have been read once. */
  hasBegun = false;
  #runId;

  /** @param {string} runId */
  constructor(runId) {
    this.#runId = runId;
  }

  /**
   * Reads back from the newest message to those that are known, or one page if none is.
   * @param {AbortSignal} signal
   */
  async readNewer(signal) {
    const lastSeq = this.known.value.messages.at(-1)?.seq;
    let page = await this.#readPage("", lastSeq === undefined ? PAGE_SIZE : NEWS_PAGE_SIZE, signal);
    const { unread } = page;
    if (lastSeq === undefined) {
      signal.throwIfAborted();
      this.hasBegun = true;
      this.known.value = { messages: page.messages.toReversed(), unread, earlierToken: page.nextPageToken };
      return;
    }
    const read = [...page.messages];
    while (page.nextPageToken && read.every(({ seq }) => seq > lastSeq)) {
      page = await this.#readPage(page.nextPageToken, PAGE_SIZE, signal);
      read.push(...page.messages);
    }
    signal.throwIfAborted();
    const { messages, earlierToken } = this.known.value;
    const newer = read.filter(({ seq }) => seq > lastSeq).reverse();
    this.known.value = { messages: newer.length ? [...messages, ...newer] : messages, unread, earlierToken };
  }

  async readEarlier() {
    const page = await this.#readPage(this.known.value.earlierToken, PAGE_SIZE);
    const { messages, unread } = this.known.value;
    const earlier = page.messages.toReversed();
    this.known.value = { messages: [...earlier, ...messages], unread, earlierToken: page.nextPageToken };
  }

  /**
   * @param {string} pageToken
   * @param {number} pageSize
   * @param {AbortSignal} [signal]
   */
  #readPage(pageToken, pageSize, signal) {
    return get("/v1/history", { runId: this.#runId, newestFirst: true, pageSize, pageToken }, signal);
  }
}
