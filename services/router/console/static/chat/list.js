// The list of conversations, the one last used first.
import { get } from "../api.js";
import { caller, may } from "../caller.js";
import { hrefOf, useAddress, useFilter } from "../ui/address.js";
import { projectFilter, useAgentChoices } from "../ui/choices.js";
import { FilterMenu, FilterText } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, when } from "../ui/parts.js";
import { chatHref, nameOf, shortKey } from "./name.js";

/** @import { Session } from "brood/api" */
/** @import { SessionName } from "./name.js" */

/** The list's filters and page, which each link within the page keeps. */
export function useListQuery() {
  const { query } = useAddress();
  return Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
}

/** @param {Session} session */
export function describe({ agentId, user, project, key }) {
  return [agentId, project !== caller().project && project, user, shortKey(key)].filter(Boolean).join(" · ");
}

/** @param {{open: SessionName | undefined}} props */
export function ConversationList({ open }) {
  const query = useListQuery();
  const filters = { agentId: useFilter("agent"), user: useFilter("user").trim(), project: useFilter("project").trim() };
  const agents = useAgentChoices();
  const sessions = usePaged(
    (page, signal) => get("/v1/sessions", { ...page, ...filters, topLevel: true, openings: true }, signal),
    (answer) => answer.sessions,
    Object.values(filters),
  );

  /** @param {Session} session */
  function item(session) {
    const name = nameOf(session);
    const key = chatHref(name);
    const isOpen = open && chatHref(open) === key;
    const link = h(
      "a",
      { href: chatHref(name, query), "aria-current": isOpen ? "true" : undefined },
      h("span.clip", session.opening || shortKey(session.key)),
      h("small", when(session.updatedAt)),
      h("small.clip", describe(session)),
    );
    return h("li", { key }, link);
  }

  const isFiltered = Object.values(filters).some(Boolean);
  const none = empty(isFiltered ? "No conversation matches" : "No conversations yet");
  const startLink = may("Send") && h("a.button.primary", { href: hrefOf(["chat", "new"], query) }, "New");
  return h(
    "section.chat-list",
    { "aria-label": "Conversations" },
    h("div.heading", h("h1", "Chat"), startLink),
    h(
      "div.chat-filters",
      h(FilterMenu, { name: "agent", label: "Agent", choices: [["", "All agents"], ...agents] }),
      !caller().key?.user && h(FilterText, { name: "user", label: "User" }),
      projectFilter(),
    ),
    h(
      "div.stack.chat-items",
      pagedList(sessions, (items) => h("ul", items.map(item)), none),
    ),
  );
}
