package tools

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
)

var _ = register(&Tool{
	Name:        string(policy.SessionsList),
	Description: "List the sessions that you can see, newest first.",
	params: params{
		{name: "agentId", kind: aString, needs: otherSessions, about: "Only this agent's"},
		{name: "label", kind: aString, about: "Only those with this label"},
		{name: "activeMinutes", kind: anInteger, about: "Only those used within so many minutes"},
		{name: "limit", kind: anInteger, about: "50 by default"},
		{name: "offset", kind: anInteger, about: "A result's nextOffset"},
	},
	Prepare: readOnly((*Env).listSessions),
})

type sessionFilter struct {
	AgentID, Label string
	ActiveMinutes  float64
	Limit, Offset  int
}

func (f sessionFilter) excludes(s *broodv1.Session) bool {
	label := strings.Join(strings.Fields(f.Label), " ")
	return strings.TrimSpace(f.AgentID) != "" && config.NormalizeID(f.AgentID) != s.GetAgentId() ||
		label != "" && !strings.EqualFold(label, s.GetLabel()) ||
		f.ActiveMinutes > 0 && time.Since(s.GetUpdatedAt().AsTime()).Minutes() > f.ActiveMinutes
}

// sessionRowBytes is about the most that a sessionRow takes as JSON.
const sessionRowBytes = 320

type sessionRow struct {
	Key       string `json:"key"`
	AgentID   string `json:"agentId"`
	Label     string `json:"label,omitempty"`
	Parent    string `json:"parentSessionKey,omitempty"`
	UpdatedAt string `json:"updatedAt"`
}

func (e *Env) sessionRow(s *broodv1.Session) sessionRow {
	at := s.GetUpdatedAt().AsTime().In(e.Agent.UserTimezone).Format(time.RFC3339)
	return sessionRow{s.GetKey(), s.GetAgentId(), s.GetLabel(), s.GetParentSessionKey(), at}
}

type sessionPage struct {
	Sessions   []sessionRow `json:"sessions"`
	NextOffset int          `json:"nextOffset,omitempty"`
}

func (e *Env) listSessions(ctx context.Context, filter sessionFilter) (sessionPage, error) {
	all, err := e.sessions(ctx)
	if err != nil {
		return sessionPage{}, err
	}
	all = slices.DeleteFunc(all, filter.excludes)
	start := min(max(filter.Offset, 0), len(all))
	limit := min(positiveOr(filter.Limit, 50), e.ResultLimit()/sessionRowBytes)
	end := min(start+limit, len(all))
	page := sessionPage{Sessions: []sessionRow{}}
	for _, session := range all[start:end] {
		page.Sessions = append(page.Sessions, e.sessionRow(session))
	}
	if end < len(all) {
		page.NextOffset = end
	}
	return page, nil
}

var _ = register(&Tool{
	Name:        string(policy.SessionStatus),
	Description: "Get the time now, and the model, spending and budget of a session's latest run.",
	params: params{
		{name: "sessionKey", kind: aString, about: "This session by default", aliases: []string{"runId"}},
		{name: "model", refusal: "only the user can change a session's model, with /model"},
	},
	Prepare: readOnly((*Env).sessionStatus),
})

type sessionState struct {
	Now        string `json:"now"`
	TimeZone   string `json:"timeZone"`
	SessionKey string `json:"sessionKey"`
	Status     string `json:"status"`
	Model      string `json:"model,omitempty"`
	Tokens     int64  `json:"tokens"`
	record.CostFields
	MaxTokens  int64   `json:"maxTokens,omitempty"`
	MaxCostUSD float64 `json:"maxCostUsd,omitempty"`
}

func (e *Env) sessionStatus(ctx context.Context, args struct{ SessionKey string }) (*sessionState, error) {
	key, run := e.Session.GetKey(), e.Record.GetRun()
	if strings.TrimSpace(args.SessionKey) != "" {
		rec, err := e.session(ctx, e.Agent.ID, args.SessionKey)
		if err != nil {
			return nil, err
		}
		if other := rec.GetSession().GetKey(); other != key {
			key = other
			run, err = e.latestRun(ctx, store.RunsIn(e.sessionNamed(key)))
			if err != nil {
				return nil, err
			}
		}
	}
	now := time.Now().In(e.Agent.UserTimezone)
	return &sessionState{
		Now: now.Format("Monday " + time.RFC3339), TimeZone: now.Format("MST"), SessionKey: key,
		Status: cmp.Or(record.Word(run.GetState()), "idle"), Model: run.GetModel(),
		Tokens: record.Tokens(run.GetTreeUsage()), CostFields: record.CostFieldsOf(run.GetTreeUsage()),
		MaxTokens: run.GetBudget().GetMaxTokens(), MaxCostUSD: run.GetBudget().GetMaxCostUsd(),
	}, nil
}

// latestRun returns nil if there is none.
func (e *Env) latestRun(ctx context.Context, filter store.RunFilter) (*broodv1.Run, error) {
	runs, _, err := e.DB.Runs(ctx, filter, store.Page{Size: 1})
	if err != nil {
		return nil, e.storeError(err)
	}
	if len(runs) == 0 {
		return nil, nil
	}
	return runs[0], nil
}

var _ = register(&Tool{
	Name:        string(policy.AgentsList),
	Description: "List the agents that you can spawn or send to.",
	Prepare:     readOnly((*Env).listAgents),
})

type agentRow struct {
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Spawn       bool   `json:"canSpawn"`
	Send        bool   `json:"canSend"`
}

type agentList struct {
	Requester string     `json:"requester"`
	Agents    []agentRow `json:"agents"`
}

func (e *Env) listAgents(context.Context, struct{}) (agentList, error) {
	list := agentList{Requester: e.Agent.ID, Agents: []agentRow{}}
	targets := submit.SpawnTargets(e.Config, e.Agent)
	for _, agent := range e.Config.Agents {
		spawn := e.Policy.Allows(string(policy.SessionsSpawn)) &&
			(slices.Contains(targets, agent) || agent == e.Agent && !agent.Subagents.RequireAgentID)
		send := e.Policy.Allows(string(policy.SessionsSend)) && e.seesAgent(agent.ID)
		if spawn || send {
			list.Agents = append(list.Agents, agentRow{agent.ID, agent.Name, agent.Description, spawn, send})
		}
	}
	return list, nil
}
