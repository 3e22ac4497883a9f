package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/retry"
	"github.com/brood-agents/brood/internal/submit"
)

var _ = register(&Tool{
	Name: string(policy.SessionsMap),
	Description: "Run one task on each of many items, with a sub-agent for each. Results go to a JSONL file, " +
		"and you get a summary. Far cheaper than many spawns. Call sessions_yield after it.",
	params: params{
		{name: "task", kind: aString, about: "What to do with one item"},
		{name: "items", kind: aList, about: "The items, if there is no from"},
		{
			name: "from", kind: aString, aliases: []string{"file", "path", "files", "folder"},
			about: "A file of items (lines, JSON, JSONL, CSV), or a folder or glob whose files are the items",
		},
		outputSchemaParam,
		{name: "tools", kind: aList, about: "Tools that they need; none by default"},
		{name: "agentId", kind: aString, needs: otherAgents, about: "The agent to run"},
		{name: "model", kind: aString, about: "Leave it out for the usual one"},
		{name: "retry", kind: aString, about: "A map's id, to redo what failed, or only the numbers in items"},
		{name: "label", kind: aString},
		{name: "thinking", kind: aString},
		remark,
	},
	Available:  (*Env).canSpawn,
	UsesFolder: true,
	Prepare:    prepareMap,
})

// noTool, as the only name in a list of tools, allows none.
const noTool = "none"

type mapArgs struct {
	spawnArgs
	Items       []json.RawMessage
	From, Retry string
}

func prepareMap(ctx context.Context, env *Env, arguments string) (*Call, error) {
	return typed(func(ctx context.Context, env *Env, args mapArgs) (*Call, error) {
		args.tidy(env)
		start := env.startMap
		if args.Retry != "" {
			start = env.retryMap
		}
		call := sendCall(nil, 0)
		call.BeforeAction = func(ctx context.Context) (err error) {
			call.Action.GetSend().Submit, err = start(ctx, args)
			return err
		}
		// A map is no way around the approval that its spawns, or its reads, would need.
		if env.NeedsApproval(policy.SessionsSpawn) || args.From != "" && env.NeedsApproval(policy.Read) {
			call.approvalChecked = true
			grant := env.grantForTool(string(policy.SessionsMap), arguments)
			return call, env.requireApproval(ctx, call, grant, becauseListed)
		}
		return call, nil
	})(ctx, env, arguments)
}

// startMap reads and stores the items, once it is known that the budget can pay for them.
func (e *Env) startMap(ctx context.Context, args mapArgs) (*busv1.Submit, error) {
	inputs, err := e.mapInputs(ctx, args)
	if err != nil {
		return nil, err
	}
	hasUnread := slices.ContainsFunc(inputs, (*storev1.MapInput).GetUnread)
	each := &broodv1.SpawnRequest{
		Task: args.Task, Label: args.Label, AgentId: args.AgentID, Model: args.Model, Thinking: args.Thinking,
		OutputSchemaJson: args.OutputSchema, Tools: e.itemTools(args, hasUnread),
	}
	submission, err := submit.Map(e.Config, e.Maker(), each)
	if err != nil {
		return nil, err
	}
	plan := submission.GetSpec().GetMap()
	if hasUnread && !e.sharesFolderWith(plan) {
		return nil, errors.New("some files are too large or not text, so the sub-agents must read them, " +
			"and they would work in another folder than yours")
	}
	if slices.Equal(each.GetTools(), []string{noTool}) {
		plan.ItemSpec.ToolChoice = &storev1.ToolChoice{Mode: storev1.ToolMode_TOOL_MODE_NONE}
	}
	if _, err := e.Workspace().Locate(plan.GetResultsPath(), true); err != nil {
		return nil, fmt.Errorf("the results could not be written: %w", err)
	}
	if err := e.checkMapBudget(ctx, plan, inputs); err != nil {
		return nil, err
	}
	pages, err := e.DB.PutMapInputs(ctx, e.Rights(), inputs)
	if err != nil {
		return nil, e.storeError(err)
	}
	submit.SetMapInputs(submission, len(inputs), pages)
	return submission, nil
}

