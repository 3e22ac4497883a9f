package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/workflow"
)

const defaultWorkflowWait = 20 * time.Second

var lobster = &Tool{
	Name: "lobster",
	Description: "Run a workflow file from the workspace, or one pipeline. " +
		"A long one's output arrives later as a result. Only a person can answer its approvals.",
	params: params{
		{
			name: "pipeline", kind: aString, required: true,
			about: "A .lobster, .yaml or .json path, or stages joined by |",
		},
		{name: "argsJson", kind: aString, about: "Its arguments: a JSON object, as a string"},
		{name: "timeoutMs", kind: anInteger, about: "How long to wait here"},
		{
			name: "action", harmless: []string{"run"},
			refusal: `it must be "run": a workflow that waits goes on by itself once a person has decided`,
		},
		ignored("maxStdoutBytes"),
	},
	Available: func(env *Env) bool { return !env.Sandboxed && env.Session.GetDepth() == 0 },
	Prepare:   typed(prepareLobster),
}

type lobsterArgs struct {
	Pipeline, ArgsJSON string
	TimeoutMs          float64
}

func prepareLobster(_ context.Context, env *Env, args lobsterArgs) (*Call, error) {
	flow, err := env.loadWorkflow(strings.TrimSpace(args.Pipeline))
	if err != nil {
		return nil, err
	}
	// A workflow can do nothing that its caller could not.
	for tool, used := range map[policy.Tool]bool{policy.Exec: flow.RunsCommands, policy.SessionsSpawn: flow.RunsAgents} {
		if used && !env.Policy.Allows(string(tool)) {
			return nil, fmt.Errorf("the workflow needs %s, which policy does not allow here", tool)
		}
	}
	submission, err := submit.Workflow(env.Config, env.Agent, flow, args.ArgsJSON, nil, trace.SpanContext{})
	if err != nil {
		return nil, err
	}
	run, inherited := env.Record.GetRun(), env.Record.GetSpec()
	if inherited.GetHops() >= submit.MaxHops || submission.GetSpec().GetRights().GetSandboxed() {
		return nil, errors.New("no workflow can start here: it would be sandboxed, or too deep in a chain of messages")
	}
	submission.Run.Id, submission.Run.Lane = uid.After(run.GetId()), broodv1.Lane_LANE_SUBAGENT
	submission.Spec.SenderSessionKey, submission.Spec.Hops = run.GetSessionKey(), inherited.GetHops()+1
	submission.Spec.Rights.Tools, submission.Spec.Rights.Origin, submission.Spec.Chat = inherited.GetRights().GetTools(), inherited.GetRights().GetOrigin(), inherited.GetChat()
	submission.Spec.Rights.CostLimited = submission.GetSpec().GetRights().GetCostLimited() || inherited.GetRights().GetCostLimited()
	wait := defaultWorkflowWait
	if args.TimeoutMs > 0 {
		wait = min(time.Duration(whole(args.TimeoutMs))*time.Millisecond, maxSendWait)
	}
	return &Call{Action: &busv1.Action{Kind: &busv1.Action_Send{Send: &busv1.Send{Submit: submission, Wait: durationpb.New(wait)}}}}, nil
}

func (e *Env) loadWorkflow(pipeline string) (*workflow.Workflow, error) {
	if slices.Contains([]string{".lobster", ".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(pipeline))) && !strings.Contains(pipeline, "|") &&
		!strings.HasPrefix(pipeline, "exec ") {
		files := e.reach()
		return workflow.Load(pipeline, func(name string) ([]byte, error) { return files.ReadFile(name, workflow.MaxSourceBytes) })
	}
	quoted, err := json.Marshal(pipeline)
	if err != nil {
		return nil, err
	}
	return workflow.Load("pipeline.json", func(string) ([]byte, error) {
		return fmt.Appendf(nil, `{"name":"pipeline","steps":[{"id":"pipeline","pipeline":%s}]}`, quoted), nil
	})
}
