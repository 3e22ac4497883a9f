package cli

import (
	"context"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop RUN",
		Short:   "Stop a run and all below it",
		Example: examples("brood stop 3f9a1c07"),
		Args:    oneArg("RUN"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.patient.Cancel(ctx, &broodv1.CancelRequest{Id: args[0]})
		if err != nil {
			return err
		}
		run := answer.GetRun()
		id := record.ShortID(run.GetId())
		if run.GetState() != record.Cancelled {
			return r.report(answer, "Run %s had already ended (%s).", id, record.Word(run.GetState()))
		}
		return r.report(answer, "Run %s is stopped.", id)
	})
}

func steerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "steer RUN TEXT",
		Short:   "Give a live run a message",
		Long:    "Give a live run a message, which it reads at its next step. A TEXT of - reads standard input.",
		Example: examples(`brood steer 3f9a1c07 "Leave out anything before 2024"`),
		Args:    atLeastArgs(2, "RUN and TEXT"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		text, err := readText(ctx, cmd, args[1:])
		if err != nil {
			return err
		}
		answer, err := r.patient.Steer(ctx, &broodv1.SteerRequest{Id: args[0], Text: text})
		if err != nil {
			return err
		}
		return r.report(answer, "Run %s will read it at its next step.", record.ShortID(answer.GetRun().GetId()))
	})
}
