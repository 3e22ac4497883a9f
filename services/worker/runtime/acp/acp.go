// Package acp runs an outside agent, over the Agent Client Protocol, as the
// steps of an ordinary run. The agent's process lives for one turn.
package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	// silenceCheckEvery is how soon an agent that has fallen silent is noticed.
	silenceCheckEvery = 500 * time.Millisecond
	maxErrorBytes     = 8 << 10
)

// New returns the runtime for one turn.
func New(turn runtime.Turn) *Runtime { return &Runtime{turn: turn} }

// A Runtime lasts one turn.
type Runtime struct {
	turn runtime.Turn

	agent       *process
	session     *storev1.AcpSession
	seesImages  bool
	authMethods []string  // the ids of those that it offers
	sent        int32     // the agent has been given the messages below this seq
	interrupted bool      // an earlier turn or run may have worked on them
	prompt      *prompt   // nil between prompts
	heardAt     time.Time // when the agent last gave a sign of life
	outputBytes int
	files       tools.FileWatch // since the prompt was sent
}

// A prompt is one that the agent is working on.
type prompt struct {
	done      <-chan answer[sdk.PromptResponse]
	cancelled <-chan struct{} // nil unless it has been told to end
	asking    *question
	calls     map[sdk.ToolCallId]*call // under way
	activity  string
	// sentAt is when the prompt was sent, and firstUpdateAt when the agent first showed work on it.
	sentAt, firstUpdateAt time.Time
	// reply is the latest text that no tool call breaks.
	reply     strings.Builder
	afterCall bool
}

// Close cancels a prompt that is under way, and ends the process.
func (r *Runtime) Close() {
	if r.agent == nil {
		return
	}
	r.agent.ignore()
	if r.prompt != nil {
		r.agent.cancel(r.session.GetId())
		select {
		case <-r.prompt.done:
		case <-time.After(grace):
		}
	}
	r.agent.stop()
}

// A stepMaker puts one step together.
type stepMaker struct {
	*Runtime
	ctx        context.Context
	env        *tools.Env
	transcript []*broodv1.Message
	step       *busv1.Step
	text       strings.Builder
	calls      []*broodv1.Part
}

// Step does the work of one step. It returns nil if ctx ended first.
func (r *Runtime) Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step {
	if note := runtime.RepairNote(env.Record.GetCheckpoint()); note != nil {
		note.Next = &busv1.Step_Stay{Stay: true}
		return note
	}
	m := &stepMaker{Runtime: r, ctx: ctx, env: env, transcript: transcript}
	// The process cannot move to another worker, so a draining one keeps the turn.
	m.step = &busv1.Step{Next: &busv1.Step_Stay{Stay: true}}
	rec := env.Record
	err := submit.CheckACP(env.Config, env.Agent, rec.GetRun(), rec.GetSpec())
	switch {
	case err != nil:
		m.fail(broodv1.EndReason_END_REASON_CONFIG, "%v", err)
	case rec.GetShortOf() != "":
		m.fail(broodv1.EndReason_END_REASON_BUDGET, "%s is spent", rec.GetShortOf())
	default:
		err = m.advance()
		if err != nil && ctx.Err() != nil {
			return nil
		}
		if err != nil {
			m.fail(broodv1.EndReason_END_REASON_RUNTIME, "the outside agent %s: %v", m.name(), err)
		}
	}
	m.writeMessage()
	return m.step
}

func (m *stepMaker) name() string { return m.env.Record.GetSpec().GetAcp().GetName() }

// clean makes the agent's text fit to store.
func (m *stepMaker) clean(text string) string { return record.Clean(m.env.Mask(text)) }

func (m *stepMaker) fail(reason broodv1.EndReason, format string, args ...any) {
	m.abandonCalls()
	message := m.clean(fmt.Sprintf(format, args...))
	runtime.Fail(m.step, reason, "%s", record.Clip(message, maxErrorBytes))
}

