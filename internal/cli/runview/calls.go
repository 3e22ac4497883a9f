package runview

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// Calls has a row for each of a run's model calls.
func Calls(calls []*broodv1.ModelCall) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "CALL", AlignRight: true},
		terminal.Column{Title: "MODEL", MinWidth: 16},
		terminal.Column{Title: "OUTCOME"},
		terminal.Column{Title: "FIRST TOKEN", AlignRight: true, DropOrder: 1},
		terminal.Column{Title: "TIME", AlignRight: true, DropOrder: 5},
		terminal.Column{Title: "IN", AlignRight: true, DropOrder: 4},
		terminal.Column{Title: "OF IT CACHED", AlignRight: true, DropOrder: 2},
		terminal.Column{Title: "OUT", AlignRight: true, DropOrder: 3},
		terminal.Column{Title: "COST", AlignRight: true},
		terminal.Column{Title: "DETAIL", MinWidth: 12},
	)
	for _, call := range calls {
		usage := call.GetUsage()
		table.Add(call.GetNumber(), call.GetModel(), record.Word(call.GetOutcome()),
			between(call.GetStartedAt(), call.GetFirstTokenAt()), between(call.GetStartedAt(), call.GetEndedAt()),
			humanize.Count(record.Tokens(usage)-usage.GetOutputTokens()), humanize.Count(usage.GetCacheReadTokens()),
			humanize.Count(usage.GetOutputTokens()), record.FormatCost(usage), detailOfCall(call))
	}
	return table
}

func between(from, to *timestamppb.Timestamp) string {
	if from == nil || to == nil {
		return "-"
	}
	return humanize.Duration(to.AsTime().Sub(from.AsTime()))
}

func detailOfCall(call *broodv1.ModelCall) string {
	var purpose, miss string
	if call.GetPurpose() != broodv1.CallPurpose_CALL_PURPOSE_REPLY {
		purpose = record.Word(call.GetPurpose())
	}
	if cause := MissCause(call.GetCacheMiss()); cause != "" {
		miss = "missed the cache: " + cause
	}
	return cmp.Or(call.GetError(), purpose, miss)
}

// ForkPoint says where a forked tree starts, and with what.
func ForkPoint(point *broodv1.ForkPoint) string {
	text := fmt.Sprintf("Forked before call %d of run %s", point.GetCall(), record.ShortID(point.GetRunId()))
	if kept := point.GetKeptRuns(); kept > 0 {
		text += ", keeping the results of " + humanize.Plural(kept, "run")
	}
	if point.GetFiles() == broodv1.ForkFiles_FORK_FILES_NONE {
		return text + ". It works in an empty folder."
	}
	return text + ". It works in a copy of today's files, not those of that time."
}
