package tools

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"unicode"

	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
)

var _ = register(&Tool{
	Name: string(policy.SessionsSpawn),
	Description: "Start a sub-agent on a task, in a session of its own. Returns at once; the result arrives later. " +
		"Spawn several in one reply to work in parallel, and call sessions_yield after them.",
	params: params{
		{name: "task", kind: aString, required: true, about: "All that it needs to know, and what to report"},
		{name: "label", kind: aString, about: "A short name, by which its result is shown"},
		{name: "agentId", kind: aString, needs: otherAgents, about: "The agent to run; a copy of you by default"},
		{name: "model", kind: aString, about: "Leave it out for the usual one"},
		{
			name: "thinking", kind: aString, about: "How hard it reasons",
			enum: []string{"off", "low", "medium", "high", "max"},
		},
		{
			name: "context", kind: aString, enum: []string{"isolated", "fork"},
			about: "fork also gives it this conversation",
		},
		{name: "tools", kind: aList, about: "Limit it to the tools with these names"},
		outputSchemaParam,
		{
			name: "runTimeoutSeconds", kind: anInteger, about: "Stop it after this long",
			aliases: []string{"timeoutSeconds"},
		},
		{name: "budget", kind: anObject, about: "Limits for it and all below it, out of yours", fields: params{
			{name: "maxCostUsd", kind: aNumber, about: "Dollars"},
			{name: "maxTokens", kind: anInteger, about: "Input and output"},
			{name: "maxRuns", kind: anInteger, about: "Runs, its own included"},
		}},
		{name: "cleanup", kind: aString, enum: []string{"keep", "delete"}, about: "delete rules out a follow-up"},
		{
			name: "sandbox", kind: aString, needs: sandboxes, enum: []string{"inherit", "require"},
			about: "require refuses to start it outside a sandbox",
		},
		{
			name: "runtime", kind: aString, needs: outsideAgents, enum: []string{"subagent", "acp"},
			about: "acp starts the outside coding agent that agentId names",
		},
		{name: "cwd", kind: aString, about: "The subfolder that it works in"},
		{
			name: "workspace", kind: aString, enum: []string{"shared", "copy"},
			about: "copy gives it its own copy of your folder, to merge later. Use it for parallel edits",
		},
		{name: "thread", kind: aBoolean, needs: threadBinding, about: "Hand it a new thread, or else this chat"},
		{name: "mode", kind: aString},
		{name: "taskName", kind: aString},
		only("streamTo", "parent"), only("expectsCompletionMessage", "true"), ignored("lightContext"),
	},
	Available: (*Env).canSpawn,
	Prepare:   typed(prepareSpawn),
})

var outputSchemaParam = param{
	name: "outputSchema", kind: aString, isSchema: true, aliases: []string{"schema"},
	about: "A JSON Schema, as text, that the result must fit",
}

type spawnArgs struct {
	Task, Label, TaskName, AgentID, Model, Thinking string
	Workspace, OutputSchema                         string
	Thread                                          bool
	Mode, Cleanup, Context, Sandbox, Runtime, Cwd   string
	RunTimeoutSeconds                               *float64
	Tools                                           []string
	Budget                                          *struct{ MaxRuns, MaxTokens, MaxCostUSD float64 }
}

// asksForUsual reports whether a model has written a word for "no choice", where it should have left the argument out.
func asksForUsual(value string) bool {
	value = strings.TrimSpace(value)
	return strings.EqualFold(value, "default") || strings.EqualFold(value, "inherit")
}

// tidy reads the ways in which models write what they mean. A name that the config really has keeps its meaning.
func (args *spawnArgs) tidy(env *Env) {
	if asksForUsual(args.AgentID) && env.Config.Agent(config.NormalizeID(args.AgentID)) == nil {
		args.AgentID = ""
	}
	if provider, _ := env.Config.SplitModel(env.Agent, args.Model); asksForUsual(args.Model) && provider == "" {
		args.Model = ""
	}
	if asksForUsual(args.Thinking) {
		args.Thinking = ""
	}
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	args.Tools = strings.FieldsFunc(strings.Join(args.Tools, ","), isSeparator)
}

