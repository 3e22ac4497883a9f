package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/remote"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const (
	// A run pauses for a fifth of the time that its task has taken, from minPause up to maxPause.
	minPause     = 200 * time.Millisecond
	pauseDivisor = 5

	maxIDBytes = 4 << 10
)

func (m *stepMaker) poll(ctx context.Context, client *remote.Client) error {
	task, err := client.GetTask(ctx, &sdk.GetTaskRequest{ID: sdk.TaskID(m.progress.GetTaskId()), HistoryLength: new(1)})
	if errors.Is(err, sdk.ErrTaskNotFound) {
		m.progress.TaskId = ""
		return errors.New("it no longer knows the task, and may have done part of it; a retry sends the task again")
	}
	if err != nil {
		return err
	}
	return m.take(task)
}

func (m *stepMaker) noteContext(id string) {
	if id != "" && len(id) <= maxIDBytes {
		m.session.ContextId = id
	}
}

func (m *stepMaker) noteTask(task *sdk.Task) {
	m.noteContext(task.ContextID)
	m.progress.TaskId = record.Clip(string(task.ID), maxIDBytes)
}

// take acts on the state of the run's task.
func (m *stepMaker) take(task *sdk.Task) error {
	if task.ID == "" {
		return errors.New("it has answered with a task that has no id")
	}
	m.noteTask(task)
	state, words := task.Status.State, textOf(task.Status.Message)
	if state.Terminal() {
		m.progress.TaskId = ""
		m.progress.Working = false
	}
	switch {
	case state == sdk.TaskStateCompleted:
		m.conclude(resultOf(task))
	case state.Terminal():
		ending := strings.ToLower(strings.TrimPrefix(string(state), "TASK_STATE_"))
		return fmt.Errorf("its task ended as %s: %s", ending, cmp.Or(words, "it gave no reason"))
	case state == sdk.TaskStateAuthRequired:
		return fmt.Errorf("its task needs credentials that brood cannot give: %s", words)
	case state == sdk.TaskStateInputRequired && m.isNewQuestion(task.Status):
		m.ask(task)
	default:
		m.step.Activity = record.Clip(strings.Join(strings.Fields(m.clean(words)), " "), maxActivityBytes)
		m.pause()
	}
	return nil
}

// pause parks the run. Its wait has the same id each time, so that it is stored once.
func (m *stepMaker) pause() {
	id := "remote_" + m.env.Record.GetRun().GetId()
	length := min(max(time.Since(m.progress.GetSentAt().AsTime())/pauseDivisor, minPause), maxPause)
	m.step.Next = &busv1.Step_WaitFor{WaitFor: &busv1.WaitFor{
		Waits:        []*storev1.Wait{{Id: id, CallId: id, Reason: broodv1.WaitReason_WAIT_REASON_REMOTE}},
		ExpiresAfter: durationpb.New(length),
	}}
}

// conclude takes the agent's result.
func (m *stepMaker) conclude(result string) {
	m.progress.Working = false
	result = strings.TrimSpace(m.clean(result))
	switch {
	case result == "":
		m.fail(broodv1.EndReason_END_REASON_EMPTY_REPLY, "it gave no text")
	case len(result) > validate.MaxTextBytes:
		m.fail(broodv1.EndReason_END_REASON_CUT_SHORT, "its result has %d bytes, and the limit is 1 MiB", len(result))
	default:
		m.step.Message = record.NewMessage(record.Assistant, result)
		m.finish(result)
	}
}

// finish ends the run, unless messages have come while the agent worked. Those are sent next.
func (m *stepMaker) finish(reply string) {
	reader := outgoing.Reader{Scheduled: m.env.Record.GetSpec().GetScheduled()}
	if len(runtime.MessagesFrom(m.transcript, m.progress.GetSent())) > 0 {
		m.step.Say = reader.Aside(reply)
		return
	}
	m.step.Next = &busv1.Step_Finish{Finish: reader.Finish(reply)}
}
