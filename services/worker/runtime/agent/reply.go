package agent

import (
	"cmp"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const maxEmptyRetries = 2

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// takeReply completes the step of a model call that has been answered.
func (s *stepMaker) takeReply(
	step *busv1.Step, reply *model.Reply, cut cutReply, demand *model.ToolDemand, open detour,
) *busv1.Step {
	message := reply.Message
	calls := record.Calls(message)
	written := record.Text(message)
	cutOff := reply.Stop == model.StopLength
	text := outgoing.Join(cut.text, written)
	isDetour := open.isOpen()
	if len(calls) == 0 && !cutOff && !isDetour && outgoing.SaysNothing(text) {
		text = s.lastWordsOr(text)
	}
	if len(calls) == 0 && isBlank(written) {
		switch {
		case cutOff:
			return s.thinkLess(step)
		case isBlank(text) && !isDetour:
			return s.emptyReply(step)
		}
		message.Parts = []*broodv1.Part{record.TextPart("")} // it is stored to show that the model has answered
	}

	message.LeftOut = s.fitting().GetLeftOut()
	if message.GetLeftOut() != nil {
		s.turn.Log().Warn("part of the conversation is left out from now on, since the provider rejected it",
			"model", s.Model.Ref())
	}
	step.Message = message
	step.Checkpoint = &storev1.Checkpoint{
		Fitting: lasting(s.fitting()), FailedSummaries: s.Record.GetCheckpoint().GetFailedSummaries(),
		Processes: s.Record.GetCheckpoint().GetProcesses(), Repairs: s.Record.GetCheckpoint().GetRepairs(),
		NeedsWholeCap: cmp.Or(step.GetCheckpoint(), s.Record.GetCheckpoint()).GetNeedsWholeCap(),
	}
	switch {
	case cutOff && s.isAtAskedCap():
		runtime.Fail(step, broodv1.EndReason_END_REASON_CUT_SHORT,
			"the reply reached the limit of %d tokens (%s)", s.Model.MaxTokens, s.capName())
	case demand != nil && !cutOff && !meets(calls, demand):
		refuseReply(step, demand)
	case len(calls) > 0:
		if !isDetour {
			step.Say = s.aside(text)
		}
		if last := calls[len(calls)-1]; cutOff && last.GetFault() != "" {
			last.Fault += fmt.Sprintf(". It was not run. A reply holds about %d tokens, so send less at a time: "+
				"write the start of a long file, then add the rest with further calls", s.Model.MaxTokens)
		}
	case cutOff:
		message.CutOff = true
	case open.is(record.NoteSaving):
		step.Message = open.end()
	case open.is(record.NoteExchange):
		step.Message = s.answerPeer(open, message, text)
	case s.escalates(written):
		step.Message = s.escalationMessage(written)
	case s.Record.GetSpec().GetOutputSchema() != "":
		runtime.FinishWithOutput(step, s.turn.State(), text)
	default:
		step.Next = &busv1.Step_Finish{Finish: s.reader().Finish(text)}
	}
	return step
}

func (s *stepMaker) emptyReply(step *busv1.Step) *busv1.Step {
	step.Checkpoint = s.checkpoint()
	step.Checkpoint.EmptyReplies++
	if step.GetCheckpoint().GetEmptyReplies() > maxEmptyRetries {
		return runtime.Fail(step, broodv1.EndReason_END_REASON_EMPTY_REPLY,
			"the model ended without a reply, so there is no result")
	}
	return step
}

// thinkLess follows a call that reached its cap before it had written anything. It is made once more.
func (s *stepMaker) thinkLess(step *busv1.Step) *busv1.Step {
	if budget := s.Record.GetShortOf(); budget != "" && step.GetUsage().GetOutputTokens() < int64(s.Model.MaxTokens) {
		return runtime.Fail(step, broodv1.EndReason_END_REASON_BUDGET, "%s ran out during the reply", budget)
	}
	least := s.thinking() == config.ThinkingOff || s.thinking() == config.ThinkingMinimal
	if least || !s.Model.Reasoning || s.Record.GetCheckpoint().GetThinkLess() {
		return runtime.Fail(step, broodv1.EndReason_END_REASON_CUT_SHORT,
			"the model used its limit of %d tokens (%s) before it wrote any reply", s.Model.MaxTokens, s.capName())
	}
	step.Checkpoint = s.checkpoint()
	step.Checkpoint.ThinkLess = true
	return step
}
