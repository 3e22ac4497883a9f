package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func channelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "channels",
		Short:   "Show each chat account's state, and which router holds it",
		Example: examples("brood channels"),
		Args:    cobra.NoArgs,
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := r.once.ListChannels(ctx, &broodv1.ListChannelsRequest{})
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "ACCOUNT"},
			terminal.Column{Title: "STATE"},
			terminal.Column{Title: "HELD BY", DropOrder: 1},
			terminal.Column{Title: "BOT OR ERROR", MinWidth: 24},
		)
		for _, account := range answer.GetAccounts() {
			botOrError := cmp.Or(account.GetBot(), account.GetError())
			table.Add(account.GetName(), record.Word(account.GetState()), account.GetHolder(), botOrError)
		}
		const ifEmpty = "No chat account is switched on. `brood config check` says why, if the config has one."
		return r.table(answer, table, ifEmpty)
	})
}

func pairingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pairing",
		Short:   "List the strangers who have written, and let them in",
		Example: examples("brood pairing", "brood pairing approve K7QX2MHD"),
		Args:    cobra.NoArgs,
	}
	cmd.AddCommand(pairingApproveCommand(), pairingRevokeCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListPairings, &broodv1.ListPairingsRequest{})
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "CODE"},
			terminal.Column{Title: "STATE"},
			terminal.Column{Title: "AGE", AlignRight: true, DropOrder: 1},
			terminal.Column{Title: "ACCOUNT"},
			terminal.Column{Title: "SENDER"},
			terminal.Column{Title: "NAME", MinWidth: 12, DropOrder: 2},
		)
		for _, pairing := range answer.GetPairings() {
			state := "waiting"
			if pairing.GetApproved() {
				state = "approved"
			}
			if pairing.GetOwner() {
				state = "owner"
			}
			table.Add(
				pairing.GetCode(),
				state,
				humanize.Age(pairing.GetCreatedAt()),
				pairing.GetAccount(),
				pairing.GetSenderId(),
				pairing.GetSenderName(),
			)
		}
		return r.table(answer, table, "Nobody is paired or waiting.")
	})
}

func pairingApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "approve CODE",
		Short:   "Let in the sender who was given this code",
		Example: examples("brood pairing approve K7QX2MHD"),
		Args:    oneArg("CODE"),
	}
	asOwner := cmd.Flags().Bool("owner", false, "make the sender an owner, who has the operator's files and sessions")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.once.ApprovePairing(ctx, &broodv1.ApprovePairingRequest{Code: args[0], Owner: *asOwner})
		if err != nil {
			return err
		}
		pairing := answer.GetPairing()
		return r.report(answer, "%s may now talk to %s.", pairing.GetSenderId(), pairing.GetAccount())
	})
}

func pairingRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke CODE",
		Short:   "Make that sender a stranger again",
		Example: examples("brood pairing revoke K7QX2MHD"),
		Args:    oneArg("CODE"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.once.RevokePairing(ctx, &broodv1.RevokePairingRequest{Code: args[0]})
		if err != nil {
			return err
		}
		pairing := answer.GetPairing()
		return r.report(answer, "%s is no longer paired with %s.", pairing.GetSenderId(), pairing.GetAccount())
	})
}
