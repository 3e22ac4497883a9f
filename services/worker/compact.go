package worker

import (
	"cmp"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/window"
)

// maxOverflows bounds the attempts to shrink one request.
const maxOverflows = 4

var summaryPreamble = model.NewPreamble(window.SummaryPrompt, nil)

// limit is how many tokens a request may have.
func (t *turn) limit(s *setup) int {
	size := s.Model.ContextWindow
	limit := size - min(max(s.Agent.Compaction.ReserveTokens, s.Model.MaxTokens), size/4)
	return min(limit, cmp.Or(int(t.rec.GetCheckpoint().GetCeiling()), limit))
}

// compact makes the step for a summary of the oldest messages, if one is needed.
// One call takes as much as fits, so a very long history takes several.
func (t *turn) compact(s *setup, view *window.View) (step *busv1.Step, needed bool) {
	limit, asked := t.limit(s), t.rec.GetSpec().GetRuntime() == busv1.Runtime_RUNTIME_COMPACT
	keep, guidance := min(s.Agent.Compaction.KeepRecentTokens, limit/4), ""
	var old *window.Excerpt
	switch {
	case asked:
		if old, guidance = view.Oldest(window.KeepNothing, limit), t.rec.GetRun().GetTask(); old == nil {
			reply := fmt.Sprintf("The conversation is now a summary of about %d tokens.", view.HistoryTokens())
			return &busv1.Step{Next: &busv1.Step_Finish{Finish: &busv1.Finish{Reply: reply}}}, true
		}
	case !s.Agent.Compaction.Enabled:
	case t.rec.GetCheckpoint().GetMustCompact():
		old = view.Oldest(min(keep, view.HistoryTokens()/4), limit)
	case view.Tokens() > limit:
		// A summary that frees next to nothing would be due again at the next message.
		if old = view.Oldest(keep, limit); old != nil && old.Tokens < limit/20 {
			old = nil
		}
	}
	if old == nil {
		return nil, false
	}

	m := s.Model
	if ref := s.Agent.Compaction.Model; ref != "" && s.index == 0 {
		if own, err := s.Config.Model(s.Agent, ref); err == nil && own.ContextWindow > limit {
			m = own
		}
	}
	request := window.Of([]*broodv1.Message{old.Request(guidance)}, summaryPreamble.Size())
	step, reply := t.call(s, request, model.Request{Model: m, Preamble: summaryPreamble, Messages: request.Messages()})
	if reply == nil {
		return step, true
	}
	text := strings.TrimSpace(record.Text(reply.Message))
	if text == "" {
		return t.emptyReply(step, "the conversation is too long, and the model gave no summary of it"), true
	}
	step.Message = old.Summary(text)
	step.Message.Model, step.Message.Usage = m.Ref(), reply.Message.GetUsage()
	step.Checkpoint = t.checkpoint()
	step.Checkpoint.MustCompact, step.Checkpoint.EmptyReplies = false, 0
	return step, true
}

// afterOverflow lowers the size to stay under, since the provider counts more than was estimated.
func (t *turn) afterOverflow(s *setup, step *busv1.Step, view *window.View, why string) *busv1.Step {
	cp := step.GetCheckpoint()
	cp.MustCompact = true
	cp.Overflows, cp.Ceiling = cp.GetOverflows()+1, int32(min(view.Tokens(), t.limit(s))*2/3)
	whole := window.Of(t.transcript.messages, 0)
	canShrink := whole.Trim(whole.Tokens()*2/3) || s.Agent.Compaction.Enabled && whole.Oldest(0, t.limit(s)) != nil
	if !canShrink || cp.GetOverflows() > maxOverflows {
		return fail(step, broodv1.EndReason_END_REASON_CONTEXT, "the conversation does not fit the model's window: %s", why)
	}
	return step
}

// afterRejection reports whether it has set the step's checkpoint so that a changed request may pass.
func (t *turn) afterRejection(*setup, *busv1.Step, *window.View) bool { return false }
