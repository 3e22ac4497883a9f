package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/route"
)

func psCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ps",
		Short: "List or search runs, newest first",
		Long: "List the live runs, newest first. A search by state, words, time, cost or metadata also finds " +
			"those that have ended.",
		Example: examples(
			"brood ps",
			"brood ps --all --roots --limit 10",
			"brood ps --state error",
			`brood ps --query "invoice 2291" --since 7d`,
			"brood ps --roots --min-cost 0.50 --metadata plan=trial",
		),
		Args: cobra.NoArgs,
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
	flags.StringVarP(&request.Query, "query", "q", "", "only runs with these `words` in their label, task or reply")
	since := flags.String("since", "", "only runs made since this `time`: an age (2h, 7d), a date in UTC, or RFC 3339")
	until := flags.String("until", "", "only runs made before this `time`")
	flags.Float64Var(&request.MinCostUsd, "min-cost", 0, "only runs that cost these `dollars` or more, with all below")
	flags.StringToStringVar(&request.Metadata, "metadata", nil, "only runs with these `key=value` pairs")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) (err error) {
		searchFlags := []string{"state", "query", "since", "until", "min-cost", "metadata"}
		isSearch := slices.ContainsFunc(searchFlags, flags.Changed)
		request.Live = !*all && !isSearch
		request.Since, err = parseTime("since", *since, time.Now())
		if err != nil {
			return err
		}
		request.Until, err = parseTime("until", *until, time.Now())
		if err != nil {
			return err
		}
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
		answer.SearchedBackTo = nil // it is a page's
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
