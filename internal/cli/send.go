package cli

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/terminal"
)

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send TEXT",
		Short: "Send an agent a message and print its reply",
		Long: `Send an agent a message and print its reply. A TEXT of - reads standard input.
Progress goes to standard error. Ctrl-C, or a restart of the server, does not stop the run.`,
		Example: examples(
			`brood send "Compare three Go routers, with one sub-agent for each"`,
			`brood send --attach lease.pdf "When does this end?"`,
			"git diff | brood send --agent reviewer --session pr-41 --max-cost 0.50 -",
		),
		Args: atLeastArgs(1, "TEXT"),
	}
	request := &broodv1.SendRequest{}
	conversationFlags(cmd, &request.AgentId, &request.SessionKey)
	cmd.Flags().StringVar(&request.Label, "label", "", "a `name` for the run in lists")
	cmd.Flags().StringVar(&request.Model, "model", "", "the `provider/model`, or an alias")
	cmd.Flags().StringToStringVar(&request.Metadata, "metadata", nil, "`key=value` pairs to keep with the run")
	readAttachments := attachFlag(cmd)
	readSchema := schemaFlag(cmd)
	options := startFlags(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		text, err := readText(ctx, cmd, args)
		if err != nil {
			return err
		}
		request.OutputSchemaJson, err = readSchema()
		if err != nil {
			return err
		}
		request.Attachments, err = readAttachments()
		if err != nil {
			return err
		}
		if terminal.IsTerminal(cmd.InOrStdin()) && terminal.IsTerminal(r.log) && !options.detach {
			r.keyboard = newLineReader(cmd.InOrStdin())
		}
		request.AskUser = r.keyboard != nil
		request.Text = text
		request.IdempotencyKey = options.idempotencyKey
		request.User = options.user
		request.Webhook = options.webhook()
		request.Budget = options.budget()
		answer, err := r.patient.Send(ctx, request)
		if err != nil {
			return startError(err)
		}
		return r.showStarted(ctx, answer.GetRun(), options.detach)
	})
}

func spawnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "spawn TASK",
		Short: "Start a sub-agent and print its result",
		Long: `Start a sub-agent in a session of its own and print its result. A TASK of - reads standard input.
With --parent, that live run gets the result too.`,
		Example: examples(
			`brood spawn --label summary --timeout 2m "Summarise notes.md"`,
			`brood spawn --detach --parent 3f9a1c07 "Check the figures too"`,
		),
		Args: atLeastArgs(1, "TASK"),
	}
	request := &broodv1.SpawnRequest{}
	flags := cmd.Flags()
	flags.StringVar(&request.AgentId, "agent", "", "the agent's `id` (default the parent's, else the default agent)")
	flags.StringVar(&request.Label, "label", "", "a `name` for the run in lists")
	flags.StringVar(&request.Model, "model", "", "the `provider/model`, or an alias")
	flags.StringVar(&request.Thinking, "thinking", "", "the `level` of reasoning, such as off, low or high")
	flags.StringVar(&request.ParentRunId, "parent", "", "the live `run` that gets the result")
	flags.StringVar(&request.Context, "context", "", "the `mode`: isolated, or fork to copy the parent's transcript")
	flags.StringVar(&request.Cleanup, "cleanup", "", "the `mode`: keep, or delete to remove the transcript at the end")
	flags.StringVar(&request.Runtime, "runtime", "",
		"the `kind`: subagent, or acp for the outside agent that --agent names")
	flags.StringVar(&request.Cwd, "cwd", "", "the `folder` in the workspace that it works in")
	flags.StringVar(&request.Workspace, "workspace", "", "the `mode`: shared, or copy to work in a copy of the folder")
	flags.StringSliceVar(&request.Tools, "tools", nil, "allow only these `tools`")
	timeout := flags.Duration("timeout", 0, "end the run after this long; 0 is no limit (default the config's)")
	readAttachments := attachFlag(cmd)
	readSchema := schemaFlag(cmd)
	options := startFlags(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *timeout < 0 || *timeout > math.MaxInt32*time.Second {
			return clierr.Usagef("--timeout %s is out of range", *timeout)
		}
		if flags.Changed("timeout") {
			request.RunTimeoutSeconds = new(int32(math.Ceil(timeout.Seconds())))
		}
		task, err := readText(ctx, cmd, args)
		if err != nil {
			return err
		}
		request.OutputSchemaJson, err = readSchema()
		if err != nil {
			return err
		}
		request.Attachments, err = readAttachments()
		if err != nil {
			return err
		}
		request.Task = task
		request.IdempotencyKey = options.idempotencyKey
		request.User = options.user
		request.Webhook = options.webhook()
		request.Budget = options.budget()
		answer, err := r.patient.Spawn(ctx, request)
		if err != nil {
			return startError(err)
		}
		return r.showStarted(ctx, answer.GetRun(), options.detach)
	})
}
