package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/workflow"
)

const defaultWorkflowWait = 20 * time.Second

var _ = register(&Tool{
	Name: string(policy.Lobster),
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
	Available:  func(env *Env) bool { return !env.Sandboxed && env.Session.GetDepth() == 0 },
	UsesFolder: true,
	Prepare:    typed(prepareLobster),
})

type lobsterArgs struct {
	Pipeline, ArgsJSON string
	TimeoutMs          float64
}

func prepareLobster(_ context.Context, env *Env, args lobsterArgs) (*Call, error) {
	flow, err := env.loadWorkflow(strings.TrimSpace(args.Pipeline))
	if err != nil {
		return nil, err
	}
	submission, err := submit.WorkflowBelow(env.Config, env.Maker(), flow, args.ArgsJSON)
	if err != nil {
		return nil, err
	}
	wait := defaultWorkflowWait
	if args.TimeoutMs > 0 {
		wait = min(time.Duration(toInt32(args.TimeoutMs))*time.Millisecond, maxSendWait)
	}
	return sendCall(submission, wait), nil
}

// loadWorkflow reads the file that the text names, or else takes the text for a pipeline.
func (e *Env) loadWorkflow(text string) (*workflow.Workflow, error) {
	if isWorkflowPath(text) {
		files := e.reach()
		return workflow.Load(text, func(name string) ([]byte, error) {
			return files.ReadFile(name, workflow.MaxSourceBytes)
		})
	}
	quoted, err := json.Marshal(text)
	if err != nil {
		return nil, err
	}
	return workflow.Load("pipeline.json", func(string) ([]byte, error) {
		return fmt.Appendf(nil, `{"name":"pipeline","steps":[{"id":"pipeline","pipeline":%s}]}`, quoted), nil
	})
}

func isWorkflowPath(text string) bool {
	if strings.Contains(text, "|") || strings.HasPrefix(text, "exec ") {
		return false
	}
	return slices.Contains([]string{".lobster", ".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(text)))
}
