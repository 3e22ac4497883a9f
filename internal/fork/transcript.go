package fork

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
)

// An oldRun is a run with all that it has read and written, and what it has yet to read.
type oldRun struct {
	*storev1.RunRecord
	session          *storev1.SessionRecord
	messages, unread []*broodv1.Message
}

func (old oldRun) id() string { return old.GetRun().GetId() }

// readRun reads the inbox first, since a message moves from there into the transcript.
func (b *builder) readRun(ctx context.Context, rec *storev1.RunRecord) (old oldRun, err error) {
	old.RunRecord = rec
	old.unread, err = b.db.Unread(ctx, rec)
	if err != nil {
		return old, err
	}
	gone := refusal.New(refusal.WrongState, "run %s cannot be forked: its transcript is gone", record.ShortID(old.id()))
	old.session, err = b.db.Session(ctx, record.SessionOf(rec))
	if refusal.Reason(err) == refusal.NotFound || rec.GetSpec().GetDeleteSession() {
		return old, gone
	}
	if err != nil {
		return old, err
	}
	old.messages, err = b.db.MessagesOfRun(ctx, old.session.GetId(), rec)
	// A session that was deleted and made again has a later id, and none of the run's messages.
	if err == nil && len(old.messages) == 0 && old.session.GetId() > old.id() {
		return old, gone
	}
	return old, err
}

// seed gives a new run the old one's transcript up to the moment, and as its input what was then on its way there.
func (b *builder) seed(
	ctx context.Context, old oldRun, next *busv1.Submit, keptIDs map[string]bool, resumed []*busv1.Submit,
) error {
	count := 0
	for count < len(old.messages) && b.hadHappened(old.messages[count].GetTime()) {
		count++
	}
	before, after := old.messages[:count], old.messages[count:]
	end := old.GetFirstSeq()
	switch {
	case count > 0:
		end = before[count-1].GetSeq() + 1
	case old.GetAttempt() == 0:
		end = old.session.GetLength()
	}
	if b.hadHappened(old.GetRun().GetStartedAt()) {
		next.Input = slices.Concat(b.closeCalls(old, before, after), unreadResults(before, after, old.unread, keptIDs))
	} else {
		next.Input = firstInput(after, old.unread)
	}
	if len(resumed) > 0 {
		next.Input = append(next.Input, renamingNote(resumed))
	}
	if old.id() == b.Run.GetRun().GetId() {
		next.GoesFirst = b.call.GetPurpose() != broodv1.CallPurpose_CALL_PURPOSE_KEEP_ALIVE
		end = b.giveText(next, before, end)
	}
	start, err := b.startOf(ctx, old, before)
	next.Copy = &busv1.TranscriptCopy{
		SessionKey: old.GetRun().GetSessionKey(), SessionId: old.session.GetId(), Rewinds: old.session.GetRewinds(),
		Start: min(start, end), End: end,
	}
	return errors.Join(err, submit.ExpectFirstCall(b.cfg, b.cfg.Agent(next.GetRun().GetAgentId()), next))
}

// startOf returns the seq from which the model was shown the transcript. Summaries and resets have moved that since.
func (b *builder) startOf(ctx context.Context, old oldRun, before []*broodv1.Message) (int32, error) {
	request, err := b.call.Request, error(nil)
	if request == nil || old.id() != b.Run.GetRun().GetId() {
		request, err = b.db.RequestNear(ctx, old.id(), b.moment)
	}
	start := request.GetView().GetFromSeq()
	if request == nil {
		start = min(old.session.GetStart(), old.GetFirstSeq())
	}
	for _, m := range before {
		for _, part := range m.GetParts() {
			start = max(start, part.GetSummary().GetKeptFrom())
		}
	}
	return start, err
}

// firstInput returns what a run was given before its first turn.
func firstInput(messages, unread []*broodv1.Message) (input []*broodv1.Message) {
	if len(messages) == 0 {
		return unread
	}
	for _, m := range messages {
		if !m.GetTime().AsTime().Equal(messages[0].GetTime().AsTime()) {
			break
		}
		if !record.IsUnansweredNote(m) {
			input = append(input, m)
		}
	}
	return input
}

