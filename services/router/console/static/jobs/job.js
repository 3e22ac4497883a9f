// One job, with its history.
import { get, remove, required } from "../api.js";
import { isAdmin, may } from "../caller.js";
import { cost, duration, ownerOf, plural, word } from "../format.js";
import { ScheduleWarning } from "../status.js";
import { go, hrefOf, hrefWith, useFilter } from "../ui/address.js";
import { ConfirmButton } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { loadProblem, useLoad } from "../ui/load.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { badge, empty, facts, Page, when } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";
import { JobDialog } from "./form.js";
import { jobButtons, lastRunOf, linkIfRun, nextRunOf } from "./parts.js";
import { scheduleInWords } from "./schedule.js";

/** @import { Firing, Job } from "brood/api" */

/** @param {Firing} firing */
const timeTaken = ({ dueAt = "", endedAt }) => endedAt && duration(Date.parse(endedAt) - Date.parse(dueAt));

/** @type {import("../ui/table.js").Column<Firing>[]} */
const historyColumns = [
  ["State", ({ state }) => badge(word(state)), "state"],
  ["Result", ({ runId, summary }) => lines(linkIfRun(runId, h("span", summary || "No text"))), "wide"],
  ["Due", ({ dueAt }) => when(dueAt), "num"],
  ["Time", timeTaken, "num"],
  ["Cost", cost, "num"],
];

/** @param {{id: string}} props */
function History({ id }) {
  const list = usePaged(
    (page, signal) => get("/v1/jobs/{id}/firings", { ...page, id }, signal),
    (answer) => answer.firings,
    [id],
  );
  const none = empty("No runs", "This job's runs of the last seven days appear here once they have ended.");
  return pagedList(list, (firings) => table(historyColumns, firings, ({ dueAt, runId }) => `${dueAt} ${runId}`), none);
}

/** @param {Job} job */
function factsOf(job) {
  const { status, chat } = job;
  return facts({
    Schedule: scheduleInWords(job.schedule),
    Next: nextRunOf(job),
    Last: lastRunOf(job),
    Failures: status?.failures ? `${status.failures} in a row` : "",
    Agent: job.agentId,
    For: ownerOf(job) + (status?.byAgent ? "; the agent made it" : ""),
    Session: job.sessionKey,
    Model: job.model,
    Thinking: job.thinking,
    Timeout: job.timeoutSeconds ? plural(job.timeoutSeconds, "second") : "",
    Tools: job.tools.join(", "),
    "Result to": job.webhook?.url ?? (chat && `${chat.channel} ${chat.to}`),
    Workflow: job.workflow && h("code", `${job.workflow.entry} ${job.workflow.args}`),
    Message: job.message && h("p.prose", job.message),
  });
}

/** @param {Job} job */
function removeButton({ id, name }) {
  async function act() {
    await remove("/v1/jobs/{id}", { id });
    go(hrefOf(["jobs"]), { replace: true });
  }
  return h(
    ConfirmButton,
    { label: "Remove", subject: id, question: `Remove the job ${name || id}?`, act, done: "Removed." },
    h("p", "It will not run again. A run that has started goes on."),
  );
}

/**
 * Only an admin can change a job that has a workflow or a chat.
 * @param {Job} job
 */
const mayEdit = (job) => may("EditJob") && (isAdmin() || !(job.workflow || job.chat));

/** @param {{id: string}} props */
export function JobPage({ id }) {
  const isEditing = useFilter("form") === "edit";
  const loaded = useLoad(async (signal) => required((await get("/v1/jobs/{id}", { id }, signal)).job), [id]);
  const job = loaded.value;
  const about = [h("a", { href: hrefOf(["jobs"]) }, "Jobs"), ` / ${id}`];
  if (!job) return h(Page, { title: id, about }, loadProblem(loaded));
  const tools = [
    jobButtons(job),
    mayEdit(job) && h("a.button", { href: hrefWith({ form: "edit" }) }, "Edit"),
    may("RemoveJob") && removeButton(job),
  ];
  const disabledBecause = job.status?.disabledBecause;
  return h(
    Page,
    { title: job.name || id, about, tools },
    h(ScheduleWarning, {}),
    loadProblem(loaded),
    disabledBecause && h("p.warning", `brood disabled this job: ${disabledBecause}`),
    h("div.card.form", factsOf(job)),
    h("h2", "History"),
    h(History, { id }),
    isEditing && mayEdit(job) && h(JobDialog, { job }),
  );
}
