import { get, remove } from "../api.js";
import { may } from "../caller.js";
import { ownerOf } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, Page, spelledOut } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import { Grant } from "brood/api" */

/** @param {Grant} grant */
const summaryOf = (grant) => [
  spelledOut(grant.command),
  h("small.prose", [`${grant.agentId}, for ${ownerOf(grant)}`, grant.detail].filter(Boolean).join("\n")),
];

/** @param {Grant} grant */
function revokeButton({ id }) {
  const act = () => remove("/v1/grants/{id}", { id });
  return h(ActionButton, { label: "Revoke", subject: id, act, look: "danger", done: "That call will ask again." });
}

/** @type {import("../ui/table.js").Column<Grant>[]} */
const columns = [
  ["Call", summaryOf, "wide"],
  ["Actions", (grant) => may("RevokeGrant") && revokeButton(grant), "buttons"],
];

export function GrantsPage() {
  const list = usePaged(
    (page, signal) => get("/v1/grants", page, signal),
    (answer) => answer.grants,
    [],
  );
  const none = empty("No grants", "Allow always, on an approval, makes one.");
  return h(
    Page,
    { title: "Grants", about: "Exact calls that an agent may make for one user without asking.", class: "reading" },
    pagedList(list, (grants) => table(columns, grants, ({ id }) => id), none),
  );
}
