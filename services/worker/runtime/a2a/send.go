package a2a

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/remote"
	"github.com/brood-agents/brood/internal/telemetry"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/worker/runtime"
)

const (
	// sendTimeout is long, since an agent that makes no task answers only once it has done the work.
	sendTimeout = 30 * time.Minute
	// graceAfterStop lets a message that is on its way bring back the id of the task to cancel.
	graceAfterStop = 5 * time.Second

	// These bound the search for a message that may have arrived.
	searchedPages   = 10
	searchedHistory = 100
	clockSlack      = 5 * time.Minute
)

// prepareMessage commits the id of a message before that is sent, so that the next worker can look for it.
func (m *stepMaker) prepareMessage() error {
	unsent := runtime.MessagesFrom(m.transcript, m.progress.GetSent())
	if len(unsent) == 0 {
		return errors.New("there is no message to send it")
	}
	if spent := m.env.Record.GetShortOf(); spent != "" {
		runtime.Fail(m.step, broodv1.EndReason_END_REASON_BUDGET, "%s is spent", spent)
		return nil
	}
	m.progress.MessageId = uid.New()
	m.progress.SendingUpTo = unsent[len(unsent)-1].GetSeq() + 1
	m.progress.SentAt = timestamppb.Now()
	m.isRepeat = false
	m.clearToSend()
	return nil
}

// clearToSend has the next step send. As a command does, that gives up its slot if it takes long.
func (m *stepMaker) clearToSend() {
	m.clearedToSend = true
	m.step.Command = true
	m.step.Activity = "sending to the remote agent"
	m.step.Next = &busv1.Step_Stay{Stay: true}
}

// recoverMessage goes on with a message that may have arrived. If no task shows it, it is sent again with the same id.
func (m *stepMaker) recoverMessage(ctx context.Context, client *remote.Client) error {
	task, err := m.findMessage(ctx, client)
	switch {
	case remote.MayPass(err):
		return err
	case task != nil:
		m.noteArrival()
		m.noteTask(task)
		return m.poll(ctx, client) // a list leaves out the artifacts
	default: // an agent need not list its tasks
		m.isRepeat = true
		m.clearToSend()
		return nil
	}
}

// findMessage returns the task whose history has the message, or nil.
func (m *stepMaker) findMessage(ctx context.Context, client *remote.Client) (*sdk.Task, error) {
	hasMessage := func(task *sdk.Task) bool {
		return task != nil && slices.ContainsFunc(task.History, func(message *sdk.Message) bool {
			return message != nil && message.ID == m.progress.GetMessageId()
		})
	}
	if id := m.progress.GetTaskId(); id != "" {
		task, err := client.GetTask(ctx, &sdk.GetTaskRequest{ID: sdk.TaskID(id), HistoryLength: new(searchedHistory)})
		if !hasMessage(task) {
			return nil, err
		}
		return task, nil
	}
	req := &sdk.ListTasksRequest{
		ContextID:            m.session.GetContextId(),
		HistoryLength:        new(searchedHistory),
		StatusTimestampAfter: new(m.progress.GetSentAt().AsTime().Add(-clockSlack)),
	}
	for range searchedPages {
		page, err := client.ListTasks(ctx, req)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(page.Tasks, hasMessage); i >= 0 {
			return page.Tasks[i], nil
		}
		if page.NextPageToken == "" {
			break
		}
		req.PageToken = page.NextPageToken
	}
	return nil, nil
}

func (m *stepMaker) send(client *remote.Client) error {
	m.clearedToSend = false
	message, err := m.message()
	if err != nil {
		return err
	}
	result, err := m.post(client, message)
	taskHasEnded := errors.Is(err, sdk.ErrUnsupportedOperation) || errors.Is(err, sdk.ErrTaskNotFound)
	switch {
	case message.TaskID != "" && taskHasEnded && m.isRepeat: // the first copy may be what ended it
		m.noteArrival()
		return nil
	case message.TaskID != "" && taskHasEnded: // it has not waited for the answer, so that starts a new one
		m.progress.TaskId = ""
		m.progress.MessageId = ""
		return nil
	case err != nil:
		return err
	}
	m.noteArrival()
	switch result := result.(type) {
	case *sdk.Task:
		err = m.take(result)
	case *sdk.Message:
		m.noteContext(result.ContextID)
		m.progress.TaskId = ""
		m.conclude(textOf(result))
	}
	if id := m.progress.GetTaskId(); id != "" && id != string(message.TaskID) {
		m.starter = m
	}
	return err
}

func (m *stepMaker) post(client *remote.Client, message *sdk.Message) (sdk.SendMessageResult, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.ctx), sendTimeout)
	defer cancel()
	stopFollowing := context.AfterFunc(m.ctx, func() { time.AfterFunc(graceAfterStop, cancel) })
	defer stopFollowing()
	span := telemetry.FinishedSpan{
		Name:       "a2a SendMessage",
		Kind:       trace.SpanKindClient,
		Start:      time.Now(),
		Attributes: []attribute.KeyValue{attribute.String("gen_ai.agent.id", m.env.Agent.ID)},
	}
	result, err := client.SendMessage(ctx, &sdk.SendMessageRequest{
		Message: message, Config: &sdk.SendMessageConfig{ReturnImmediately: true},
	})
	if err != nil {
		span.Err = errors.New("the remote agent did not take the message")
		span.ErrType = "remote_error"
	}
	m.turn.Span(span)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("it has neither answered nor made a task in %s", sendTimeout)
	}
	return result, err
}

// message joins the transcript's messages that the committed intent covers.
func (m *stepMaker) message() (*sdk.Message, error) {
	joined := &sdk.Message{
		ID:        m.progress.GetMessageId(),
		ContextID: m.session.GetContextId(),
		TaskID:    sdk.TaskID(m.progress.GetTaskId()),
		Role:      sdk.MessageRoleUser,
	}
	for _, stored := range runtime.MessagesFrom(m.transcript, m.progress.GetSent()) {
		if stored.GetSeq() >= m.progress.GetSendingUpTo() {
			break
		}
		stored = proto.CloneOf(stored)
		if err := m.env.DB.LoadImages(m.ctx, m.env.Rights(), stored); err != nil {
			m.turn.Log().Error("an image cannot be read", "error", err)
			return nil, errors.New("an image for it cannot be read; the worker's log has the cause")
		}
		joined.Parts = append(joined.Parts, partsOf(stored)...)
	}
	return joined, nil
}

// noteArrival records that the agent has the message, and counts its price.
func (m *stepMaker) noteArrival() {
	m.progress.Sent = m.progress.GetSendingUpTo()
	m.progress.MessageId = ""
	m.progress.Working = true
	m.step.Model = "a2a/" + m.env.Agent.ID
	m.step.Usage = &broodv1.Usage{ModelCalls: 1, UnpricedCalls: 1}
	if price := m.env.Agent.Remote.CostUSD; price != nil {
		m.step.Usage = &broodv1.Usage{ModelCalls: 1, CostUsd: *price, EstimatedCostUsd: *price}
	}
}
