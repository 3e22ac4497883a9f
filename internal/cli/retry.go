package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry RUN | --failed --since TIME",
		Short: "Resume a tree that failed, or many",
		Long: "Resume a run and what did not end well below it, each from its last step. " +
			"Sub-agents that ended well are not run again.",
		Example: "  brood retry 3f9a1c07\n  brood retry 3f9a1c07 --max-cost 5\n  brood retry --failed --since 2h",
		Args:    cobra.MaximumNArgs(1),
	}
	s := startFlags(cmd)
	flags := cmd.Flags()
	flags.Float64Var(&s.maxCost, "max-cost", 0, "the most `dollars` that the run may cost in all, earlier tries included")
	failed := flags.Bool("failed", false, "resume every tree in which a run failed, but none that a person stopped")
	since := flags.String("since", "", "with --failed, from this `time`: an age (2h, 7d), a date in UTC, or RFC 3339")
	many := &broodv1.RetryFailedRequest{}
	flags.StringVar(&many.AgentId, "agent", "", "with --failed, only the trees of the agent with this `id`")
	flags.BoolVar(&many.DryRun, "dry-run", false, "with --failed, only list the trees")
	return clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		switch {
		case *failed && (len(args) > 0 || s.maxCost != 0):
			return usagef("--failed takes neither RUN nor --max-cost")
		case *failed && *since == "":
			return usagef("--failed needs --since, such as --since 2h")
		case *failed:
			return c.retryFailed(ctx, many, *since)
		case len(args) == 0:
			return usagef("retry needs RUN, or --failed")
		case *since != "" || many.GetAgentId() != "" || many.GetDryRun():
			return usagef("--since, --agent and --dry-run go with --failed")
		}
		answer, err := insist(ctx, c, c.Retry, &broodv1.RetryRequest{Id: args[0], MaxCostUsd: s.maxCost})
		return s.finish(ctx, c, answer.GetRun(), err)
	})
}

func (c *client) retryFailed(ctx context.Context, request *broodv1.RetryFailedRequest, since string) error {
	from, err := parseSince(since, time.Now())
	if err != nil {
		return err
	}
	request.Since = timestamppb.New(from)
	answer, err := allPages(func(token string) (*broodv1.RetryFailedResponse, error) {
		request.PageToken = token
		return insist(ctx, c, c.RetryFailed, request)
	})
	if err != nil {
		return err
	}
	t := newTable(column{title: "FAILED"}, column{title: "RETRY"}, column{title: "TASK", least: 22})
	for _, run := range answer.GetRuns() {
		t.add(record.ShortID(run.GetRetryOf()), record.ShortID(run.GetId()), nameOf(run))
	}
	for _, run := range answer.GetFailedRuns() {
		t.add(record.ShortID(run.GetId()), "-", nameOf(run))
	}
	if err := c.list(answer, t, "No tree is left to retry."); err != nil {
		return err
	}
	for _, refused := range answer.GetRefusals() {
		fmt.Fprintf(c.log, "%s: %s\n", record.ShortID(refused.GetRunId()), oneLine(refused.GetError()))
	}
	if refused := len(answer.GetRefusals()); refused > 0 {
		return fmt.Errorf("%s could not be retried", plural(refused, "tree"))
	}
	return nil
}
