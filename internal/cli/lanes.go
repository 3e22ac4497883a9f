package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func lanesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "lanes",
		Short:   "Show the load on each lane, provider and worker",
		Example: examples("brood lanes"),
		Args:    cobra.NoArgs,
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		load, err := r.once.GetLanes(ctx, &broodv1.GetLanesRequest{})
		if err != nil {
			return err
		}
		if r.json {
			return terminal.PrintJSON(r.out, load)
		}
		width, _ := terminal.Size(r.out)
		var lines []string
		for _, table := range []*terminal.Table{laneTable(load), gateTable(load), holderTable(load)} {
			if table.Len() > 0 {
				lines = append(lines, table.Lines(width)...)
				lines = append(lines, "")
			}
		}
		if len(load.GetWorkers()) == 0 {
			lines = append(lines, "No worker is running, so no run can go on. Start one with `brood serve worker`.")
		}
		totals := fmt.Sprintf("Live runs: %d. Pending deliveries: %d.", load.GetLiveRuns(), load.GetPendingDeliveries())
		return terminal.PrintLines(r.out, append(lines, totals))
	})
}

func laneTable(load *broodv1.GetLanesResponse) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "LANE"},
		terminal.Column{Title: "RUNNING", AlignRight: true},
		terminal.Column{Title: "WIDTH", AlignRight: true},
		terminal.Column{Title: "QUEUED", AlignRight: true},
	)
	for _, lane := range load.GetLanes() {
		table.Add(record.Word(lane.GetLane()), lane.GetRunning(), lane.GetWidth(), lane.GetQueued())
	}
	return table
}

func gateTable(load *broodv1.GetLanesResponse) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "MODEL", MinWidth: 16},
		terminal.Column{Title: "KEY", DropOrder: 1},
		terminal.Column{Title: "GATE"},
		terminal.Column{Title: "RUNNING", AlignRight: true},
		terminal.Column{Title: "WAITING", AlignRight: true},
		terminal.Column{Title: "DETAIL", MinWidth: 20},
	)
	for _, gate := range load.GetGates() {
		state := record.Word(gate.GetState())
		table.Add(gate.GetModel(), gate.GetKeyId(), state, gate.GetRunning(), gate.GetWaiting(), gateDetail(gate))
	}
	return table
}

// gateDetail says what is wrong at a gate, or else what its limits are.
func gateDetail(gate *broodv1.Gate) string {
	if gate.GetUntil() != nil {
		return "until " + humanize.Clock(gate.GetUntil()) + ": " + gate.GetReason()
	}
	if gate.GetReason() != "" {
		return gate.GetReason()
	}
	limits := gate.GetLimits()
	var parts []string
	add := func(limit float64, unit string) {
		if limit > 0 {
			parts = append(parts, humanize.Count(int64(max(limit, 1)))+" "+unit)
		}
	}
	add(float64(limits.GetConcurrent()), "at once")
	add(limits.GetRequestsPerMinute(), "calls/min")
	add(limits.GetTokensPerMinute(), "tokens/min")
	add(limits.GetInputTokensPerMinute(), "in/min")
	add(limits.GetOutputTokensPerMinute(), "out/min")
	return strings.Join(parts, ", ")
}

func holderTable(load *broodv1.GetLanesResponse) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "SERVICE"},
		terminal.Column{Title: "ID", MinWidth: 12},
		terminal.Column{Title: "RUNNING", AlignRight: true},
		terminal.Column{Title: "CAPACITY", AlignRight: true},
		terminal.Column{Title: "MEMORY", AlignRight: true},
	)
	add := func(service string, holders []*broodv1.WorkerLoad) {
		for _, holder := range holders {
			table.Add(service, holder.GetId(), holder.GetRunning(), holder.GetCapacity(), memoryUse(holder))
		}
	}
	add("worker", load.GetWorkers())
	add("announcer", load.GetAnnouncers())
	return table
}
