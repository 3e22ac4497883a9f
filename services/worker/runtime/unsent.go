package runtime

import (
	"cmp"
	"slices"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// These serve the runtimes whose agent keeps a conversation of its own, and so is sent only what is new.

// FirstOfTask returns the seq at which a run's task was given. For a retry that may be several tries ago.
func FirstOfTask(rec *storev1.RunRecord, transcript []*broodv1.Message) int32 {
	first := rec.GetFirstSeq()
	reachedLastTry := false
	taskRunID := "" // the run that was given the task
	for _, message := range slices.Backward(transcript) {
		reachedLastTry = reachedLastTry || message.GetRunId() == rec.GetRun().GetRetryOf()
		if reachedLastTry && taskRunID == "" && message.GetRole() == record.User {
			taskRunID = message.GetRunId()
		}
		if message.GetRunId() == taskRunID {
			first = message.GetSeq()
		}
	}
	return first
}

// MessagesFrom returns the messages to the agent, from a seq on.
func MessagesFrom(transcript []*broodv1.Message, seq int32) (messages []*broodv1.Message) {
	compareSeq := func(message *broodv1.Message, seq int32) int { return cmp.Compare(message.GetSeq(), seq) }
	from, _ := slices.BinarySearchFunc(transcript, seq, compareSeq)
	for _, message := range transcript[from:] {
		if message.GetRole() == record.User || message.GetRole() == record.Runtime {
			messages = append(messages, message)
		}
	}
	return messages
}
