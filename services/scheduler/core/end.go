package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
)

const (
	endedOK = broodv1.EndReason_END_REASON_UNSPECIFIED
	stopped = broodv1.EndReason_END_REASON_STOPPED
)

func stateFor(reason broodv1.EndReason) broodv1.RunState {
	switch reason {
	case endedOK:
		return record.OK
	case stopped, broodv1.EndReason_END_REASON_PARENT_ENDED:
		return record.Cancelled
	case broodv1.EndReason_END_REASON_TIMEOUT:
		return record.Timeout
	default:
		return record.Error
	}
}

// end ends r and all below it, and announces the result.
func (c *Core) end(r *run, reason broodv1.EndReason, message string) {
	c.rewind(r)
	c.stopWorkElsewhere(r)
	c.retire(r, reason, message)
	c.announce(r, nil)
}

// retire takes r out of every queue and out of memory.
func (c *Core) retire(r *run, reason broodv1.EndReason, message string) {
	r.view.EndReason = reason
	r.view.Error = message
	r.view.EndedAt = c.stamp
	r.view.Activity = ""
	// The state comes first, so that the results of the children below wake nothing.
	c.setState(r, stateFor(reason), 0, 0)
	switch {
	case r.lease != nil:
		c.callOff(r.lease)
		c.closeTurn(r, false)
	case r.inQueue != nil:
		c.unqueue(r)
	case r.awaitedPrefix != nil:
		r.awaitedPrefix.waiters = without(r.awaitedPrefix.waiters, r)
	case r.blockedOn != nil:
		r.blockedOn.blocked = without(r.blockedOn.blocked, r)
		r.blockedOn = nil
	}
	c.endBackoff(r)
	c.withdrawWaits(r, nil)
	wasWriter := r.session.writer == r
	c.leaveSession(r)
	if wasWriter && reason != endedOK {
		c.markUnanswered(r)
	}
	for len(r.children) > 0 {
		c.end(r.children[0], broodv1.EndReason_END_REASON_PARENT_ENDED, "stopped because its parent ended")
	}
	r.rec.Unread = c.emptyInbox(r)
	r.rec.KeepingAlive = false
	r.rec.Needed = nil
	r.rec.Checkpoint = nil
	r.rec.ModelRoutes = nil
	r.rec.ModelCall = nil
	r.rec.Waits = nil
	r.view.MorePendingCalls = false
	r.updateShare()

	delete(c.runs, r.view.GetId())
	if r.view.GetParentRunId() == "" {
		c.addLoad(r, load{trees: -1})
	}
	s := r.session
	s.runs = without(s.runs, r)
	s.toDelete = s.toDelete || r.rec.GetSpec().GetDeleteSession()
	c.review(s)
	if parent := r.parent; parent != nil {
		parent.children = without(parent.children, r)
		parent.countLiveBelow(-1)
		if !r.isPeer() {
			parent.session.children--
		}
		parent.updateShare()
	}
	if state := r.view.GetState(); state == record.Error || state == record.Timeout {
		for above := r.parent; above != nil; above = above.parent {
			above.view.FailedBelow++
			c.touch(above)
		}
	}
	c.span(SpanRun, r, r.view.GetCreatedAt().AsTime(), false)
}

// announce passes on an ended run's result. It shares the commit that ends the
// run, and a run ends once, so a parent gets each result exactly once.
func (c *Core) announce(r *run, finish *busv1.Finish) {
	switch to := r.rec.GetSpec().GetReplyTo(); {
	case to == nil:
	case !address.IsPerson(to):
		c.deliverAbout(r, record.AnnounceID(r.view), storev1.Event_EVENT_RUN_ENDED, to, "")
	case !finish.GetSilent() && r.view.GetState() != record.Cancelled:
		c.deliverAbout(r, record.AnnounceID(r.view), storev1.Event_EVENT_RUN_ENDED, to, finish.GetSay())
	}
	c.publish(storev1.Event_EVENT_SUBAGENT_ENDED, r)
	parent := r.parent
	if parent == nil {
		return
	}
	c.span(SpanAnnounce, r, c.now, false)
	if c.answerWaitFor(r) {
		return
	}
	result := &broodv1.ChildResult{
		AnnounceId: record.AnnounceID(r.view),
		Run:        r.view,
		ReplyBytes: int64(len(r.view.GetReply())),
	}
	if result.GetReplyBytes() > outcome.MaxReplyBytes || r.view.GetOutput() != nil {
		result.Run = proto.CloneOf(r.view)
		result.Run.Output = nil // the reply says the same
		result.Run.Reply = record.Clip(r.view.GetReply(), outcome.MaxReplyBytes)
	}
	c.tell(parent, &broodv1.Message{
		Role:  record.Runtime,
		Parts: []*broodv1.Part{{Kind: &broodv1.Part_ChildResult{ChildResult: result}}},
	})
}

// cancel stops the run or the session that target names.
func (c *Core) cancel(cancel *busv1.Cancel) *broodv1.Run {
	if r := c.focusOn(cancel.GetTarget()); r != nil {
		c.end(r, stopped, "stopped")
		return r.view
	}
	name := record.SessionName{UserID: cancel.GetUserId(), Key: cancel.GetTarget()}
	if s := c.sessionInMemory(name); s != nil && len(s.runs) > 0 {
		oldest := s.runs[0].view
		c.stopSession(s)
		return oldest
	}
	return nil
}

func (c *Core) stopSession(s *session) {
	// Newest first, so that no run is let in only to be stopped.
	for _, r := range slices.Backward(slices.Clone(s.runs)) {
		if !record.Ended(r.view) {
			c.end(c.focusOn(r.view.GetId()), stopped, "stopped")
		}
	}
}
