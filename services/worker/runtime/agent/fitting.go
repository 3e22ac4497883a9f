package agent

import (
	"net/http"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/window"
	"github.com/brood-agents/brood/services/worker/runtime"
)

// This file changes a request that a provider has refused until the provider takes it. A refusal
// costs nothing, so several changes can be tried. They live in the checkpoint, and only one that
// has worked reaches the transcript: a refusal that was the config's fault leaves no mark.

const (
	// maxOverflows bounds the attempts to shrink one request. Together they can take it to a twentieth.
	maxOverflows = 8
	// leastOutputCap is as far as the cap on output is lowered.
	leastOutputCap = 1024
	// leastOverflowing is the smallest history, in tokens, that is summarised on a mere suspicion of overflow.
	leastOverflowing = 1000
)

// fitting returns the run's fitting to its present model, or nil. It must not be changed.
func (s *stepMaker) fitting() *storev1.Fitting {
	fitting := s.Record.GetCheckpoint().GetFitting()
	if fitting == nil || fitting.GetModel() != s.Model.Ref() {
		return nil
	}
	return fitting
}

// changeFitting returns the fitting that a step will store.
func (s *stepMaker) changeFitting(step *busv1.Step) *storev1.Fitting {
	if step.GetCheckpoint() == nil {
		step.Checkpoint = s.checkpoint()
	}
	if step.GetCheckpoint().GetFitting().GetModel() != s.Model.Ref() {
		step.Checkpoint.Fitting = &storev1.Fitting{Model: s.Model.Ref()}
	}
	return step.GetCheckpoint().GetFitting()
}

// lasting returns what remains of a fitting once the model has replied.
func lasting(fitting *storev1.Fitting) *storev1.Fitting {
	if fitting.GetWindow() == 0 && fitting.GetMaxTokens() == 0 {
		return nil
	}
	return &storev1.Fitting{Model: fitting.GetModel(), Window: fitting.GetWindow(), MaxTokens: fitting.GetMaxTokens()}
}

// fitted returns a model with the window and the cap that its refusals point to.
func fitted(m *config.Model, fitting *storev1.Fitting) *config.Model {
	if fitting == nil {
		return m
	}
	smaller := *m
	if guess := int(fitting.GetWindow()); guess > 0 {
		smaller.ContextWindow = min(m.ContextWindow, guess)
	}
	if guess := int(fitting.GetMaxTokens()); guess > 0 {
		smaller.MaxTokens = min(m.MaxTokens, guess)
		smaller.OutputLimit = min(m.OutputLimit, guess)
	}
	return &smaller
}

// afterOverflow makes the next request smaller, since the provider takes less than was thought.
func (s *stepMaker) afterOverflow(step *busv1.Step, view *window.View, why string) *busv1.Step {
	fitting := s.changeFitting(step)
	shrunk := shrink(fitting, s.Model, view.Tokens(), s.historyCanShrink())
	if !shrunk {
		return runtime.Fail(step, broodv1.EndReason_END_REASON_CONTEXT,
			"the conversation does not fit the model's window: %s", why)
	}
	return step
}

func (s *stepMaker) historyCanShrink() bool {
	history := s.view(model.NewPreamble("", nil))
	canSummarise := s.Agent.Compaction.Enabled && history.Oldest(0, s.limit()) != nil
	return canSummarise || history.Trim(history.Tokens()*2/3)
}

// shrink lowers the guesses after a request of so many tokens was too large, and reports whether it could.
// Many servers count the cap on output against the window. Where the cap is the larger
// part it is lowered first, by itself, which loses nothing of the conversation.
func shrink(fitting *storev1.Fitting, m *config.Model, tokens int, historyCanShrink bool) bool {
	fitting.Overflows++
	switch {
	case fitting.GetOverflows() > maxOverflows:
		return false
	case m.MaxTokens > leastOutputCap && (m.MaxTokens >= tokens || !historyCanShrink):
		fitting.MaxTokens = int32(max(m.MaxTokens/4, leastOutputCap))
		return true
	case historyCanShrink:
		guess := max(min(tokens+m.MaxTokens, m.ContextWindow)*2/3, 1)
		fitting.Window = int32(guess)
		fitting.MaxTokens = int32(min(m.MaxTokens, max(guess/4, leastOutputCap)))
		fitting.MustCompact = true
		return true
	default:
		return false
	}
}

// A blame is what a rejection's words point to. It only decides what is tried first.
type blame int

const (
	blamesNothing blame = iota
	blamesSize
	blamesContent
)

