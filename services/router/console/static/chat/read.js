// Reads a session from its end: its messages, the runs that wrote them, and what those runs have not read.
import { get, now, Refusal } from "../api.js";
import { endedTime } from "../format.js";
import { loadRun } from "../tree/load.js";

/** @import { Message, Run, Session } from "brood/api" */
/** @import { SessionName } from "./name.js" */
/** @typedef {{pageSize: number, pageToken: string}} Page */
/**
 * @typedef {object} Known It is never modified, and what has not changed keeps its identity.
 * @property {Session} [session] absent if there is no such session
 * @property {Message[]} messages oldest first, with no gap up to the end
 * @property {string} olderMessages the token of the page before those, or "" if there is none
 * @property {Map<string, Run>} runs by id
 * @property {string} listedUpTo the id up to which runs has no gap. Live runs above it may be known too.
 * @property {{token: string, before: string}} olderRuns the next page of runs, and the id that they are all below
 * @property {Map<string, Message[]>} unread by the id of the run
 */

const PAGE_SIZE = 50;
/** Few items are new at a time, and each may be large. So the pages that look for news start small. */
const NEWS_PAGE_SIZES = [1, 10, 50, 200];
const MOST_LIVE_RUNS = 1000;
const MOST_INBOXES_AT_ONCE = 25;
/** A stopped run gets its last text a moment after its end. */
const SETTLING_MS = 4000;

/** @type {Known} */
export const NOTHING = {
  messages: [],
  olderMessages: "",
  runs: new Map(),
  listedUpTo: "",
  olderRuns: { token: "", before: "" },
  unread: new Map(),
};

/** @type {(a: unknown, b: unknown) => boolean} */
const isEqual = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @param {Message} message */
export const textOf = ({ parts }) => parts.map((part) => part.text ?? "").join("");

/** @param {Run} run */
const mayHaveUnread = (run) => run.state !== "RUN_STATE_OK" && !run.retriedBy;

/**
 * Reads a list back from its newest item until it meets a known one, or has read enough.
 * @template {{nextPageToken: string}} Answer
 * @param {(page: Page) => Promise<Answer>} readPage
 * @param {boolean} knowsAny
 * @param {(answer: Answer) => boolean} meetsKnown
 */
async function readBack(readPage, knowsAny, meetsKnown) {
  const pages = [];
  let pageToken = "";
  for (const pageSize of knowsAny ? NEWS_PAGE_SIZES : [PAGE_SIZE]) {
    const page = await readPage({ pageSize, pageToken });
    pages.push(page);
    pageToken = page.nextPageToken;
    if (meetsKnown(page)) return { pages, pageToken, met: true };
    if (!pageToken) break;
  }
  return { pages, pageToken, met: false };
}

/** One reading, which adds to what was known. */
class Reading {
  #name;
  #signal;

  /**
   * @param {SessionName} name
   * @param {Known} known
   * @param {AbortSignal} signal
   */
  constructor(name, known, signal) {
    this.#name = name;
    this.#signal = signal;
    this.known = known;
  }

