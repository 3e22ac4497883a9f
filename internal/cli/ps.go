package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/route"
)

func psCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "List live runs, newest first",
		Example: "  brood ps\n  brood ps --all --roots --limit 10\n  brood ps --state error",
		Args:    cobra.NoArgs,
	}
	request := &broodv1.ListRunsRequest{}
	all := cmd.Flags().BoolP("all", "a", false, "include runs that have ended")
	limit := limitFlag(cmd)
	cmd.Flags().BoolVar(&request.Roots, "roots", false, "only the root of each tree")
	cmd.Flags().StringVar(&request.AgentId, "agent", "", "only the runs of the agent with this `id`")
	cmd.Flags().StringVar(&request.SessionKey, "session", "", "only the runs of this session: a short name, or a full `key`")
	enumFlag(cmd, &request.State, "state", "only runs in this `state`")
	return clientCommand(cmd, func(ctx context.Context, c *client, _ []string) error {
		request.Live = !*all && request.GetState() == 0
		if err := c.expandSession(ctx, request); err != nil {
			return err
		}
		answer, err := allPages(func(token string) (*broodv1.ListRunsResponse, error) {
			request.PageToken, request.PageSize = token, limit.pageSize()
			page, err := c.ListRuns(ctx, request)
			if err == nil {
				page.NextPageToken = limit.next(len(page.GetRuns()), page.GetNextPageToken())
			}
			return page, err
		})
		if err != nil {
			return err
		}
		t, now := runTable(column{title: "AGENT", yield: 1}, column{title: "TASK", least: 22}), time.Now()
		for _, run := range answer.GetRuns() {
			task := run.GetLabel()
			if task == "" {
				task = run.GetTask()
			}
			t.rows = append(t.rows, runRow(run, now, cell{text: oneLine(run.GetAgentId())}, cell{text: cut(oneLine(task), 40)}))
		}
		none := "No runs."
		if request.GetLive() {
			none = "No live runs. --all lists those that have ended."
		}
		defer limit.tell(c)
		return c.list(answer, t, none)
	})
}

// expandSession turns a short session name, as send takes it, into the key that the list needs.
func (c *client) expandSession(ctx context.Context, request *broodv1.ListRunsRequest) error {
	if request.GetSessionKey() == "" {
		return nil
	}
	answer, err := c.ListAgents(ctx, &broodv1.ListAgentsRequest{})
	if err != nil {
		return err
	}
	agentID := request.GetAgentId()
	for _, agent := range answer.GetAgents() {
		if agentID == "" && agent.GetIsDefault() {
			agentID = agent.GetId()
		}
	}
	if request.SessionKey, _, err = route.SessionKey(agentID, request.GetSessionKey()); err != nil {
		return usageError{err}
	}
	return nil
}
