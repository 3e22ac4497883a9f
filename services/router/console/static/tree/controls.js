// What a person can do to a run.
import { newKey, post, required } from "../api.js";
import { may } from "../caller.js";
import { ActionButton } from "../ui/action.js";
import { go, hrefOf } from "../ui/address.js";
import { useDraft } from "../ui/drafts.js";
import { binding, Form } from "../ui/form.js";
import { h } from "../ui/h.js";
import { useMemo } from "../vendor/hooks.js";
import { mayNeedRetry } from "./load.js";

/** @import { Run } from "brood/api" */

/** @param {Run} run */
export const inspectLink = ({ id }) => h("a.button", { href: hrefOf(["inspect", id]) }, "Inspect");

/**
 * Stop for a live run, Retry for one that failed or lacks a child's result, and then a link to that retry.
 * @param {Run} run
 */
export function stopOrRetry(run) {
  const { id } = run;
  const stop = () => post("/v1/runs/{id}/cancel", { id });
  async function retry() {
    const answer = await post("/v1/runs/{id}/retry", { id });
    go(hrefOf(["trees", required(answer.run).id]));
  }
  if (run.retriedBy) return h("a.button", { href: hrefOf(["trees", run.retriedBy]) }, "Open its retry");
  if (!run.endedAt) return may("Cancel") && h(ActionButton, { label: "Stop", subject: id, act: stop, look: "danger" });
  return mayNeedRetry(run) && may("Retry") && h(ActionButton, { label: "Retry", subject: id, act: retry });
}

/**
 * What is typed here stays on show if the run ends before it is sent.
 * @param {{run: Run}} props
 */
export function SteerForm({ run: { id, endedAt } }) {
  const [text, setText, sent] = useDraft(`steer.${id}`, "");
  // Sending the same text again, after an answer was lost, steers once.
  const idempotencyKey = useMemo(newKey, [text]);

  async function act() {
    await post("/v1/runs/{id}/steer", { id, text, idempotencyKey });
    sent();
  }

  if (!may("Steer") || (endedAt && !text)) return null;
  const label = "Tell this run something";
  const attributes = { required: true, autocomplete: "off", placeholder: label, "aria-label": label };
  const done = "The run reads this at its next step.";
  return h(
    Form,
    { class: "steer", label: "Steer", subject: id, act, done, disabled: Boolean(endedAt) },
    endedAt && h("p.muted", "The run ended before this was sent."),
    h("input", { ...binding("steer", text, setText), ...attributes }),
  );
}
