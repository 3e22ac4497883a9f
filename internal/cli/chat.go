package cli

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/plan"
	"github.com/brood-agents/brood/internal/record"
)

func chatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk with an agent, a line at a time",
		Long: `Talk with an agent, a line at a time. Its replies appear as they are written.
Ctrl-C stops the run in progress. Ctrl-D, or Ctrl-C at the prompt, leaves; the session is kept.
/help lists the commands, such as /new, /status and /model.`,
		Example:           "  brood chat\n  brood chat --agent reviewer --session pr-41",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &broodv1.SendRequest{}
	conversationFlags(cmd, &request.AgentId, &request.SessionKey)
	f := finderFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c := newClient(cmd, f)
		defer c.disconnect()
		return c.chat(cmd.Context(), cmd.InOrStdin(), request)
	}
	return cmd
}

// chat goes on after a failed run if a person is typing, and otherwise ends with it.
func (c *client) chat(ctx context.Context, in io.Reader, request *broodv1.SendRequest) error {
	// Say that nothing is running before anything has been typed.
	if _, err := c.ListAgents(ctx, &broodv1.ListAgentsRequest{}); err != nil {
		return err
	}
	typing := isTerminal(in)
	if typing {
		fmt.Fprintln(c.log, "Ctrl-C stops a run. Ctrl-D leaves.")
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, plan.MaxTextBytes+len("\r\n"))
	for {
		if typing {
			fmt.Fprint(c.log, "\n> ")
		}
		if !lines.Scan() {
			break
		}
		if request.Text = record.Clean(strings.TrimPrefix(lines.Text(), "\uFEFF")); strings.TrimSpace(request.GetText()) == "" {
			continue
		}
		request.IdempotencyKey = rand.Text()
		if err := c.exchange(ctx, request); err != nil && !typing {
			return err
		} else if err != nil {
			_ = printText(c.log, describe(err))
		}
	}
	if typing {
		fmt.Fprintln(c.log)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return usagef("a line is longer than the limit of 1 MiB")
	}
	return lines.Err()
}

// exchange sends one message and streams its reply. The first Ctrl-C stops the run; a second ends the process.
func (c *client) exchange(ctx context.Context, request *broodv1.SendRequest) error {
	patient, release := signal.NotifyContext(ctx, os.Interrupt)
	defer release()
	context.AfterFunc(patient, release)
	// The send outlives Ctrl-C, since only its answer names the run to stop.
	sent, err := c.begin(ctx, request)
	if err != nil || sent == nil {
		return err
	}
	s := &stream{out: c.out, log: c.log, runID: sent.GetId(), changes: changeLog{}}
	run, err := c.watch(patient, sent, true, s.handle)
	s.endLine()
	if patient.Err() != nil {
		if _, err := insist(ctx, c, c.Cancel, &broodv1.CancelRequest{Id: s.runID}); err != nil {
			return err
		}
		return fmt.Errorf("stopped run %s", record.ShortID(s.runID))
	}
	if err != nil {
		return err
	}
	if run.GetState() == record.OK && !s.hasShown(run.GetReply()) {
		return printText(c.out, run.GetReply())
	}
	run.Partial = "" // it has been shown
	return failure(run)
}

// A stream prints one run's text as it is written, and what its children do.
type stream struct {
	out, log io.Writer
	runID    string
	changes  changeLog

	seq, attempt int32           // of the text being written; all before seq is printed
	shown        strings.Builder // of that text
	lastText     string          // of the latest reply that said something, with its pieces joined
	cutOff       bool            // that reply goes on in the next message
	midLine      bool
}

func (s *stream) handle(event *broodv1.WatchResponse) {
	if delta := event.GetDelta(); delta.GetRunId() == s.runID {
		s.delta(delta)
	}
	// A child that has been shown ended before any message that follows from its result.
	for _, run := range event.GetRuns() {
		if record.Ended(run) && s.changes[run.GetId()] != "" {
			s.change(run)
		}
	}
	for _, message := range event.GetMessages() {
		if message.GetRunId() == s.runID && message.GetRole() == record.Assistant && message.GetSeq() >= s.seq {
			s.message(message)
		}
	}
	for _, run := range event.GetRuns() {
		s.change(run)
	}
}

// change notes what a child does, and of the run itself only a wait that would otherwise look like a hang.
func (s *stream) change(run *broodv1.Run) {
	switch run.GetWaitReason() {
	case broodv1.WaitReason_WAIT_REASON_UNSPECIFIED, broodv1.WaitReason_WAIT_REASON_CHILDREN:
		if run.GetId() == s.runID {
			return
		}
	}
	var line strings.Builder
	if s.changes.print(&line, run); line.Len() > 0 {
		s.aside(line.String())
	}
}

// delta prints only what follows on from the text shown. The stored message fills any gap.
func (s *stream) delta(d *broodv1.TextDelta) {
	switch {
	case d.GetSeq() < s.seq, d.GetSeq() == s.seq && d.GetAttempt() < s.attempt:
		return
	// Deltas can overtake the stored message before them, which must be printed first.
	case d.GetSeq() > s.seq && s.shown.Len() > 0:
		return
	case d.GetAttempt() != s.attempt:
		s.restart()
	}
	s.attempt = d.GetAttempt()
	if int(d.GetOffset()) == s.shown.Len() {
		s.seq = d.GetSeq()
		s.write(d.GetText())
	}
}

func (s *stream) message(m *broodv1.Message) {
	text := outgoing.Clean(record.Text(m))
	if !strings.HasPrefix(text, s.shown.String()) && strings.TrimSpace(text) != strings.TrimSpace(s.shown.String()) {
		s.restart()
	}
	if rest, ok := strings.CutPrefix(text, s.shown.String()); ok {
		s.write(rest)
	}
	if s.cutOff {
		s.lastText = outgoing.Join(s.lastText, text)
	} else if text != "" {
		s.lastText = text
	}
	s.cutOff = m.GetCutOff()
	s.endLine()
	s.shown.Reset()
	s.seq, s.attempt = m.GetSeq()+1, 0
	for _, call := range record.Calls(m) {
		s.aside(cut(oneLine("→ "+call.GetName()+" "+call.GetArguments()), 76))
	}
}

// hasShown reports whether a run's reply has been printed, as far as it says anything.
func (s *stream) hasShown(reply string) bool {
	return outgoing.SaysNothing(reply) || strings.TrimSpace(reply) == strings.TrimSpace(s.lastText)
}

func (s *stream) restart() {
	if s.shown.Len() > 0 {
		s.endLine()
		s.aside("(the model starts this reply again)")
		s.shown.Reset()
	}
}

func (s *stream) write(text string) {
	s.shown.WriteString(text)
	if text = printable(text); text != "" {
		fmt.Fprint(s.out, text)
		s.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (s *stream) endLine() {
	if s.midLine {
		fmt.Fprintln(s.out)
		s.midLine = false
	}
}

func (s *stream) aside(text string) {
	text = indent(text)
	if isTerminal(s.out) {
		s.endLine()
	}
	if isTerminal(s.log) {
		text = faint.paint(text)
	}
	fmt.Fprintln(s.log, text)
}
