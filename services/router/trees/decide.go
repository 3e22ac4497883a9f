package trees

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/workflow"
	"github.com/brood-agents/brood/services/router/auth"
)

// Decisions are those that a person can make.
var Decisions = []broodv1.Decision{
	broodv1.Decision_DECISION_ALLOW_ONCE, broodv1.Decision_DECISION_ALLOW_ALWAYS, broodv1.Decision_DECISION_DENY,
}

// Decide answers an approval. The same answer again changes nothing, and another is refused.
func (t *Trees) Decide(ctx context.Context, req *broodv1.DecideRequest) (*broodv1.Run, error) {
	id := strings.ToLower(strings.TrimSpace(req.GetId()))
	err := validate.Key("id", id)
	if err != nil {
		return nil, err
	}
	wait, runID, err := t.DB.Wait(ctx, id)
	if err != nil {
		return nil, err
	}
	isPause := wait.GetReason() == broodv1.WaitReason_WAIT_REASON_REMOTE
	if wait.GetRunId() != "" || wait.GetPendingCall() != nil || isPause {
		// no decision answers it, so the scheduler is left to refuse
		runID = ""
	}
	err = checkResponse(wait, req)
	if err != nil {
		return nil, err
	}
	resolve := &busv1.Resolve{
		RunId:      runID,
		WaitId:     id,
		Resolution: &storev1.Resolution{Decision: req.GetDecision(), Response: req.GetResponse()},
	}
	digest := sha256.Sum256(fmt.Append(nil, int32(req.GetDecision()), req.GetResponse()))
	command := &busv1.Command{
		Key:    store.ResolveKey(id),
		Digest: digest[:],
		Kind:   &busv1.Command_Resolve{Resolve: resolve},
	}
	run, err := t.RunOf(ctx, command)
	switch refusal.Reason(err) {
	case refusal.KeyReused:
		return nil, refusal.New(refusal.WrongState, "approval %s already has another decision", id)
	case refusal.WrongState:
		return nil, refusal.New(refusal.NotFound,
			"no open approval has the id %q; it may have expired, or its run may have ended", id)
	}
	if err != nil {
		return nil, err
	}
	return run, auth.Audit(ctx, t.DB, &broodv1.AuditEntry{
		Action:  broodv1.AuditAction_AUDIT_ACTION_APPROVAL_DECIDED,
		Project: run.GetProject(),
		Subject: id,
		Detail:  record.Word(req.GetDecision()) + " " + run.GetId(),
	})
}

// checkResponse refuses an answer that does not fit what an open approval asks for.
func checkResponse(wait *storev1.Wait, req *broodv1.DecideRequest) error {
	schema := wait.GetApproval().GetResponseSchema()
	if schema == "" || wait.GetResolution() != nil || req.GetDecision() == broodv1.Decision_DECISION_DENY {
		return nil
	}
	err := workflow.CheckResponse(schema, req.GetResponse())
	if err != nil {
		return refusal.New(refusal.Invalid,
			"approval %s needs a response that fits %s, and %v", wait.GetId(), schema, err)
	}
	return nil
}
