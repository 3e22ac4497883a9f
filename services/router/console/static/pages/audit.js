import { get, now } from "../api.js";
import { word } from "../format.js";
import { useFilter } from "../ui/address.js";
import { projectFilter } from "../ui/choices.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, Page, runLink, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";

/** @import { AuditAction, AuditEntry } from "brood/api" */
/** @import { Choice } from "../ui/form.js" */

const DAY_MS = 86_400_000;

/** @type {Record<AuditAction, string>} */
const actions = {
  AUDIT_ACTION_UNSPECIFIED: "Any action",
  AUDIT_ACTION_APPROVAL_DECIDED: "Decided an approval",
  AUDIT_ACTION_GRANT_REVOKED: "Revoked a grant",
  AUDIT_ACTION_RUN_STOPPED: "Stopped a run",
  AUDIT_ACTION_KEY_CREATED: "Made a key",
  AUDIT_ACTION_KEY_REVOKED: "Revoked a key",
  AUDIT_ACTION_SIGNED_IN: "Signed in",
  AUDIT_ACTION_SIGNED_OUT: "Signed out",
  AUDIT_ACTION_USER_ERASED: "Erased a user",
  AUDIT_ACTION_PAIRING_APPROVED: "Approved a pairing",
  AUDIT_ACTION_PAIRING_REVOKED: "Revoked a pairing",
  AUDIT_ACTION_SESSION_RESET: "Reset a session",
  AUDIT_ACTION_SESSION_DELETED: "Deleted a session",
  AUDIT_ACTION_FILES_REMOVED: "Removed files",
  AUDIT_ACTION_INSTRUCTIONS_CHANGED: "Changed instructions",
  AUDIT_ACTION_LESSON_DECIDED: "Decided on a lesson",
};

const actionNames = /** @type {AuditAction[]} */ (Object.keys(actions));

/** @type {Choice[]} */
const actionChoices = actionNames.map((action) => [word(action), actions[action]]);

/** @type {Choice[]} */
const periods = [
  ["", "All time"],
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
];

/** @param {AuditEntry} entry */
function deedOf({ action, subject, detail }) {
  const title = h("strong", actions[action]);
  if (action === "AUDIT_ACTION_RUN_STOPPED") return lines(title, runLink(subject, subject));
  return lines(title, [subject, detail].filter(Boolean).join(" · "));
}

/** @type {import("../ui/table.js").Column<AuditEntry>[]} */
const columns = [
  ["Time", ({ at }) => when(at), "state"],
  ["What", deedOf, "wide"],
  ["Who", ({ actor, actorName }) => (actorName ? h("span", { title: actor }, `the key ${actorName}`) : actor)],
  ["Project", ({ project }) => project],
];

export function AuditPage() {
  const actionWord = useFilter("action");
  const project = useFilter("project");
  const days = Number(useFilter("days"));
  const action = actionNames.find((name) => word(name) === actionWord);
  const since = () => (days ? new Date(now() - days * DAY_MS).toISOString() : undefined);
  const list = usePaged(
    (page, signal) => get("/v1/audit", { ...page, action, project, since: since() }, signal),
    (answer) => answer.entries,
    [action, project, days],
  );
  const tools = [
    projectFilter(),
    h(FilterMenu, { name: "action", label: "Action", choices: actionChoices }),
    h(FilterMenu, { name: "days", label: "Period", choices: periods }),
  ];
  const none = empty("No entries", "Nothing in the log fits these filters.");
  return h(
    Page,
    { title: "Audit", about: "Who did what. It holds ids, and no text of anyone's work.", tools },
    pagedList(list, (entries) => table(columns, entries, ({ id }) => id), none),
  );
}
