package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// startOptions hold the flags of a command that starts a run.
type startOptions struct {
	detach         bool
	idempotencyKey string
	webhookURL     string
	maxCost        float64
	user           string
}

// startFlags adds the flags of a command that starts a new tree.
func startFlags(cmd *cobra.Command) *startOptions {
	o := &startOptions{}
	flags := cmd.Flags()
	detachFlag(cmd, &o.detach)
	userFlag(cmd, &o.user)
	idempotencyKeyFlag(cmd, &o.idempotencyKey)
	flags.StringVar(&o.webhookURL, "webhook", "", "post the ended run to this `URL`, signed with the project's secret")
	flags.Float64Var(&o.maxCost, "max-cost", 0, "the most `dollars` that the run and all below it may spend")
	return o
}

func idempotencyKeyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "idempotency-key", "", "the same `key` gives the same run, however often it is sent")
}

func detachFlag(cmd *cobra.Command, detach *bool) {
	cmd.Flags().BoolVar(detach, "detach", false, "print the run's id and do not wait")
}

func (o *startOptions) webhook() *broodv1.Webhook {
	if o.webhookURL == "" {
		return nil
	}
	return &broodv1.Webhook{Url: o.webhookURL}
}

func (o *startOptions) budget() *broodv1.Budget {
	if o.maxCost == 0 {
		return nil
	}
	return &broodv1.Budget{MaxCostUsd: o.maxCost}
}

// startError says how to go on safely if a request to start a run was not answered.
func startError(err error) error {
	failure, ok := errors.AsType[*client.Error](err)
	if !ok || !failure.Uncertain {
		return err
	}
	advice := "repeat the command"
	if failure.IdempotencyKey != "" { // a retry needs none
		advice += " with --idempotency-key " + failure.IdempotencyKey
	}
	return fmt.Errorf("%s; the run may have been accepted, so %s", clierr.Describe(err), advice)
}

// showStarted follows a run to its end and prints its reply. With detach it prints only the run's id.
func (r *remote) showStarted(ctx context.Context, started *broodv1.Run, detach bool) error {
	id := record.ShortID(started.GetId())
	if detach {
		return r.report(&broodv1.GetRunResponse{Run: started}, "%s", id)
	}
	run, err := r.followAndAnswer(ctx, func(pauses func(*broodv1.Run) bool) (*broodv1.Run, error) {
		return runview.Follow(ctx, r.patient, started, r.log, pauses)
	})
	if err != nil {
		const format = "%s; run %s was not stopped: see `brood tree %[2]s` or `brood stop %[2]s`"
		return fmt.Errorf(format, clierr.Describe(err), id)
	}
	if terminal.IsTerminal(r.log) && terminal.IsTerminal(r.out) {
		fmt.Fprintln(r.log)
	}
	if r.json || run.GetState() == record.OK {
		err = r.report(&broodv1.GetRunResponse{Run: run}, "%s", run.GetReply())
	}
	if lines := runview.FileLines(run); len(lines) > 0 && !r.json {
		err = errors.Join(err, terminal.PrintLines(r.log, lines))
	}
	return errors.Join(runview.Failure(run), err)
}
