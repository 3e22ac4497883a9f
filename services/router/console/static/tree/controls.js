// What a person can do to a run.
import { newKey, post, required } from "../api.js";
import { toast } from "../ui/toast.js";
import { actionListener, button, h } from "./dom.js";

/** @import { Run } from "brood/api" */

/**
 * Stop for a live run, Retry for one that failed, and false for one that ended well.
 * @param {Run} run
 * @returns {HTMLElement | false}
 */
export function stopOrRetry({ id, state, endedAt }) {
  if (!endedAt) return button("Stop", () => post("/v1/runs/{id}/cancel", { id }), "danger");
  if (state === "RUN_STATE_OK") return false;
  return button("Retry", async () => {
    const { run } = await post("/v1/runs/{id}/retry", { id });
    location.hash = `#/trees/${required(run).id}`;
  });
}

/** @param {Run} run */
export function steerForm({ id }) {
  const text = h("input", {
    name: "steer",
    required: true,
    placeholder: "Tell this run something",
    "aria-label": "Steering message",
  });
  let idempotencyKey = newKey();
  function renewKey() {
    idempotencyKey = newKey();
  }
  async function steer() {
    await post("/v1/runs/{id}/steer", { id, text: text.value, idempotencyKey });
    text.value = "";
    toast("The run reads this at its next step.");
  }
  return h("form.steer", { onsubmit: actionListener(steer), oninput: renewKey }, text, h("button", "Steer"));
}
