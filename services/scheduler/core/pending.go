package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A root lists the pending calls of its whole tree, so that a caller has one run to look at. The
// list is bounded, since the root is stored anew with each change. It is filled up as it empties.
const (
	maxListedCalls = 100
	maxListedBytes = 512 << 10
)

// showPendingCall keeps the root's list true of a wait of r's that has opened or ended.
func (c *Core) showPendingCall(r *run, wait *storev1.Wait) {
	call, root := wait.GetPendingCall(), r.root()
	if call == nil {
		return
	}
	c.touch(root)
	if isOpen(wait) {
		root.listCall(call)
		return
	}
	root.view.PendingCalls = slices.DeleteFunc(root.view.GetPendingCalls(), hasID(call.GetId()))
	if root.view.GetMorePendingCalls() && len(root.view.GetPendingCalls()) <= maxListedCalls/2 {
		root.view.MorePendingCalls = false
		root.listCallsBelow(root)
	}
}

func hasID(id string) func(*broodv1.PendingCall) bool {
	return func(call *broodv1.PendingCall) bool { return call.GetId() == id }
}

// listCall adds a call to a root's list, if that has room.
func (r *run) listCall(call *broodv1.PendingCall) {
	listed, size := r.view.GetPendingCalls(), 0
	for _, other := range listed {
		size += len(other.GetArguments())
	}
	switch {
	case slices.ContainsFunc(listed, hasID(call.GetId())):
	case len(listed) == maxListedCalls || size >= maxListedBytes:
		r.view.MorePendingCalls = true
	default:
		r.view.PendingCalls = append(listed, call)
	}
}

// listCallsBelow fills a root's list from a part of its tree.
func (r *run) listCallsBelow(top *run) {
	if record.Ended(top.view) { // and all below it is about to
		return
	}
	for _, wait := range top.rec.GetWaits() {
		if isOpenCall(wait) {
			r.listCall(wait.GetPendingCall())
		}
	}
	for _, child := range top.children {
		if r.view.GetMorePendingCalls() {
			return
		}
		r.listCallsBelow(child)
	}
}

func isOpenCall(wait *storev1.Wait) bool { return isOpen(wait) && wait.GetPendingCall() != nil }

// answerWith has a message answer the oldest question that was put to its sender.
// It returns the root of the tree that asked, or nil if the message answers nothing.
func (c *Core) answerWith(s *session, submit *busv1.Submit) *run {
	if submit.GetAnswer() == "" {
		return nil
	}
	for _, root := range s.runs {
		calls := root.view.GetPendingCalls()
		i := slices.IndexFunc(calls, record.IsQuestion)
		if i < 0 || !proto.Equal(root.rec.GetSpec().GetReplyTo(), submit.GetSpec().GetReplyTo()) {
			continue
		}
		asker := c.focusOn(calls[i].GetRunId())
		if len(slices.Collect(record.ImageParts(submit.GetInput()...))) > 0 { // which no answer can hold
			c.tell(asker, submit.GetInput()...)
		}
		answer := &storev1.Resolution{End: answered, Response: submit.GetAnswer()}
		c.endWait(asker, findWait(asker.rec.GetWaits(), calls[i].GetId()), answer)
		return root
	}
	return nil
}
