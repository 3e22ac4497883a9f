import { get, required } from "../api.js";
import { ApprovalCard } from "../ui/approval.js";
import { h } from "../ui/h.js";
import { loadProblem } from "../ui/load.js";
import { pager, usePaged } from "../ui/paged.js";
import { empty, Page } from "../ui/parts.js";
import { QuestionCard } from "../ui/question.js";
import { useSteadyOrder } from "../ui/seen.js";

export function ApprovalsPage() {
  const approvals = usePaged(
    (page, signal) => get("/v1/approvals", page, signal),
    (answer) => answer.runs.map((run) => h(ApprovalCard, { key: required(run.approval).id, run })),
    [],
  );
  const questions = usePaged(
    (page, signal) => get("/v1/tool-calls", { ...page, questions: true }, signal),
    (answer) => answer.calls.map((call) => h(QuestionCard, { key: call.id, call })),
    [],
    { name: "questions" },
  );
  const cards = useSteadyOrder([...(approvals.items ?? []), ...(questions.items ?? [])], (card) => card.key);
  const isEmpty = approvals.items && questions.items && cards.length === 0;
  return h(
    Page,
    { title: "Approvals", about: "Decisions and answers that runs wait for. New ones go last.", class: "reading" },
    loadProblem(approvals, questions),
    cards,
    isEmpty && empty("Nothing waits for you", "A run that needs a person appears here. It holds no slot meanwhile."),
    pager(approvals, "Approvals, page"),
    pager(questions, "Questions, page"),
  );
}
