package worker

import (
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/window"
)

const maxEmptyRetries = 2

// think makes the step for one model call: for a reply, or for a summary if the conversation needs one first.
func (t *turn) think(s *setup) *busv1.Step {
	if limit := s.Agent.Budget.MaxSteps; limit > 0 && int(t.rec.GetRun().GetUsage().GetModelCalls()) >= limit {
		return fail(&busv1.Step{}, broodv1.EndReason_END_REASON_BUDGET, "the run's budget of %d model calls (maxSteps) is spent", limit)
	}
	preamble := t.preamble(s)
	view := window.Of(t.transcript.messages, preamble.Size())
	if step, needed := t.compact(s, view); needed {
		return step
	}
	view.Trim(t.limit(s))
	deltas := t.newDeltas()
	step, reply := t.call(s, view, model.Request{
		Model: s.Model, Preamble: preamble, Messages: view.Messages(), Thinking: s.thinking(),
		Seq: t.state.GetSession().GetLength(), OnText: deltas.add,
	})
	deltas.close()
	if reply == nil {
		return step
	}

	text, calls := record.Text(reply.Message), record.Calls(reply.Message)
	if strings.TrimSpace(text) != "" || len(calls) > 0 {
		step.Message = reply.Message
	}
	step.Checkpoint = &busv1.Checkpoint{Ceiling: t.rec.GetCheckpoint().GetCeiling()}
	switch {
	case len(calls) > 0:
	case reply.Stop == model.StopLength:
		return t.cutShort(s, step)
	case step.GetMessage() == nil:
		return t.emptyReply(step, "the model ended without a reply, so there is no result")
	case t.rec.GetSpec().GetDuty() != nil:
		endDuty(s, step, text)
	default:
		step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: text, Silent: record.Silent(text) || record.SkipsAnnounce(text)}}
	}
	return step
}

func (t *turn) cutShort(s *setup, step *busv1.Step) *busv1.Step {
	if budget := t.rec.GetShortOf(); budget != "" && step.GetUsage().GetOutputTokens() < int64(s.Model.MaxTokens) {
		return fail(step, broodv1.EndReason_END_REASON_BUDGET, "%s ran out during the reply", budget)
	}
	return fail(step, broodv1.EndReason_END_REASON_CUT_SHORT, "the reply was cut off at the limit of %d tokens (params.maxTokens)", s.Model.MaxTokens)
}

func (t *turn) emptyReply(step *busv1.Step, complaint string) *busv1.Step {
	step.Checkpoint = t.checkpoint()
	if step.Checkpoint.EmptyReplies++; step.GetCheckpoint().GetEmptyReplies() > maxEmptyRetries {
		return fail(step, broodv1.EndReason_END_REASON_EMPTY_REPLY, "%s", complaint)
	}
	return step
}
