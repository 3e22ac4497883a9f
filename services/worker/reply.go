package worker

import (
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/model"
)

const maxEmptyRetries = 2

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// takeReply completes the step of a model call that has been answered.
func (t *turn) takeReply(s *setup, step *busv1.Step, reply *model.Reply, cut cutReply) *busv1.Step {
	message, calls := reply.Message, record.Calls(reply.Message)
	written, cutOff := record.Text(message), reply.Stop == model.StopLength
	text := outgoing.Join(cut.text, written)
	if len(calls) == 0 && !cutOff && outgoing.SaysNothing(text) {
		text = t.lastWordsOr(s, text)
	}
	if len(calls) == 0 && isBlank(written) {
		switch {
		case cutOff:
			return t.thinkLess(s, step)
		case isBlank(text):
			return t.emptyReply(step)
		}
		message.Parts = []*broodv1.Part{record.TextPart("")} // it is stored to show that the model has answered
	}

	message.LeftOut = t.fitting(s).GetLeftOut()
	if message.GetLeftOut() != nil {
		t.log().Warn("part of the conversation is left out from now on, since the provider rejected it",
			"model", s.Model.Ref())
	}
	step.Message = message
	step.Checkpoint = &storev1.Checkpoint{
		Fitting: lasting(t.fitting(s)), FailedSummaries: t.rec.GetCheckpoint().GetFailedSummaries(),
	}
	switch {
	case len(calls) > 0:
		step.Say = t.aside(s, text)
		if last := calls[len(calls)-1]; cutOff && last.GetFault() != "" {
			last.Fault += fmt.Sprintf(". It was not run. A reply holds about %d tokens, so send less at a time: "+
				"write the start of a long file, then add the rest with further calls", s.Model.MaxTokens)
		}
	case cutOff:
		message.CutOff = true
	case handsOver(s, written):
		step.Message = handOverMessage(s, written)
	default:
		step.Next = &busv1.Step_Finish{Finish: t.reader(s).Finish(text)}
	}
	return step
}

func (t *turn) emptyReply(step *busv1.Step) *busv1.Step {
	step.Checkpoint = t.checkpoint()
	step.Checkpoint.EmptyReplies++
	if step.GetCheckpoint().GetEmptyReplies() > maxEmptyRetries {
		return fail(step, broodv1.EndReason_END_REASON_EMPTY_REPLY,
			"the model ended without a reply, so there is no result")
	}
	return step
}

// thinkLess follows a call that reached its cap before it had written anything. It is made once more.
func (t *turn) thinkLess(s *setup, step *busv1.Step) *busv1.Step {
	if budget := t.rec.GetShortOf(); budget != "" && step.GetUsage().GetOutputTokens() < int64(s.Model.MaxTokens) {
		return fail(step, broodv1.EndReason_END_REASON_BUDGET, "%s ran out during the reply", budget)
	}
	least := s.thinking() == config.ThinkingOff || s.thinking() == config.ThinkingMinimal
	if least || !s.Model.Reasoning || t.rec.GetCheckpoint().GetThinkLess() {
		return fail(step, broodv1.EndReason_END_REASON_CUT_SHORT,
			"the model used its limit of %d tokens (params.maxTokens) before it wrote any reply", s.Model.MaxTokens)
	}
	step.Checkpoint = t.checkpoint()
	step.Checkpoint.ThinkLess = true
	return step
}
