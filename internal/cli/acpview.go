package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
)

// An acpView shows a tree, or a history, to an editor, which cannot take back what it was sent.
type acpView struct {
	server  *acpServer
	ctx     context.Context
	session acp.SessionId
	top     string // the prompt's run

	next   int32                      // the seq of the message that is due
	said   strings.Builder            // as much of its text as the editor has
	drafts map[int32]*strings.Builder // what deltas have brought, by seq
	spoke  bool                       // whether an earlier message had text

	children  map[string]acp.ToolCallStatus
	questions map[string]openQuestion // by run
	asking    sync.WaitGroup
}

type openQuestion struct {
	approvalID string
	withdraw   context.CancelFunc
}

func (s *acpServer) newView(ctx context.Context, session acp.SessionId) *acpView {
	return &acpView{
		server: s, ctx: ctx, session: session,
		drafts: map[int32]*strings.Builder{}, children: map[string]acp.ToolCallStatus{}, questions: map[string]openQuestion{},
	}
}

func (v *acpView) close() {
	for _, question := range v.questions {
		question.withdraw()
	}
	v.asking.Wait()
}

// send fails only once the prompt is cancelled or the editor has gone.
func (v *acpView) send(update acp.SessionUpdate) {
	_ = v.server.editor.SessionUpdate(v.ctx, acp.SessionNotification{SessionId: v.session, Update: update})
}

func (v *acpView) show(event *broodv1.WatchResponse) {
	for _, m := range event.GetMessages() {
		if m.GetRunId() == v.top && m.GetSeq() >= v.next {
			v.message(m)
		}
	}
	if delta := event.GetDelta(); delta.GetRunId() == v.top && delta.GetSeq() >= v.next {
		if delta.GetOffset() == 0 {
			v.drafts[delta.GetSeq()] = &strings.Builder{}
		}
		// After a gap the rest comes with the stored message.
		if draft := v.drafts[delta.GetSeq()]; draft != nil && draft.Len() == int(delta.GetOffset()) {
			draft.WriteString(delta.GetText())
		}
	}
	if draft := v.drafts[v.next]; draft != nil {
		v.extend(draft.String())
	}
	for _, run := range event.GetRuns() {
		if run.GetId() != v.top {
			v.child(run)
		}
		v.approval(run)
	}
}

// extend sends what text adds to the message that is due, and reports false if it does not go on from what was sent.
func (v *acpView) extend(text string) bool {
	more, follows := strings.CutPrefix(text, v.said.String())
	if follows && more != "" {
		gap := ""
		if v.said.Len() == 0 && v.spoke {
			gap = "\n\n"
		}
		v.send(acp.UpdateAgentMessageText(gap + more))
		v.said.WriteString(more)
		v.spoke = true
	}
	return follows
}

func (v *acpView) replay(m *broodv1.Message) {
	if m.GetRole() == record.User {
		v.send(acp.UpdateUserMessageText(record.Text(m)))
		v.spoke = false
	}
	v.message(m)
}

func (v *acpView) message(m *broodv1.Message) {
	text := outgoing.Clean(record.Text(m))
	if m.GetRole() == record.Assistant && !v.extend(text) && text != "" {
		v.send(acp.UpdateAgentMessageText("\n\n[That was interrupted. It starts again.]\n\n" + text))
	}
	v.said.Reset()
	delete(v.drafts, m.GetSeq())
	v.next = m.GetSeq() + 1
	for _, part := range m.GetParts() {
		if call := part.GetToolCall(); call != nil {
			v.send(acp.StartToolCall(acp.ToolCallId(call.GetId()), call.GetName(), acp.WithStartKind(toolKind(call.GetName())),
				acp.WithStartStatus(acp.ToolCallStatusInProgress), acp.WithStartRawInput(json.RawMessage(call.GetArguments()))))
		}
		if result := part.GetToolResult(); result != nil {
			v.send(endOfCall(result.GetCallId(), result.GetText(), !result.GetIsError()))
		}
	}
}

func endOfCall(id, text string, ok bool) acp.SessionUpdate {
	status := acp.ToolCallStatusFailed
	if ok {
		status = acp.ToolCallStatusCompleted
	}
	return acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(status), acp.WithUpdateContent(textContent(text)))
}

func textContent(text string) []acp.ToolCallContent {
	return []acp.ToolCallContent{acp.ToolContent(acp.TextBlock(text))}
}

