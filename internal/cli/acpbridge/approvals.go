package acpbridge

import (
	"context"

	"github.com/coder/acp-go-sdk"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/record"
)

// A question is an approval that has been put to the editor.
type question struct {
	approvalID string
	withdraw   context.CancelFunc
}

// updateQuestion puts a run's open approval to the editor once, and withdraws one that was settled elsewhere.
func (v *view) updateQuestion(run *broodv1.Run) {
	openID := ""
	if runview.NeedsApproval(run) {
		openID = run.GetApproval().GetId()
	}
	asked := v.questions[run.GetId()]
	if openID == asked.approvalID {
		return
	}
	if asked.withdraw != nil {
		asked.withdraw()
		delete(v.questions, run.GetId())
	}
	if openID != "" {
		ctx, withdraw := context.WithCancel(v.ctx)
		v.questions[run.GetId()] = question{openID, withdraw}
		v.asking.Go(func() { v.ask(ctx, run.GetApproval()) })
	}
}

func (v *view) withdrawQuestions() {
	for _, asked := range v.questions {
		asked.withdraw()
	}
	v.asking.Wait()
}

// ask shows an approval as a tool call, and passes the editor's decision on. ctx ends if the question is withdrawn.
func (v *view) ask(ctx context.Context, approval *broodv1.Approval) {
	id := "approval:" + approval.GetId()
	detail := textContent(approval.GetDetail())
	v.send(acp.StartToolCall(
		acp.ToolCallId(id),
		approval.GetPrompt(),
		acp.WithStartStatus(acp.ToolCallStatusPending),
		acp.WithStartContent(detail),
	))
	answer, err := v.editor.RequestPermission(ctx, acp.RequestPermissionRequest{
		SessionId: v.session,
		ToolCall: acp.ToolCallUpdate{
			ToolCallId: acp.ToolCallId(id),
			Title:      acp.PatchSet(approval.GetPrompt()),
			Kind:       acp.PatchSet(acp.ToolKindExecute),
			Content:    acp.PatchSet(detail),
		},
		Options: []acp.PermissionOption{
			option(broodv1.Decision_DECISION_ALLOW_ONCE, "Allow once", acp.PermissionOptionKindAllowOnce),
			option(broodv1.Decision_DECISION_ALLOW_ALWAYS, "Allow always", acp.PermissionOptionKindAllowAlways),
			option(broodv1.Decision_DECISION_DENY, "Deny", acp.PermissionOptionKindRejectOnce),
		},
	})
	if ctx.Err() != nil {
		v.send(endOfCall(id, "Settled elsewhere.", true))
		return
	}
	decision := decisionIn(answer)
	if err == nil {
		_, err = v.api.Decide(v.ctx, &broodv1.DecideRequest{Id: approval.GetId(), Decision: decision})
	}
	if err != nil {
		v.send(endOfCall(id, clierr.Describe(err)+"; see `brood approvals`", false))
		return
	}
	v.send(endOfCall(id, record.Word(decision), decision != broodv1.Decision_DECISION_DENY))
}

func option(decision broodv1.Decision, name string, kind acp.PermissionOptionKind) acp.PermissionOption {
	return acp.PermissionOption{OptionId: acp.PermissionOptionId(decision.String()), Name: name, Kind: kind}
}

// decisionIn takes a dismissed question, or an option that was not offered, as a denial.
func decisionIn(answer acp.RequestPermissionResponse) broodv1.Decision {
	chosen := answer.Outcome.Selected
	if chosen == nil {
		return broodv1.Decision_DECISION_DENY
	}
	decision := broodv1.Decision(broodv1.Decision_value[string(chosen.OptionId)])
	if decision == broodv1.Decision_DECISION_UNSPECIFIED {
		return broodv1.Decision_DECISION_DENY
	}
	return decision
}
