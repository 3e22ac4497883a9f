// What is known of one open conversation. It touches no element.
import { Shared } from "../ui/shared.js";
import { NOTHING, readNewer, readOlder } from "./read.js";

/** @import { SessionName } from "./name.js" */

const REFRESH_PATIENCE_MS = 5000;

export class Conversation {
  known = new Shared(NOTHING);
  /** @type {Map<string, {seq: number, text: string}>} The last text that each run was seen writing, by its id. */
  drafts = new Map();
  /** Each reading builds on the one before, so they take turns. */
  #lastReading = Promise.resolve();
  #isRefreshQueued = false;

  /** @param {SessionName} name */
  constructor(name) {
    this.name = name;
  }

  /** @param {AbortSignal} signal */
  readNewer(signal) {
    return this.#inTurn(readNewer, signal);
  }

  /** @param {AbortSignal} signal */
  readOlder(signal) {
    return this.#inTurn(readOlder, signal);
  }

  /** Reads ahead of the regular time, since there is a sign of news. A failure is left to the next regular reading. */
  refresh() {
    if (this.#isRefreshQueued) return;
    this.#isRefreshQueued = true;
    const reading = this.#inTurn((name, known, signal) => {
      this.#isRefreshQueued = false;
      return readNewer(name, known, signal);
    }, AbortSignal.timeout(REFRESH_PATIENCE_MS));
    reading.catch(() => {});
  }

  /**
   * @param {typeof readNewer} read
   * @param {AbortSignal} signal
   */
  #inTurn(read, signal) {
    const reading = this.#lastReading.then(async () => {
      this.known.value = await read(this.name, this.known.value, signal);
    });
    this.#lastReading = reading.catch(() => {});
    return reading;
  }
}
