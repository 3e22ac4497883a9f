package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "usage",
		Short:   "Sum tokens and cost",
		Example: examples("brood usage --by model --since 7d", "brood usage --by day --since 2026-12-01"),
		Args:    cobra.NoArgs,
	}
	request := &broodv1.GetUsageRequest{By: broodv1.UsageGroup_USAGE_GROUP_AGENT}
	limit := limitFlag(cmd)
	enumFlag(cmd, &request.By, "by", "the `group` to sum by")
	since := cmd.Flags().String("since", "", "count from this `time`: an age (24h, 7d), a date in UTC, or RFC 3339")
	cmd.Flags().StringVar(&request.AgentId, "agent", "", "count only the agent with this `id`")
	cmd.Flags().BoolVar(&request.RankByTokens, "rank-by-tokens", false, "put the most tokens first, not the most cost")
	ownerFlags(cmd, &request.Project, &request.User)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		from, err := parseTime("since", *since, time.Now())
		if err != nil {
			return err
		}
		request.Since = from
		answer, err := fetchFirst(ctx, limit, r.once.GetUsage, request)
		if err != nil {
			return err
		}
		defer limit.noteRowsLeftOut(r.printer)
		err = r.table(answer, usageTable(request.GetBy(), answer), "No model calls.")
		if err != nil || r.json {
			return err
		}
		return terminal.PrintLines(r.out, cacheLines(answer))
	})
}

func usageTable(by broodv1.UsageGroup, answer *broodv1.GetUsageResponse) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: strings.ToUpper(record.Word(by)), MinWidth: 24},
		terminal.Column{Title: "CALLS", AlignRight: true, DropOrder: 5},
		terminal.Column{Title: "INPUT", AlignRight: true, DropOrder: 4},
		terminal.Column{Title: "OUTPUT", AlignRight: true, DropOrder: 3},
		terminal.Column{Title: "CACHE READ", AlignRight: true, DropOrder: 2},
		terminal.Column{Title: "CACHE WRITE", AlignRight: true, DropOrder: 1},
		terminal.Column{Title: "CACHED", AlignRight: true, DropOrder: 6},
		terminal.Column{Title: "COST", AlignRight: true},
	)
	add := func(key string, usage *broodv1.Usage) {
		table.Add(
			key,
			usage.GetModelCalls(),
			humanize.Count(usage.GetInputTokens()),
			humanize.Count(usage.GetOutputTokens()),
			humanize.Count(usage.GetCacheReadTokens()),
			humanize.Count(usage.GetCacheWriteTokens()),
			cachedShare(usage),
			record.FormatCost(usage),
		)
	}
	for _, row := range answer.GetRows() {
		key := row.GetKey()
		switch by {
		case broodv1.UsageGroup_USAGE_GROUP_TREE:
			key = record.ShortID(key)
		case broodv1.UsageGroup_USAGE_GROUP_USER:
			key = userLabel(row.GetProject(), key)
		}
		add(cmp.Or(key, "(none)"), row.GetUsage())
	}
	if table.Len() > 1 {
		add("total", answer.GetTotal())
	}
	return table
}
