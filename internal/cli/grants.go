package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func grantsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "grants",
		Short:   "List the calls that you have allowed always",
		Example: examples("brood approvals grants"),
		Args:    cobra.NoArgs,
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListGrants, &broodv1.ListGrantsRequest{})
		if err != nil {
			return err
		}
		var grants []string
		for _, grant := range answer.GetGrants() {
			command := terminal.Indent(terminal.SpellOut(grant.GetCommand() + "\n" + grant.GetDetail()))
			principal := record.Principal(grant.GetProject(), grant.GetUser())
			const heading = "%s  for %s, working for %s\n%s"
			grants = append(grants, fmt.Sprintf(heading, grant.GetId(), grant.GetAgentId(), principal, command))
		}
		return r.paragraphs(answer, grants, "Nothing is allowed always.")
	})
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke ID",
		Short:   "Make a call that was allowed always need approval again",
		Example: examples("brood approvals revoke 9c41e07a55b2"),
		Args:    oneArg("ID"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.once.RevokeGrant(ctx, &broodv1.RevokeGrantRequest{Id: args[0]})
		if err != nil {
			return err
		}
		return r.report(answer, "Revoked %s for %s.", answer.GetGrant().GetId(), answer.GetGrant().GetAgentId())
	})
}
