package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/plan"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

var subagents = &Tool{
	Name: string(policy.Subagents),
	Description: "Manage this session's sub-agents: list them, kill or steer a live one, or read the rest of a long result. " +
		"Do not poll: results arrive by themselves.",
	Schema: `{"type":"object","properties":{"action":{"type":"string","enum":["list","kill","steer","read"]},` +
		`"target":{"type":"string","description":"A runId, session key or label, or all"},` +
		`"message":{"type":"string","description":"For steer"},"offset":{"type":"integer","description":"For read"}}}`,
	Prepare: typed(prepareSubagents),
}

type subagentsArgs struct {
	Action, Target, TaskID, Message string
	Offset                          int
}

func prepareSubagents(_ context.Context, env *Env, args subagentsArgs) (*Plan, error) {
	action, target := strings.ToLower(strings.TrimSpace(args.Action)), strings.TrimSpace(cmp.Or(args.Target, args.TaskID))
	if action == "" || action == "list" {
		return reading(env.listChildren)
	}
	if target == "" {
		return nil, errors.New("target is required")
	}
	switch action {
	case "kill", "cancel":
		return &Plan{Action: &busv1.Action{Kind: &busv1.Action_Kill{Kill: &busv1.Cancel{Target: target}}}}, nil
	case "steer":
		steer := &busv1.Steer{Target: target, Text: args.Message}
		return &Plan{Action: &busv1.Action{Kind: &busv1.Action_Steer{Steer: steer}}}, plan.CheckText("message", args.Message)
	case "read":
		return reading(func(ctx context.Context) (resultPage, error) { return env.readResult(ctx, target, args.Offset) })
	default:
		return nil, fmt.Errorf("action is %q, and must be list, kill, steer or read", args.Action)
	}
}

type childRow struct {
	RunID      string `json:"runId"`
	SessionKey string `json:"sessionKey"`
	Label      string `json:"label"`
	Status     string `json:"status"`
	WaitingFor string `json:"waitingFor,omitempty"`
	Error      string `json:"error,omitempty"`
	Tokens     int64  `json:"tokens"`
	record.CostFields
}

type childList struct {
	Active []childRow `json:"active"`
	Recent []childRow `json:"recent"`
	More   bool       `json:"more,omitempty"`
}

const listedChildren = 40

func (e *Env) listChildren(ctx context.Context) (childList, error) {
	list := childList{Active: []childRow{}, Recent: []childRow{}}
	for _, live := range []bool{true, false} {
		runs, next, err := e.DB.Runs(ctx, store.RunFilter{ChildrenOf: e.Session.GetKey(), Live: live}, store.Page{Size: listedChildren})
		if err != nil {
			return list, e.storeError(err)
		}
		list.More = list.More || next != ""
		for _, run := range runs {
			if live {
				list.Active = append(list.Active, rowOf(run))
			} else if record.Ended(run) {
				list.Recent = append(list.Recent, rowOf(run))
			}
		}
	}
	return list, nil
}

func rowOf(run *broodv1.Run) childRow {
	return childRow{
		RunID: run.GetId(), SessionKey: run.GetSessionKey(), Label: cmp.Or(run.GetLabel(), record.Clip(run.GetTask(), 60)),
		Status: record.Word(run.GetState()), WaitingFor: record.Word(run.GetWaitReason()), Error: run.GetError(),
		Tokens: record.Tokens(run.GetTreeUsage()), CostFields: record.CostFieldsOf(run.GetTreeUsage()),
	}
}

type resultPage struct {
	Status     string `json:"status"`
	Text       string `json:"untrustedText"`
	NextOffset int    `json:"nextOffset,omitempty"`
}

func (e *Env) readResult(ctx context.Context, id string, offset int) (resultPage, error) {
	child, err := e.DB.Run(ctx, id[strings.LastIndex(id, ":")+1:]) // a child's session key ends in its first run's id
	var parent *busv1.RunRecord
	if err == nil {
		parent, err = e.DB.Run(ctx, child.GetRun().GetParentRunId())
	}
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return resultPage{}, e.storeError(err)
	}
	if parent.GetRun().GetSessionKey() != e.Session.GetKey() {
		return resultPage{}, fmt.Errorf("no sub-agent of this session has the runId %q", id)
	}
	reply := child.GetRun().GetReply()
	start := len(record.Clip(reply, max(offset, 0)))
	// Half the limit leaves room for JSON's escapes.
	page := resultPage{Status: record.Word(child.GetRun().GetState()), Text: record.Clip(reply[start:], e.ResultLimit()/2)}
	if end := start + len(page.Text); end < len(reply) {
		page.NextOffset = end
	}
	return page, nil
}

// storeError keeps a database's own words, which can name hosts and users, from a model.
func (e *Env) storeError(err error) error {
	if refusal.Reason(err) != 0 {
		return err
	}
	e.Log.Warn("a tool could not use the store", "run_id", e.Record.GetRun().GetId(), "error", err)
	return errors.New("brood's store did not answer; try again")
}
