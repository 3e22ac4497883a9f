// A job as the fields of its form, and back.
import { listOf } from "../ui/form.js";
import { fieldsOfSchedule, scheduleOfFields } from "./schedule.js";

/** @import { Job } from "brood/api" */
/** @import { Sparse } from "../api.js" */
/** @typedef {ReturnType<typeof fieldsOfJob>} JobFields */

/** @param {Job} [job] */
function targetOf(job) {
  if (job?.webhook) return "webhook";
  return job?.chat ? "chat" : "";
}

/** @param {Job} [job] absent for a new one */
export function fieldsOfJob(job) {
  return {
    name: job?.name ?? "",
    agentId: job?.agentId ?? "",
    user: "",
    message: job?.message ?? "",
    ...fieldsOfSchedule(job?.schedule),
    target: String(targetOf(job)),
    url: job?.webhook?.url ?? "",
    channel: job?.chat?.channel ?? "owner",
    to: job?.chat?.to ?? "",
    sessionKey: job?.sessionKey ?? "",
    model: job?.model ?? "",
    timeoutSeconds: job?.timeoutSeconds ? String(job.timeoutSeconds) : "",
    tools: job?.tools.join(", ") ?? "",
  };
}

/**
 * The parts of a job that the form shows.
 * @param {JobFields} fields
 * @param {string} secret of its webhook
 * @returns {Sparse<Job>}
 */
export function jobOfFields(fields, secret) {
  return {
    name: fields.name.trim(),
    agentId: fields.agentId,
    message: fields.message,
    schedule: scheduleOfFields(fields),
    webhook: fields.target === "webhook" ? { url: fields.url.trim(), secret } : undefined,
    chat: fields.target === "chat" ? { channel: fields.channel.trim(), to: fields.to.trim() } : undefined,
    sessionKey: fields.sessionKey.trim(),
    model: fields.model.trim(),
    timeoutSeconds: Number(fields.timeoutSeconds),
    tools: listOf(fields.tools),
  };
}

/**
 * What to send so that only what the person has changed is changed.
 * @param {Job} old
 * @param {JobFields} fields
 * @param {string} secret a new one for its webhook, or "" to keep the old
 */
export function editOf(old, fields, secret) {
  const before = jobOfFields(fieldsOfJob(old), "");
  const after = jobOfFields(fields, secret);
  const names = /** @type {(keyof Job)[]} */ (Object.keys(after));
  const changed = names.filter((name) => JSON.stringify(after[name]) !== JSON.stringify(before[name]));
  /** @type {Sparse<Job>} */
  const job = Object.fromEntries(changed.map((name) => [name, after[name]]));
  // The form does not show the account, which still holds on the same platform. A thread lies in one chat.
  if (job.chat && job.chat.channel === old.chat?.channel) job.chat.accountId = old.chat?.accountId;
  const keepsSecret = job.webhook && !secret;
  return { job, fields: changed.map((name) => (name === "webhook" && keepsSecret ? "webhook.url" : name)) };
}
