// Package runview shows runs to a person: as rows, as a live tree, as a log of changes, and as a streamed reply.
package runview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

const nameWidth = 40

// Name is a run's label, else a child's task, else its agent.
func Name(run *broodv1.Run) string {
	name := run.GetLabel()
	if name == "" && run.GetDepth() > 0 {
		name = run.GetTask()
	}
	return terminal.Cut(cmp.Or(terminal.OneLine(name), terminal.OneLine(run.GetAgentId())), nameWidth)
}

// Failure says why a run did not end OK. It is nil for one that did.
func Failure(run *broodv1.Run) error {
	if run.GetState() == record.OK {
		return nil
	}
	id := record.ShortID(run.GetId())
	text := fmt.Sprintf("run %s ended (%s): %s", id, record.Word(run.GetState()), run.GetError())
	if run.GetPartial() != "" {
		text += "\nIts last text:\n" + terminal.Indent(run.GetPartial())
	}
	return errors.New(text)
}

// Approval shows what a run asks for. It cuts and removes nothing: a person must see all that they approve.
func Approval(run *broodv1.Run) string {
	approval := run.GetApproval()
	asker := fmt.Sprintf("%s (run %s)", Name(run), record.ShortID(run.GetId()))
	principal := record.Principal(run.GetProject(), run.GetUser())
	lines := []string{fmt.Sprintf("%s  asked by %s for %s", approval.GetId(), asker, principal)}
	add := func(text string) { lines = append(lines, terminal.Indent(terminal.SpellOut(text))) }
	add(approval.GetPrompt())
	if approval.GetDetail() != "" {
		add(approval.GetDetail())
	}
	if approval.GetResponseSchema() != "" {
		add("--response must fit: " + approval.GetResponseSchema())
	}
	return strings.Join(lines, "\n")
}

// Question shows who asks what, with the options by number.
func Question(call *broodv1.PendingCall) string {
	asker := terminal.OneLine(cmp.Or(call.GetLabel(), call.GetAgentId()))
	heading := fmt.Sprintf("%s (run %s) asks:\n", asker, record.ShortID(call.GetRunId()))
	return heading + terminal.Indent(terminal.Printable(record.QuestionText(call.GetQuestion())))
}

// List has a row for each run, with its agent and task.
func List(runs []*broodv1.Run, now time.Time) *terminal.Table {
	table := newRunTable(terminal.Column{Title: "AGENT", DropOrder: 1}, terminal.Column{Title: "TASK", MinWidth: 22})
	for _, run := range runs {
		agent := terminal.OneLine(run.GetAgentId())
		task := terminal.Cut(terminal.OneLine(cmp.Or(run.GetLabel(), run.GetTask())), nameWidth)
		table.AddCells(runRow(run, now, terminal.Cell{Text: agent}, terminal.Cell{Text: task}))
	}
	return table
}

// newRunTable has the columns of runRow around those that name the run.
func newRunTable(naming ...terminal.Column) *terminal.Table {
	before := []terminal.Column{{Title: "ID", DropOrder: 6}}
	after := []terminal.Column{
		{Title: "STATE"},
		{Title: "TIME", AlignRight: true, DropOrder: 5},
		{Title: "TOKENS", AlignRight: true, DropOrder: 2},
		{Title: "COST", AlignRight: true, DropOrder: 4},
		{Title: "DETAIL", MinWidth: 12, DropOrder: 3},
	}
	return terminal.NewTable(slices.Concat(before, naming, after)...)
}

func runRow(run *broodv1.Run, now time.Time, naming ...terminal.Cell) []terminal.Cell {
	before := []terminal.Cell{{Text: record.ShortID(run.GetId()), Colour: terminal.Faint}}
	after := []terminal.Cell{
		{Text: record.Word(run.GetState()), Colour: colourOf(run)},
		{Text: humanize.Duration(elapsed(run, now))},
		{Text: humanize.Count(record.Tokens(run.GetUsage()))},
		{Text: record.FormatCost(run.GetUsage())},
		{Text: terminal.OneLine(detailOf(run))},
	}
	return slices.Concat(before, naming, after)
}

func colourOf(run *broodv1.Run) terminal.Colour {
	switch run.GetState() {
	case record.Running:
		return terminal.Cyan
	case record.Waiting:
		return terminal.Yellow
	case record.OK:
		return terminal.Green
	case record.Error, record.Timeout:
		return terminal.Red
	default:
		return terminal.Faint
	}
}

// elapsed counts from the run's first turn, or while it has had none from its acceptance.
func elapsed(run *broodv1.Run, now time.Time) time.Duration {
	start := cmp.Or(run.GetStartedAt(), run.GetCreatedAt())
	return endOf(run, now).Sub(start.AsTime())
}

// endOf is now for a run that has not ended.
func endOf(run *broodv1.Run, now time.Time) time.Time {
	if run.GetEndedAt() == nil {
		return now
	}
	return run.GetEndedAt().AsTime()
}

// detailOf says why a run waits, what it is doing, or why it failed.
func detailOf(run *broodv1.Run) string {
	if failed := run.GetFailedBelow(); run.GetState() == record.OK && failed > 0 {
		return humanize.Plural(failed, "run") + " below failed"
	}
	if record.Ended(run) {
		return run.GetError()
	}
	switch run.GetWaitReason() {
	case broodv1.WaitReason_WAIT_REASON_SESSION:
		return "behind another run in its session"
	case broodv1.WaitReason_WAIT_REASON_LANE:
		return cmp.Or(run.GetActivity(), "for a slot in the "+record.Word(run.GetLane())+" lane")
	case broodv1.WaitReason_WAIT_REASON_PROVIDER:
		if run.GetWaitUntil() != nil {
			return "until " + humanize.Clock(run.GetWaitUntil()) + " for " + run.GetActivity()
		}
		return "for " + run.GetActivity()
	case broodv1.WaitReason_WAIT_REASON_BUDGET:
		return "for budget that other calls hold"
	case broodv1.WaitReason_WAIT_REASON_CHILDREN:
		return "for children"
	case broodv1.WaitReason_WAIT_REASON_APPROVAL:
		return "for approval " + run.GetApproval().GetId() + ": " + run.GetApproval().GetPrompt()
	case broodv1.WaitReason_WAIT_REASON_CALLER:
		return "for the result of its caller's tool"
	case broodv1.WaitReason_WAIT_REASON_QUESTION:
		return "for the answer to a question"
	case broodv1.WaitReason_WAIT_REASON_REMOTE:
		return strings.TrimSuffix(forRemoteAgent+": "+run.GetActivity(), ": ")
	case broodv1.WaitReason_WAIT_REASON_PEER:
		return "for another session's reply"
	case broodv1.WaitReason_WAIT_REASON_RETRY:
		return "to retry at " + humanize.Clock(run.GetWaitUntil()) + ": " + run.GetActivity()
	default:
		return run.GetActivity()
	}
}

const forRemoteAgent = "for its remote agent"

// NeedsApproval reports whether the run waits for a person's decision.
func NeedsApproval(run *broodv1.Run) bool {
	return run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_APPROVAL
}
