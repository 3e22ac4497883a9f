package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A tree is the latest known state of a run and all below it.
type tree struct {
	top      string
	runs     map[string]*broodv1.Run
	children map[string][]string // by parent, in the order first seen
	notice   string              // stands in for the summary during an outage
}

func newTree(top *broodv1.Run) *tree {
	return &tree{top: top.GetId(), runs: map[string]*broodv1.Run{top.GetId(): top}, children: map[string][]string{}}
}

func (t *tree) update(runs []*broodv1.Run) {
	for _, run := range runs {
		if t.runs[run.GetId()] == nil {
			t.children[run.GetParentRunId()] = append(t.children[run.GetParentRunId()], run.GetId())
		}
		t.runs[run.GetId()] = run
	}
}

// lines draws the tree in at most height lines of at most width cells. Zero sets no limit.
func (t *tree) lines(now time.Time, width, height int) []string {
	const frame = 2 // the header and the summary
	room := len(t.runs)
	if height > 0 {
		room = max(height-frame, 1)
	}
	shown := t.choose(room)
	rows := runTable(column{title: "RUN", least: 22})
	var walk func(id, branch, trunk string)
	walk = func(id, branch, trunk string) {
		run := t.runs[id]
		rows.rows = append(rows.rows, runRow(run, now, cell{text: branch + nameOf(run)}))
		children := slices.DeleteFunc(slices.Clone(t.children[id]), func(child string) bool { return !shown[child] })
		// Changes come in no set order, but ids sort by age.
		slices.Sort(children)
		for i, child := range children {
			if i < len(children)-1 {
				walk(child, trunk+"├─ ", trunk+"│  ")
			} else {
				walk(child, trunk+"└─ ", trunk+"   ")
			}
		}
	}
	walk(t.top, "", "")
	summary := cmp.Or(oneLine(t.notice), t.summary(len(t.runs)-len(rows.rows)))
	if width > 0 {
		summary = cut(summary, width)
	}
	lines := append(rows.lines(width), summary)
	if height > 0 && len(lines) > height {
		return lines[1 : 1+height]
	}
	return lines
}

// choose picks up to room runs: those that most need a look, each with the runs above it.
func (t *tree) choose(room int) map[string]bool {
	ranked := make([]*broodv1.Run, 0, len(t.runs))
	for _, run := range t.runs {
		ranked = append(ranked, run)
	}
	slices.SortFunc(ranked, func(a, b *broodv1.Run) int {
		return cmp.Or(urgency(b)-urgency(a), strings.Compare(a.GetId(), b.GetId()))
	})
	shown := map[string]bool{t.top: true}
	for _, run := range ranked {
		var path []string
		for ; run != nil && !shown[run.GetId()]; run = t.runs[run.GetParentRunId()] {
			path = append(path, run.GetId())
		}
		if run != nil && len(shown)+len(path) <= room {
			for _, id := range path {
				shown[id] = true
			}
		}
	}
	return shown
}

func urgency(run *broodv1.Run) int {
	if run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_APPROVAL {
		return 5
	}
	switch run.GetState() {
	case record.Running:
		return 4
	case record.Error, record.Timeout:
		return 3
	case record.Waiting:
		return 2
	case record.Queued:
		return 1
	default:
		return 0
	}
}

func (t *tree) summary(hidden int) string {
	counts := map[broodv1.RunState]int{}
	var usage *broodv1.Usage
	for _, run := range t.runs {
		counts[run.GetState()]++
		usage = record.AddUsage(usage, run.GetUsage())
	}
	var states []string
	for state := record.Queued; state <= record.Cancelled; state++ {
		if counts[state] > 0 {
			states = append(states, fmt.Sprint(counts[state], " ", record.Word(state)))
		}
	}
	runs := plural(len(t.runs), "run")
	if hidden > 0 {
		runs += fmt.Sprintf(" (%d not shown)", hidden)
	}
	return fmt.Sprintf("%s: %s · %s · %s tokens", runs, strings.Join(states, ", "),
		record.FormatCost(usage), formatTokens(record.Tokens(usage)))
}

// runTable has the columns of runRow around the given ones.
func runTable(naming ...column) *table {
	return newTable(slices.Concat([]column{{title: "ID", yield: 6}}, naming, []column{
		{title: "STATE"}, {title: "TIME", right: true, yield: 5}, {title: "TOKENS", right: true, yield: 2},
		{title: "COST", right: true, yield: 4}, {title: "DETAIL", least: 12, yield: 3},
	})...)
}

func runRow(run *broodv1.Run, now time.Time, naming ...cell) []cell {
	return slices.Concat([]cell{{record.ShortID(run.GetId()), faint}}, naming, []cell{
		{record.Word(run.GetState()), colourOf(run)},
		{text: formatDuration(elapsed(run, now))},
		{text: formatTokens(record.Tokens(run.GetUsage()))},
		{text: record.FormatCost(run.GetUsage())},
		{text: detailOf(run)},
	})
}

func colourOf(run *broodv1.Run) colour {
	switch run.GetState() {
	case record.Running:
		return cyan
	case record.Waiting:
		return yellow
	case record.OK:
		return green
	case record.Error, record.Timeout:
		return red
	default:
		return faint
	}
}

func nameOf(run *broodv1.Run) string {
	name := run.GetLabel()
	if name == "" && run.GetDepth() > 0 {
		name = run.GetTask()
	}
	return cut(cmp.Or(oneLine(name), oneLine(run.GetAgentId())), 40)
}

// elapsed counts from the run's first turn, or while it has had none from its acceptance.
func elapsed(run *broodv1.Run, now time.Time) time.Duration {
	return endOf(run, now).Sub(cmp.Or(run.GetStartedAt(), run.GetCreatedAt()).AsTime())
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
	if record.Ended(run) {
		return oneLine(run.GetError())
	}
	switch run.GetWaitReason() {
	case broodv1.WaitReason_WAIT_REASON_SESSION:
		return "behind another run in its session"
	case broodv1.WaitReason_WAIT_REASON_LANE:
		return cmp.Or(run.GetActivity(), "for a slot in the "+record.Word(run.GetLane())+" lane")
	case broodv1.WaitReason_WAIT_REASON_PROVIDER:
		if until := run.GetWaitUntil(); until != nil {
			return oneLine("until " + until.AsTime().Local().Format(time.TimeOnly) + " for " + run.GetActivity())
		}
		return oneLine("for " + run.GetActivity())
	case broodv1.WaitReason_WAIT_REASON_BUDGET:
		return "for budget that other calls hold"
	case broodv1.WaitReason_WAIT_REASON_CHILDREN:
		return "for children"
	case broodv1.WaitReason_WAIT_REASON_APPROVAL:
		return oneLine("for approval " + run.GetApproval().GetId() + ": " + run.GetApproval().GetPrompt())
	case broodv1.WaitReason_WAIT_REASON_PEER:
		return "for another session's reply"
	case broodv1.WaitReason_WAIT_REASON_RETRY:
		return oneLine("to retry at " + run.GetWaitUntil().AsTime().Local().Format(time.TimeOnly) + ": " + run.GetActivity())
	default:
		return oneLine(run.GetActivity())
	}
}
