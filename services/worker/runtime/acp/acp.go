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

// silenceCheckEvery is how soon an agent that has fallen silent is noticed.
const silenceCheckEvery = 500 * time.Millisecond

// New returns the runtime for one turn.
func New(turn runtime.Turn) *Runtime { return &Runtime{turn: turn} }

// A Runtime lasts one turn.
type Runtime struct {
	turn runtime.Turn

	agent       *process
	session     *storev1.AcpSession
	seesImages  bool
	sent        int32     // the agent has been given the messages below this seq
	interrupted bool      // an earlier turn or run may have worked on them
	prompt      *prompt   // nil between prompts
	heard       time.Time // when the agent last gave a sign of life
	output      int       // bytes so far
}

// A prompt is one that the agent is working on.
type prompt struct {
	done      <-chan answer[sdk.PromptResponse]
	cancelled <-chan struct{} // nil unless it has been told to end
	asking    *question
	calls     map[sdk.ToolCallId]*call // under way
	activity  string
	// reply is the latest text that no tool call breaks.
	reply     strings.Builder
	afterCall bool
}

// Close cancels a prompt that is under way, and ends the process.
func (d *Runtime) Close() {
	if d.agent == nil {
		return
	}
	d.agent.ignore()
	if d.prompt != nil {
		d.agent.cancel(d.session.GetId())
		select {
		case <-d.prompt.done:
		case <-time.After(grace):
		}
	}
	d.agent.stop()
}

// A move is one step as it is put together.
type move struct {
	*Runtime
	ctx        context.Context
	env        *tools.Env
	transcript []*broodv1.Message
	step       *busv1.Step
	text       strings.Builder
	calls      []*broodv1.Part
}

// Step does the work of one step. It returns nil if ctx ended first.
func (d *Runtime) Step(ctx context.Context, env *tools.Env, transcript []*broodv1.Message) *busv1.Step {
	// The process cannot move to another worker, so a draining one keeps the turn.
	m := &move{Runtime: d, ctx: ctx, env: env, transcript: transcript, step: &busv1.Step{Next: &busv1.Step_Stay{Stay: true}}}
	rec := env.Record
	if err := submit.CheckACP(env.Config, env.Agent, rec.GetRun(), rec.GetSpec()); err != nil {
		m.fail(broodv1.EndReason_END_REASON_CONFIG, err.Error())
	} else if rec.GetShortOf() != "" {
		m.fail(broodv1.EndReason_END_REASON_BUDGET, rec.GetShortOf()+" is spent")
	} else if err := m.advance(); err != nil && ctx.Err() != nil {
		return nil
	} else if err != nil {
		m.fail(broodv1.EndReason_END_REASON_RUNTIME, "the outside agent "+m.name()+": "+err.Error())
	}
	m.writeMessage()
	return m.step
}

func (m *move) name() string { return m.env.Record.GetSpec().GetAcp().GetName() }

// clean makes the agent's text fit to store.
func (m *move) clean(text string) string { return record.Clean(m.env.Mask(text)) }

func (m *move) fail(reason broodv1.EndReason, message string) {
	m.abandonCalls()
	m.step.Next = &busv1.Step_Fail{Fail: &busv1.Fail{Reason: reason, Message: record.Clip(m.clean(message), 8<<10)}}
}

func (m *move) advance() error {
	opened := m.agent == nil
	if opened {
		if err := m.open(); err != nil {
			return err
		}
	}
	switch news, checkpoint := m.unsent(), m.env.Record.GetCheckpoint(); {
	case m.prompt == nil && len(news) == 0:
		m.finish(m.name() + " is ready.")
		return nil
	case opened || !checkpoint.GetPrompted():
		// This is committed before the prompt is sent, so that the next worker knows of both.
		m.step.RuntimeState = &storev1.RuntimeState{Acp: m.session}
		m.step.Checkpoint = &storev1.Checkpoint{Prompted: true, Answered: checkpoint.GetAnswered()}
		return nil
	case m.prompt == nil:
		m.sendPrompt(news)
	case len(news) > 0 && m.prompt.cancelled == nil: // the protocol has no way to add to a prompt
		m.prompt.cancelled = m.agent.cancel(m.session.GetId())
		m.withdrawQuestion()
		return nil
	}
	if err := m.passOnDecision(); err != nil {
		return err
	}
	if err := m.listen(); err != nil || m.prompt == nil {
		return err
	}
	m.step.Activity = m.prompt.activity
	m.keepAsking()
	return nil
}

// listen follows the agent until there is something to commit or to read.
func (m *move) listen() error {
	stream, end := m.turn.StreamText()
	defer end()
	tick := time.NewTicker(silenceCheckEvery)
	defer tick.Stop()
	for p, enough := m.prompt, false; !enough; {
		questions := m.agent.questions
		if p.asking != nil { // a run has one approval at a time
			questions, m.heard = nil, time.Now()
		}
		select {
		case update := <-m.agent.updates:
			m.heard, enough = time.Now(), m.note(update, stream)
			if m.output > maxOutputBytes {
				return fmt.Errorf("its output has passed %d MiB", maxOutputBytes>>20)
			}
		case q := <-questions:
			m.heard, enough = time.Now(), m.consider(q)
		case got := <-p.done:
			return m.conclude(got)
		case <-tick.C:
			if limit := m.env.Config.ACP.IdleTimeout; p.asking == nil && time.Since(m.heard) > limit {
				return fmt.Errorf("silent for %s (acp.idleTimeoutSeconds)", limit)
			}
		case <-m.turn.News():
			enough = true
		case <-m.ctx.Done():
			return m.ctx.Err()
		}
	}
	return nil
}

// conclude takes the answer to the prompt, which alone says that the work is done.
func (m *move) conclude(got answer[sdk.PromptResponse]) error {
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
	switch reply := strings.TrimSpace(m.clean(p.reply.String())); {
	case got.err != nil:
		return m.agent.explain(sdk.AgentMethodSessionPrompt, got.err)
	case got.value.StopReason != sdk.StopReasonEndTurn:
		m.fail(broodv1.EndReason_END_REASON_CUT_SHORT, fmt.Sprintf("the outside agent %s stopped early: %s", m.name(), got.value.StopReason))
	case reply == "":
		m.fail(broodv1.EndReason_END_REASON_EMPTY_REPLY, "the outside agent "+m.name()+" gave no text")
	default:
		m.finish(reply)
	}
	return nil
}

func (m *move) finish(reply string) {
	reader := outgoing.Reader{Scheduled: m.env.Record.GetSpec().GetScheduled()}
	m.step.Checkpoint = &storev1.Checkpoint{Answered: m.sent}
	m.step.Next = &busv1.Step_Finish{Finish: reader.Finish(reply)}
}
