package acp

import (
	"cmp"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

// A question is the agent's request for permission.
type question struct {
	sdk.RequestPermissionRequest
	answer   chan sdk.RequestPermissionOutcome // takes one without waiting
	approval *broodv1.Approval                 // set once it is put to a person
}

// choose answers with the first of these kinds that the agent offers, and with none of them cancels.
func (q *question) choose(kinds ...sdk.PermissionOptionKind) {
	for _, kind := range kinds {
		for _, option := range q.Options {
			if option.Kind == kind {
				q.answer <- sdk.NewRequestPermissionOutcomeSelected(option.OptionId)
				return
			}
		}
	}
	q.answer <- sdk.NewRequestPermissionOutcomeCancelled()
}

func (q *question) decision(rec *storev1.RunRecord) broodv1.Decision {
	if q == nil {
		return broodv1.Decision_DECISION_UNSPECIFIED
	}
	return record.DecisionOf(record.WaitOn(rec, q.approval.GetId()))
}

// consider answers a question if the config does, and reports whether it needs a person.
func (m *stepMaker) consider(q *question) bool {
	asked := q.ToolCall
	known := cmp.Or(m.prompt.calls[asked.ToolCallId], &call{})
	kind := cmp.Or(given(asked.Kind), known.kind)
	switch mode := m.env.Config.ACP.Mode; {
	case m.prompt.cancelled != nil:
		q.choose()
	case mode == config.DenyAll:
		q.choose(sdk.PermissionOptionKindRejectOnce)
	case mode == config.ApproveAll:
		q.choose(sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways)
	case kind == sdk.ToolKindRead || kind == sdk.ToolKindSearch:
		q.choose(sdk.PermissionOptionKindAllowOnce)
	default:
		details := []string{cmp.Or(string(given(asked.RawInput)), known.input), textOf(given(asked.Content))}
		q.approval = &broodv1.Approval{
			Id:     m.env.NewWaitID(m.ctx),
			Prompt: m.name() + ": " + cmp.Or(m.detail(given(asked.Title)), known.title, "a tool call"),
			Detail: m.detail(strings.TrimSpace(strings.Join(details, "\n"))),
		}
		m.prompt.asking = q
	}
	return m.prompt.asking != nil
}

// keepAsking makes the step open an approval, or keep it open.
func (m *stepMaker) keepAsking() {
	if q := m.prompt.asking; q != nil {
		m.step.Next = &busv1.Step_WaitFor{WaitFor: &busv1.WaitFor{
			Waits:        []*storev1.Wait{record.ApprovalWait(q.approval.GetId(), q.approval)},
			KeepTurn:     true,
			ExpiresAfter: durationpb.New(m.env.Config.ACP.ApprovalTimeout),
		}}
	}
}

func (m *stepMaker) withdrawQuestion() {
	if q := m.prompt.asking; q != nil {
		q.choose()
		m.prompt.asking = nil
	}
}

// passOnDecision gives the agent a decision that has been committed.
func (m *stepMaker) passOnDecision() error {
	q := m.prompt.asking
	decision := q.decision(m.env.Record)
	switch {
	case decision == broodv1.Decision_DECISION_UNSPECIFIED:
		return nil
	case decision == broodv1.Decision_DECISION_ALLOW_ONCE:
		q.choose(sdk.PermissionOptionKindAllowOnce)
	case decision == broodv1.Decision_DECISION_ALLOW_ALWAYS:
		q.choose(sdk.PermissionOptionKindAllowAlways, sdk.PermissionOptionKindAllowOnce)
	case decision == broodv1.Decision_DECISION_EXPIRED && m.env.Config.ACP.Unanswered == config.UnansweredFails:
		return fmt.Errorf("nobody answered its request for permission in time (%s)", q.approval.GetPrompt())
	default:
		q.choose(sdk.PermissionOptionKindRejectOnce)
	}
	m.prompt.asking = nil
	return nil
}
