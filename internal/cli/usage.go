package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "usage",
		Short:   "Sum tokens and cost",
		Example: "  brood usage --by model --since 7d\n  brood usage --by day --since 2026-12-01",
		Args:    cobra.NoArgs,
	}
	request := &broodv1.GetUsageRequest{By: broodv1.UsageGroup_USAGE_GROUP_AGENT}
	limit := limitFlag(cmd)
	enumFlag(cmd, &request.By, "by", "the `group` to sum by")
	since := cmd.Flags().String("since", "", "count from this `time`: an age (24h, 7d), a date in UTC, or RFC 3339")
	cmd.Flags().StringVar(&request.AgentId, "agent", "", "count only the agent with this `id`")
	return clientCommand(cmd, func(ctx context.Context, c *client, _ []string) error {
		if *since != "" {
			from, err := parseSince(*since, time.Now())
			if err != nil {
				return err
			}
			request.Since = timestamppb.New(from)
		}
		answer, err := allPages(func(token string) (*broodv1.GetUsageResponse, error) {
			request.PageToken, request.PageSize = token, limit.pageSize()
			page, err := c.GetUsage(ctx, request)
			if err == nil {
				page.NextPageToken = limit.next(len(page.GetRows()), page.GetNextPageToken())
			}
			return page, err
		})
		if err != nil {
			return err
		}
		t := newTable(column{title: strings.ToUpper(record.Word(request.GetBy())), least: 24},
			column{title: "CALLS", right: true, yield: 5}, column{title: "INPUT", right: true, yield: 4},
			column{title: "OUTPUT", right: true, yield: 3}, column{title: "CACHE READ", right: true, yield: 2},
			column{title: "CACHE WRITE", right: true, yield: 1}, column{title: "COST", right: true})
		add := func(key string, u *broodv1.Usage) {
			t.add(key, u.GetModelCalls(), formatTokens(u.GetInputTokens()), formatTokens(u.GetOutputTokens()),
				formatTokens(u.GetCacheReadTokens()), formatTokens(u.GetCacheWriteTokens()), record.FormatCost(u))
		}
		for _, row := range answer.GetRows() {
			key := row.GetKey()
			if request.GetBy() == broodv1.UsageGroup_USAGE_GROUP_TREE {
				key = record.ShortID(key)
			}
			add(cmp.Or(key, "(none)"), row.GetUsage())
		}
		if len(t.rows) > 1 {
			add("total", answer.GetTotal())
		}
		defer limit.tell(c)
		return c.list(answer, t, "No model calls.")
	})
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(n)), nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if from, err := time.Parse(layout, text); err == nil {
			return from, nil
		}
	}
	return now, usagef("--since %q is not an age (24h, 7d), a date (2026-12-01) or an RFC 3339 time", text)
}
