package openai

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

// How a response can end, by shorter names.
const (
	completed  = storev1.ResponseStatus_RESPONSE_STATUS_COMPLETED
	incomplete = storev1.ResponseStatus_RESPONSE_STATUS_INCOMPLETE
	failed     = storev1.ResponseStatus_RESPONSE_STATUS_FAILED
	cancelled  = storev1.ResponseStatus_RESPONSE_STATUS_CANCELLED
)

const (
	// maxProgressLines bounds what one response says of its tree's children.
	maxProgressLines = 100
	// gatherCallsFor is how long the first pending call waits for others, while runs of its tree are at work.
	// Without that each child's call would take a round of its own, and the Agents SDKs allow ten.
	gatherCallsFor = 2 * time.Second
	gatherPause    = 25 * time.Millisecond
)

// unscoped is for reading the tree of a response that has been found within its caller's scope.
func unscoped(ctx context.Context) context.Context { return store.WithScope(ctx, store.Scope{}) }

// refresh brings a response up to date with its tree, and stores that. It does not change its argument.
func (s *Server) refresh(ctx context.Context, rec *storev1.Response) (*storev1.Response, error) {
	if rec.GetEnd() != nil {
		return rec, nil
	}
	root, err := s.Trees.Get(unscoped(ctx), rec.GetRunId())
	if refusal.Reason(err) != refusal.NotFound && err != nil {
		return rec, err
	}
	if root == nil && time.Since(rec.GetCreatedAt().AsTime()) < retryWindow {
		return rec, nil // it is being started
	}
	if root == nil {
		root = &broodv1.Run{
			Id: rec.GetRunId(), State: record.Cancelled, EndReason: broodv1.EndReason_END_REASON_STOPPED,
			Error: "its router was cut off before it started",
		}
	}
	return s.advance(ctx, rec, root)
}

// advance is refresh for a root that has just been read.
func (s *Server) advance(ctx context.Context, rec *storev1.Response, root *broodv1.Run) (*storev1.Response, error) {
	root, err := s.rootToSettleOn(ctx, rec, root)
	if err != nil {
		return rec, err
	}
	return s.update(ctx, rec, func(next *storev1.Response) (bool, error) {
		if next.GetEnd() != nil {
			return false, nil
		}
		var progress *storev1.Item
		if !next.GetOptions().GetIsCompletion() {
			progress, err = s.addProgress(ctx, next)
		}
		if err != nil || !isDue(next, root) {
			return progress != nil, err
		}
		if text, hasReply := replyOf(next, root); hasReply {
			next.Output = append(next.Output, newReply(next, text))
		}
		next.Output = append(next.Output, callsOf(next, root)...)
		next.End = endOf(next, root)
		return true, nil
	})
}

// update stores what change makes of a copy of a response, if that reports a change. Where another
// router has written in between, it starts again from what that wrote. On an error it returns rec.
func (s *Server) update(
	ctx context.Context, rec *storev1.Response, change func(*storev1.Response) (bool, error),
) (*storev1.Response, error) {
	for current := rec; ; {
		next := proto.CloneOf(current)
		changed, err := change(next)
		if err != nil {
			return rec, err
		}
		if !changed {
			return current, nil
		}
		if !needsStoring(next) {
			return next, nil
		}
		var forConversation []*storev1.Item
		if current.GetEnd() == nil && next.GetEnd() != nil && next.GetOptions().GetConversationId() != "" {
			forConversation = slices.Concat(next.GetInput(), next.GetOutput())
		}
		updated, err := s.DB.UpdateResponse(ctx, next, forConversation)
		if updated {
			return next, nil
		}
		if err == nil {
			current, err = s.DB.Response(unscoped(ctx), rec.GetId())
		}
		if err != nil {
			return rec, err
		}
		if current == nil {
			return rec, notFound("response", responseID.show(rec.GetId()))
		}
	}
}

// needsStoring is false for most chat completions: nothing can name them, and a repeat can read their tree again.
func needsStoring(rec *storev1.Response) bool {
	options := rec.GetOptions()
	canBeNamed := options.GetStored() || options.GetConversationId() != "" || rec.GetDeleted()
	return canBeNamed || len(store.CallIDs(rec.GetOutput())) > 0
}

// pendingCalls leaves out those that the response's own request answers, in case it has not done so yet.
func pendingCalls(rec *storev1.Response, root *broodv1.Run) []*broodv1.PendingCall {
	if record.Ended(root) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(root.GetPendingCalls()), func(call *broodv1.PendingCall) bool {
		return slices.Contains(rec.GetAnsweredCallIds(), call.GetId())
	})
}

// isDue reports whether a response ends with its tree in this state.
func isDue(rec *storev1.Response, root *broodv1.Run) bool {
	return record.Ended(root) || len(pendingCalls(rec, root)) > 0
}

// rootToSettleOn completes what a root that has just been read says of a response's end.
func (s *Server) rootToSettleOn(ctx context.Context, rec *storev1.Response, root *broodv1.Run) (*broodv1.Run, error) {
	if !reachedCap(rec, root) {
		return s.gatherCalls(ctx, rec, root)
	}
	// A run keeps only the start of a long text that is not its reply.
	stored, err := s.DB.Run(unscoped(ctx), root.GetId())
	if err != nil {
		return nil, err
	}
	last, err := s.messageOf(ctx, stored, stored.GetReplySeq())
	if whole := record.Text(last); strings.HasPrefix(whole, root.GetPartial()) && last.GetRunId() == root.GetId() {
		stored.Run.Partial = whole
	}
	return stored.GetRun(), err
}

