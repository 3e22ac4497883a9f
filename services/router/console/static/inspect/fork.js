// Starts a new tree from just before a call.
import { get, newKey, post, required } from "../api.js";
import { may } from "../caller.js";
import { go, hrefOf } from "../ui/address.js";
import { cancelButton, Dialog } from "../ui/dialog.js";
import { field, Form, useFields } from "../ui/form.js";
import { h } from "../ui/h.js";
import { useLoad } from "../ui/load.js";
import { useMemo, useState } from "../vendor/hooks.js";

/** @typedef {{run: import("brood/api").Run, call: import("brood/api").ModelCall}} Point */

/** @param {AbortSignal} signal */
async function loadModelNames(signal) {
  if (may("ListModels")) return (await get("/v1/catalog", {}, signal)).models.map(({ name }) => name);
  const { agents } = await get("/v1/agents", {}, signal);
  return [...new Set(agents.map(({ model }) => model))];
}

/** @param {Point & {close: () => void}} props */
function ForkDialog({ run: { id }, call: { number }, close }) {
  const { values, bind, sent } = useFields(`fork.${id}`, { model: "", text: "" });
  const models = useLoad(loadModelNames, [], { everyMs: 0 }).value ?? [];
  // Sending the same form again, after an answer was lost, makes no second fork.
  const idempotencyKey = useMemo(newKey, Object.values(values));

  async function act() {
    const changes = { model: values.model.trim(), text: values.text.trim() && values.text };
    const { run } = await post("/v1/runs/{id}/fork", { id, fromCall: number, ...changes, idempotencyKey });
    sent();
    go(hrefOf(["trees", required(run).id]));
  }

  const modelBox = h("input", { ...bind("model"), list: "fork-models", placeholder: "Unchanged", autocomplete: "off" });
  return h(
    Dialog,
    { title: `Fork before call ${number}`, close },
    h(
      Form,
      { label: "Fork", subject: `${id} ${number}`, act, beside: cancelButton(close) },
      h(
        "p.muted",
        "A new tree goes on from here, under today's config and prompts. Sub-agents that had ended are kept, and no ",
        "earlier tool call is repeated. From here on, tools do run.",
      ),
      field("Model", modelBox, "As provider/model, or an alias. It holds for this run only."),
      h(
        "datalist",
        { id: "fork-models" },
        models.map((value) => h("option", { value })),
      ),
      field(
        "Message",
        h("textarea", { ...bind("text"), rows: 4, placeholder: "Unchanged" }),
        "It takes the place of the message that this call answered. If that answered results, it follows them.",
      ),
    ),
  );
}

/** @param {Point} point */
export function ForkButton(point) {
  const [isOpen, setOpen] = useState(false);
  return [
    h("button.primary", { onClick: () => setOpen(true) }, "Fork from here"),
    isOpen && h(ForkDialog, { ...point, close: () => setOpen(false) }),
  ];
}
