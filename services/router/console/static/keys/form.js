// The dialog that makes a key.
import { post } from "../api.js";
import { isAdmin } from "../caller.js";
import { word } from "../format.js";
import { cancelButton, Dialog } from "../ui/dialog.js";
import { field, Form, listOf, menu, useFields } from "../ui/form.js";
import { h } from "../ui/h.js";

/** @import { CreateKeyRequest, CreateKeyResponse, KeyRole } from "brood/api" */
/** @import { Binding, Choice } from "../ui/form.js" */

/** @type {Map<string, string>} */
const abilities = new Map([
  ["KEY_ROLE_VIEWER", "Reads its project."],
  ["KEY_ROLE_APP", "Reads its project, and starts, steers and stops work there."],
  ["KEY_ROLE_APPROVER", "Reads its project, and decides its approvals."],
  ["KEY_ROLE_ADMIN", "Can do all that the API token can."],
]);

/** @type {Choice[]} */
const roles = [...abilities.keys()].map((role) => [role, word(role)]);

/** @type {Choice[]} */
const lives = [
  ["3600s", "in an hour"],
  ["86400s", "in a day"],
  ["2592000s", "in 30 days"],
  ["31536000s", "in a year"],
  ["", "never"],
];

/** An app key can make only keys with the first two roles, and the first two lives. */
const CHOICES_OF_AN_APP = 2;

/** @param {Choice[]} choices */
const allowed = (choices) => (isAdmin() ? choices : choices.slice(0, CHOICES_OF_AN_APP));

const blank = () => ({
  name: "",
  role: "KEY_ROLE_VIEWER",
  expiresIn: isAdmin() ? "" : "3600s",
  project: "",
  user: "",
  agents: "",
  dailyCost: "",
  userDailyCost: "",
});

/** @param {string} role */
const hasScope = (role) => role !== "KEY_ROLE_ADMIN";

/** @param {string} role */
const canSpend = (role) => role === "KEY_ROLE_APP" || role === "KEY_ROLE_ADMIN";

/**
 * Leaves out what the form hides for the chosen role.
 * @param {ReturnType<typeof blank>} values
 * @returns {Partial<CreateKeyRequest>}
 */
function requestOf({ name, role, expiresIn, project, user, agents, dailyCost, userDailyCost }) {
  return {
    name,
    role: /** @type {KeyRole} */ (role),
    expiresIn: expiresIn || undefined,
    ...(hasScope(role) && { project: project.trim(), user, agents: listOf(agents) }),
    ...(canSpend(role) && { dailyCostUsd: Number(dailyCost), userDailyCostUsd: Number(userDailyCost) }),
  };
}

/** @param {Binding} bound */
const dollarsInput = (bound) => h("input", { ...bound, type: "number", min: 0, step: "any", placeholder: "no limit" });

/** @param {{close: () => void, show: (made: CreateKeyResponse) => void}} props */
export function KeyDialog({ close, show }) {
  const { values, bind, sent } = useFields("key", blank());

  async function act() {
    const made = await post("/v1/keys", requestOf(values));
    sent();
    show(made);
  }

  const needsProject = values.role === "KEY_ROLE_APP";
  const projectInput = h("input", {
    ...bind("project"),
    required: needsProject,
    placeholder: needsProject ? "" : "default",
  });
  const scope = [
    h(
      "div.columns",
      isAdmin() && field("Project", projectInput),
      field(
        "Only this user",
        h("input", { ...bind("user"), required: !isAdmin(), placeholder: isAdmin() ? "any" : "" }),
      ),
    ),
    field("Only these agents", h("input", { ...bind("agents"), placeholder: "all" }), "Ids, with commas between them."),
  ];
  const budgets = h(
    "div.columns",
    field("Dollars a day", dollarsInput(bind("dailyCost"))),
    field("Dollars a day for each user", dollarsInput(bind("userDailyCost"))),
  );
  return h(
    Dialog,
    { title: "Make a key", close },
    h(
      Form,
      { label: "Make the key", subject: "", act, beside: cancelButton(close) },
      field("Name", h("input", { ...bind("name"), required: true, autofocus: true, autocomplete: "off" })),
      h(
        "div.columns",
        field("Role", menu(bind("role"), allowed(roles)), abilities.get(values.role)),
        field("Expires", menu(bind("expiresIn"), allowed(lives))),
      ),
      hasScope(values.role) && scope,
      canSpend(values.role) && budgets,
    ),
  );
}
