package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

type sendEvent = func(sdk.Event) error

func (c *call) sendAndFollow(ctx context.Context, req *sdk.SendMessageRequest, send sendEvent) error {
	root, err := c.accept(ctx, req)
	if err != nil {
		return err
	}
	return c.follow(ctx, root, req.Config.HistoryLength, send)
}

func (c *call) subscribe(ctx context.Context, req *sdk.SubscribeToTaskRequest, send sendEvent) error {
	rec, err := c.findTask(ctx, req.ID)
	if err != nil {
		return err
	}
	if record.Ended(rec.GetRun()) {
		return fault(sdk.ErrUnsupportedOperation, "the task %s has ended; GetTask has its result", req.ID)
	}
	return c.follow(ctx, rec.GetRun(), nil, send)
}

// endsStream reports whether a task has ended, or goes on only with an answer.
func endsStream(state sdk.TaskState) bool {
	return state.Terminal() || state == sdk.TaskStateInputRequired
}

// follow sends a task, and then what becomes of it.
func (c *call) follow(ctx context.Context, root *broodv1.Run, historyLength *int, send sendEvent) error {
	task, err := c.wholeTask(ctx, root, historyLength)
	if err != nil {
		return err
	}
	err = send(task)
	if err != nil || endsStream(task.Status.State) {
		return err
	}
	f := &follower{call: c, ctx: ctx, send: send, task: task.TaskInfo(), state: task.Status.State}
	f.told = map[string]string{}
	err = c.API.Trees.Watch(ctx, &broodv1.WatchRequest{Id: root.GetId()}, f.take)
	if errors.Is(err, errStreamEnded) {
		return nil
	}
	return err
}

var errStreamEnded = errors.New("the stream has had its last event")

// A follower turns the changes of one tree into events.
type follower struct {
	*call
	ctx   context.Context
	send  sendEvent
	task  sdk.TaskInfo
	state sdk.TaskState
	told  map[string]string // the last progress that was sent of each run, by id

	// draft is what the client has of the reply. It is the start of the message that draftOf belongs to.
	draft   strings.Builder
	draftOf *broodv1.TextDelta
}

func (f *follower) take(event *broodv1.WatchResponse) error {
	if delta := event.GetDelta(); delta.GetRunId() == string(f.task.TaskID) {
		return f.takeDelta(delta)
	}
	for _, run := range event.GetRuns() {
		if run.GetParentRunId() == "" {
			if err := f.takeRoot(run); err != nil {
				return err
			}
		}
		if err := f.tellProgress(run); err != nil {
			return err
		}
	}
	return nil
}

// takeDelta streams the root's text as the reply. A later message replaces it, and one with a gap is left unfinished.
func (f *follower) takeDelta(delta *broodv1.TextDelta) error {
	sameMessage := f.draftOf.GetSeq() == delta.GetSeq() && f.draftOf.GetAttempt() == delta.GetAttempt()
	switch {
	case delta.GetOffset() == 0:
		f.draft.Reset()
		f.draftOf = delta
	case !sameMessage || int(delta.GetOffset()) != f.draft.Len():
		return nil
	}
	f.draft.WriteString(delta.GetText())
	update := f.artifactUpdate(replyArtifact(delta.GetText()))
	update.Append = delta.GetOffset() > 0
	return f.send(update)
}

func (f *follower) artifactUpdate(artifact *sdk.Artifact) *sdk.TaskArtifactUpdateEvent {
	return &sdk.TaskArtifactUpdateEvent{TaskID: f.task.TaskID, ContextID: f.task.ContextID, Artifact: artifact}
}

func (f *follower) takeRoot(root *broodv1.Run) error {
	for _, artifact := range f.artifacts(f.ctx, root, maxInlineBytes) {
		update := f.artifactUpdate(artifact)
		update.LastChunk = true
		rest, continuesDraft := strings.CutPrefix(root.GetReply(), f.draft.String())
		if artifact.ID == replyID && continuesDraft && f.draft.Len() > 0 {
			update.Artifact = replyArtifact(rest)
			update.Append = true
		}
		if err := f.send(update); err != nil {
			return err
		}
	}
	status := f.status(root)
	if status.State == f.state {
		return nil
	}
	f.state = status.State
	err := f.send(&sdk.TaskStatusUpdateEvent{TaskID: f.task.TaskID, ContextID: f.task.ContextID, Status: status})
	if err == nil && endsStream(status.State) {
		return errStreamEnded
	}
	return err
}

// tellProgress sends a status message for a sub-agent's start and end, and for a wait that may be long.
func (f *follower) tellProgress(run *broodv1.Run) error {
	text := progressOf(run)
	if text == "" || text == f.told[run.GetId()] {
		return nil
	}
	f.told[run.GetId()] = text
	message := sdk.NewMessageForTask(sdk.MessageRoleAgent, f.task, sdk.NewTextPart(text))
	return f.send(sdk.NewStatusUpdateEvent(f.task, f.state, message))
}

func progressOf(run *broodv1.Run) string {
	name := "The agent"
	if run.GetParentRunId() != "" {
		name = fmt.Sprintf("The sub-agent %q", cmp.Or(run.GetLabel(), run.GetAgentId()))
	}
	switch {
	case run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_APPROVAL:
		return name + " waits for an approval."
	case run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_PROVIDER:
		return name + " waits for its model's provider."
	case run.GetParentRunId() == "":
		return ""
	case record.Ended(run):
		return name + " has ended: " + record.Word(run.GetState()) + "."
	default:
		return name + " is at work."
	}
}