  /** @param {Partial<Known>} changes */
  #learn(changes) {
    this.known = { ...this.known, ...changes };
  }

  /** @param {Partial<Page> & {live?: boolean}} which */
  #runPage(which) {
    return get("/v1/runs", { ...this.#name, oneSession: true, ...which }, this.#signal);
  }

  /** @param {Page} page */
  #messagePage(page) {
    return get("/v1/history", { ...this.#name, newestFirst: true, ...page }, this.#signal);
  }

  /** @param {Run[]} runs */
  #addRuns(runs) {
    const changed = runs.filter((run) => !isEqual(run, this.known.runs.get(run.id)));
    if (changed.length === 0) return;
    const all = new Map(this.known.runs);
    for (const run of changed) {
      all.set(run.id, run);
      const retried = all.get(run.retryOf);
      if (retried && !retried.retriedBy) all.set(retried.id, { ...retried, retriedBy: run.id });
    }
    this.#learn({ runs: all });
  }

  async newRuns() {
    const { listedUpTo } = this.known;
    const { pages, pageToken, met } = await readBack(
      (page) => this.#runPage(page),
      listedUpTo !== "",
      (page) => page.runs.some(({ id }) => id <= listedUpTo),
    );
    const listed = pages.flatMap((page) => page.runs);
    const newestId = listed[0]?.id ?? "";
    if (newestId !== listedUpTo) this.#learn({ listedUpTo: newestId });
    if (!met) this.#learn({ runs: new Map(), olderRuns: { token: pageToken, before: listed.at(-1)?.id ?? "" } });
    const unsettled = [...this.known.runs.values()].filter((run) => now() - endedTime(run, now()) < SETTLING_MS);
    if (!met || unsettled.length > 0) {
      const live = await this.#runPage({ live: true, pageSize: MOST_LIVE_RUNS });
      listed.push(...live.runs);
    }
    const listedIds = new Set(listed.map(({ id }) => id));
    const unlisted = unsettled.filter(({ id }) => !listedIds.has(id));
    listed.push(...(await Promise.all(unlisted.map(({ id }) => loadRun(id, this.#signal)))));
    this.#addRuns(listed);
  }

  /** Reads back until each known message has its run. */
  async runsOfMessages() {
    const [oldestId] = this.known.messages.map(({ runId }) => runId).sort();
    while (oldestId && this.known.olderRuns.token && oldestId < this.known.olderRuns.before) {
      const { runs, nextPageToken } = await this.#runPage({
        pageSize: PAGE_SIZE,
        pageToken: this.known.olderRuns.token,
      });
      this.#addRuns(runs);
      this.#learn({ olderRuns: { token: nextPageToken, before: runs.at(-1)?.id ?? "" } });
    }
  }

  /**
   * Reads what runs have not read. Only one that works can be told more, so any other is asked once in each state.
   * @param {Known} before
   */
  async unread(before) {
    /** @param {Run} run */
    const isDue = (run) =>
      (run.startedAt && !run.endedAt) || run.state !== before.runs.get(run.id)?.state || !this.known.unread.has(run.id);
    const due = [...this.known.runs.values()].filter((run) => mayHaveUnread(run) && isDue(run));
    const readings = due.slice(0, MOST_INBOXES_AT_ONCE).map(async ({ id }) => {
      const { unread } = await get("/v1/history", { runId: id, newestFirst: true, pageSize: 1 }, this.#signal);
      this.#setUnread(id, unread);
    });
    await Promise.all(readings);
  }

  /**
   * @param {string} runId
   * @param {Message[]} messages
   */
  #setUnread(runId, messages) {
    const { unread } = this.known;
    if (!isEqual(messages, unread.get(runId))) this.#learn({ unread: new Map(unread).set(runId, messages) });
  }

  /** Messages may also have been taken off the end, as those of a heartbeat with nothing to say are. */
  async newMessages() {
    const { messages, session } = this.known;
    const firstSeq = messages[0]?.seq ?? 0;
    /** @param {Message} message */
    function isKnown({ seq, time, runId }) {
      const old = messages[seq - firstSeq];
      return old !== undefined && old.time === time && old.runId === runId;
    }
    const { pages, pageToken, met } = await readBack(
      (page) => this.#messagePage(page),
      messages.length > 0,
      (page) => page.messages.some(isKnown),
    );
    if (!isEqual(session, pages[0]?.session)) this.#learn({ session: pages[0]?.session });
    const read = pages.flatMap((page) => page.messages).reverse();
    const lastKnown = read.findLastIndex(isKnown);
    const kept = met ? messages.slice(0, (read[lastKnown]?.seq ?? 0) - firstSeq + 1) : [];
    const added = read.slice(lastKnown + 1);
    if (kept.length === messages.length && added.length === 0) return;
    this.#learn({ messages: [...kept, ...added], olderMessages: met ? this.known.olderMessages : pageToken });
    for (const message of added) this.#dropIfJustRead(message);
  }

  /**
   * A run may have read a message between the reading of its inbox and that of the history.
   * @param {Message} message
   */
  #dropIfJustRead(message) {
    const waiting = this.known.unread.get(message.runId);
    if (!waiting || message.role !== "ROLE_USER" || this.known.runs.get(message.runId)?.endedAt) return;
    const others = waiting.filter((unread) => textOf(unread) !== textOf(message));
    this.#setUnread(message.runId, others);
  }

  async olderMessages() {
    const page = await this.#messagePage({ pageSize: PAGE_SIZE, pageToken: this.known.olderMessages });
    const messages = [...page.messages.reverse(), ...this.known.messages];
    this.#learn({ messages, olderMessages: page.nextPageToken });
  }
}

/**
 * Reads what has happened since. Runs are read before messages, so that one that has ended has all of its own.
 * @param {SessionName} name
 * @param {Known} known
 * @param {AbortSignal} signal
 */
export async function readNewer(name, known, signal) {
  const reading = new Reading(name, known, signal);
  try {
    await reading.newRuns();
    await reading.unread(known);
    await reading.newMessages();
    await reading.runsOfMessages();
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return NOTHING;
    throw error;
  }
  return reading.known;
}

/**
 * Reads one page further back.
 * @param {SessionName} name
 * @param {Known} known
 * @param {AbortSignal} signal
 */
export async function readOlder(name, known, signal) {
  if (!known.olderMessages) return known;
  const reading = new Reading(name, known, signal);
  await reading.olderMessages();
  await reading.runsOfMessages();
  await reading.unread(known);
  return reading.known;
}
