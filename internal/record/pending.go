package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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

// FirstQuestion returns the oldest question that a root lists, or nil.
func FirstQuestion(root *broodv1.Run) *broodv1.PendingCall {
	i := slices.IndexFunc(root.GetPendingCalls(), IsQuestion)
	if i < 0 {
		return nil
	}
	return root.GetPendingCalls()[i]
}

// NeedsCaller reports whether a root lists calls that whoever started it through the API must answer.
func NeedsCaller(root *broodv1.Run) bool {
	return slices.ContainsFunc(root.GetPendingCalls(), func(call *broodv1.PendingCall) bool {
		return !call.GetQuestion().GetInChat()
	})
}

// QuestionText is a question as a person reads it, with its options by number.
func QuestionText(question *broodv1.Question) string {
	text := question.GetText() + "\n"
	for i, option := range question.GetOptions() {
		text += fmt.Sprintf("\n%d. %s", i+1, option)
	}
	return strings.TrimSpace(text)
}

// AnswerTo returns what a person means by an answer: an option for its number, unless that number is an option itself.
func AnswerTo(question *broodv1.Question, answer string) string {
	options := question.GetOptions()
	number, err := strconv.Atoi(strings.TrimSpace(answer))
	if err != nil || number < 1 || number > len(options) || slices.Contains(options, strconv.Itoa(number)) {
		return answer
	}
	return options[number-1]
}
