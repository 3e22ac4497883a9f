package agent

import (
	"fmt"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const (
	// After so many failures of one call the model is told to do otherwise, and after so many the run ends.
	repeatsToWarn = 3
	repeatsToEnd  = 5
	// repeatRounds is how far back failures are counted. It catches a loop of up to five replies.
	repeatRounds = 5 * repeatsToEnd
)

// A callOutcome is a call together with its result. Two that are equal are the same call ending the same way.
type callOutcome struct{ tool, arguments, result string }

// stopRepeating returns the step that warns of a call that keeps failing, or that ends its run, or else nil.
func stopRepeating(transcript []*broodv1.Message) *busv1.Step {
	failure, times := repeatedFailure(transcript)
	switch {
	case times >= repeatsToEnd:
		why, _, _ := strings.Cut(strings.TrimPrefix(failure.result, errorPrefix), "\n")
		return runtime.Fail(&busv1.Step{}, broodv1.EndReason_END_REASON_REPEATED_FAILURE,
			"the same call to %s failed %d times in the same way: %s", failure.tool, times, record.Clip(why, 400))
	case times == repeatsToWarn:
		return &busv1.Step{Message: record.NewNote(&broodv1.Note{Kind: record.NoteRepeatedFailure}, fmt.Sprintf(
			"[The same call to %s has failed %d times in the same way, and will again. Change what its error names, "+
				"or take another way, or reply with what you have and what stops you. "+
				"If it fails like this %d more times, the run is ended.]",
			failure.tool, times, repeatsToEnd-times))}
	default:
		return nil
	}
}

// repeatedFailure returns the call of the latest reply that has failed in the same way in the most replies.
//
// Progress starts the count afresh: news from outside, or a call that succeeds and is not itself a
// repeat. So a test that keeps failing while the model edits files is not counted against it.
func repeatedFailure(transcript []*broodv1.Message) (worst callOutcome, times int) {
	if !endsInFailure(transcript) {
		return worst, 0
	}
	runID := transcript[len(transcript)-1].GetRunId()
	rounds := latestRounds(transcript, repeatRounds, func(m *broodv1.Message) bool {
		return m.GetRunId() != runID || isNews(m)
	})
	failures, successes := map[callOutcome]int{}, map[callOutcome]bool{}
	var failed []callOutcome // in the round at hand
	for _, r := range rounds {
		failed = nil
		for _, call := range record.Calls(r.reply) {
			outcome := callOutcome{call.GetName(), call.GetArguments(), r.results[call.GetId()].GetText()}
			switch {
			case !r.succeeded(call) && !slices.Contains(failed, outcome):
				failed = append(failed, outcome)
			case r.succeeded(call) && !successes[outcome]:
				successes[outcome] = true
				clear(failures)
			}
		}
		for _, outcome := range failed {
			failures[outcome]++
		}
	}
	for _, outcome := range failed {
		if failures[outcome] > times {
			worst, times = outcome, failures[outcome]
		}
	}
	return worst, times
}

// endsInFailure reports whether a transcript ends in tools' results of which one is an error.
func endsInFailure(transcript []*broodv1.Message) bool {
	isError := func(part *broodv1.Part) bool { return part.GetToolResult().GetIsError() }
	for i := len(transcript) - 1; i >= 0 && transcript[i].GetRole() == record.Tool; i-- {
		if slices.ContainsFunc(transcript[i].GetParts(), isError) {
			return true
		}
	}
	return false
}
