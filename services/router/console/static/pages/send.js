import { get, newKey, post, required } from "../api.js";
import { actionListener, field, h, heading } from "../dom.js";

/**
 * @param {import("brood/api").Agent[]} agents
 * @param {string} [chosenId]
 */
function agentMenu(agents, chosenId) {
  const options = agents.map(({ id, name, model, isDefault }) => {
    const text = [name || id, model].filter(Boolean).join(" · ");
    return h("option", { value: id, selected: chosenId ? id === chosenId : isDefault }, text);
  });
  return h("select", { name: "agent" }, options);
}

/** @type {import("../main.js").Page} */
export async function sendPage(main, signal, agentId, sessionKey) {
  const { agents } = await get("/v1/agents", {}, signal);
  const agent = agentMenu(agents, agentId);
  const session = h("input", { name: "session", placeholder: "main", value: sessionKey });
  const text = h("textarea", { name: "text", rows: 8, required: true, placeholder: "What should the agent do?" });
  const hint = h("span.muted", "Ctrl+Enter sends. A session remembers its earlier messages.");
  const form = h(
    "form.card.form",
    field("Message", text),
    h("div.columns", field("Agent", agent), field("Session", session)),
    h("div.actions", h("button.primary", "Send"), hint),
  );

  // Sending the same form again, after an answer was lost, starts no second run.
  let idempotencyKey = newKey();
  async function send() {
    const message = { text: text.value, agentId: agent.value, sessionKey: session.value.trim(), idempotencyKey };
    const { run } = await post("/v1/messages", { ...message, askUser: true });
    location.hash = `#/trees/${required(run).id}`;
  }
  form.addEventListener("submit", actionListener(send));
  form.addEventListener("input", () => {
    idempotencyKey = newKey();
  });
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });

  main.classList.add("reading");
  main.append(heading("Send a message"), form);
  text.focus();
}
