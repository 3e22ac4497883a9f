import { get, now, remove, required } from "../api.js";
import { caller, may } from "../caller.js";
import { dollars, word } from "../format.js";
import { ActionButton } from "../ui/action.js";
import { go, hrefWith, useFilter } from "../ui/address.js";
import { projectFilter } from "../ui/choices.js";
import { ConfirmButton } from "../ui/dialog.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { badge, empty, Page, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";
import { useState } from "../vendor/hooks.js";
import { KeyDialog } from "./form.js";

/** @import { CreateKeyResponse, Key } from "brood/api" */

/** @type {import("../ui/form.js").Choice[]} */
const choices = [
  ["", "Live keys"],
  ["all", "Also ended this week"],
];

/** @param {Key} key */
const hasExpired = ({ expiresAt }) => expiresAt !== undefined && Date.parse(expiresAt) <= now();

/** @param {Key} key */
const isLive = (key) => !key.revokedAt && !hasExpired(key);

/** @param {Key} key */
function summaryOf({ id, name, user, agents, dailyCostUsd, userDailyCostUsd }) {
  const limits = [
    id,
    id === caller().key?.id && "signed in here",
    user && `only the user ${user}`,
    agents.length > 0 && `only ${agents.join(", ")}`,
    dailyCostUsd && `${dollars(dailyCostUsd)} a day`,
    userDailyCostUsd && `${dollars(userDailyCostUsd)} a day for each user`,
  ];
  return lines(h("strong", name), limits.filter(Boolean).join(" · "));
}

/** @param {Key} key */
function endOf(key) {
  if (key.revokedAt) return badge("cancelled", "revoked");
  if (hasExpired(key)) return badge("cancelled", "expired");
  return key.expiresAt ? when(key.expiresAt) : "never";
}

/** @param {Key} key */
function revokeButton({ id, name }) {
  const act = () => remove("/v1/keys/{id}", { id });
  return h(
    ConfirmButton,
    { label: "Revoke", subject: id, question: `Revoke the key ${name}?`, act, done: "Revoked." },
    h("p", "It stops working within two seconds, with every key that it made. Its jobs are switched off."),
    id === caller().key?.id && h("p.warning", "You are signed in with this key, so this also signs you out."),
  );
}

/** @type {import("../ui/table.js").Column<Key>[]} */
const columns = [
  ["Key", summaryOf, "wide"],
  ["Role", ({ role }) => word(role)],
  ["Project", ({ project }) => project],
  ["Made", ({ createdAt }) => when(createdAt), "num"],
  ["Ends", endOf, "num"],
  ["Actions", (key) => isLive(key) && may("RevokeKey") && revokeButton(key), "buttons"],
];

/**
 * The secret is in this page's memory only. It is no dialog, so that a stray Escape does not lose it.
 * @param {CreateKeyResponse} made
 * @param {() => void} dismiss
 */
function secretCard({ key, secret }, dismiss) {
  const { id, name } = required(key);
  const copy = () => navigator.clipboard.writeText(secret);
  return h(
    "section.card.form.secret",
    { role: "status" },
    h("h2", `The secret of ${name}`),
    h("p.muted", "Copy it now. brood keeps only its digest, so it cannot be shown again."),
    h("pre.code", secret),
    h(
      "div.actions",
      isSecureContext && h(ActionButton, { label: "Copy", subject: id, act: copy, done: "Copied.", look: "primary" }),
      h(ActionButton, { label: "I have saved it", subject: id, act: dismiss }),
    ),
  );
}

export function KeysPage() {
  const project = useFilter("project");
  const all = useFilter("show") === "all";
  const isMaking = useFilter("form") === "new" && may("CreateKey");
  const [unsaved, setUnsaved] = useState(/** @type {CreateKeyResponse[]} */ ([]));
  const list = usePaged(
    (page, signal) => get("/v1/keys", { ...page, project, all }, signal),
    (answer) => answer.keys,
    [project, all],
  );
  const close = () => go(hrefWith({ form: "" }), { replace: true });

  /** @param {CreateKeyResponse} made */
  function show(made) {
    setUnsaved((others) => [made, ...others]);
    close();
    scrollTo(0, 0);
  }

  const tools = [
    projectFilter(),
    h(FilterMenu, { name: "show", label: "Which keys", choices }),
    may("CreateKey") && h("a.button.primary", { href: hrefWith({ form: "new" }) }, "Make a key"),
  ];
  const none = empty("No keys", "A key gives a product or a colleague less than the API token can do.");
  return h(
    Page,
    { title: "Keys", about: "Who may call the API, and sign in here.", tools },
    unsaved.map((made) => secretCard(made, () => setUnsaved(unsaved.filter((other) => other !== made)))),
    pagedList(list, (keys) => table(columns, keys, ({ id }) => id), none),
    isMaking && h(KeyDialog, { close, show }),
  );
}
