package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sessions",
		Short:   "List sessions, start one afresh, or delete one",
		Example: "  brood sessions\n  brood sessions reset main\n  brood sessions delete agent:main:scratch",
		Args:    cobra.NoArgs,
	}
	request := &broodv1.ListSessionsRequest{}
	limit := limitFlag(cmd)
	cmd.Flags().StringVar(&request.AgentId, "agent", "", "only the sessions of the agent with this `id`")
	cmd.Flags().BoolVarP(&request.Archived, "all", "a", false, "include sub-agents' sessions that have been archived")
	cmd.AddCommand(sessionResetCommand(), sessionDeleteCommand())
	return clientCommand(cmd, func(ctx context.Context, c *client, _ []string) error {
		answer, err := allPages(func(token string) (*broodv1.ListSessionsResponse, error) {
			request.PageToken, request.PageSize = token, limit.pageSize()
			page, err := c.ListSessions(ctx, request)
			if err == nil {
				page.NextPageToken = limit.next(len(page.GetSessions()), page.GetNextPageToken())
			}
			return page, err
		})
		if err != nil {
			return err
		}
		t := newTable(column{title: "SESSION"}, column{title: "LAST USED"}, column{title: "LABEL", yield: 1})
		for _, session := range answer.GetSessions() {
			t.add(session.GetKey(), session.GetUpdatedAt().AsTime().Local().Format(time.DateTime), session.GetLabel())
		}
		defer limit.tell(c)
		return c.list(answer, t, "No sessions.")
	})
}

func sessionAgentFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("agent", "", "the `id` of the agent whose session a short name means")
}

func sessionResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reset KEY",
		Short:   "Stop a session's runs and start its conversation afresh; its history stays",
		Example: "  brood sessions reset main",
		Args:    needs("KEY", 1),
	}
	agent := sessionAgentFlag(cmd)
	return clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		answer, err := c.ResetSession(ctx, &broodv1.ResetSessionRequest{SessionKey: args[0], AgentId: *agent})
		if err != nil {
			return err
		}
		return c.report(answer, "Session %s starts afresh.", answer.GetSession().GetKey())
	})
}

func sessionDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete KEY",
		Short:   "Stop a session's runs and delete it with its history",
		Example: "  brood sessions delete scratch",
		Args:    needs("KEY", 1),
	}
	agent := sessionAgentFlag(cmd)
	return clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		answer, err := c.DeleteSession(ctx, &broodv1.DeleteSessionRequest{SessionKey: args[0], AgentId: *agent})
		if err != nil {
			return err
		}
		return c.report(answer, "Session %s is deleted.", answer.GetSession().GetKey())
	})
}
