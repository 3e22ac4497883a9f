// The dialog that adds or edits a job.
import { post, required } from "../api.js";
import { caller, isAdmin } from "../caller.js";
import { ownZone } from "../format.js";
import { go, hrefOf, hrefWith } from "../ui/address.js";
import { useAgentChoices } from "../ui/choices.js";
import { cancelButton, Dialog } from "../ui/dialog.js";
import { binding, field, Form, menu, useFields } from "../ui/form.js";
import { h } from "../ui/h.js";
import { useState } from "../vendor/hooks.js";
import { editOf, fieldsOfJob, jobOfFields } from "./fields.js";
import { units } from "./schedule.js";

/** @import { Job } from "brood/api" */
/** @import { Binding, Choice } from "../ui/form.js" */
/** @import { JobFields } from "./fields.js" */
/** @typedef {{values: JobFields, bind: (name: keyof JobFields) => Binding}} Fields */

/** @type {Choice[]} */
const kinds = [
  ["every", "At an interval"],
  ["cron", "By a cron expression"],
  ["at", "Once"],
];

/** @type {Choice[]} */
const unitChoices = [...units.keys()].map((unit) => [unit, `${unit}s`]);

/** @type {Choice[]} Only an admin can choose the last. */
const targets = [
  ["", "Nowhere"],
  ["webhook", "A webhook"],
  ["chat", "A chat"],
];

/** @param {Fields} fields */
function scheduleFields({ values, bind }) {
  return h(
    "div.columns",
    field("When", menu(bind("kind"), kinds)),
    values.kind === "every" && [
      field("Every", h("input", { ...bind("amount"), type: "number", min: 0, step: "any", required: true })),
      field("Unit", menu(bind("unit"), unitChoices)),
    ],
    values.kind === "cron" && [
      field("Expression", h("input.code", { ...bind("cron"), required: true, placeholder: "0 9 * * 1-5" })),
      field("Time zone", h("input", { ...bind("timezone"), placeholder: "the agent's" })),
    ],
    values.kind === "at" &&
      field(`Time, in ${ownZone}`, h("input", { ...bind("at"), type: "datetime-local", required: true })),
  );
}

/**
 * @param {Fields} fields
 * @param {Binding} secret
 * @param {boolean} hasWebhook
 */
function targetFields({ values, bind }, secret, hasWebhook) {
  const placeholder = hasWebhook ? "unchanged" : "the project's";
  return h(
    "div.columns",
    field("Send the result to", menu(bind("target"), isAdmin() ? targets : targets.slice(0, -1))),
    values.target === "webhook" && [
      field("URL", h("input", { ...bind("url"), type: "url", required: true })),
      field("Secret", h("input", { ...secret, type: "password", autocomplete: "new-password", placeholder })),
    ],
    values.target === "chat" && [
      field("Channel", h("input", { ...bind("channel"), required: true }), "A platform, owner or last."),
      field("Chat's id", h("input", bind("to"))),
    ],
  );
}

/**
 * @param {Fields} fields
 * @param {boolean} isWorkflow
 */
function runFields({ bind }, isWorkflow) {
  return h(
    "div.columns",
    !isWorkflow && [
      field("Session", h("input", { ...bind("sessionKey"), placeholder: "new each time" })),
      field("Model", h("input", { ...bind("model"), placeholder: "the agent's" })),
    ],
    field(
      "Timeout, in seconds",
      h("input", { ...bind("timeoutSeconds"), type: "number", min: 0, placeholder: "default" }),
    ),
    field("Only these tools", h("input", { ...bind("tools"), placeholder: "all" })),
  );
}

const close = () => go(hrefWith({ form: "" }), { replace: true });

/** @param {{job?: Job}} props job is absent for a new one */
export function JobDialog({ job }) {
  const agents = useAgentChoices();
  const initial = { ...fieldsOfJob(job), agentId: job?.agentId ?? agents[0]?.[0] ?? "" };
  const fields = useFields(job ? `job.${job.id}` : "new-job", initial);
  const { values, bind, sent } = fields;
  const [secret, setSecret] = useState(""); // no draft holds a secret

  async function add() {
    const added = await post("/v1/jobs", { job: jobOfFields(values, secret), user: values.user });
    sent();
    go(hrefOf(["jobs", required(added.job).id]), { replace: true });
  }

  /** @param {Job} old */
  async function save(old) {
    const edit = editOf(old, values, secret);
    if (edit.fields.length > 0) await post("/v1/jobs/{id}/edit", { id: old.id, ...edit });
    sent();
    close();
  }

  const act = () => (job ? save(job) : add());
  const asksForUser = !job && !caller().key?.user;
  return h(
    Dialog,
    { title: job ? `Edit ${job.name || job.id}` : "Add a job", close, wide: true },
    h(
      Form,
      { label: job ? "Save" : "Add the job", subject: job?.id ?? "", act, done: "Saved.", beside: cancelButton(close) },
      h(
        "div.columns",
        field("Name", h("input", { ...bind("name"), autofocus: true, autocomplete: "off" })),
        field("Agent", menu(bind("agentId"), agents)),
        asksForUser && field("For the user", h("input", { ...bind("user"), placeholder: "none" })),
      ),
      job?.workflow
        ? h("p.muted", "It starts the workflow ", h("code", job.workflow.entry), ", which stays as it is.")
        : field("Message", h("textarea", { ...bind("message"), rows: 4, required: true })),
      scheduleFields(fields),
      targetFields(fields, binding("secret", secret, setSecret), Boolean(job?.webhook)),
      runFields(fields, Boolean(job?.workflow)),
    ),
  );
}
