package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/plan"
	"github.com/brood-agents/brood/internal/record"
)

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send TEXT",
		Short: "Send an agent a message and print its reply",
		Long: `Send an agent a message and print its reply. A TEXT of - reads standard input.
Progress goes to standard error. Ctrl-C, or a restart of the server, does not stop the run.`,
		Example: `  brood send "Compare three Go routers, with one sub-agent for each"
  git diff | brood send --agent reviewer --session pr-41 --max-cost 0.50 -`,
		Args: needs("TEXT", -1),
	}
	request := &broodv1.SendRequest{}
	conversationFlags(cmd, &request.AgentId, &request.SessionKey)
	cmd.Flags().StringVar(&request.Label, "label", "", "a `name` for the run in lists")
	s := startFlags(cmd)
	s.treeFlags(cmd)
	return clientCommand(cmd, func(ctx context.Context, c *client, args []string) (err error) {
		if request.Text, err = readText(ctx, cmd, args); err != nil {
			return err
		}
		request.IdempotencyKey, request.Webhook, request.Budget = s.idempotencyKey(), s.webhook(), s.budget()
		answer, err := insist(ctx, c, c.Send, request)
		return s.finish(ctx, c, answer.GetRun(), err)
	})
}

func spawnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "spawn TASK",
		Short: "Start a sub-agent and print its result",
		Long: `Start a sub-agent in a session of its own and print its result. A TASK of - reads standard input.
With --parent, that live run gets the result too.`,
		Example: `  brood spawn --label summary --timeout 2m "Summarise notes.md"
  brood spawn --detach --parent 3f9a1c07 "Check the figures too"`,
		Args: needs("TASK", -1),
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
	flags.StringVar(&request.Runtime, "runtime", "", "the `kind`: subagent, or acp for the outside agent that --agent names")
	flags.StringVar(&request.Cwd, "cwd", "", "the `folder` on the worker that an outside agent works in")
	flags.StringSliceVar(&request.Tools, "tools", nil, "allow only these `tools`")
	timeout := flags.Duration("timeout", 0, "end the run after this long; 0 is no limit (default the config's)")
	s := startFlags(cmd)
	s.treeFlags(cmd)
	return clientCommand(cmd, func(ctx context.Context, c *client, args []string) (err error) {
		if *timeout < 0 || *timeout > math.MaxInt32*time.Second {
			return usagef("--timeout %s is out of range", *timeout)
		}
		if flags.Changed("timeout") {
			request.RunTimeoutSeconds = proto.Int32(int32(math.Ceil(timeout.Seconds())))
		}
		if request.Task, err = readText(ctx, cmd, args); err != nil {
			return err
		}
		request.IdempotencyKey, request.Webhook, request.Budget = s.idempotencyKey(), s.webhook(), s.budget()
		answer, err := insist(ctx, c, c.Spawn, request)
		return s.finish(ctx, c, answer.GetRun(), err)
	})
}

func conversationFlags(cmd *cobra.Command, agent, session *string) {
	cmd.Flags().StringVar(agent, "agent", "", "the agent's `id` (default the config's default agent)")
	cmd.Flags().StringVar(session, "session", "", "the conversation: any short name, or a full session `key`")
}

// A start holds the flags of a command that starts a run.
type start struct {
	detach          bool
	key, webhookURL string
	maxCost         float64
}

func startFlags(cmd *cobra.Command) *start {
	s := &start{}
	cmd.Flags().BoolVar(&s.detach, "detach", false, "print the run's id and do not wait")
	return s
}

func (s *start) treeFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.key, "idempotency-key", "", "the same `key` gives the same run, however often it is sent")
	cmd.Flags().StringVar(&s.webhookURL, "webhook", "", "post the ended run to this `URL`, signed with the API token")
	cmd.Flags().Float64Var(&s.maxCost, "max-cost", 0, "the most `dollars` that the run and all below it may spend")
}

func (s *start) idempotencyKey() string {
	s.key = cmp.Or(s.key, rand.Text())
	return s.key
}

func (s *start) webhook() *broodv1.Webhook {
	if s.webhookURL == "" {
		return nil
	}
	return &broodv1.Webhook{Url: s.webhookURL}
}

func (s *start) budget() *broodv1.Budget {
	if s.maxCost == 0 {
		return nil
	}
	return &broodv1.Budget{MaxCostUsd: s.maxCost}
}

// finish takes the answer to the request that starts a run, and sees the run through.
func (s *start) finish(ctx context.Context, c *client, run *broodv1.Run, err error) error {
	if err != nil {
		if c.seen && (ctx.Err() != nil || status.Code(err) == codes.Unavailable) {
			advice := "repeat the command"
			if s.key != "" { // a retry needs none
				advice += " with --idempotency-key " + s.key
			}
			return fmt.Errorf("%s; the run may have been accepted, so %s", describe(err), advice)
		}
		return err
	}
	id := record.ShortID(run.GetId())
	if s.detach {
		return c.report(&broodv1.GetRunResponse{Run: run}, "%s", id)
	}
	if run, err = c.follow(ctx, run, c.log); err != nil {
		return fmt.Errorf("%s; run %s was not stopped: see `brood tree %[2]s` or `brood stop %[2]s`", describe(err), id)
	}
	if isTerminal(c.log) && isTerminal(c.out) {
		fmt.Fprintln(c.log)
	}
	if c.json || run.GetState() == record.OK {
		err = c.report(&broodv1.GetRunResponse{Run: run}, "%s", run.GetReply())
	}
	return cmp.Or(failure(run), err)
}

// failure is nil for a run that ended OK.
func failure(run *broodv1.Run) error {
	if run.GetState() == record.OK {
		return nil
	}
	text := fmt.Sprintf("run %s ended (%s): %s", record.ShortID(run.GetId()), record.Word(run.GetState()), run.GetError())
	if run.GetPartial() != "" {
		text += "\nIts last text:\n" + indent(run.GetPartial())
	}
	return errors.New(text)
}

// readText joins the words, or reads standard input if there is only a dash.
func readText(ctx context.Context, cmd *cobra.Command, words []string) (string, error) {
	text := strings.Join(words, " ")
	if text == "-" {
		var data []byte
		read := make(chan error, 1)
		go func() {
			var err error
			data, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), plan.MaxTextBytes+1))
			read <- err
		}()
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case err := <-read:
			if err != nil {
				return "", fmt.Errorf("read standard input: %w", err)
			}
		}
		text = string(data)
	}
	if len(text) > plan.MaxTextBytes {
		return "", usagef("the text is longer than the limit of 1 MiB")
	}
	if text = record.Clean(strings.TrimPrefix(text, "\uFEFF")); strings.TrimSpace(text) == "" {
		return "", usagef("the text is empty")
	}
	return text, nil
}
