package agent

import (
	"slices"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A round is one reply of a model, with the results of its calls.
type round struct {
	reply   *broodv1.Message
	results map[string]*broodv1.ToolResult // by call id
}

// latestRounds returns up to limit of a transcript's last rounds, oldest first. It goes back
// no further than a message for which stopsAt is true.
func latestRounds(transcript []*broodv1.Message, limit int, stopsAt func(*broodv1.Message) bool) []round {
	var rounds []round
	var results map[string]*broodv1.ToolResult
	for _, m := range slices.Backward(transcript) {
		if len(rounds) == limit || stopsAt(m) {
			break
		}
		for _, part := range m.GetParts() {
			if result := part.GetToolResult(); result != nil {
				if results == nil {
					results = map[string]*broodv1.ToolResult{}
				}
				results[result.GetCallId()] = result
			}
		}
		if m.GetRole() == record.Assistant {
			rounds = append(rounds, round{m, results})
			results = nil
		}
	}
	slices.Reverse(rounds)
	return rounds
}

// succeeded reports whether a call has a result that is no error.
func (r round) succeeded(call *broodv1.ToolCall) bool {
	result := r.results[call.GetId()]
	return result != nil && !result.GetIsError()
}

// isNews reports whether a message brings the model something from outside: a user's words, or a child's result.
func isNews(m *broodv1.Message) bool {
	if m.GetRole() != record.Runtime {
		return m.GetRole() == record.User
	}
	return !isSummary(m) && m.GetNote() == nil
}

func isSummary(m *broodv1.Message) bool {
	return slices.ContainsFunc(m.GetParts(), func(part *broodv1.Part) bool { return part.GetSummary() != nil })
}