func (e *Env) sharesFolderWith(plan *storev1.Map) bool {
	agent, spec := e.Config.Agent(plan.GetItemAgentId()), plan.GetItemSpec()
	hasScratch := spec.GetRights().GetSandboxed() && agent.Sandbox.WorkspaceAccess == config.AccessNone
	return agent.Remote == nil && !hasScratch && folder.OfRun(e.Config, agent, spec) == e.Folder()
}

// itemTools returns the tools that were named for a map's children, with read if they need that for their files.
func (e *Env) itemTools(args mapArgs, mustRead bool) []string {
	switch agent := e.Config.Agent(config.NormalizeID(cmp.Or(args.AgentID, e.Agent.ID))); {
	case agent != nil && (agent.ACP != nil || agent.Remote != nil): // it has its own
		return args.Tools
	case mustRead:
		return append(args.Tools, string(policy.Read))
	case len(args.Tools) == 0:
		return []string{noTool}
	default:
		return args.Tools
	}
}

func (e *Env) retryMap(ctx context.Context, args mapArgs) (*busv1.Submit, error) {
	notOwn := fmt.Errorf("this session has started no map with the id %.64q", args.Retry)
	named, err := e.DB.Run(ctx, strings.TrimSpace(args.Retry))
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return nil, e.storeError(err)
	}
	if named.GetSpec().GetRights().GetUserId() != e.Rights().GetUserId() {
		return nil, notOwn
	}
	mapRun, err := retry.LatestMap(ctx, e.DB, named)
	if err != nil {
		return nil, e.storeError(err)
	}
	if mapRun.GetSpec().GetMap() == nil || mapRun.GetSpec().GetSenderSessionKey() != e.Session.GetKey() {
		return nil, notOwn
	}
	if args.From != "" || args.changes(mapRun.GetSpec().GetMap().GetItemSpec()) {
		return nil, errors.New("a retry keeps the map's task and settings; give only retry and items")
	}
	submission, err := retry.Resume(ctx, e.Config, e.DB, mapRun)
	if err != nil {
		return nil, e.storeError(err)
	}
	submit.HoldToMaker(e.Agent, e.Maker(), submission.GetSpec())
	plan := submission.GetSpec().GetMap()
	if item := named.GetSpec().GetMapItem(); item != nil {
		plan.Only = []int32{item.GetNumber()}
	}
	for _, given := range args.Items {
		number, err := strconv.ParseInt(strings.Trim(string(given), `" `), 10, 32)
		if err != nil || number < 1 || int32(number) > plan.GetCount() {
			return nil, fmt.Errorf("with retry, items are numbers from 1 to %d, and not %.64s", plan.GetCount(), given)
		}
		plan.Only = append(plan.Only, int32(number))
	}
	return submission, nil
}

// changes reports whether the arguments of a retry ask for anything other than what its items have.
func (args mapArgs) changes(item *storev1.Spec) bool {
	newTask := args.Task != "" && args.Task != item.GetInstructions()
	newSchema := args.OutputSchema != "" && args.OutputSchema != item.GetOutputSchema()
	return newTask || newSchema || args.AgentID+args.Model+args.Thinking != "" || len(args.Tools) > 0
}

// AsMapsMaker returns a map's run as it works in the folder of the run that started it.
func (e *Env) AsMapsMaker() *Env {
	maker := *e
	maker.Session = &broodv1.Session{Key: e.Record.GetSpec().GetSenderSessionKey()}
	maker.Sandboxed = e.Rights().GetSandboxed() || policy.Sandboxed(e.Agent, maker.Session.GetKey())
	return &maker
}

// WriteResults writes a file of brood's own making in the run's folder, which must have been entered.
func (e *Env) WriteResults(ctx context.Context, name string, content []byte) (*busv1.FileChanges, error) {
	w := e.Workspace()
	path, err := w.Locate(name, true)
	if err == nil {
		err = replaceFile(w, path, content)
	}
	if err != nil {
		return nil, err
	}
	return e.fileWritten(ctx, w, path, len(content)), nil
}
