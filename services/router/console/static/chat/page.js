// The page of conversations: their list, and beside it one that is open or new. A narrow screen shows one of the two.
import { may } from "../caller.js";
import { hrefOf } from "../ui/address.js";
import { h } from "../ui/h.js";
import { empty, useTitle } from "../ui/parts.js";
import { useState } from "../vendor/hooks.js";
import { ConversationList, useListQuery } from "./list.js";
import { chatHref, nameInAddress } from "./name.js";
import { OpenConversation } from "./open.js";
import { NewConversation } from "./start.js";

/** @param {{back: import("../ui/h.js").Child}} props */
function NoneOpen({ back }) {
  useTitle("Chat");
  return h("div.stack.chat-start", back, empty("Choose a conversation", "This key can read, but not send."));
}

/** @param {{args: string[]}} props */
export function ChatPage({ args }) {
  const name = nameInAddress(args);
  const back = h(
    "a.button.chat-back",
    { href: hrefOf(["chat"], useListQuery()), "aria-label": "All conversations" },
    "←",
  );
  const [started, setStarted] = useState("");

  function pane() {
    if (!name) return may("Send") ? h(NewConversation, { back, onStarted: setStarted }) : h(NoneOpen, { back });
    const key = chatHref(name);
    return h(OpenConversation, { key, name, isJustStarted: key === started, back });
  }

  return h(
    "main.chat",
    { "data-shows": args[0] ? "conversation" : "list" },
    h(ConversationList, { open: name }),
    h("div.chat-pane", pane()),
  );
}
