package a2a

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
)

const (
	// staleFor is how long after an answer a task may still show the question, before that counts as asked again.
	staleFor         = 15 * time.Second
	maxQuestionBytes = 8000

	toParent = "[The remote agent has not finished. It asks the following, and waits. " +
		"To answer, use sessions_send with the session %s.]\n\n%s"
)

func markOf(status sdk.TaskStatus) string {
	encoded, _ := json.Marshal(status) // it was decoded from JSON
	return fmt.Sprintf("%.16x", sha256.Sum256(encoded))
}

func (m *stepMaker) isNewQuestion(status sdk.TaskStatus) bool {
	return markOf(status) != m.progress.GetQuestionMark() || time.Since(m.progress.GetSentAt().AsTime()) > staleFor
}

// ask puts a task's question to the tree's person. If there is none, the question is the run's reply.
func (m *stepMaker) ask(task *sdk.Task) {
	text := m.clean(cmp.Or(textOf(task.Status.Message), resultOf(task), "It needs more input, and has not said what."))
	text = record.Clip(text, maxQuestionBytes)
	m.progress.Working = false
	m.progress.QuestionMark = markOf(task.Status)
	m.step.Message = record.NewMessage(record.Assistant, text)
	run := m.env.Record.GetRun()
	rules := policy.For(m.env.Config, policy.QueryFor(m.env.Agent, run, m.env.Rights(), ""))
	if !m.env.CanAsk() || !rules.Allows(string(policy.AskUser)) {
		m.replyWithQuestion(text)
		return
	}
	m.progress.WaitId = "call_" + rand.Text()
	wait := m.env.QuestionWait(text)
	wait.CallId = m.progress.GetWaitId()
	record.NameWait(wait, m.progress.GetWaitId())
	m.step.Next = &busv1.Step_WaitFor{WaitFor: &busv1.WaitFor{Waits: []*storev1.Wait{wait}}}
}

// replyWithQuestion leaves the task waiting for the session's next message.
func (m *stepMaker) replyWithQuestion(text string) {
	m.session.AskingTaskId = m.progress.GetTaskId()
	m.session.QuestionMark = m.progress.GetQuestionMark()
	if run := m.env.Record.GetRun(); run.GetParentRunId() != "" {
		text = fmt.Sprintf(toParent, run.GetSessionKey(), text)
	}
	m.finish(text)
}

// takeAnswer writes a person's answer into the transcript, from where it is sent as any message is.
func (m *stepMaker) takeAnswer() {
	resolution := record.WaitOn(m.env.Record, m.progress.GetWaitId()).GetResolution()
	m.progress.WaitId = ""
	if resolution.GetEnd() == storev1.WaitEnd_WAIT_END_ANSWERED && !resolution.GetFailed() {
		m.step.Message = record.NewMessage(record.User, cmp.Or(resolution.GetResponse(), "[Empty.]"))
		return
	}
	var question *broodv1.Message
	for _, question = range slices.Backward(m.transcript) {
		if question.GetRole() == record.Assistant {
			break
		}
	}
	m.replyWithQuestion(record.Text(question))
}
