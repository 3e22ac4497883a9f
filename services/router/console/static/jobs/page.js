// The list of jobs, above the heartbeats.
import { get } from "../api.js";
import { may } from "../caller.js";
import { ownerOf, ownZone } from "../format.js";
import { ScheduleWarning } from "../status.js";
import { hrefOf, hrefWith, useFilter } from "../ui/address.js";
import { useAgentChoices } from "../ui/choices.js";
import { FilterMenu } from "../ui/form.js";
import { h } from "../ui/h.js";
import { pagedList, usePaged } from "../ui/paged.js";
import { empty, Page } from "../ui/parts.js";
import { lines, table } from "../ui/table.js";
import { JobDialog } from "./form.js";
import { Heartbeats } from "./heartbeats.js";
import { JobPage } from "./job.js";
import { jobButtons, lastRunOf, nextRunOf } from "./parts.js";
import { scheduleInWords } from "./schedule.js";

/** @import { Job } from "brood/api" */

/** @param {Job} job */
function summaryOf(job) {
  const { id, name, message, agentId, schedule, status } = job;
  const failure = status?.last?.state !== "RUN_STATE_OK" && status?.last?.summary;
  return lines(
    h("span", h("a", { href: hrefOf(["jobs", id]) }, name || message.slice(0, 200) || id)),
    [scheduleInWords(schedule), ` · ${agentId}, for ${ownerOf(job)}`],
    status?.disabledBecause || failure,
  );
}

/** @type {import("../ui/table.js").Column<Job>[]} */
const columns = [
  ["Job", summaryOf, "wide"],
  ["Last", lastRunOf],
  ["Next", nextRunOf],
  ["Actions", jobButtons, "buttons"],
];

function JobList() {
  const agentId = useFilter("agent");
  const isAdding = useFilter("form") === "new" && may("AddJob");
  const agents = useAgentChoices();
  const list = usePaged(
    (page, signal) => get("/v1/jobs", { ...page, agentId }, signal),
    (answer) => answer.jobs,
    [agentId],
  );
  const tools = [
    h(FilterMenu, { name: "agent", label: "Agent", choices: [["", "All agents"], ...agents] }),
    may("AddJob") && h("a.button.primary", { href: hrefWith({ form: "new" }) }, "Add a job"),
  ];
  const none = empty("No jobs", "A job sends a message or starts a workflow on a schedule.");
  return h(
    Page,
    { title: "Jobs", about: `Work that starts on a schedule. Times are in ${ownZone}.`, tools },
    h(ScheduleWarning, {}),
    pagedList(list, (jobs) => table(columns, jobs, ({ id }) => id), none),
    may("ListHeartbeats") && [h("h2", "Heartbeats"), h(Heartbeats, {})],
    isAdding && h(JobDialog, {}),
  );
}

/** @param {{args: string[]}} props */
export const JobsPage = ({ args: [id] }) => (id ? h(JobPage, { key: id, id }) : h(JobList, {}));
