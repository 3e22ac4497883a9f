package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/route"
)

func psCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "List live runs, newest first",
		Example: examples("brood ps", "brood ps --all --roots --limit 10", "brood ps --state error"),
		Args:    cobra.NoArgs,
	}
	request := &broodv1.ListRunsRequest{}
	flags := cmd.Flags()
	all := flags.BoolP("all", "a", false, "include runs that have ended")
	limit := limitFlag(cmd)
	flags.BoolVar(&request.Roots, "roots", false, "only the root of each tree")
	flags.StringVar(&request.AgentId, "agent", "", "only the runs of the agent with this `id`")
	session := flags.String("session", "", "only the runs of this session: a short name, or a full `key`")
	ownerFlags(cmd, &request.Project, &request.User)
	enumFlag(cmd, &request.State, "state", "only runs in this `state`")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) (err error) {
		request.Live = !*all && request.GetState() == broodv1.RunState_RUN_STATE_UNSPECIFIED
		if *session != "" {
			request.SessionKey, err = r.fullSessionKey(ctx, request.GetAgentId(), *session)
			if err != nil {
				return err
			}
		}
		answer, err := fetchFirst(ctx, limit, r.once.ListRuns, request)
		if err != nil {
			return err
		}
		ifEmpty := "No runs."
		if request.GetLive() {
			ifEmpty = "No live runs. --all lists those that have ended."
		}
		defer limit.noteRowsLeftOut(r.printer)
		return r.table(answer, runview.List(answer.GetRuns(), time.Now()), ifEmpty)
	})
}

// fullSessionKey turns a short session name, as send takes it, into the key that a list needs.
func (r *remote) fullSessionKey(ctx context.Context, agentID, session string) (string, error) {
	answer, err := r.once.ListAgents(ctx, &broodv1.ListAgentsRequest{})
	if err != nil {
		return "", err
	}
	for _, agent := range answer.GetAgents() {
		if agentID == "" && agent.GetIsDefault() {
			agentID = agent.GetId()
		}
	}
	key, _, err := route.SessionKey(agentID, session)
	if err != nil {
		return "", clierr.Usage(err)
	}
	return key, nil
}
