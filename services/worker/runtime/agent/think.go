package agent

import (
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
	"github.com/brood-agents/brood/services/worker/prompt"
	"github.com/brood-agents/brood/services/worker/runtime"
)

// think makes the next step of a run that has no open call: a note that the model
// must read first, a summary if the conversation needs one, or else a reply.
func (s *stepMaker) think() *busv1.Step {
	cut := unfinishedReply(s.transcript, s.Record.GetRun())
	step := s.noteFirst(cut)
	if step == nil {
		step = s.askModel(cut)
	}
	if step.GetFail() != nil { // a chat gets a reply as far as it came
		step.Say = s.aside(cut.text)
	}
	return step
}

// noteFirst returns the step that writes a note for the model, or nil if none is due.
func (s *stepMaker) noteFirst(cut cutReply) *busv1.Step {
	if s.Record.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_COMPACT {
		return nil
	}
	if cut.needsNote {
		return s.askForTheRest(cut)
	}
	if step := runtime.RepairNote(s.Record.GetCheckpoint()); step != nil {
		return step
	}
	if step := stopRepeating(s.transcript); step != nil {
		return step
	}
	open := s.detour()
	if note := s.noteExchange(open); note != nil {
		return &busv1.Step{Message: note}
	}
	if open.isOvertaken {
		return &busv1.Step{Message: open.end()}
	}
	return s.noteLimits()
}

// noteLimits tells a run of limits that are its own, and a fork of its role,
// which a system prompt that others share cannot hold.
func (s *stepMaker) noteLimits() *busv1.Step {
	messages := s.transcript
	if len(messages) == 0 || s.Record.GetRun().GetUsage().GetModelCalls() > 0 {
		return nil
	}
	if last := messages[len(messages)-1]; last.GetRole() != record.User || !s.owns(last) {
		return nil
	}
	text := prompt.OwnLimits(s.Env)
	if env, shown := s.shown(); env != s.Env {
		text = strings.TrimSpace(prompt.ForkRole(s.Env, namesOf(s.offered), namesOf(shown)) + "\n" + text)
	}
	if text == "" {
		return nil
	}
	return &busv1.Step{Message: record.NewNote(&broodv1.Note{Kind: record.NoteLimits}, text)}
}

// owns reports whether this run wrote a message, or read it from its inbox.
func (s *stepMaker) owns(m *broodv1.Message) bool { return m.GetRunId() == s.Record.GetRun().GetId() }

// askModel makes the step for one model call.
func (s *stepMaker) askModel(cut cutReply) *busv1.Step {
	replies := s.Record.GetRun().GetUsage().GetModelCalls() - s.Record.GetKeepAliveCalls()
	if limit := s.Agent.Budget.MaxSteps; limit > 0 && int(replies) >= limit {
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_BUDGET,
			"the run's budget of %d model calls (maxSteps) is spent", limit)
	}
	demand := s.toolDemand()
	if err := s.checkDemand(demand); err != nil {
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_CONFIG, "%v", err)
	}
	s.Model = fitted(s.Model, s.fitting())
	preamble := s.preamble()
	if s.fitting().GetProbe() == storev1.ProbeState_PROBE_STATE_DUE {
		return s.probe(preamble)
	}
	view := s.view(preamble)
	open := s.detour()
	if note := s.noteSaving(view, open); note != nil && cut.text == "" {
		return &busv1.Step{Message: note}
	}
	mustFit := !open.is(record.NoteSaving) || !s.hasRoomToSave(view)
	if mustFit {
		if summaryStep, needed := s.compact(view, preamble, cut); needed {
			return summaryStep
		}
	}
	s.Model = s.withAskedCap()
	if mustFit {
		view.Trim(s.limit())
	}
	thinking := s.thinking()
	if s.Record.GetCheckpoint().GetThinkLess() {
		thinking = config.ThinkingMinimal
	}
	request := model.Request{
		Model: s.Model, Preamble: preamble, Messages: view.Messages(), Thinking: thinking,
		Seq: s.turn.State().GetSession().GetLength(), Demand: demand,
		FormatBeforeTools: s.Record.GetCheckpoint().GetRepairs() == runtime.MaxRepairs,
	}
	addText, endText := s.turn.StreamText()
	if !open.isOpen() {
		request.OnText = addText
		request.Format = s.format(cut)
	}
	step, reply := s.call(view, request)
	endText()
	if reply == nil {
		return step
	}
	return s.takeReply(step, reply, cut, demand, open)
}

// view is the transcript as the run's model sees it.
func (s *stepMaker) view(preamble *model.Preamble) *window.View {
	options := window.Options{
		PreambleBytes: preamble.Size(), PreambleDigest: preamble.Digest(),
		Model: s.Model.Ref(), LeftOut: s.fitting().GetLeftOut(),
	}
	if !s.Model.NoTools {
		options.Pruning = s.Agent.Pruning
		options.Pruning.BatchBytes = min(options.Pruning.BatchBytes, s.Model.ContextWindow) // a quarter of the window
	}
	if !prompt.IsMinimal(s.Env) {
		options.Zone = s.Agent.Zone()
	}
	return window.Of(s.transcript, options)
}
