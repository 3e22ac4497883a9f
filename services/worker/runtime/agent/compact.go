package agent

import (
	"fmt"
	"strings"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const (
	// maxFailedSummaries bounds the attempts at one summary. Each asks for half the words of the last.
	maxFailedSummaries = 3
	minSummaryWords    = 100
	maxSummaryWords    = 4000
)

var summaryPreamble = model.NewPreamble(window.SummaryPrompt, nil)

// limit is how many tokens a request may have.
func (s *stepMaker) limit() int {
	size := s.Model.ContextWindow
	return size - min(max(s.Agent.Compaction.ReserveTokens, s.Model.MaxTokens), size/4)
}

// compact makes the step for a summary of the oldest messages, if one is needed.
// One call takes as much as fits, so a very long history takes several.
func (s *stepMaker) compact(view *window.View, preamble *model.Preamble, cut cutReply) (step *busv1.Step, needed bool) {
	if s.Record.GetSpec().GetRuntime() == storev1.Runtime_RUNTIME_COMPACT {
		if old := view.Oldest(window.KeepNothing, s.limit()); old != nil {
			return s.summarise(view, preamble, old, true), true
		}
		reply := fmt.Sprintf("The conversation is now a summary of about %d tokens.", view.HistoryTokens())
		return &busv1.Step{Next: &busv1.Step_Finish{Finish: &busv1.Finish{Reply: reply}}}, true
	}
	old, required := s.toSummarise(view)
	if old == nil {
		return nil, false
	}
	step = s.summarise(view, preamble, old, required)
	if summary := step.GetMessage(); summary != nil && cut.text != "" { // it may replace the note that holds the reply
		summary.Note = cut.note()
	}
	return step, true
}

// toSummarise returns the messages that must make room, if any, and whether the run cannot go on without their summary.
func (s *stepMaker) toSummarise(view *window.View) (old *window.Excerpt, required bool) {
	limit := s.limit()
	keep := min(s.Agent.Compaction.KeepRecentTokens, limit/4)
	switch {
	case !s.Agent.Compaction.Enabled:
		return nil, false
	case s.fitting().GetMustCompact():
		return view.Oldest(min(keep, view.HistoryTokens()/4), limit), true
	case view.Tokens() <= limit:
		return nil, false
	case s.Record.GetShortOf() != "" && s.Record.GetDescendants() > 0:
		return nil, false // what is left of a parent's budget is for its answer
	case view.HasUnreadResult(): // trimming would cut what no model has read
		if old := view.Oldest(keep, limit); old != nil {
			return old, true
		}
		return view.Oldest(0, limit), true
	case s.Record.GetCheckpoint().GetFailedSummaries() >= maxFailedSummaries:
		return nil, false
	}
	old = view.Oldest(keep, limit)
	// A summary that frees next to nothing would be due again at the next message.
	if old == nil || old.Tokens < limit/20 {
		return nil, false
	}
	return old, false
}

// summarise makes one attempt at a summary. One that is cut off or empty replaces nothing.
func (s *stepMaker) summarise(
	view *window.View, preamble *model.Preamble, old *window.Excerpt, required bool,
) *busv1.Step {
	m := s.summaryModel()
	step, reply := s.call(s.askForSummary(view, preamble, old, m))
	if reply == nil {
		return step
	}

	fitting := s.changeFitting(step)
	text := strings.TrimSpace(record.Text(reply.Message))
	if text != "" && reply.Stop == model.StopDone && len(record.Calls(reply.Message)) == 0 {
		step.Message = old.Summary(text)
		step.Message.Model = m.Ref()
		step.Message.Usage = reply.Message.GetUsage()
		step.Checkpoint.FailedSummaries = 0
		fitting.MustCompact = false
		return step
	}
	step.Checkpoint.FailedSummaries++
	switch {
	case !required || step.GetCheckpoint().GetFailedSummaries() < maxFailedSummaries:
		return step
	case reply.Stop == model.StopLength:
		return runtime.Fail(step, broodv1.EndReason_END_REASON_CUT_SHORT,
			"the summary was cut off at the limit of %d tokens (params.maxTokens), so it replaces nothing", m.MaxTokens)
	default:
		return runtime.Fail(step, broodv1.EndReason_END_REASON_EMPTY_REPLY,
			"the conversation is too long, and the model gave no summary of it")
	}
}

// askForSummary goes on from the conversation itself while the provider has that cached, which costs a tenth
// of sending the excerpt. If the model then gives no summary, the next attempt offers it nothing else to do.
func (s *stepMaker) askForSummary(
	view *window.View, preamble *model.Preamble, old *window.Excerpt, m *config.Model,
) (*window.View, model.Request) {
	failures := s.Record.GetCheckpoint().GetFailedSummaries()
	words := max(min(m.MaxTokens/2, s.limit()/8, maxSummaryWords)>>failures, minSummaryWords)
	guidance := s.Record.GetSpec().GetSummaryGuidance()
	if m == s.Model && failures == 0 && guidance == "" && !s.fitting().GetMustCompact() && s.isCached(view, preamble) {
		if asking := view.AskAtEnd(old, words); asking != nil {
			return asking, model.Request{
				Model: m, Preamble: preamble, Messages: asking.Messages(), Thinking: s.thinking(),
			}
		}
	}
	excerpt := view.AskApart(old, words, guidance)
	return excerpt, model.Request{Model: m, Preamble: summaryPreamble, Messages: excerpt.Messages()}
}

// isCached reports whether the provider has shown that it caches the conversation, and should still have it.
func (s *stepMaker) isCached(view *window.View, preamble *model.Preamble) bool {
	usage := view.LastReply().GetUsage()
	isShown := usage.GetCacheReadTokens()+usage.GetCacheWriteTokens() > 0
	return isShown && s.changeSinceLastCall(view, preamble) == 0 && time.Now().Before(s.cachedUntil(view, s.Model))
}

func (s *stepMaker) summaryModel() *config.Model {
	if ref := s.Agent.Compaction.Model; ref != "" && !s.onFallback {
		own, err := s.Config.Model(s.Agent, ref)
		if err != nil {
			return s.Model
		}
		own = s.fit(own)
		if own.ContextWindow > s.limit() {
			return own
		}
	}
	return s.Model
}
