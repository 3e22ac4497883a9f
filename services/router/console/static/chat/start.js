// The start of a new conversation. Its session is made by its first message.
import { caller } from "../caller.js";
import { go, useFilter } from "../ui/address.js";
import { useAgentChoices } from "../ui/choices.js";
import { field, menu, useFields } from "../ui/form.js";
import { h } from "../ui/h.js";
import { useTitle } from "../ui/parts.js";
import { useEffect, useRef } from "../vendor/hooks.js";
import { Composer } from "./composer.js";
import { useListQuery } from "./list.js";
import { chatHref } from "./name.js";

/** @param {{back: import("../ui/h.js").Child, onStarted: (href: string) => void}} props */
export function NewConversation({ back, onStarted }) {
  useTitle("Chat");
  const query = useListQuery();
  const agents = useAgentChoices();
  const defaultAgent = agents[0]?.[0] ?? "";
  const initial = { agent: useFilter("agent"), user: useFilter("user") };
  const { values, bind, sent } = useFields("chat.new.to", initial);
  const isOnShow = useRef(true);
  useEffect(() => () => void (isOnShow.current = false), []);

  /**
   * The session is named after the message's key, so that sending the message again finds the same one.
   * @param {string} idempotencyKey
   */
  function destination(idempotencyKey) {
    const digits = idempotencyKey.slice(idempotencyKey.lastIndexOf("-") + 1);
    return { agentId: values.agent, user: values.user.trim(), sessionKey: `chat-${BigInt(digits).toString(36)}` };
  }

  /** @param {import("brood/api").Run} run */
  function onSent(run) {
    sent();
    onStarted(chatHref(run));
    if (isOnShow.current) go(chatHref(run, query));
  }

  const userInput = h("input", { ...bind("user"), name: "for", autocomplete: "off", placeholder: "Optional" });
  return [
    h("div.heading.chat-head", back, h("h2", "New conversation")),
    h(
      "div.stack.chat-start",
      h("p.muted", "The agent remembers what is said in one conversation. Each reply links to the tree that made it."),
      h(
        "div.columns",
        field("Talk to", menu({ ...bind("agent"), name: "to", value: values.agent || defaultAgent }, agents)),
        !caller().key?.user && field("As the user", userInput),
      ),
    ),
    h(Composer, { draftName: "chat.new", destination, onSent }),
  ];
}
