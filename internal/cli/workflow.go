package cli

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/workflow"
)

func workflowCommand() *cobra.Command {
	return parentCommand("workflow", "Check and run workflow files",
		workflowCheckCommand(), workflowRunCommand(), workflowResumeCommand())
}

func loadWorkflow(path string) (*workflow.Workflow, error) {
	read := func(name string) ([]byte, error) { return readUpTo(name, workflow.MaxSourceBytes) }
	flow, err := workflow.Load(filepath.ToSlash(path), read)
	if err != nil {
		return nil, clierr.Usage(err)
	}
	return flow, nil
}

func workflowCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check FILE",
		Short:   "Find unknown keys, stages, agents and references, without running anything",
		Example: examples("brood workflow check --config examples/review/brood.json5 examples/review/review.lobster"),
		Args:    oneArg("FILE"),
	}
	return offlineCommand(cmd, func(cfg *config.Config) (offlineAnswer, error) {
		flow, err := loadWorkflow(cmd.Flags().Arg(0))
		if err != nil {
			return offlineAnswer{}, err
		}
		warnings := neverNil(flow.Warnings)
		err = submit.CheckAgents(cfg, flow)
		if err != nil && cfg.Path != "" {
			return offlineAnswer{}, err
		}
		if err != nil {
			warnings = append(warnings, "its agents were not checked, as there is no config file")
		}
		var lines []string
		for _, warning := range warnings {
			lines = append(lines, "warning: "+warning)
		}
		lines = append(lines, flow.Name()+" is valid.")
		result := struct {
			Name     string   `json:"name"`
			Warnings []string `json:"warnings"`
		}{flow.Name(), warnings}
		return offlineAnswer{result, lines}, nil
	})
}

// workflowArgs hold --arg and --args-json.
type workflowArgs struct {
	pairs  []string
	object string
}

func workflowArgFlags(cmd *cobra.Command) *workflowArgs {
	a := &workflowArgs{}
	cmd.Flags().StringArrayVar(&a.pairs, "arg", nil, "an argument of the workflow, as `NAME=VALUE`")
	cmd.Flags().StringVar(&a.object, "args-json", "{}", "its arguments, as a JSON `object`")
	return a
}

// encode gives the arguments as one JSON object. A pair beats the same name in --args-json.
func (a *workflowArgs) encode() (string, error) {
	var args map[string]json.RawMessage
	err := json.Unmarshal([]byte(a.object), &args)
	if err != nil || args == nil {
		return "", clierr.Usagef("--args-json is not a JSON object")
	}
	for _, pair := range a.pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return "", clierr.Usagef("--arg %s needs the form NAME=VALUE", pair)
		}
		args[name], _ = json.Marshal(value) // a string cannot fail
	}
	encoded, err := json.Marshal(args)
	return string(encoded), err
}

// source reads a workflow file, and the files that it calls, to be run with these arguments.
func (a *workflowArgs) source(path string) (*broodv1.WorkflowSource, error) {
	args, err := a.encode()
	if err != nil {
		return nil, err
	}
	flow, err := loadWorkflow(path)
	if err != nil {
		return nil, err
	}
	flow.Source.Args = args
	return flow.Source, nil
}

func workflowRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a workflow and print its output",
		Long: `Run a workflow and print its output. Its commands run on a worker, in the agent's workspace.
On a terminal it asks you at each approval. Otherwise it stops there, and the run waits: see resume.
With --json it prints Lobster's envelope.`,
		Example: examples(`brood workflow run examples/review/review.lobster --arg task="Add a --version flag"`),
		Args:    oneArg("FILE"),
	}
	arguments := workflowArgFlags(cmd)
	options := startFlags(cmd)
	agent := cmd.Flags().String("agent", "",
		"the `id` of the agent whose workspace and budget it uses (default the default agent)")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		source, err := arguments.source(args[0])
		if err != nil {
			return r.printWorkflowError(err)
		}
		answer, err := r.patient.RunWorkflow(ctx, &broodv1.RunWorkflowRequest{
			User:           options.user,
			Source:         source,
			AgentId:        *agent,
			IdempotencyKey: options.idempotencyKey,
			Webhook:        options.webhook(),
			Budget:         options.budget(),
		})
		if err != nil {
			return r.printWorkflowError(startError(err))
		}
		if options.detach {
			return r.showStarted(ctx, answer.GetRun(), true)
		}
		return r.showWorkflow(ctx, cmd.InOrStdin(), answer.GetRun().GetId())
	})
}

func workflowResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Answer a workflow's approval or input, and follow it on",
		Example: examples(
			"brood workflow resume 5be0c1d2",
			`brood workflow resume 5be0c1d2 --response '{"region": "eu"}' --json`,
		),
		Args: oneArg("ID"),
	}
	denied := cmd.Flags().Bool("deny", false, "refuse, which cancels the workflow")
	response := cmd.Flags().String("response", "", "the `JSON` value for an input step")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		request := allowOnce(args[0], *response)
		if *denied {
			request.Decision = broodv1.Decision_DECISION_DENY
		}
		answer, err := r.patient.Decide(ctx, request)
		if err != nil {
			return r.printWorkflowError(err)
		}
		return r.showWorkflow(ctx, cmd.InOrStdin(), answer.GetRun().GetRootRunId())
	})
}
