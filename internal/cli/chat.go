package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

func chatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk with an agent, a line at a time",
		Long: `Talk with an agent, a line at a time. Its replies appear as they are written.
Ctrl-C stops the run in progress. Ctrl-D, or Ctrl-C at the prompt, leaves; the session is kept.
/help lists the commands, such as /new, /status and /model.`,
		Example:           examples("brood chat", "brood chat --agent reviewer --session pr-41"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c := &conversation{}
	conversationFlags(cmd, &c.agentID, &c.sessionKey)
	finder := serverFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c.remote = newRemote(newPrinter(cmd, false), finder())
		defer c.patient.Close()
		return c.run(cmd.Context(), cmd.InOrStdin())
	}
	return cmd
}

type conversation struct {
	*remote
	agentID, sessionKey string
}

// run goes on after a failed run if a person is typing, and otherwise ends with it.
func (c *conversation) run(ctx context.Context, in io.Reader) error {
	// Say that nothing is running before anything has been typed.
	_, err := c.once.ListAgents(ctx, &broodv1.ListAgentsRequest{})
	if err != nil {
		return err
	}
	typing := terminal.IsTerminal(in)
	if typing {
		c.note("Ctrl-C stops a run. Ctrl-D leaves.")
	}
	lines := newLineReader(in)
	if typing {
		c.keyboard = lines
		defer fmt.Fprintln(c.log)
	}
	for {
		if typing {
			fmt.Fprint(c.log, "\n> ")
		}
		text, err := lines.next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if strings.TrimSpace(text) == "" {
			continue
		}
		err = c.exchange(ctx, text)
		if err != nil && !typing {
			return err
		}
		if err != nil {
			c.note(clierr.Describe(err))
		}
	}
}

// exchange sends one message and streams its reply. The first Ctrl-C stops the run; a second ends the process.
func (c *conversation) exchange(ctx context.Context, text string) error {
	untilInterrupt, restoreSignal := signal.NotifyContext(ctx, os.Interrupt)
	defer restoreSignal()
	context.AfterFunc(untilInterrupt, restoreSignal)
	// The send outlives Ctrl-C, since only its answer names the run to stop.
	started, err := c.send(ctx, text)
	if err != nil || started == nil {
		return err
	}
	reply := runview.NewReplyPrinter(c.out, c.log, started.GetId())
	watch := &broodv1.WatchRequest{Id: started.GetId(), Messages: true}
	run, err := c.followAndAnswer(untilInterrupt, func(pauses func(*broodv1.Run) bool) (*broodv1.Run, error) {
		defer reply.EndLine()
		return runview.Watch(untilInterrupt, c.patient, watch, reply.Handle, pauses)
	})
	if untilInterrupt.Err() != nil {
		_, err := c.patient.Cancel(ctx, &broodv1.CancelRequest{Id: started.GetId()})
		if err != nil {
			return err
		}
		return fmt.Errorf("stopped run %s", record.ShortID(started.GetId()))
	}
	if err != nil {
		return err
	}
	if run.GetState() == record.OK && !reply.HasPrinted(run.GetReply()) {
		return terminal.PrintText(c.out, run.GetReply())
	}
	run.Partial = "" // it has been shown
	return runview.Failure(run)
}

// send carries a line out as a command if it is one, and else as a message. It returns the run that starts, if any.
func (c *conversation) send(ctx context.Context, text string) (*broodv1.Run, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "/") {
		command := &broodv1.RunCommandRequest{Text: text, AgentId: c.agentID, SessionKey: c.sessionKey}
		answer, err := c.patient.RunCommand(ctx, command)
		if err != nil || answer.GetRun() != nil {
			return answer.GetRun(), err
		}
		if answer.GetKnown() {
			return nil, terminal.PrintText(c.out, answer.GetText())
		}
	}
	sent, err := c.patient.Send(ctx, &broodv1.SendRequest{
		Text: text, AgentId: c.agentID, SessionKey: c.sessionKey, AskUser: c.keyboard != nil,
	})
	return sent.GetRun(), err
}
