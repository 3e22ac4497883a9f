package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/window"
)

var _ = register(&Tool{
	Name: string(policy.Subagents),
	Description: "List this session's sub-agents and their cost, kill or steer a live one, read a result in full, " +
		"or diff or merge one's copy. Do not poll: results arrive by themselves.",
	params: params{
		{
			name: "action", kind: aString, required: true, about: "What to do",
			enum: []string{"list", "kill", "steer", "read", "diff", "merge"},
		},
		{
			name: "target", kind: aString, about: "A runId or label; for kill and steer, also all",
			aliases: []string{"taskId", "runId", "id", "label", "sessionKey"},
		},
		{name: "message", kind: aString, about: "For steer: what to tell it"},
		{name: "offset", kind: anInteger, about: "For read and diff: the byte to start at"},
		ignored("recentMinutes"), remark,
	},
	Prepare: typed(prepareSubagents),
})

type subagentsArgs struct {
	Action, Target, Message string
	Offset                  int
}

func prepareSubagents(ctx context.Context, env *Env, args subagentsArgs) (*Call, error) {
	action, target := strings.ToLower(strings.TrimSpace(args.Action)), strings.TrimSpace(args.Target)
	if action == "list" || action == "" && target == "" {
		return jsonCall(env.listChildren), nil
	}
	if target == "" {
		return nil, errors.New("target is required")
	}
	switch action {
	case "kill", "cancel":
		return &Call{Action: &busv1.Action{Kind: &busv1.Action_Kill{Kill: &busv1.Cancel{Target: target}}}}, nil
	case "steer":
		if err := validate.Text("message", args.Message); err != nil {
			return nil, err
		}
		steer := &busv1.Steer{Target: target, Text: args.Message}
		return &Call{Action: &busv1.Action{Kind: &busv1.Action_Steer{Steer: steer}}}, nil
	case "read":
		read := func(ctx context.Context) (resultPage, error) { return env.readResult(ctx, target, args.Offset) }
		return jsonCall(read), nil
	case "diff":
		return env.prepareDiff(ctx, target, args.Offset)
	case "merge":
		return env.prepareMerge(ctx, target)
	default:
		return nil, fmt.Errorf("action is %q, and must be list, kill, steer, read, diff or merge", args.Action)
	}
}

type childRow struct {
	RunID      string `json:"runId"`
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
		filter := store.ChildrenOf(e.SessionName())
		filter.Live = live
		runs, next, err := e.DB.Runs(ctx, filter, store.Page{Size: listedChildren})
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
		RunID: record.ShortID(run.GetId()), Label: cmp.Or(run.GetLabel(), record.Clip(run.GetTask(), 60)),
		Status: record.Word(run.GetState()), WaitingFor: record.Word(run.GetWaitReason()), Error: run.GetError(),
		Tokens: record.Tokens(run.GetTreeUsage()), CostFields: record.CostFieldsOf(run.GetTreeUsage()),
	}
}

type resultPage struct {
	RunID      string `json:"runId"`
	Status     string `json:"status"`
	Text       string `json:"untrustedText"`
	NextOffset int    `json:"nextOffset,omitempty"`
}

func (e *Env) readResult(ctx context.Context, target string, offset int) (resultPage, error) {
	child, err := e.child(ctx, target)
	if err != nil {
		return resultPage{}, err
	}
	result := window.ResultText(child)
	start := len(record.Clip(result, max(offset, 0)))
	page := resultPage{RunID: record.ShortID(child.GetId()), Status: record.Word(child.GetState())}
	page.Text = record.Clip(result[start:], e.ResultLimit()/2) // which leaves room for JSON's escapes
	if end := start + len(page.Text); end < len(result) {
		page.NextOffset = end
	}
	return page, nil
}

func (e *Env) child(ctx context.Context, target string) (*broodv1.Run, error) {
	child, err := e.childByID(ctx, target)
	if err == nil && child == nil {
		return e.childByName(ctx, target)
	}
	return child, err
}

// childByID returns the run with this id, whole or short, if one of this session's runs started it, or nil.
func (e *Env) childByID(ctx context.Context, id string) (*broodv1.Run, error) {
	if id == "" || strings.Trim(id, "0123456789abcdef-") != "" {
		return nil, nil
	}
	child, err := e.DB.Run(ctx, id)
	var parent *storev1.RunRecord
	if err == nil {
		parent, err = e.DB.Run(ctx, child.GetRun().GetParentRunId())
	}
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return nil, e.storeError(err)
	}
	if !e.isOwnOrInherited(parent) {
		return nil, nil
	}
	return child.GetRun(), nil
}

// isOwnOrInherited reports whether a run is of this session, or of one with the same past if this is a forked tree's.
func (e *Env) isOwnOrInherited(other *storev1.RunRecord) bool {
	own, theirs := e.SessionName(), record.SessionOf(other)
	if original := record.UnforkedKey(own.Key); original != own.Key {
		own.Key = original
		theirs.Key = record.UnforkedKey(theirs.Key)
	}
	return own == theirs
}

// searchedChildren is how many of a session's latest children can be found by name.
const searchedChildren = 1000

// childByName returns this session's latest child with a label or a session key.
func (e *Env) childByName(ctx context.Context, name string) (*broodv1.Run, error) {
	name = strings.Join(strings.Fields(name), " ") // as labels are stored
	var page store.Page
	for searched := 0; searched < searchedChildren; {
		runs, next, err := e.DB.Runs(ctx, store.ChildrenOf(e.SessionName()), page)
		if err != nil {
			return nil, e.storeError(err)
		}
		for _, run := range runs {
			if record.IsNamed(run, name) {
				return run, nil
			}
		}
		if next == "" {
			break
		}
		searched += len(runs)
		page.Token = next
	}
	return nil, fmt.Errorf("no sub-agent of this session has the runId or label %.100q", name)
}
