package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/rights"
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
	ownerFlags(cmd, &request.Project, &request.User)
	cmd.AddCommand(sessionResetCommand(), sessionDeleteCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchFirst(ctx, limit, r.once.ListSessions, request)
		if err != nil {
			return err
		}
		table := terminal.NewTable(
			terminal.Column{Title: "SESSION"},
			terminal.Column{Title: "USER"},
			terminal.Column{Title: "LAST USED"},
			terminal.Column{Title: "LABEL", DropOrder: 1},
		)
		for _, session := range answer.GetSessions() {
			user := userLabel(session.GetProject(), session.GetUser())
			table.Add(session.GetKey(), user, humanize.DateTime(session.GetUpdatedAt()), session.GetLabel())
		}
		defer limit.noteRowsLeftOut(r.printer)
		return r.table(answer, table, "No sessions.")
	})
}

// userLabel names a user among those of all projects.
func userLabel(project, user string) string {
	switch {
	case project == rights.DefaultProject:
		return cmp.Or(user, "(operator)")
	case user == "":
		return "(" + project + ")"
	default:
		return user + " (" + project + ")"
	}
}

// sessionFlags say whose session a KEY means.
func sessionFlags(cmd *cobra.Command, agent, project, user *string) {
	cmd.Flags().StringVar(agent, "agent", "", "the `id` of the agent whose session a short name means")
	ownerFlags(cmd, project, user)
}

func sessionResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reset KEY",
		Short:   "Stop a session's runs and start its conversation afresh; its history stays",
		Example: examples("brood sessions reset main"),
		Args:    oneArg("KEY"),
	}
	request := &broodv1.ResetSessionRequest{}
	sessionFlags(cmd, &request.AgentId, &request.Project, &request.User)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		request.SessionKey = args[0]
		answer, err := r.once.ResetSession(ctx, request)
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
	request := &broodv1.DeleteSessionRequest{}
	sessionFlags(cmd, &request.AgentId, &request.Project, &request.User)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		request.SessionKey = args[0]
		answer, err := r.once.DeleteSession(ctx, request)
		if err != nil {
			return err
		}
		return r.report(answer, "Session %s is deleted.", answer.GetSession().GetKey())
	})
}
