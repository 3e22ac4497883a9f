package worker

import (
	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/prompt"
	"github.com/brood-agents/brood/services/worker/window"
)

// think makes the next step of a run that has no open call: a note that the model
// must read first, a summary if the conversation needs one, or else a reply.
func (t *turn) think(s *setup) *busv1.Step {
	cut := unfinishedReply(t.transcript.messages, t.rec.GetRun())
	step := t.noteFirst(s, cut)
	if step == nil {
		step = t.askModel(s, cut)
	}
	if step.GetFail() != nil { // a chat gets a reply as far as it came
		step.Say = t.aside(s, cut.text)
	}
	return step
}

// noteFirst returns the step that writes a note for the model, or nil if none is due.
func (t *turn) noteFirst(s *setup, cut cutReply) *busv1.Step {
	if t.rec.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_COMPACT {
		return nil
	}
	if cut.needsNote {
		return askForTheRest(s, cut)
	}
	if step := stopRepeating(t.transcript.messages); step != nil {
		return step
	}
	return t.noteLimits(s)
}

// noteLimits tells a run of limits that are its own, which a system prompt that others share cannot hold.
func (t *turn) noteLimits(s *setup) *busv1.Step {
	messages := t.transcript.messages
	if len(messages) == 0 || t.rec.GetRun().GetUsage().GetModelCalls() > 0 {
		return nil
	}
	if last := messages[len(messages)-1]; last.GetRole() != record.User || !t.owns(last) {
		return nil
	}
	text := prompt.OwnLimits(s.Env)
	if text == "" {
		return nil
	}
	return &busv1.Step{Message: record.NewNote(&broodv1.Note{Kind: record.NoteLimits}, text)}
}

// owns reports whether this run wrote a message, or read it from its inbox.
func (t *turn) owns(m *broodv1.Message) bool { return m.GetRunId() == t.rec.GetRun().GetId() }

// askModel makes the step for one model call.
func (t *turn) askModel(s *setup, cut cutReply) *busv1.Step {
	if limit := s.Agent.Budget.MaxSteps; limit > 0 && int(t.rec.GetRun().GetUsage().GetModelCalls()) >= limit {
		return fail(&busv1.Step{}, broodv1.EndReason_END_REASON_BUDGET,
			"the run's budget of %d model calls (maxSteps) is spent", limit)
	}
	s.Model = fitted(s.Model, t.fitting(s))
	preamble := t.preamble(s)
	if t.fitting(s).GetProbe() == storev1.ProbeState_PROBE_STATE_DUE {
		return t.probe(s, preamble)
	}
	view := t.view(s, preamble.Size())
	if step, needed := t.compact(s, view, cut); needed {
		return step
	}
	view.Trim(t.limit(s))
	thinking := s.thinking()
	if t.rec.GetCheckpoint().GetThinkLess() {
		thinking = config.ThinkingMinimal
	}
	deltas := t.newDeltas()
	step, reply := t.call(s, view, model.Request{
		Model: s.Model, Preamble: preamble, Messages: view.Messages(), Thinking: thinking,
		Seq: t.state.GetSession().GetLength(), OnText: deltas.add,
	})
	deltas.close()
	if reply == nil {
		return step
	}
	return t.takeReply(s, step, reply, cut)
}

// view is the transcript as the run's model sees it.
func (t *turn) view(s *setup, preambleBytes int) *window.View {
	options := window.Options{PreambleBytes: preambleBytes, Model: s.Model.Ref(), LeftOut: t.fitting(s).GetLeftOut()}
	if s.Agent.Prompt.Mode != config.PromptNone {
		options.Zone = s.Agent.Zone()
	}
	return window.Of(t.transcript.messages, options)
}
