package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func lanesCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "lanes",
		Short:   "Show the load on each lane, provider and worker",
		Example: "  brood lanes",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, c *client, _ []string) error {
		load, err := c.GetLanes(ctx, &broodv1.GetLanesRequest{})
		if err != nil {
			return err
		}
		if c.json {
			return printJSON(c.out, load)
		}
		width, _ := terminalSize(c.out)
		var lines []string
		for _, t := range []*table{laneTable(load), gateTable(load), holderTable(load)} {
			if len(t.rows) > 0 {
				lines = append(lines, t.lines(width)...)
				lines = append(lines, "")
			}
		}
		if len(load.GetWorkers()) == 0 {
			lines = append(lines, "No worker is running, so no run can go on. Start one with `brood serve worker`.")
		}
		totals := fmt.Sprintf("Live runs: %d. Pending deliveries: %d.", load.GetLiveRuns(), load.GetPendingDeliveries())
		return printLines(c.out, append(lines, totals))
	})
}

func laneTable(load *broodv1.GetLanesResponse) *table {
	t := newTable(column{title: "LANE"}, column{title: "RUNNING", right: true},
		column{title: "WIDTH", right: true}, column{title: "QUEUED", right: true})
	for _, lane := range load.GetLanes() {
		t.add(record.Word(lane.GetLane()), lane.GetRunning(), lane.GetWidth(), lane.GetQueued())
	}
	return t
}

func gateTable(load *broodv1.GetLanesResponse) *table {
	t := newTable(column{title: "MODEL", least: 16}, column{title: "KEY", yield: 1}, column{title: "GATE"},
		column{title: "RUNNING", right: true}, column{title: "WAITING", right: true}, column{title: "DETAIL", least: 20})
	for _, gate := range load.GetGates() {
		state := record.Word(gate.GetState())
		t.add(gate.GetModel(), gate.GetKeyId(), state, gate.GetRunning(), gate.GetWaiting(), gateDetail(gate))
	}
	return t
}

// gateDetail says what is wrong at a gate, or else what its limits are.
func gateDetail(gate *broodv1.Gate) string {
	if until := gate.GetUntil(); until != nil {
		return "until " + until.AsTime().Local().Format(time.TimeOnly) + ": " + gate.GetReason()
	}
	if gate.GetReason() != "" {
		return gate.GetReason()
	}
	limits := gate.GetLimits()
	var parts []string
	add := func(limit float64, unit string) {
		if limit > 0 {
			parts = append(parts, formatTokens(int64(max(limit, 1)))+" "+unit)
		}
	}
	add(float64(limits.GetConcurrent()), "at once")
	add(limits.GetRequestsPerMinute(), "calls/min")
	add(limits.GetTokensPerMinute(), "tokens/min")
	add(limits.GetInputTokensPerMinute(), "in/min")
	add(limits.GetOutputTokensPerMinute(), "out/min")
	return strings.Join(parts, ", ")
}

func holderTable(load *broodv1.GetLanesResponse) *table {
	t := newTable(column{title: "SERVICE"}, column{title: "ID", least: 12},
		column{title: "RUNNING", right: true}, column{title: "CAPACITY", right: true})
	add := func(service string, holders []*broodv1.WorkerLoad) {
		for _, holder := range holders {
			t.add(service, holder.GetId(), holder.GetRunning(), holder.GetCapacity())
		}
	}
	add("worker", load.GetWorkers())
	add("announcer", load.GetAnnouncers())
	return t
}
