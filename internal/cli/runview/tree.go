package runview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// A Tree is the latest known state of a run and all below it.
type Tree struct {
	top      string
	runs     map[string]*broodv1.Run
	children map[string][]string // by parent, in the order first seen
	notice   string              // stands in for the summary during an outage
}

// NewTree returns a tree of one run.
func NewTree(top *broodv1.Run) *Tree {
	return &Tree{
		top:      top.GetId(),
		runs:     map[string]*broodv1.Run{top.GetId(): top},
		children: map[string][]string{},
	}
}

// Update adds runs, or replaces their earlier states.
func (t *Tree) Update(runs []*broodv1.Run) {
	for _, run := range runs {
		if t.runs[run.GetId()] == nil {
			t.children[run.GetParentRunId()] = append(t.children[run.GetParentRunId()], run.GetId())
		}
		t.runs[run.GetId()] = run
	}
}

// Lines draws the tree in at most height lines of at most width cells. Zero sets no limit.
func (t *Tree) Lines(now time.Time, width, height int) []string {
	const frame = 2 // the header and the summary
	room := len(t.runs)
	if height > 0 {
		room = max(height-frame, 1)
	}
	table := t.table(t.choose(room), now)
	summary := terminal.OneLine(t.notice)
	if summary == "" {
		summary = t.summary(len(t.runs) - table.Len())
	}
	if width > 0 {
		summary = terminal.Cut(summary, width)
	}
	lines := append(table.Lines(width), summary)
	if height > 0 && len(lines) > height {
		return lines[1 : 1+height] // the header goes first
	}
	return lines
}

func (t *Tree) table(shown map[string]bool, now time.Time) *terminal.Table {
	table := newRunTable(terminal.Column{Title: "RUN", MinWidth: 22})
	// prefix is drawn before the run's own name, and indent before those of its children.
	var addRows func(id, prefix, indent string)
	addRows = func(id, prefix, indent string) {
		run := t.runs[id]
		table.AddCells(runRow(run, now, terminal.Cell{Text: prefix + Name(run)}))
		children := slices.DeleteFunc(slices.Clone(t.children[id]), func(child string) bool { return !shown[child] })
		// Changes come in no set order, but ids sort by age.
		slices.Sort(children)
		for i, child := range children {
			if i < len(children)-1 {
				addRows(child, indent+"├─ ", indent+"│  ")
			} else {
				addRows(child, indent+"└─ ", indent+"   ")
			}
		}
	}
	addRows(t.top, "", "")
	return table
}

// choose picks up to room runs: those that most need a look, each with the runs above it.
func (t *Tree) choose(room int) map[string]bool {
	ranked := slices.SortedFunc(maps.Values(t.runs), func(a, b *broodv1.Run) int {
		return cmp.Or(urgency(b)-urgency(a), strings.Compare(a.GetId(), b.GetId()))
	})
	shown := map[string]bool{t.top: true}
	for _, run := range ranked {
		var path []string
		for run != nil && !shown[run.GetId()] {
			path = append(path, run.GetId())
			run = t.runs[run.GetParentRunId()]
		}
		connected := run != nil
		if connected && len(shown)+len(path) <= room {
			for _, id := range path {
				shown[id] = true
			}
		}
	}
	return shown
}

func urgency(run *broodv1.Run) int {
	if NeedsApproval(run) {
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

func (t *Tree) summary(hidden int) string {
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
	runs := humanize.Plural(len(t.runs), "run")
	if hidden > 0 {
		runs += fmt.Sprintf(" (%d not shown)", hidden)
	}
	return fmt.Sprintf("%s: %s · %s · %s tokens",
		runs, strings.Join(states, ", "), record.FormatCost(usage), humanize.Count(record.Tokens(usage)))
}
