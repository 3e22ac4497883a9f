package cli

import (
	"context"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

func sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sessions",
		Short:   "List sessions, start one afresh, or delete one",
		Example: examples("brood sessions", "brood sessions reset main", "brood sessions delete agent:main:scratch"),
		Args:    cobra.NoArgs,
	}
	request := &broodv1.ListSessionsRequest{}
	limit := limitFlag(cmd)
	cmd.Flags().StringVar(&request.AgentId, "agent", "", "only the sessions of the agent with this `id`")
	cmd.Flags().BoolVarP(&request.Archived, "all", "a", false, "include sub-agents' sessions that have been archived")
	cmd.AddCommand(sessionResetCommand(), sessionDeleteCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchFirst(ctx, limit, r.once.ListSessions, request)
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "SESSION"},
			terminal.Column{Title: "LAST USED"},
			terminal.Column{Title: "LABEL", DropOrder: 1},
		)
		for _, session := range answer.GetSessions() {
			table.Add(session.GetKey(), humanize.DateTime(session.GetUpdatedAt()), session.GetLabel())
		}
		defer limit.noteRowsLeftOut(r.printer)
		return r.table(answer, table, "No sessions.")
	})
}

func sessionAgentFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("agent", "", "the `id` of the agent whose session a short name means")
}

func sessionResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reset KEY",
		Short:   "Stop a session's runs and start its conversation afresh; its history stays",
		Example: examples("brood sessions reset main"),
		Args:    oneArg("KEY"),
	}
	agent := sessionAgentFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.once.ResetSession(ctx, &broodv1.ResetSessionRequest{SessionKey: args[0], AgentId: *agent})
		if err != nil {
			return err
		}
		return r.report(answer, "Session %s starts afresh.", answer.GetSession().GetKey())
	})
}

func sessionDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete KEY",
		Short:   "Stop a session's runs and delete it with its history",
		Example: examples("brood sessions delete scratch"),
		Args:    oneArg("KEY"),
	}
	agent := sessionAgentFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.once.DeleteSession(ctx, &broodv1.DeleteSessionRequest{SessionKey: args[0], AgentId: *agent})
		if err != nil {
			return err
		}
		return r.report(answer, "Session %s is deleted.", answer.GetSession().GetKey())
	})
}
