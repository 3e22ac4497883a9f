package acp

import (
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// maxTokens keeps an absurd count from overflowing a sum.
const maxTokens = 1 << 40

// model stands for whichever models the agent calls.
func (m *stepMaker) model() string { return "acp/" + m.name() }

// countCost takes the session's running total, and reports whether it has
// changed. A total that has fallen has started again from zero.
func (m *stepMaker) countCost(total *sdk.Cost) bool {
	if total == nil || !strings.EqualFold(total.Currency, "USD") {
		return false
	}
	if total.Amount <= 0 || total.Amount == m.session.GetCostUsd() {
		return false
	}
	more := total.Amount
	if more > m.session.GetCostUsd() {
		more -= m.session.GetCostUsd()
	}
	m.session = proto.CloneOf(m.session)
	m.session.CostUsd = total.Amount
	m.step.RuntimeState = &storev1.RuntimeState{Acp: m.session}
	m.count(&broodv1.Usage{CostUsd: more})
	return true
}

// countTokens counts a prompt as one model call.
func (m *stepMaker) countTokens(used *sdk.Usage) {
	usage := &broodv1.Usage{ModelCalls: 1}
	if used != nil {
		usage.InputTokens = boundedTokens(&used.InputTokens)
		usage.OutputTokens = boundedTokens(&used.OutputTokens)
		usage.CacheReadTokens = boundedTokens(used.CachedReadTokens)
		usage.CacheWriteTokens = boundedTokens(used.CachedWriteTokens)
	}
	m.count(usage)
}

func boundedTokens(count *int64) int64 {
	if count == nil {
		return 0
	}
	return min(max(*count, 0), maxTokens)
}

// count adds usage to the step, with the times of the prompt that it is for.
func (m *stepMaker) count(usage *broodv1.Usage) {
	m.step.Usage = record.AddUsage(m.step.GetUsage(), usage)
	m.step.Model = m.model()
	m.step.ModelReport = &busv1.ModelReport{
		Outcome:   storev1.ModelOutcome_MODEL_OUTCOME_OK,
		StartedAt: timestamppb.New(m.prompt.sentAt),
	}
	if !m.prompt.firstUpdateAt.IsZero() {
		m.step.ModelReport.FirstTokenAt = timestamppb.New(m.prompt.firstUpdateAt)
	}
}