// messageOf returns a message of a run's session, or nil if that has been deleted.
func (s *Server) messageOf(ctx context.Context, run *storev1.RunRecord, seq int32) (*broodv1.Message, error) {
	session, err := s.DB.Session(unscoped(ctx), record.SessionOf(run))
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return nil, err
	}
	messages, err := s.DB.Messages(ctx, session.GetId(), seq, seq+1)
	if len(messages) == 0 {
		return nil, err
	}
	return messages[0], err
}

// gatherCalls returns the root once no further call is soon to be expected.
func (s *Server) gatherCalls(ctx context.Context, rec *storev1.Response, root *broodv1.Run) (*broodv1.Run, error) {
	deadline := time.Now().Add(gatherCallsFor)
	for len(pendingCalls(rec, root)) > 0 && !rec.GetOptions().GetOneCallAtATime() && !root.GetMorePendingCalls() {
		activity, err := s.DB.TreeActivity(ctx, root.GetId())
		if err != nil {
			return nil, err
		}
		root, err = s.Trees.Get(unscoped(ctx), root.GetId())
		if err != nil || activity.Working == 0 || time.Now().After(deadline) {
			return root, err
		}
		time.Sleep(gatherPause)
	}
	return root, nil
}

func callsOf(rec *storev1.Response, root *broodv1.Run) (items []*storev1.Item) {
	for _, call := range pendingCalls(rec, root) {
		items = append(items, &storev1.Item{
			Id:        newItemID(callItem, rec.GetId()),
			Type:      callItem,
			CallId:    call.GetId(),
			Name:      call.GetName(),
			Arguments: call.GetArguments(),
		})
		if rec.GetOptions().GetOneCallAtATime() {
			break
		}
	}
	return items
}

// replyOf gives an empty reply for one that says nothing, since the Agents SDKs ask again after none at all.
func replyOf(rec *storev1.Response, root *broodv1.Run) (text string, hasReply bool) {
	switch {
	case reachedCap(rec, root):
		return outgoing.Clean(root.GetPartial()), true
	case root.GetState() != record.OK:
		return "", false
	case len(rec.GetTerms().GetSchemaDigest()) == 0 && outgoing.SaysNothing(root.GetReply()):
		return "", true
	default:
		return root.GetReply(), true
	}
}

func reachedCap(rec *storev1.Response, root *broodv1.Run) bool {
	return rec.GetTerms().GetCapped() && root.GetEndReason() == broodv1.EndReason_END_REASON_CUT_SHORT
}

func newReply(rec *storev1.Response, text string) *storev1.Item {
	item := textMessage(assistantRole, text)
	item.Id = newItemID(messageItem, rec.GetId())
	return item
}

func endOf(rec *storev1.Response, root *broodv1.Run) *storev1.ResponseEnd {
	end := &storev1.ResponseEnd{Status: completed, At: timestamppb.Now(), TreeUsage: root.GetTreeUsage()}
	if root.GetEndedAt() != nil {
		end.At = root.GetEndedAt()
	}
	switch {
	case !record.Ended(root) || root.GetState() == record.OK:
		return end
	case reachedCap(rec, root):
		end.Status = incomplete
		return end
	case root.GetState() == record.Cancelled:
		end.Status = cancelled
	default:
		end.Status = failed
	}
	end.Reason = root.GetEndReason()
	end.Error = fmt.Sprintf("run %s ended as %s: %s", root.GetId(), record.Word(root.GetState()), root.GetError())
	return end
}

func hasFailed(rec *storev1.Response) bool { return rec.GetEnd().GetError() != "" }

// addProgress adds an item that tells what the tree's children have done since the last, and returns it, or nil.
func (s *Server) addProgress(ctx context.Context, rec *storev1.Response) (*storev1.Item, error) {
	room := maxProgressLines
	for _, item := range rec.GetOutput() {
		if item.GetType() == reasoningItem {
			room -= len(item.GetParts())
		}
	}
	if room <= 0 {
		return nil, nil
	}
	events, err := s.DB.ChildEvents(ctx, rec.GetRunId(), rec.GetToldUntil().AsTime(), room)
	if len(events) == 0 {
		return nil, err
	}
	item := &storev1.Item{Id: newItemID(reasoningItem, rec.GetId()), Type: reasoningItem}
	for _, event := range events {
		item.Parts = append(item.Parts, textPart(progressLine(event)))
	}
	if len(events) == room {
		item.Parts = append(item.Parts, textPart("Further sub-agents are not listed."))
	}
	rec.Output = append(rec.Output, item)
	rec.ToldUntil = timestamppb.New(events[len(events)-1].At)
	return item, nil
}

func progressLine(event store.ChildEvent) string {
	switch event.EndState {
	case "":
		return "Started: " + event.Name
	case record.Word(record.OK):
		return "Finished: " + event.Name
	default:
		return fmt.Sprintf("Ended as %s: %s", event.EndState, event.Name)
	}
}

// tokens are what a tree used in one response's stretch of it.
type tokens struct{ input, cached, output int64 }

func tokensOf(rec *storev1.Response) tokens {
	before, after := rec.GetEarlierUsage(), rec.GetEnd().GetTreeUsage()
	output := after.GetOutputTokens() - before.GetOutputTokens()
	return tokens{
		input:  record.Tokens(after) - record.Tokens(before) - output,
		cached: after.GetCacheReadTokens() - before.GetCacheReadTokens(),
		output: output,
	}
}
