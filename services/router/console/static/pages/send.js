import { get, newKey, post, required } from "../api.js";
import { go, hrefOf } from "../ui/address.js";
import { field, Form, menu, useFields } from "../ui/form.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { Page } from "../ui/parts.js";
import { useMemo } from "../vendor/hooks.js";

/** @param {{args: string[]}} props */
export function SendPage({ args: [agentId, sessionKey = ""] }) {
  const loaded = useLoad((signal) => get("/v1/agents", {}, signal), [], { everyMs: 0 });
  const agents = loaded.value?.agents ?? [];
  const agent = agentId ?? agents.find(({ isDefault }) => isDefault)?.id ?? "";
  const { values, bind, sent } = useFields(`send.${sessionKey}`, { text: "", agent, session: sessionKey });
  // Sending the same form again, after an answer was lost, starts no second run.
  const idempotencyKey = useMemo(newKey, Object.values(values));

  async function act() {
    const message = { text: values.text, agentId: values.agent, sessionKey: values.session.trim(), idempotencyKey };
    const { run } = await post("/v1/messages", { ...message, askUser: true });
    sent();
    go(hrefOf(["trees", required(run).id]));
  }

  /** @type {import("../ui/form.js").Choice[]} */
  const choices = agents.map(({ id, name, model }) => [id, [name || id, model].filter(Boolean).join(" · ")]);
  const beside = h("span.muted", "Ctrl+Enter sends. A session remembers its earlier messages.");
  return h(
    Page,
    { title: "Send a message", class: "reading" },
    loadProblem(loaded),
    h(
      Form,
      { class: "card form", label: "Send", subject: "", act, beside },
      field("Message", h("textarea", { ...bind("text"), rows: 8, required: true, autofocus: true })),
      h(
        "div.columns",
        field("Agent", menu(bind("agent"), choices)),
        field("Session", h("input", { ...bind("session"), placeholder: "main" })),
      ),
    ),
  );
}