func toolKind(name string) acp.ToolKind {
	return cmp.Or(map[policy.Tool]acp.ToolKind{
		policy.Read: acp.ToolKindRead, policy.Write: acp.ToolKindEdit, policy.Edit: acp.ToolKindEdit, policy.Exec: acp.ToolKindExecute,
		policy.WebFetch: acp.ToolKindFetch, policy.WebSearch: acp.ToolKindSearch, policy.MemorySearch: acp.ToolKindSearch,
	}[policy.Tool(name)], acp.ToolKindOther)
}

// child shows a sub-agent as a tool call.
func (v *acpView) child(run *broodv1.Run) {
	id := run.GetId()
	if v.children[id] == "" {
		v.children[id] = acp.ToolCallStatusInProgress
		v.send(acp.StartToolCall(acp.ToolCallId(id), "Sub-agent: "+nameOf(run), acp.WithStartStatus(acp.ToolCallStatusInProgress)))
	}
	if v.children[id] == acp.ToolCallStatusInProgress && record.Ended(run) {
		v.children[id] = acp.ToolCallStatusCompleted
		v.send(endOfCall(id, cmp.Or(run.GetReply(), run.GetError()), run.GetState() == record.OK))
	}
}

// approval puts a run's open approval to the editor once, and withdraws one that was settled elsewhere.
func (v *acpView) approval(run *broodv1.Run) {
	open := ""
	if run.GetWaitReason() == broodv1.WaitReason_WAIT_REASON_APPROVAL {
		open = run.GetApproval().GetId()
	}
	asked := v.questions[run.GetId()]
	if open == asked.approvalID {
		return
	}
	if asked.withdraw != nil {
		asked.withdraw()
		delete(v.questions, run.GetId())
	}
	if open != "" {
		ctx, withdraw := context.WithCancel(v.ctx)
		v.questions[run.GetId()] = openQuestion{open, withdraw}
		v.asking.Go(func() { v.ask(ctx, run.GetApproval()) })
	}
}

func (v *acpView) ask(ctx context.Context, approval *broodv1.Approval) {
	option := func(decision broodv1.Decision, name string, kind acp.PermissionOptionKind) acp.PermissionOption {
		return acp.PermissionOption{OptionId: acp.PermissionOptionId(decision.String()), Name: name, Kind: kind}
	}
	id, detail := "approval:"+approval.GetId(), textContent(approval.GetDetail())
	v.send(acp.StartToolCall(acp.ToolCallId(id), approval.GetPrompt(), acp.WithStartStatus(acp.ToolCallStatusPending), acp.WithStartContent(detail)))
	answer, err := v.server.editor.RequestPermission(ctx, acp.RequestPermissionRequest{
		SessionId: v.session,
		ToolCall: acp.ToolCallUpdate{
			ToolCallId: acp.ToolCallId(id), Title: acp.PatchSet(approval.GetPrompt()), Kind: acp.PatchSet(acp.ToolKindExecute), Content: acp.PatchSet(detail),
		},
		Options: []acp.PermissionOption{
			option(broodv1.Decision_DECISION_ALLOW_ONCE, "Allow once", acp.PermissionOptionKindAllowOnce),
			option(broodv1.Decision_DECISION_ALLOW_ALWAYS, "Allow always", acp.PermissionOptionKindAllowAlways),
			option(broodv1.Decision_DECISION_DENY, "Deny", acp.PermissionOptionKindRejectOnce),
		},
	})
	if ctx.Err() != nil {
		v.send(endOfCall(id, "Settled elsewhere.", true))
		return
	}
	decision := broodv1.Decision_DECISION_DENY
	if chosen := answer.Outcome.Selected; chosen != nil {
		decision = cmp.Or(broodv1.Decision(broodv1.Decision_value[string(chosen.OptionId)]), decision)
	}
	if err == nil {
		c := v.server.connect()
		defer c.disconnect()
		c.seen = true
		_, err = insist(v.ctx, c, c.Decide, &broodv1.DecideRequest{Id: approval.GetId(), Decision: decision})
	}
	if err != nil {
		v.send(endOfCall(id, describe(err)+"; see `brood approvals`", false))
		return
	}
	v.send(endOfCall(id, record.Word(decision), decision != broodv1.Decision_DECISION_DENY))
}
