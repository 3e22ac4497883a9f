package acpbridge

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
)

// An editor is the other side of the connection.
type editor interface {
	SessionUpdate(context.Context, acp.SessionNotification) error
	RequestPermission(context.Context, acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error)
}

// A view shows a tree, or a history, to an editor. An editor cannot take back what it was sent,
// so the view sends text only in order, and only what goes on from the text before.
type view struct {
	ctx         context.Context
	editor      editor
	api         *client.Client
	session     acp.SessionId
	promptRunID string

	nextSeq  int32                      // of the message that is due
	sentText strings.Builder            // as much of its text as the editor has
	drafts   map[int32]*strings.Builder // what deltas have brought, by seq
	hasText  bool                       // whether an earlier message of this reply had text

	children  map[string]acp.ToolCallStatus // by run id
	questions map[string]question           // by run id
	asking    sync.WaitGroup
}

func newView(ctx context.Context, editor editor, api *client.Client, session acp.SessionId) *view {
	return &view{
		ctx:       ctx,
		editor:    editor,
		api:       api,
		session:   session,
		drafts:    map[int32]*strings.Builder{},
		children:  map[string]acp.ToolCallStatus{},
		questions: map[string]question{},
	}
}

// send ignores errors, as there are none until the prompt is cancelled or the editor has gone.
func (v *view) send(update acp.SessionUpdate) {
	_ = v.editor.SessionUpdate(v.ctx, acp.SessionNotification{SessionId: v.session, Update: update})
}

func (v *view) show(event *broodv1.WatchResponse) {
	for _, message := range event.GetMessages() {
		if message.GetRunId() == v.promptRunID && message.GetSeq() >= v.nextSeq {
			v.showMessage(message)
		}
	}
	delta := event.GetDelta()
	if delta.GetRunId() == v.promptRunID && delta.GetSeq() >= v.nextSeq {
		v.addToDraft(delta)
	}
	draft := v.drafts[v.nextSeq]
	if draft != nil {
		v.extendText(draft.String())
	}
	for _, run := range event.GetRuns() {
		if run.GetId() != v.promptRunID {
			v.showChild(run)
		}
		v.updateQuestion(run)
	}
}

func (v *view) addToDraft(delta *broodv1.TextDelta) {
	if delta.GetOffset() == 0 {
		v.drafts[delta.GetSeq()] = &strings.Builder{}
	}
	// After a gap the rest comes with the stored message.
	draft := v.drafts[delta.GetSeq()]
	if draft != nil && draft.Len() == int(delta.GetOffset()) {
		draft.WriteString(delta.GetText())
	}
}

// extendText sends what text adds to the message that is due. It reports whether text goes on from what was sent.
func (v *view) extendText(text string) (continues bool) {
	more, continues := strings.CutPrefix(text, v.sentText.String())
	if !continues || more == "" {
		return continues
	}
	gap := ""
	if v.sentText.Len() == 0 && v.hasText {
		gap = "\n\n"
	}
	v.send(acp.UpdateAgentMessageText(gap + more))
	v.sentText.WriteString(more)
	v.hasText = true
	return true
}

// replay shows a message of a stored history, which has the user's side too.
func (v *view) replay(message *broodv1.Message) {
	if message.GetRole() == record.User {
		v.send(acp.UpdateUserMessageText(record.Text(message)))
		v.hasText = false
	}
	v.showMessage(message)
}

func (v *view) showMessage(message *broodv1.Message) {
	if message.GetRole() == record.Assistant {
		text := outgoing.Clean(record.Text(message))
		continues := v.extendText(text)
		if !continues && text != "" {
			v.send(acp.UpdateAgentMessageText("\n\n[That was interrupted. It starts again.]\n\n" + text))
		}
	}
	v.sentText.Reset()
	delete(v.drafts, message.GetSeq())
	v.nextSeq = message.GetSeq() + 1
	for _, part := range message.GetParts() {
		switch kind := part.GetKind().(type) {
		case *broodv1.Part_ToolCall:
			v.send(startOfCall(kind.ToolCall))
		case *broodv1.Part_ToolResult:
			result := kind.ToolResult
			v.send(endOfCall(result.GetCallId(), result.GetText(), !result.GetIsError()))
		}
	}
}

// showChild shows a sub-agent as a tool call.
func (v *view) showChild(run *broodv1.Run) {
	id := run.GetId()
	if v.children[id] == "" {
		v.children[id] = acp.ToolCallStatusInProgress
		title := "Sub-agent: " + runview.Name(run)
		v.send(acp.StartToolCall(acp.ToolCallId(id), title, acp.WithStartStatus(acp.ToolCallStatusInProgress)))
	}
	if v.children[id] == acp.ToolCallStatusInProgress && record.Ended(run) {
		v.children[id] = acp.ToolCallStatusCompleted
		v.send(endOfCall(id, cmp.Or(run.GetReply(), run.GetError()), run.GetState() == record.OK))
	}
}

func startOfCall(call *broodv1.ToolCall) acp.SessionUpdate {
	return acp.StartToolCall(
		acp.ToolCallId(call.GetId()),
		call.GetName(),
		acp.WithStartKind(toolKind(call.GetName())),
		acp.WithStartStatus(acp.ToolCallStatusInProgress),
		acp.WithStartRawInput(json.RawMessage(call.GetArguments())),
	)
}

func endOfCall(id, text string, ok bool) acp.SessionUpdate {
	status := acp.ToolCallStatusFailed
	if ok {
		status = acp.ToolCallStatusCompleted
	}
	content := acp.WithUpdateContent(textContent(text))
	return acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(status), content)
}

func textContent(text string) []acp.ToolCallContent {
	return []acp.ToolCallContent{acp.ToolContent(acp.TextBlock(text))}
}

func toolKind(name string) acp.ToolKind {
	switch policy.Tool(name) {
	case policy.Read:
		return acp.ToolKindRead
	case policy.Write, policy.Edit:
		return acp.ToolKindEdit
	case policy.Exec:
		return acp.ToolKindExecute
	case policy.WebFetch:
		return acp.ToolKindFetch
	case policy.WebSearch, policy.MemorySearch:
		return acp.ToolKindSearch
	default:
		return acp.ToolKindOther
	}
}
