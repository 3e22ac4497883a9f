package record

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// ApprovalWait makes the wait of a call for a person's decision.
func ApprovalWait(callID string, approval *broodv1.Approval) *storev1.Wait {
	return &storev1.Wait{
		Id: approval.GetId(), CallId: callID,
		Reason:  broodv1.WaitReason_WAIT_REASON_APPROVAL,
		Event:   storev1.Event_EVENT_APPROVAL_REQUESTED,
		Subject: &storev1.Wait_Approval{Approval: approval},
	}
}

// NameWait gives a wait its id, which is also the id that people see.
func NameWait(wait *storev1.Wait, id string) {
	wait.Id = id
	if approval := wait.GetApproval(); approval != nil {
		approval.Id = id
	}
	if call := wait.GetPendingCall(); call != nil {
		call.Id = id
	}
}

// WaitOn returns a run's wait for a call, open or answered, or nil.
func WaitOn(rec *storev1.RunRecord, callID string) *storev1.Wait {
	for _, wait := range rec.GetWaits() {
		if wait.GetCallId() == callID {
			return wait
		}
	}
	return nil
}

// DecisionOf returns how an approval's wait ended. It is unspecified while the wait is open.
func DecisionOf(wait *storev1.Wait) broodv1.Decision {
	if wait.GetResolution().GetEnd() == storev1.WaitEnd_WAIT_END_EXPIRED {
		return broodv1.Decision_DECISION_EXPIRED
	}
	return wait.GetResolution().GetDecision()
}

// ShowWait puts into a run what users are to see of a wait that has opened or ended.
func ShowWait(run *broodv1.Run, wait *storev1.Wait) {
	if wait.GetApproval() != nil {
		run.Approval = proto.CloneOf(wait.GetApproval())
		run.Approval.Decision = DecisionOf(wait)
		run.Approval.Response = wait.GetResolution().GetResponse()
	}
}

// Principal names in a phrase whom a run or a grant is for.
func Principal(project, user string) string {
	inOwnProject := project != "" && project != "default"
	switch {
	case user != "" && inOwnProject:
		return fmt.Sprintf("the user %q of the project %q", user, project)
	case user != "":
		return fmt.Sprintf("the user %q", user)
	case inOwnProject:
		return fmt.Sprintf("the project %q", project)
	default:
		return "the operator"
	}
}