var (
	contentWords = []string{
		"policy", "flagged", "filter", "moderation", "safety", "sensitive", "inappropriate", "image",
	}
	sizeWords = []string{"token", "length", "long", "large", "big", "size", "exceed", "context", "maximum"}
	// requestStatuses are those with which providers refuse what a request holds. A 404, say, is about its address.
	requestStatuses = []int{
		http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity,
		http.StatusUnavailableForLegalReasons,
	}
)

func blameOf(message string) blame {
	message = strings.ToLower(message)
	said := func(word string) bool { return strings.Contains(message, word) }
	switch {
	case slices.ContainsFunc(contentWords, said):
		return blamesContent
	case slices.ContainsFunc(sizeWords, said):
		return blamesSize
	default:
		return blamesNothing
	}
}

// afterRejection reports whether it has set the step's checkpoint so that another request may pass. It tries in turn:
//
//  1. The same request, if the model has worked in this session and the rejection gives no hint.
//  2. A smaller one, while this is larger than any that the model has taken: it may be an overflow in unknown words.
//  3. One without the parts of the conversation that may be at fault. See window.Omissions.
func (s *stepMaker) afterRejection(step *busv1.Step, view *window.View, failure *model.Error) bool {
	if !slices.Contains(requestStatuses, failure.Status) {
		return false
	}
	fitting := s.changeFitting(step)
	if fitting.GetProbe() == storev1.ProbeState_PROBE_STATE_DUE {
		step.Checkpoint.Fitting = nil
		return false
	}
	blamed := blameOf(failure.Message)
	fitting.Rejections++
	if fitting.GetRejections() == 1 {
		fitting.LargestTaken = int32(window.LargestTaken(s.transcript, s.Model.Ref()))
		if blamed == blamesNothing && fitting.GetLargestTaken() > 0 {
			return true
		}
	}
	if fitting.GetOmissions() == 0 {
		shrunk := s.shrinkOnSuspicion(fitting, view, blamed)
		if shrunk {
			return true
		}
	}

	omissions := window.Omissions(s.transcript)
	if int(fitting.GetOmissions()) >= len(omissions) {
		step.Checkpoint.Fitting = nil
		return false
	}
	if fitting.GetOmissions() == 0 && fitting.GetOverflows() > 0 { // the size was not at fault
		fitting.Window = 0
		fitting.MaxTokens = 0
		fitting.MustCompact = false
	}
	fitting.LeftOut = omissions[fitting.GetOmissions()]
	fitting.Omissions++
	return true
}

// forgetRefused follows a reply that the provider withheld. A provider goes on refusing for as long as the cause
// is in the history, so what an earlier run failed on is left out. The call is paid for, and is made only once.
func (s *stepMaker) forgetRefused(step *busv1.Step) *busv1.Step {
	omissions := window.Omissions(s.transcript)
	if len(omissions) == 0 || s.fitting().GetOmissions() > 0 || !window.FailedSinceReply(s.transcript) {
		return step
	}
	fitting := s.changeFitting(step)
	fitting.LeftOut = omissions[0]
	fitting.Omissions = 1
	step.ModelReport.Outcome = storev1.ModelOutcome_MODEL_OUTCOME_RESHAPED
	return step
}

func (s *stepMaker) shrinkOnSuspicion(fitting *storev1.Fitting, view *window.View, blamed blame) bool {
	largest := int(fitting.GetLargestTaken())
	long := view.HistoryTokens() >= leastOverflowing
	if blamed == blamesContent || blamed == blamesNothing && largest == 0 && !long {
		return false
	}
	// A larger request may have passed with a lower cap, so the cap is lowered once in any case.
	larger := view.Tokens() > largest
	if !larger && fitting.GetOverflows() > 0 {
		return false
	}
	shrunk := shrink(fitting, s.Model, view.Tokens(), larger && long && s.historyCanShrink())
	if !shrunk {
		return false
	}
	if fitting.GetMustCompact() && fitting.GetProbe() != storev1.ProbeState_PROBE_STATE_PASSED {
		fitting.Probe = storev1.ProbeState_PROBE_STATE_DUE
	}
	return true
}

// probe asks the model with the run's prompt and tools, and none of the conversation. A summary
// cannot be taken back, so none is made on a suspicion until this has cleared the config of blame.
func (s *stepMaker) probe(preamble *model.Preamble) *busv1.Step {
	view := s.view(preamble).Probe()
	step, reply := s.call(view, model.Request{
		Model: s.Model, Preamble: preamble, Messages: view.Messages(), Thinking: s.thinking(),
	})
	if reply != nil {
		s.changeFitting(step).Probe = storev1.ProbeState_PROBE_STATE_PASSED
	}
	return step
}
