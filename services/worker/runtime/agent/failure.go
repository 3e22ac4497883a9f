package agent

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
)

// A worker only reports a failed call. Whether to wait, to try another key or
// model, or to give up is for the scheduler, which sees every run's calls.
var outcomes = map[model.Kind]storev1.ModelOutcome{
	model.Transient:   storev1.ModelOutcome_MODEL_OUTCOME_FAILED,
	model.RateLimit:   storev1.ModelOutcome_MODEL_OUTCOME_RATE_LIMITED,
	model.Quota:       storev1.ModelOutcome_MODEL_OUTCOME_CREDIT_SPENT,
	model.Auth:        storev1.ModelOutcome_MODEL_OUTCOME_KEY_REFUSED,
	model.Overflow:    storev1.ModelOutcome_MODEL_OUTCOME_RESHAPED,
	model.TooLarge:    storev1.ModelOutcome_MODEL_OUTCOME_REJECTED,
	model.Rejected:    storev1.ModelOutcome_MODEL_OUTCOME_REJECTED,
	model.Unavailable: storev1.ModelOutcome_MODEL_OUTCOME_UNAVAILABLE,
	model.Unreachable: storev1.ModelOutcome_MODEL_OUTCOME_UNREACHABLE,
}

// checkpoint returns a copy of the run's, to change.
func (s *stepMaker) checkpoint() *storev1.Checkpoint {
	return cmp.Or(proto.CloneOf(s.Record.GetCheckpoint()), &storev1.Checkpoint{})
}

// afterFailure makes the step of a failed call, and completes its report.
func (s *stepMaker) afterFailure(
	m *config.Model, view *window.View, failure *model.Error, report *busv1.ModelReport,
) *busv1.Step {
	reportFailure(report, failure)
	step := &busv1.Step{Usage: failedUsage(failure), Model: m.Ref(), ModelReport: report, Checkpoint: s.checkpoint()}
	switch {
	case failure.Kind == model.Overflow && m == s.Model && 0 < failure.Window && failure.Window < m.ContextWindow:
		// The gate keeps the window that the provider has named, and the next attempt is made to fit it.
	case failure.Kind == model.Overflow:
		return s.afterOverflow(step, view, fmt.Sprintf("%s: %v", m.Ref(), failure))
	case failure.Kind == model.Rejected:
		reshaped := s.afterRejection(step, view, failure)
		if reshaped {
			report.Outcome = storev1.ModelOutcome_MODEL_OUTCOME_RESHAPED
		}
	}
	return step
}

func reportFailure(report *busv1.ModelReport, failure *model.Error) {
	report.Outcome = outcomes[failure.Kind]
	report.Error = failure.Error()
	report.RetryAfter = durationpb.New(failure.RetryAfter)
	report.Allowances = allowancesOf(failure.Limits)
	report.Window = int32(failure.Window)
}

// failedUsage is what a failed call cost, or nil if it was refused before it cost anything.
func failedUsage(failure *model.Error) *broodv1.Usage {
	if failure.Unreported == nil {
		return failure.Usage
	}
	return record.AddUsage(failure.Usage, failure.Unreported)
}

// afterRefusal turns the step of a reply that the provider withheld into a rejection, so that a fallback is tried.
func afterRefusal(step *busv1.Step, reply *model.Reply) *busv1.Step {
	report := step.GetModelReport()
	report.Outcome = storev1.ModelOutcome_MODEL_OUTCOME_REJECTED
	report.EndReason = broodv1.EndReason_END_REASON_CUT_SHORT
	report.Error = "the provider withheld the reply"
	if reply.StopDetail != "" {
		report.Error += ": " + reply.StopDetail
	}
	report.Partial = record.Text(reply.Message)
	return step
}

func allowancesOf(limits model.RateLimits) []*busv1.Allowance {
	byMeter := [...]model.Allowance{
		storev1.Meter_METER_REQUESTS:      limits.Requests,
		storev1.Meter_METER_INPUT_TOKENS:  limits.InputTokens,
		storev1.Meter_METER_OUTPUT_TOKENS: limits.OutputTokens,
		storev1.Meter_METER_TOKENS:        limits.Tokens,
	}
	var allowances []*busv1.Allowance
	for meter, stated := range byMeter {
		if stated.Limit > 0 {
			allowance := &busv1.Allowance{Meter: storev1.Meter(meter), Limit: stated.Limit, Remaining: stated.Remaining}
			allowances = append(allowances, allowance)
		}
	}
	return allowances
}
