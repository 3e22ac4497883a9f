// Calls to the API.
import { forgetPass, signedIn } from "./pass.js";

/** @import { DeleteRoutes, GetRoutes, PostRoutes, WatchResponse } from "brood/api" */
/** @typedef {(problem: string) => void} Report Shows a problem, or with "" that it is over. */
/**
 * A message with any of its fields, at any depth.
 * @template T
 * @typedef {T extends object ? {[Name in keyof T]?: Sparse<T[Name]>} : T} Sparse
 */

const RETRY_MS = 1000;
// The Date header counts whole seconds, so a difference below this is noise.
const LEAST_CLOCK_SKEW_MS = 2000;

let clockSkew = 0;

/** The server's time, as nearly as it is known. */
export const now = () => Date.now() + clockSkew;

/** An answer that asking again would not change. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Makes a request with the pass, and throws unless it succeeds. Use get, post and remove where the answer is JSON.
 * @param {string} url
 * @param {RequestInit} init
 */
export async function send(url, init) {
  const { pass } = signedIn.value;
  const headers = { ...init.headers, Authorization: `Bearer ${pass}` };
  const response = await fetch(url, { ...init, headers, cache: "no-store" }).catch((error) => {
    throw init.signal?.aborted ? error : new Error("Cannot reach brood.");
  });
  const ahead = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  clockSkew = Math.abs(ahead) > LEAST_CLOCK_SKEW_MS ? ahead : 0;
  if (response.ok) return response;
  /** @type {{message: string}} */
  const { message } = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
  if (response.status === 401) forgetPass(pass, message);
  throw response.status < 500 ? new Refusal(message, response.status) : new Error(message);
}

/**
 * Puts the fields that a route names, such as {id}, into its path. Returns that path and the other fields.
 * @param {string} route
 * @param {object} request
 */
function fillRoute(route, request) {
  const others = new Map(Object.entries(request));
  const path = route.replace(/\{(\w+)[=*]*\}/g, (_, name) => {
    const value = others.get(name);
    others.delete(name);
    return encodeURIComponent(value);
  });
  return { path, others: [...others] };
}

/**
 * The parameters that stand for one field: none if it is empty, and NAME[KEY] for each entry of a map.
 * @param {[string, unknown]} field
 * @returns {string[][]}
 */
function parametersOf([name, value]) {
  if (!value) return [];
  if (Array.isArray(value)) return value.map((item) => [name, String(item)]);
  if (typeof value === "object") return Object.entries(value).map(([key, item]) => [`${name}[${key}]`, String(item)]);
  return [[name, String(value)]];
}

/**
 * @param {string} route
 * @param {object} request
 */
export function urlOf(route, request) {
  const { path, others } = fillRoute(route, request);
  return `${path}?${new URLSearchParams(others.flatMap(parametersOf))}`;
}

/**
 * @template {keyof GetRoutes} Route
 * @param {Route} route
 * @param {Partial<GetRoutes[Route]["request"]>} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<GetRoutes[Route]["answer"]>}
 */
export async function get(route, request, signal) {
  const response = await send(urlOf(route, request), { signal });
  return response.json();
}

/**
 * @template {keyof PostRoutes} Route
 * @param {Route} route
 * @param {Sparse<PostRoutes[Route]["request"]>} request
 * @returns {Promise<PostRoutes[Route]["answer"]>}
 */
export async function post(route, request) {
  const { path, others } = fillRoute(route, request);
  const response = await send(path, { method: "POST", body: JSON.stringify(Object.fromEntries(others)) });
  return response.json();
}

/**
 * @template {keyof DeleteRoutes} Route
 * @param {Route} route
 * @param {Partial<DeleteRoutes[Route]["request"]>} request
 * @returns {Promise<DeleteRoutes[Route]["answer"]>}
 */
export async function remove(route, request) {
  const response = await send(urlOf(route, request), { method: "DELETE" });
  return response.json();
}

/**
 * Returns a part of an answer, or of the page, that the types allow to be absent and that never is.
 * @template T
 * @param {T | null | undefined} value
 */
export function required(value) {
  if (value === null || value === undefined) throw new Error("Something that this page needs is missing.");
  return value;
}

/** An idempotency key. randomUUID is missing from pages served over plain HTTP. */
export const newKey = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * Yields the events of one stream, and throws if it ends with an error.
 * @param {Response} response
 */
async function* readEvents(response) {
  const reader = required(response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinishedLine + lines[0];
    unfinishedLine = lines.pop() ?? "";
    for (const line of lines) {
      /** @type {{result: WatchResponse} | {error: {message: string}}} */
      const parsed = JSON.parse(line);
      if ("error" in parsed) throw new Error(parsed.error.message);
      yield parsed.result;
    }
  }
}

/**
 * Follows a tree until its top has ended, and goes on from the last cursor after any break.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {(event: WatchResponse) => void} apply
 * @param {Report} report
 */
export async function watch(id, signal, apply, report) {
  let cursor = "";
  let ended = false;
  while (!signal.aborted) {
    // A browser has six connections to a server, so a hidden tab gives its own back.
    const connection = new AbortController();
    const closed = AbortSignal.any([signal, connection.signal]);
    const closeIfHidden = () => {
      if (document.hidden) connection.abort();
    };
    document.addEventListener("visibilitychange", closeIfHidden, { signal: closed });
    try {
      const response = await send(urlOf("/v1/runs/{id}/events", { id, cursor }), { signal: closed });
      for await (const event of readEvents(response)) {
        report("");
        apply(event);
        cursor = event.cursor || cursor;
        ended ||= event.runs.some((run) => run.id === id && run.endedAt);
      }
      if (ended) return;
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (!closed.aborted) report("The connection is lost. Runs go on; reconnecting…");
    } finally {
      connection.abort();
    }
    await pause(RETRY_MS);
    await untilVisible();
    // A resumed stream says nothing until something changes, so it cannot tell that the server is back.
    const answer = await get("/v1/runs/{id}", { id }, signal).catch(() => null);
    if (answer) report("");
  }
}