func (m *stepMaker) advance() error {
	opened := m.agent == nil
	if opened {
		ready, err := m.env.EnterFolder(m.ctx, m.step, true)
		if !ready {
			return err
		}
		err = m.open()
		if err != nil {
			return err
		}
	}
	news := runtime.MessagesFrom(m.transcript, m.sent)
	checkpoint := m.env.Record.GetCheckpoint()
	switch {
	case m.prompt == nil && len(news) == 0:
		m.finish(m.name() + " is ready.")
		return nil
	case opened || !checkpoint.GetPrompted():
		// This is committed before the prompt is sent, so that the next worker knows of both.
		m.step.RuntimeState = &storev1.RuntimeState{Acp: m.session}
		m.step.Checkpoint = &storev1.Checkpoint{
			Prompted: true, Answered: checkpoint.GetAnswered(), Repairs: checkpoint.GetRepairs(),
		}
		return nil
	case m.prompt == nil:
		m.files = tools.WatchFiles()
		m.sendPrompt(news)
	case len(news) > 0 && m.prompt.cancelled == nil: // the protocol has no way to add to a prompt
		m.prompt.cancelled = m.agent.cancel(m.session.GetId())
		m.withdrawQuestion()
		return nil
	}
	err := m.passOnDecision()
	if err != nil {
		return err
	}
	err = m.listen()
	if err != nil || m.prompt == nil {
		m.step.FileChanges = m.files.Changes(m.ctx, m.env)
		return err
	}
	m.step.Activity = m.prompt.activity
	m.keepAsking()
	return nil
}

// listen follows the agent until there is something to commit or to read.
func (m *stepMaker) listen() error {
	stream, end := m.turn.StreamText()
	defer end()
	silenceCheck := time.NewTicker(silenceCheckEvery)
	defer silenceCheck.Stop()
	p := m.prompt
	for commit := false; !commit; {
		questions := m.agent.questions
		if p.asking != nil {
			questions = nil        // a run has one approval at a time
			m.heardAt = time.Now() // and the wait for it is not the agent's silence
		}
		select {
		case update := <-m.agent.updates:
			m.heardAt = time.Now()
			commit = m.takeUpdate(update, stream)
			if m.outputBytes > maxOutputBytes {
				return fmt.Errorf("its output has passed %d MiB", maxOutputBytes>>20)
			}
		case q := <-questions:
			m.heardAt = time.Now()
			commit = m.consider(q)
		case got := <-p.done:
			return m.conclude(got)
		case <-silenceCheck.C:
			if limit := m.env.Config.ACP.IdleTimeout; p.asking == nil && time.Since(m.heardAt) > limit {
				return fmt.Errorf("silent for %s (acp.idleTimeoutSeconds)", limit)
			}
		case <-m.turn.News():
			commit = true
		case <-m.ctx.Done():
			return m.ctx.Err()
		}
	}
	return nil
}

// conclude takes the answer to the prompt, which alone says that the work is done.
func (m *stepMaker) conclude(got answer[sdk.PromptResponse]) error {
	p := m.prompt
	m.withdrawQuestion()
	m.abandonCalls()
	m.countTokens(got.value.Usage)
	m.prompt = nil
	if p.cancelled != nil {
		select {
		case <-p.cancelled: // so that it cannot hit the next prompt
			return nil
		case <-time.After(grace):
			return errors.New("it has stopped reading")
		}
	}
	reply := strings.TrimSpace(m.clean(p.reply.String()))
	switch {
	case got.err != nil:
		return m.agent.explain(sdk.AgentMethodSessionPrompt, got.err)
	case got.value.StopReason != sdk.StopReasonEndTurn:
		m.fail(broodv1.EndReason_END_REASON_CUT_SHORT,
			"the outside agent %s stopped early: %s", m.name(), got.value.StopReason)
	case reply == "":
		m.fail(broodv1.EndReason_END_REASON_EMPTY_REPLY, "the outside agent %s gave no text", m.name())
	case m.env.Record.GetSpec().GetOutputSchema() != "":
		m.step.Checkpoint = &storev1.Checkpoint{Answered: m.sent, Repairs: m.env.Record.GetCheckpoint().GetRepairs()}
		runtime.FinishWithOutput(m.step, m.turn.State(), reply)
	default:
		m.finish(reply)
	}
	return nil
}

func (m *stepMaker) finish(reply string) {
	reader := outgoing.Reader{Scheduled: m.env.Record.GetSpec().GetScheduled()}
	m.step.Checkpoint = &storev1.Checkpoint{Answered: m.sent}
	m.step.Next = &busv1.Step_Finish{Finish: reader.Finish(reply)}
}
