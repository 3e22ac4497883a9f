// What is on record of one model call.
import { cost, dollars, duration, missCauses, word } from "../format.js";
import { h } from "../ui/h.js";
import { badge, facts, stat, when } from "../ui/parts.js";

/** @import { CallOutcome, CallPurpose, ModelCall } from "brood/api" */

/** @type {Partial<Record<CallOutcome, string>>} Any other is a failure. */
const tones = { CALL_OUTCOME_OK: "ok", CALL_OUTCOME_UNFINISHED: "cancelled", CALL_OUTCOME_RESHAPED: "waiting" };

/** @type {Partial<Record<CallOutcome, string>>} */
const explanations = {
  CALL_OUTCOME_RESHAPED: "The request was refused, and brood changed it for the next attempt.",
  CALL_OUTCOME_UNFINISHED: "Its run was stopped, or its worker lost. Its usage is an estimate.",
};

/** @type {Partial<Record<CallPurpose, string>>} */
const purposes = {
  CALL_PURPOSE_SUMMARY: "a summary",
  CALL_PURPOSE_KEEP_ALIVE: "kept the cache alive",
  CALL_PURPOSE_PROBE: "tested the provider",
  CALL_PURPOSE_SEARCH: "searched the web",
};

/**
 * What a call was for, unless that was a reply.
 * @param {ModelCall} call
 */
export const purposeOf = (call) => purposes[call.purpose];

/** @param {ModelCall} call */
export const outcomeBadge = ({ outcome }) => badge(tones[outcome] ?? "error", word(outcome));

/**
 * @param {ModelCall} call
 * @param {string} [time]
 */
export const timeUntil = ({ startedAt }, time) =>
  startedAt && time ? duration(Date.parse(time) - Date.parse(startedAt)) : "–";

/** @param {string | number} n */
const inFull = (n = 0) => Number(n).toLocaleString("en");

/** @param {number} usd */
function cacheEffect(usd = 0) {
  if (usd > 0) return `saved ${dollars(usd)}`;
  return usd < 0 && `cost ${dollars(-usd)} more than plain input`;
}

/** @param {ModelCall} call */
export function callFigures(call) {
  const { usage } = call;
  return [
    call.error && h("p.problem.prose", call.error),
    h(
      "div.figures",
      stat("First token", timeUntil(call, call.firstTokenAt)),
      stat("Time", timeUntil(call, call.endedAt)),
      stat("Input", inFull(usage?.inputTokens)),
      stat("Cache read", inFull(usage?.cacheReadTokens)),
      stat("Cache write", inFull(usage?.cacheWriteTokens)),
      stat("Output", inFull(usage?.outputTokens)),
      stat("Cost", cost(usage)),
    ),
    facts({
      Outcome: [outcomeBadge(call), " ", explanations[call.outcome]],
      Began: call.startedAt && when(call.startedAt),
      Purpose: purposeOf(call),
      "The cache": cacheEffect(usage?.cacheSavedUsd),
      "Cache miss": missCauses[call.cacheMiss],
    }),
  ];
}
