import { get } from "../api.js";
import { ScheduleWarning } from "../status.js";
import { useFilter } from "../ui/address.js";
import { useAgentChoices } from "../ui/choices.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, Page, runLink, when } from "../ui/parts.js";

/** @param {import("brood/api").Alert} alert */
function alertCard({ runId, agentId, at, text, destination }) {
  const sentTo = destination ? `sent to ${destination}` : "sent to no chat";
  return h(
    "article.card.form",
    { key: runId },
    h(
      "div.byline",
      h("strong", agentId),
      h("small", when(at), ` · ${sentTo} · `),
      h("small", runLink(runId, "Its run")),
    ),
    h("p.prose", text),
  );
}

export function AlertsPage() {
  const agentId = useFilter("agent");
  const agents = useAgentChoices();
  const list = usePaged(
    (page, signal) => get("/v1/alerts", { ...page, agentId }, signal),
    (answer) => answer.alerts,
    [agentId],
  );
  const tools = h(FilterMenu, { name: "agent", label: "Agent", choices: [["", "All agents"], ...agents] });
  const none = empty("No alerts", "When a heartbeat finds something that needs attention, it appears here.");
  return h(
    Page,
    { title: "Alerts", about: "What heartbeats have reported in the last seven days.", tools, class: "reading" },
    h(ScheduleWarning, {}),
    pagedList(list, (alerts) => alerts.map(alertCard), none),
  );
}
