package a2a

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"net/url"
	"path"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

const (
	replyID = "reply"
	// maxInlineBytes is how much of its files a task holds itself. It gives the addresses of the rest.
	maxInlineBytes = 4 << 20
)

var states = map[store.Phase]sdk.TaskState{
	store.PhaseAccepted:  sdk.TaskStateSubmitted,
	store.PhaseWorking:   sdk.TaskStateWorking,
	store.PhaseAsking:    sdk.TaskStateInputRequired,
	store.PhaseOK:        sdk.TaskStateCompleted,
	store.PhaseCancelled: sdk.TaskStateCanceled,
	store.PhaseFailed:    sdk.TaskStateFailed,
}

func (c *call) wholeTask(ctx context.Context, root *broodv1.Run, historyLength *int) (*sdk.Task, error) {
	task := c.bareTask(root)
	task.Artifacts = c.artifacts(ctx, root, maxInlineBytes)
	var err error
	task.History, err = c.history(ctx, root, historyLength, store.MaxPageBytes)
	return task, err
}

// bareTask has no artifacts and no history.
func (c *call) bareTask(root *broodv1.Run) *sdk.Task {
	task := &sdk.Task{ID: sdk.TaskID(root.GetId()), ContextID: c.contextID(root), Status: c.status(root)}
	for key, value := range root.GetMetadata() {
		task.SetMeta(key, value)
	}
	return task
}

func (c *call) status(root *broodv1.Run) sdk.TaskStatus {
	status := sdk.TaskStatus{State: states[store.PhaseOf(root)], Timestamp: new(store.LastMoved(root))}
	switch question := record.FirstQuestion(root); {
	case root.GetError() != "":
		status.Message = c.message(root, root.GetId()+":error", root.GetError())
	case question != nil:
		status.Message = c.message(root, question.GetId(), record.QuestionText(question.GetQuestion()))
	}
	return status
}

// message makes one that is from the agent.
func (c *call) message(root *broodv1.Run, id, text string) *sdk.Message {
	return &sdk.Message{
		ID: id, TaskID: sdk.TaskID(root.GetId()), ContextID: c.contextID(root),
		Role: sdk.MessageRoleAgent, Parts: sdk.ContentParts{sdk.NewTextPart(text)},
	}
}

func replyArtifact(text string) *sdk.Artifact {
	return &sdk.Artifact{ID: replyID, Name: replyID, Parts: sdk.ContentParts{sdk.NewTextPart(text)}}
}

// artifacts returns the reply and the files of a tree that has ended. Files go by value while they fit in room.
func (c *call) artifacts(ctx context.Context, root *broodv1.Run, room int64) (all []*sdk.Artifact) {
	if !record.Ended(root) {
		return nil
	}
	if root.GetState() == record.OK {
		all = append(all, replyArtifact(root.GetReply()))
	}
	for _, file := range root.GetFiles() {
		part := c.filePart(ctx, root, file, room)
		room -= int64(len(part.Raw()))
		all = append(all, &sdk.Artifact{
			ID: sdk.ArtifactID("file:" + file.GetPath()), Name: file.GetPath(), Parts: sdk.ContentParts{part},
		})
	}
	return all
}

// filePart gives the address of a file that is too large, or that cannot be read now.
func (c *call) filePart(ctx context.Context, root *broodv1.Run, file *broodv1.MadeFile, room int64) *sdk.Part {
	part := &sdk.Part{
		Filename:  path.Base(file.GetPath()),
		MediaType: cmp.Or(mime.TypeByExtension(path.Ext(file.GetPath())), "application/octet-stream"),
	}
	asked := &broodv1.GetFileRequest{
		AgentId: c.agent.ID, Project: root.GetProject(), User: root.GetUser(), Path: file.GetPath(),
	}
	if room > 0 && file.GetSize() <= room {
		data, err := c.API.Files.ReadSmall(ctx, asked, room)
		if err == nil {
			part.Content = sdk.Raw(data)
			return part
		}
	}
	address := url.URL{
		Path:     "/v1/agents/" + asked.GetAgentId() + "/files/" + asked.GetPath(),
		RawQuery: url.Values{"project": {asked.GetProject()}, "user": {asked.GetUser()}}.Encode(),
	}
	part.Content = sdk.URL(baseURL(c.cfg, c.http) + address.String())
	return part
}

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return fault(sdk.ErrInvalidParams, "historyLength cannot be negative")
	}
	return nil
}

// history returns the last texts of the user and of the root's model, as far as they fit in room.
func (c *call) history(ctx context.Context, root *broodv1.Run, length *int, room int) (kept []*sdk.Message, _ error) {
	if length == nil || *length == 0 {
		return nil, nil
	}
	req := &broodv1.GetHistoryRequest{RunId: root.GetId()}
	for {
		page, err := c.API.GetHistory(ctx, req)
		if refusal.Reason(err) == refusal.NotFound { // its session has been deleted
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, stored := range page.GetMessages() {
			if message := c.historyMessage(root, stored); message != nil {
				kept = append(kept, message)
				room -= len(message.Parts[0].Text())
			}
		}
		for len(kept) > *length || room < 0 {
			room += len(kept[0].Parts[0].Text())
			kept = kept[1:]
		}
		req.PageToken = page.GetNextPageToken()
		if req.GetPageToken() == "" {
			return kept, nil
		}
	}
}

// historyMessage returns nil for a message that is not the client's business.
func (c *call) historyMessage(root *broodv1.Run, stored *broodv1.Message) *sdk.Message {
	message := c.message(root, fmt.Sprint(root.GetId(), ":", stored.GetSeq()), record.Text(stored))
	switch {
	case record.Text(stored) == "":
		return nil
	case stored.GetRole() == record.User:
		message.Role = sdk.MessageRoleUser
		return message
	case stored.GetRole() == record.Assistant:
		return message
	default:
		return nil
	}
}
