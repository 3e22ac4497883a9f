package record

import (
	"slices"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// PendingCallWait makes the wait for the result of one of the caller's tools, or for a person's answer.
func PendingCallWait(call *broodv1.PendingCall) *storev1.Wait {
	reason := broodv1.WaitReason_WAIT_REASON_CALLER
	if IsQuestion(call) {
		reason = broodv1.WaitReason_WAIT_REASON_QUESTION
	}
	return &storev1.Wait{
		Id:        call.GetId(),
		Reason:    reason,
		Event:     storev1.Event_EVENT_CALL_PENDING,
		ExpiresAt: call.GetExpiresAt(),
		Subject:   &storev1.Wait_PendingCall{PendingCall: call},
	}
}

// IsQuestion reports whether a pending call is for a person, and not for a program.
func IsQuestion(call *broodv1.PendingCall) bool { return call.GetQuestion() != nil }

// NeedsCaller reports whether a root lists calls that whoever started it through the API must answer.
func NeedsCaller(root *broodv1.Run) bool {
	return slices.ContainsFunc(root.GetPendingCalls(), func(call *broodv1.PendingCall) bool {
		return !call.GetQuestion().GetInChat()
	})
}
