// Loads what a page shows, keeps it fresh, and says when it is not.
import { messageOf, now, Refusal } from "../api.js";
import { shortTime } from "../format.js";
import { useEffect, useMemo } from "../vendor/hooks.js";
import { h } from "./h.js";
import { Shared, useShared } from "./shared.js";

const USUAL_INTERVAL_MS = 2000;
const RETRY_MS = 2000;
/** An answer that takes longer than this is still waited for, but what is on show counts as stale. */
const SLOW_MS = 3000;

/**
 * @template T
 * @typedef {object} Loaded
 * @property {T} [value] The last answer. It stays through a failure, and is absent until the first.
 * @property {number} [loadedAt] When that answer came.
 * @property {string} problem Why there is no newer one, or "".
 */

const reloads = new EventTarget();

/** Makes all that is kept fresh load again now. Every action does this when it ends. */
export const reloadAll = () => reloads.dispatchEvent(new Event("reload"));

/**
 * Loads into state until signal fires. A hidden tab asks for nothing.
 * @template T
 * @param {Shared<Loaded<T>>} state
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {number} everyMs
 * @param {AbortSignal} signal
 */
function keepLoading(state, load, everyMs, signal) {
  let latest = new AbortController();
  let timer = 0;
  let isDue = false;

  /** @param {string} problem */
  function report(problem) {
    state.value = { ...state.value, problem };
  }

  function cancel() {
    latest.abort();
    clearTimeout(timer);
  }

  /** @param {number} delayMs 0 is never */
  function loadAfter(delayMs) {
    clearTimeout(timer);
    if (delayMs) timer = setTimeout(loadIfShown, delayMs);
  }

  function loadIfShown() {
    isDue = document.hidden;
    if (!isDue) loadNow();
  }

  async function loadNow() {
    cancel();
    const request = new AbortController();
    latest = request;
    timer = setTimeout(() => report(state.value.problem || "brood is slow to answer."), SLOW_MS);
    try {
      const value = await load(request.signal);
      if (request.signal.aborted) return;
      state.value = { value, loadedAt: now(), problem: "" };
      loadAfter(everyMs);
    } catch (error) {
      if (request.signal.aborted) return;
      report(messageOf(error));
      loadAfter(error instanceof Refusal ? everyMs : RETRY_MS);
    }
  }

  signal.addEventListener("abort", cancel);
  document.addEventListener("visibilitychange", () => isDue && loadIfShown(), { signal });
  if (everyMs) reloads.addEventListener("reload", loadNow, { signal });
  loadNow();
}

/**
 * Calls load now and every so often, or with everyMs 0 until it has an answer.
 * When an input changes, the old answer is dropped at once, so that it never shows under another filter.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {unknown[]} inputs all that load depends on
 * @returns {Loaded<T>}
 */
export function useLoad(load, inputs, { everyMs = USUAL_INTERVAL_MS } = {}) {
  const state = useMemo(() => new Shared(/** @type {Loaded<T>} */ ({ problem: "" })), inputs);
  useEffect(() => {
    const unused = new AbortController();
    keepLoading(state, load, everyMs, unused.signal);
    return () => unused.abort();
  }, [state, everyMs]);
  return useShared(state);
}

/**
 * Says why some loads failed, and how old what they show is. It is nothing while all is well.
 * @param {...Loaded<unknown>} loads
 */
export function loadProblem(...loads) {
  const failed = loads.find((loaded) => loaded.problem);
  if (!failed) return null;
  if (!failed.loadedAt) return h("p.problem", { role: "alert" }, failed.problem);
  const age = `What you see is from ${shortTime(failed.loadedAt)}, and may be out of date.`;
  return h("p.warning.stale", { role: "alert" }, h("strong", age), " ", failed.problem);
}
