import { get, now, remove } from "../api.js";
import { isAdmin, may } from "../caller.js";
import { cost, count, size, tokens } from "../format.js";
import { go, hrefOf, hrefWith, useFilter } from "../ui/address.js";
import { projectFilter } from "../ui/choices.js";
import { ConfirmButton, Dialog } from "../ui/dialog.js";
import { binding, field } from "../ui/form.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, Page, stat, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";
import { useState } from "../vendor/hooks.js";

/** @import { UsageRow, User } from "brood/api" */

const USAGE_DAYS = 30;
const DAY_MS = 86_400_000;
/** A name that is longer, or cannot be typed, is confirmed by the end of the user's id. */
const TYPABLE_NAME = /^[!-~]{1,40}$/;

/** @type {Record<string, string>} */
const kinds = {
  named: "named in a request",
  project: "the project's own work",
  sender: "a chat's sender",
  linked: "linked across chats",
  room: "a chat's room",
  hook: "a caller of the hooks",
};

/** @param {User} user */
const nameOf = (user) => user.name || user.project;

/**
 * How a request names a user. An id is exact, but an app key may use only names.
 * @param {User} user
 */
const whose = (user) => (isAdmin() ? { project: user.project, user: user.id } : { user: user.name });

/**
 * An app key has no way to name the project's own work apart from all the rest.
 * @param {User} user
 */
const hasOwnUsage = (user) => whose(user).user !== "";

/** @type {import("../ui/table.js").Column<UsageRow>[]} */
const usageColumns = [
  ["Model", ({ key }) => key, "wide"],
  ["Calls", ({ usage }) => usage?.modelCalls, "num"],
  ["Tokens", ({ usage }) => tokens(usage), "num"],
  ["Cost", ({ usage }) => cost(usage), "num"],
];

/** @param {{user: User}} props */
function UsageDialog({ user }) {
  const since = new Date(now() - USAGE_DAYS * DAY_MS).toISOString();
  const loaded = useLoad(
    (signal) => get("/v1/usage", { ...whose(user), by: "USAGE_GROUP_MODEL", since }, signal),
    [user.id],
    { everyMs: 0 },
  );
  const { rows = [], total } = loaded.value ?? {};
  const close = () => go(hrefWith({ usage: "" }), { replace: true });
  return h(
    Dialog,
    { title: `What ${nameOf(user)} has used in ${USAGE_DAYS} days`, close, wide: true },
    loadProblem(loaded),
    total &&
      h(
        "div.card.stats",
        stat("Cost", cost(total)),
        stat("Tokens", tokens(total)),
        stat("Model calls", count(total.modelCalls)),
      ),
    rows.length > 0 && table(usageColumns, rows, ({ key }) => key),
  );
}

/** @param {{user: User}} props */
function EraseButton({ user }) {
  const [typed, setTyped] = useState("");
  const word = TYPABLE_NAME.test(nameOf(user)) ? nameOf(user) : user.id.slice(-8);
  const act = () => remove("/v1/users/{id=**}", { id: user.id, project: user.project });
  return h(
    ConfirmButton,
    {
      label: "Erase",
      subject: user.id,
      question: `Erase ${nameOf(user)}?`,
      act,
      done: "Erased.",
      unconfirmed: typed !== word,
    },
    h(
      "p",
      `This stops their work in the project ${user.project}, and removes their transcripts, runs, files, notes, jobs, `,
      "grants and keys. Their name stays, with the sums of their usage. ",
      h("strong", "It cannot be undone."),
    ),
    field(
      `Type ${word} to confirm`,
      h("input", { ...binding("confirmation", typed, setTyped), autocomplete: "off", autofocus: true }),
    ),
  );
}

/** @param {User} user */
const buttonsOf = (user) => [
  hasOwnUsage(user) && h("a.button", { href: hrefWith({ usage: user.id }) }, "Usage"),
  h("a.button", { href: hrefOf(["files"], whose(user)) }, "Files"),
  may("EraseUser") && h(EraseButton, { user }),
];

/** @type {import("../ui/table.js").Column<User>[]} */
const columns = [
  ["User", (user) => lines(h("strong", nameOf(user)), kinds[user.kind] ?? user.kind), "wide"],
  ["Project", ({ project }) => project],
  ["Stored", ({ storedBytes }) => size(storedBytes), "num"],
  ["First seen", ({ createdAt }) => when(createdAt), "num"],
  ["Actions", buttonsOf, "buttons"],
];

export function UsersPage() {
  const project = useFilter("project");
  const openId = useFilter("usage");
  const list = usePaged(
    (page, signal) => get("/v1/users", { ...page, project }, signal),
    (answer) => answer.users,
    [project],
  );
  const open = list.items?.find(({ id }) => id === openId);
  const none = empty("No users", "A user is made by their first message. The operator is not among them.");
  return h(
    Page,
    { title: "Users", about: "Whom work has been done for.", tools: projectFilter() },
    pagedList(list, (users) => table(columns, users, ({ id }) => id), none),
    open && h(UsageDialog, { user: open }),
  );
}