// closeCalls gives each call that was open at the moment the result that it went on to have, so that none is made
// twice. A result may name a run that came later, which the new tree lacks. Such calls count as interrupted.
func (b *builder) closeCalls(old oldRun, before, after []*broodv1.Message) (closing []*broodv1.Message) {
	var open []*broodv1.ToolCall
	for _, m := range before {
		open = withoutAnswered(append(open, record.Calls(m)...), m)
	}
	for _, m := range after {
		if len(open) == 0 || m.GetRole() != record.Tool || b.startedRunBy(old, m.GetTime()) {
			break
		}
		closing = append(closing, m)
		open = withoutAnswered(open, m)
	}
	if len(open) == 0 {
		return closing
	}
	rest := &broodv1.Message{Role: record.Tool}
	for _, call := range open {
		result := outcome.Unfinished(call.GetId(), true)
		rest.Parts = append(rest.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: result}})
	}
	return append(closing, rest)
}

func withoutAnswered(calls []*broodv1.ToolCall, m *broodv1.Message) []*broodv1.ToolCall {
	for _, part := range m.GetParts() {
		if result := part.GetToolResult(); result != nil {
			isAnswered := func(call *broodv1.ToolCall) bool { return call.GetId() == result.GetCallId() }
			calls = slices.DeleteFunc(calls, isAnswered)
		}
	}
	return calls
}

// startedRunBy reports whether a run has started another between the moment and a later time.
func (b *builder) startedRunBy(old oldRun, at *timestamppb.Timestamp) bool {
	return slices.ContainsFunc(b.children[old.id()], func(child *storev1.RunRecord) bool {
		made := child.GetRun().GetCreatedAt()
		return !b.hadHappened(made) && !made.AsTime().After(at.AsTime())
	})
}

// unreadResults returns those of the kept children that their parent had not read by the moment, each once.
func unreadResults(before, after, unread []*broodv1.Message, keptIDs map[string]bool) (results []*broodv1.Message) {
	for i, m := range slices.Concat(before, after, unread) {
		for _, part := range m.GetParts() {
			id := part.GetChildResult().GetRun().GetId()
			if keptIDs[id] && i >= len(before) {
				results = append(results, &broodv1.Message{Role: record.Runtime, Parts: []*broodv1.Part{part}})
			}
			delete(keptIDs, id)
		}
	}
	return results
}

// renamingNote tells a parent the new ids of the children that its transcript names.
func renamingNote(resumed []*busv1.Submit) *broodv1.Message {
	pairs := make([]string, len(resumed))
	for i, child := range resumed {
		run := child.GetRun()
		pairs[i] = fmt.Sprintf("%s is now %s", record.ShortID(run.GetForkOf()), record.ShortID(run.GetId()))
	}
	return record.NewMessage(record.Runtime, "[Your sub-agents go on under new ids: "+strings.Join(pairs, ", ")+".]")
}

// giveText puts the asked text in place of the message that the call answered, or else after all.
// It returns where the copy of the transcript then ends.
func (b *builder) giveText(next *busv1.Submit, before []*broodv1.Message, end int32) int32 {
	if b.Text == "" {
		return end
	}
	given := record.NewMessage(record.User, b.Text)
	next.Input = append(next.Input, given)
	for i, m := range slices.Backward(before) {
		if m.GetNote().GetKind() == record.NoteLimits { // it belongs to the message before it
			continue
		}
		if m.GetRole() != record.User {
			break
		}
		// What came with its words stays: images, and the paths of attachments.
		parts := m.GetParts()
		if len(parts) > 0 && parts[0].GetText() != "" {
			parts = parts[1:]
		}
		given.Parts = append(given.Parts, parts...)
		if !slices.ContainsFunc(before[:i], func(m *broodv1.Message) bool { return m.GetModel() != "" }) {
			next.Run.Task = submit.Preview(b.Text)
		}
		return m.GetSeq()
	}
	return end
}