func prepareSpawn(_ context.Context, env *Env, args spawnArgs) (*Call, error) {
	args.tidy(env)
	if args.Thread && strings.EqualFold(strings.TrimSpace(args.Mode), "run") {
		return refused(refusal.New(refusal.Invalid, `thread: true needs mode "session"; leave out one of the two`))
	}
	req := &broodv1.SpawnRequest{
		Task: args.Task, Label: cmp.Or(args.Label, args.TaskName), AgentId: args.AgentID,
		Model: args.Model, Thinking: args.Thinking, Cleanup: args.Cleanup, Context: args.Context,
		Sandbox: args.Sandbox, Tools: args.Tools, Runtime: args.Runtime, Cwd: args.Cwd, Workspace: args.Workspace,
		OutputSchemaJson: args.OutputSchema,
	}
	if seconds := args.RunTimeoutSeconds; seconds != nil {
		req.RunTimeoutSeconds = new(toInt32(*seconds))
	}
	if b := args.Budget; b != nil {
		req.Budget = &broodv1.Budget{
			MaxRuns:    toInt32(b.MaxRuns),
			MaxTokens:  int64(toInt32(b.MaxTokens)),
			MaxCostUsd: b.MaxCostUSD,
		}
	}
	submission, err := submit.Spawn(env.Config, env.Maker(), req, trace.SpanContext{})
	if err != nil {
		return refused(err)
	}
	if err := submit.Bind(env.Config, submission, args.Mode, args.Thread); err != nil {
		return refused(err)
	}
	call := &Call{Action: &busv1.Action{Kind: &busv1.Action_Spawn{Spawn: submission}}}
	if child := submission.GetRun(); child.GetHasOwnCopy() {
		env.copyForSpawn(call, child.GetId(), submission.GetSpec())
	}
	if submission.GetSessionLinks().GetBoundThread() != "" {
		env.threadForSpawn(call, submission)
	}
	return call, nil
}

// toInt32 rounds a model's number up. Anything below zero becomes -1 at the least.
func toInt32(n float64) int32 { return int32(max(min(math.Ceil(n), math.MaxInt32), -1)) }

// refused has the scheduler answer a call with a refusal, so that it has the form of the scheduler's own.
func refused(err error) (*Call, error) {
	reason := cmp.Or(refusal.Reason(err), refusal.Invalid)
	refuse := &busv1.Refusal{Reason: reason, Message: record.Clean(err.Error())}
	return &Call{Action: &busv1.Action{Kind: &busv1.Action_Refuse{Refuse: refuse}}}, nil
}

var _ = register(&Tool{
	Name:        string(policy.SessionsYield),
	Description: "End this turn and wait for your sub-agents. Their results wake you.",
	params: params{
		{
			name: "wait", kind: aString, enum: []string{"all", "any"},
			about: "all (default): until every one has ended; any: until the next result",
		},
		ignored("message"), remark,
	},
	// A run that can start nothing has nothing to wait for.
	Available: func(env *Env) bool {
		return env.canSpawn() || env.offers(builtins[policy.SessionsSend]) || env.offers(builtins[policy.Lobster])
	},
	Prepare: typed(func(_ context.Context, _ *Env, args struct{ Wait string }) (*Call, error) {
		wake := storev1.Wake_WAKE_ALL
		switch strings.ToLower(strings.TrimSpace(args.Wait)) {
		case "", "all":
		case "any":
			wake = storev1.Wake_WAKE_ANY
		default:
			return nil, fmt.Errorf(`wait is %q, and must be "all" or "any"`, args.Wait)
		}
		return &Call{Action: &busv1.Action{Kind: &busv1.Action_Yield{Yield: wake}}}, nil
	}),
})
