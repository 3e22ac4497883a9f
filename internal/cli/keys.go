package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "List API keys, make one, or revoke one",
		Example: examples(
			"brood keys",
			"brood keys create --name web --role app --project shop",
			"brood keys revoke k3v7q2m4x6ab",
		),
		Args: cobra.NoArgs,
	}
	request := &broodv1.ListKeysRequest{}
	limit := limitFlag(cmd)
	cmd.Flags().StringVar(&request.Project, "project", "", "only the keys of the project with this `name`")
	cmd.Flags().BoolVarP(&request.All, "all", "a", false, "include those that were revoked or expired in the last week")
	cmd.AddCommand(keyCreateCommand(), keyRevokeCommand(), webhookSecretCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchFirst(ctx, limit, r.once.ListKeys, request)
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "KEY"},
			terminal.Column{Title: "NAME"},
			terminal.Column{Title: "ROLE"},
			terminal.Column{Title: "PROJECT"},
			terminal.Column{Title: "ENDS"},
			terminal.Column{Title: "LIMITS", DropOrder: 1},
		)
		for _, key := range answer.GetKeys() {
			role := record.Word(key.GetRole())
			table.Add(key.GetId(), key.GetName(), role, key.GetProject(), keyEnd(key), keyLimits(key))
		}
		defer limit.noteRowsLeftOut(r.printer)
		return r.table(answer, table, "No keys.")
	})
}

func keyEnd(key *broodv1.Key) string {
	switch {
	case key.GetRevokedAt() != nil:
		return "revoked"
	case key.GetExpiresAt() == nil:
		return "never"
	case key.GetExpiresAt().AsTime().Before(time.Now()):
		return "expired"
	default:
		return humanize.DateTime(key.GetExpiresAt())
	}
}

func keyLimits(key *broodv1.Key) string {
	var limits []string
	if key.GetUser() != "" {
		limits = append(limits, "user "+key.GetUser())
	}
	for _, agent := range key.GetAgents() {
		limits = append(limits, "agent "+agent)
	}
	if key.GetDailyCostUsd() > 0 {
		limits = append(limits, fmt.Sprintf("$%g a day", key.GetDailyCostUsd()))
	}
	if key.GetUserDailyCostUsd() > 0 {
		limits = append(limits, fmt.Sprintf("$%g a user and day", key.GetUserDailyCostUsd()))
	}
	return strings.Join(limits, ", ")
}

func keyCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make a key, and print its secret once",
		Long: `Make a key, and print its secret. brood keeps only a digest of it, so it cannot be shown again.

A viewer reads its project. An app also starts, steers and stops work there, and can make short-lived
keys for its users. An approver is a viewer who decides approvals. An admin is like the API token.`,
		Example: examples(
			"brood keys create --name web --role app --project shop --daily-cost 50 --user-daily-cost 0.5",
			"brood keys create --name support --role viewer --project shop --expires 30d",
		),
		Args: cobra.NoArgs,
	}
	request := &broodv1.CreateKeyRequest{}
	flags := cmd.Flags()
	flags.StringVar(&request.Name, "name", "", "a `name` that says what the key is for")
	enumFlag(cmd, &request.Role, "role", "the key's `role`")
	flags.StringVar(&request.Project, "project", "", "the `name` of its project (default the caller's)")
	flags.StringArrayVar(&request.Agents, "agent", nil, "allow only the agent with this `id`; may be repeated")
	flags.StringVar(&request.User, "user", "", "make the key only the user with this `name`")
	flags.Float64Var(&request.DailyCostUsd, "daily-cost", 0, "the `dollars` that it may spend in a day in UTC")
	flags.Float64Var(&request.UserDailyCostUsd, "user-daily-cost", 0, "the same `dollars`, for each of its users")
	expires := flags.String("expires", "", "end the key after this `time`, such as 1h or 30d")
	_ = cmd.MarkFlagRequired("name")
	_ = cmd.MarkFlagRequired("role")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		if *expires != "" {
			life, valid := parseAge(*expires)
			if !valid {
				return clierr.Usagef("--expires %q is not a time such as 1h or 30d", *expires)
			}
			request.ExpiresIn = durationpb.New(life)
		}
		answer, err := r.once.CreateKey(ctx, request)
		if err != nil {
			return err
		}
		if !r.json {
			key := answer.GetKey()
			r.note(fmt.Sprintf("Made the %s key %s in the project %s. This is its secret, which is not shown again:",
				record.Word(key.GetRole()), key.GetId(), key.GetProject()))
		}
		return r.report(answer, "%s", answer.GetSecret())
	})
}

func keyRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a key, and the keys that it made",
		Example: examples("brood keys revoke k3v7q2m4x6ab"),
		Args:    oneArg("ID"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.once.RevokeKey(ctx, &broodv1.RevokeKeyRequest{Id: args[0]})
		if err != nil {
			return err
		}
		return r.report(answer, "Revoked %s (%s).", answer.GetKey().GetId(), answer.GetKey().GetName())
	})
}

func webhookSecretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "webhook-secret",
		Short:   "Print the secret that signs a project's webhooks when they have none of their own",
		Example: examples("brood keys webhook-secret --project shop"),
		Args:    cobra.NoArgs,
	}
	request := &broodv1.GetWebhookSecretRequest{}
	cmd.Flags().StringVar(&request.Project, "project", "", "the project's `name` (default the caller's)")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := r.once.GetWebhookSecret(ctx, request)
		if err != nil {
			return err
		}
		return r.report(answer, "%s", answer.GetSecret())
	})
}
