package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// retryPageSize keeps one call short, since each tree on a page is resumed before the answer comes.
const retryPageSize = 100

func retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry RUN | --failed --since TIME",
		Short: "Resume a tree that failed, or many",
		Long: "Resume a run and what did not end well below it, each from its last step. " +
			"Sub-agents that ended well are not run again.",
		Example: examples(
			"brood retry 3f9a1c07",
			"brood retry 3f9a1c07 --max-cost 5",
			"brood retry --failed --since 2h",
		),
		Args: cobra.MaximumNArgs(1),
	}
	var detach bool
	detachFlag(cmd, &detach)
	flags := cmd.Flags()
	maxCost := flags.Float64("max-cost", 0, "the most `dollars` that the run may cost in all, earlier tries included")
	failed := flags.Bool("failed", false, "resume every tree in which a run failed, but none that a person stopped")
	since := flags.String("since", "", "with --failed, from this `time`: an age (2h, 7d), a date in UTC, or RFC 3339")
	many := &broodv1.RetryFailedRequest{PageSize: retryPageSize}
	flags.StringVar(&many.AgentId, "agent", "", "with --failed, only the trees of the agent with this `id`")
	flags.BoolVar(&many.DryRun, "dry-run", false, "with --failed, only list the trees")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		switch {
		case *failed && (len(args) > 0 || *maxCost != 0):
			return clierr.Usagef("--failed takes neither RUN nor --max-cost")
		case *failed && *since == "":
			return clierr.Usagef("--failed needs --since, such as --since 2h")
		case *failed:
			return r.retryFailed(ctx, many, *since)
		case len(args) == 0:
			return clierr.Usagef("retry needs RUN, or --failed")
		case *since != "" || many.GetAgentId() != "" || many.GetDryRun():
			return clierr.Usagef("--since, --agent and --dry-run go with --failed")
		}
		answer, err := r.patient.Retry(ctx, &broodv1.RetryRequest{Id: args[0], MaxCostUsd: *maxCost})
		if err != nil {
			return startError(err)
		}
		return r.showStarted(ctx, answer.GetRun(), detach)
	})
}

func (r *remote) retryFailed(ctx context.Context, request *broodv1.RetryFailedRequest, since string) (err error) {
	request.Since, err = parseTime("since", since, time.Now())
	if err != nil {
		return err
	}
	answer, err := fetchAll(ctx, r.patient.RetryFailed, request)
	if err != nil {
		return err
	}
	table := terminal.NewTable(
		terminal.Column{Title: "FAILED"},
		terminal.Column{Title: "RETRY"},
		terminal.Column{Title: "TASK", MinWidth: 22},
	)
	for _, run := range answer.GetRuns() {
		table.Add(record.ShortID(run.GetRetryOf()), record.ShortID(run.GetId()), runview.Name(run))
	}
	for _, run := range answer.GetFailedRuns() {
		table.Add(record.ShortID(run.GetId()), "-", runview.Name(run))
	}
	err = r.table(answer, table, "No tree is left to retry.")
	if err != nil || len(answer.GetRefusals()) == 0 {
		return err
	}
	for _, refused := range answer.GetRefusals() {
		r.note(record.ShortID(refused.GetRunId()) + ": " + terminal.OneLine(refused.GetError()))
	}
	return fmt.Errorf("%s could not be retried", humanize.Plural(len(answer.GetRefusals()), "tree"))
}
