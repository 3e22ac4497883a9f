package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/runview"
)

func forkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork RUN [TEXT...]",
		Short: "Start a tree again from one of its model calls",
		Long: `Start a new tree from just before one of a run's model calls, under today's config and prompts.
Sub-agents that had ended by then are not run again, and no earlier tool call is repeated.
TEXT takes the place of the message that the call answered. If that answered results, TEXT follows them.`,
		Example: examples(
			"brood fork 3f9a1c07",
			"brood fork 3f9a1c07 --model anthropic/claude-haiku-4-5",
			`brood fork 3f9a1c07 --call 1 "Compare four Go routers"`,
		),
		Args: cobra.MinimumNArgs(1),
	}
	request := &broodv1.ForkRequest{}
	var detach bool
	detachFlag(cmd, &detach)
	idempotencyKeyFlag(cmd, &request.IdempotencyKey)
	cmd.Flags().Int32Var(&request.FromCall, "call", 0, "the call's `number`, as inspect lists it (default: the last)")
	cmd.Flags().StringVar(&request.Model, "model", "", "the `provider/model`, or an alias, for this run")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		request.Id = args[0]
		request.Text = strings.Join(args[1:], " ")
		answer, err := r.patient.Fork(ctx, request)
		if err != nil {
			return startError(err)
		}
		r.note(runview.ForkPoint(answer.GetRun().GetForkPoint()))
		return r.showStarted(ctx, answer.GetRun(), detach)
	})
}
