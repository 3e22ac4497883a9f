package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// resendPageSize keeps one call short, as the server resends one delivery at a time.
const resendPageSize = 100

func deliveriesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "deliveries",
		Short:   "List results that have not reached their webhook or chat",
		Example: examples("brood deliveries", "brood deliveries resend 3f9a1c07"),
		Args:    cobra.NoArgs,
	}
	all := cmd.Flags().BoolP("all", "a", false, "include those that were delivered")
	cmd.AddCommand(resendCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListDeliveries, &broodv1.ListDeliveriesRequest{All: *all})
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "ID"},
			terminal.Column{Title: "STATE"},
			terminal.Column{Title: "EVENT", DropOrder: 4},
			terminal.Column{Title: "TRIES", AlignRight: true, DropOrder: 2},
			terminal.Column{Title: "AGE", AlignRight: true, DropOrder: 1},
			terminal.Column{Title: "TO", MinWidth: 24},
			terminal.Column{Title: "LAST ERROR", MinWidth: 16, DropOrder: 3},
		)
		for _, delivery := range answer.GetDeliveries() {
			table.Add(
				record.ShortID(delivery.GetId()),
				record.Word(delivery.GetState()),
				delivery.GetEvent(),
				delivery.GetAttempts(),
				humanize.Age(delivery.GetCreatedAt()),
				delivery.GetDestination(),
				delivery.GetLastError(),
			)
		}
		if *all {
			return r.table(answer, table, "No deliveries.")
		}
		return r.table(answer, table, "Nothing is undelivered.")
	})
}

func resendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resend ID | --all",
		Short:   "Try a given-up delivery again, or all of them",
		Example: examples("brood deliveries resend 3f9a1c07", "brood deliveries resend --all"),
	}
	all := cmd.Flags().BoolP("all", "a", false, "resend all that were given up, oldest first")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if !*all {
			return oneArg("ID")(cmd, args)
		}
		if len(args) > 0 {
			return errors.New("resend takes an ID or --all, not both")
		}
		return nil
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *all {
			return r.resendAll(ctx)
		}
		id, err := r.fullDeliveryID(ctx, args[0])
		if err != nil {
			return err
		}
		answer, err := r.once.Resend(ctx, &broodv1.ResendRequest{Id: id})
		if err != nil {
			return err
		}
		return r.report(answer, "Sending %s to %s again.", record.ShortID(id), answer.GetDelivery().GetDestination())
	})
}

func (r *remote) resendAll(ctx context.Context) error {
	answer, err := fetchAll(ctx, r.once.ResendAll, &broodv1.ResendAllRequest{PageSize: resendPageSize})
	if err != nil {
		return err
	}
	return r.report(answer, "Deliveries on their way again: %d.", len(answer.GetDeliveries()))
}

// fullDeliveryID expands the short id that the list shows. Any other id is left for the server to judge.
func (r *remote) fullDeliveryID(ctx context.Context, id string) (string, error) {
	if id != record.ShortID(id) {
		return id, nil
	}
	answer, err := fetchAll(ctx, r.once.ListDeliveries, &broodv1.ListDeliveriesRequest{})
	if err != nil {
		return "", err
	}
	var matches []string
	for _, delivery := range answer.GetDeliveries() {
		if record.ShortID(delivery.GetId()) == id {
			matches = append(matches, delivery.GetId())
		}
	}
	switch len(matches) {
	case 0:
		return id, nil
	case 1:
		return matches[0], nil
	default:
		return "", clierr.Usagef("%s names several deliveries; take the full id from `brood deliveries --json`", id)
	}
}
