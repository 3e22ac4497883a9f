package core

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// A wait holds up one of a run's calls until something outside the run answers it.
// The core does not know what the question is. A wait ends in one of three ways:
//
//   - It is answered, by a Resolve command or by the end of the run that it names.
//   - It expires.
//   - It is withdrawn, because a step no longer lists it or because its run has ended.
//
// A resolution that has a result closes the call at once. Any other stays in the
// run's record for the worker to act on, until the call is closed or the run next waits.
// A worker that parks the run on an expired wait opens it anew, and nobody is told twice.

const (
	answered  = storev1.WaitEnd_WAIT_END_ANSWERED
	expired   = storev1.WaitEnd_WAIT_END_EXPIRED
	withdrawn = storev1.WaitEnd_WAIT_END_WITHDRAWN
)

func isOpen(wait *storev1.Wait) bool { return wait != nil && wait.GetResolution() == nil }

func findWait(waits []*storev1.Wait, id string) *storev1.Wait {
	for _, wait := range waits {
		if wait.GetId() == id {
			return wait
		}
	}
	return nil
}

// showsWait reports whether r's state says that it waits for one of its waits.
func (r *run) showsWait() bool {
	return slices.ContainsFunc(r.rec.GetWaits(), func(wait *storev1.Wait) bool {
		return isOpen(wait) && wait.GetReason() == r.view.GetWaitReason()
	})
}

// waitFor opens those of the waits that are new, and holds r until one ends.
func (c *Core) waitFor(r *run, request *busv1.WaitFor) {
	r.forgetAnswersBefore(request.GetWaits())
	var opened []*storev1.Wait
	overtaken := len(request.GetWaits()) == 0 // by an answer
	for _, wait := range request.GetWaits() {
		switch known := findWait(r.rec.GetWaits(), wait.GetId()); {
		case known == nil:
			c.openWait(r, wait, request.GetExpiresAfter().AsDuration())
			opened = append(opened, wait)
		case known.GetResolution().GetEnd() == expired && !request.GetKeepTurn():
			r.rec.Waits = without(r.rec.GetWaits(), known)
			c.openWait(r, wait, request.GetExpiresAfter().AsDuration())
		case !isOpen(known):
			overtaken = true
		}
	}
	switch {
	case overtaken:
	case request.GetKeepTurn():
		c.showWaits(r, record.Running)
	default:
		c.endTurn(r)
		c.showWaits(r, record.Waiting)
	}
	for _, wait := range opened {
		c.tellOfWait(r, wait, request.GetAlsoTell())
	}
	if r.lease != nil {
		c.proceed(r, false)
	}
}

// forgetAnswersBefore drops the ended waits that r has gone past, now that it waits for others.
func (r *run) forgetAnswersBefore(listed []*storev1.Wait) {
	r.rec.Waits = slices.DeleteFunc(r.rec.GetWaits(), func(old *storev1.Wait) bool {
		sameCall := func(wait *storev1.Wait) bool { return wait.GetCallId() == old.GetCallId() }
		stillNeeded := r.openCall(old.GetCallId()) >= 0 && !slices.ContainsFunc(listed, sameCall)
		return findWait(listed, old.GetId()) == nil && !stillNeeded
	})
}

// tellOfWait tells the tree's reply address, and some others, that a wait has opened.
func (c *Core) tellOfWait(r *run, wait *storev1.Wait, others []*storev1.Address) {
	replyTo := r.root().rec.GetSpec().GetReplyTo()
	if wait.GetEvent() == storev1.Event_EVENT_UNSPECIFIED || replyTo == nil && len(others) == 0 {
		return
	}
	record.ShowWait(r.view, wait)
	if replyTo != nil {
		rec := r.deliveryAbout(wait.GetEvent(), replyTo)
		if call := wait.GetPendingCall(); call != nil {
			rec.Run.PendingCalls = []*broodv1.PendingCall{call}
			rec.Run.MorePendingCalls = false
		}
		c.deliver(r.eventID(wait.GetId()), rec, r.rec.GetSpec().GetRights(), "")
	}
	for i, to := range others {
		c.deliverAbout(r, r.eventID(fmt.Sprint(wait.GetId(), ":", i)), wait.GetEvent(), to, "")
	}
}

// openWait adds a wait to r. One with a positive length expires.
func (c *Core) openWait(r *run, wait *storev1.Wait, length time.Duration) {
	wait.CreatedAt = c.stamp
	if length > 0 {
		wait.ExpiresAt = timestamppb.New(c.now.Add(length))
	}
	r.rec.Waits = append(r.rec.Waits, wait)
	c.touchWait(r, wait)
}

// showWaits gives r the reason and the end of its first open wait.
func (c *Core) showWaits(r *run, state broodv1.RunState) {
	first := r.rec.GetWaits()[slices.IndexFunc(r.rec.GetWaits(), isOpen)]
	c.setState(r, state, first.GetReason(), 0)
	r.view.WaitUntil = first.GetExpiresAt()
}

func (c *Core) resolve(resolve *busv1.Resolve) (*broodv1.Run, error) {
	r := c.focusOn(resolve.GetRunId())
	if r == nil || !isOpen(findWait(r.rec.GetWaits(), resolve.GetWaitId())) {
		return nil, refusal.New(refusal.WrongState, "%s is no longer open", resolve.GetWaitId())
	}
	resolution := resolve.GetResolution()
	if resolution == nil {
		return nil, refusal.New(refusal.Invalid, "a wait needs an answer")
	}
	resolution.End = answered
	c.endWait(r, findWait(r.rec.GetWaits(), resolve.GetWaitId()), resolution)
	return r.view, nil
}

// expireWaits ends one wait whose time is up. The timer rings again for any other.
func (c *Core) expireWaits(r *run) {
	for _, wait := range r.rec.GetWaits() {
		if !isOpen(wait) || wait.GetExpiresAt() == nil || wait.GetExpiresAt().AsTime().After(c.now) {
			continue
		}
		resolution := &storev1.Resolution{End: expired}
		if awaited := c.runs[wait.GetRunId()]; awaited != nil {
			resolution.Result = outcome.Sent(outcome.Timeout, awaited.view).Result(wait.GetCallId())
		}
		c.endWait(r, wait, resolution)
		return
	}
}

// endWait resolves an open wait, and lets r go on.
func (c *Core) endWait(r *run, wait *storev1.Wait, resolution *storev1.Resolution) {
	wasHeld := r.showsWait()
	resolution.At = c.stamp
	wait.Resolution = resolution
	c.touchWait(r, wait)
	if result := resolution.GetResult(); result != nil {
		result.CallId = wait.GetCallId()
		c.closeCalls(r, []*broodv1.ToolResult{result})
	}
	switch {
	case r.lease != nil:
		c.setState(r, record.Running, 0, 0)
		c.wake(r)
	case !wasHeld:
		c.armTimer(r)
	case slices.ContainsFunc(r.rec.GetWaits(), isOpenCall): // a turn could do nothing but wait for those
		c.showWaits(r, record.Waiting)
	case r.yields(): // in the reply that made the call
		c.park(r, forChildren, 0)
	default:
		c.ready(r)
	}
}

// withdrawWaits ends r's open waits, but for those that are listed.
func (c *Core) withdrawWaits(r *run, listed []*storev1.Wait) {
	if len(r.rec.GetWaits()) == 0 {
		return
	}
	wasHeld := r.showsWait()
	r.rec.Waits = slices.DeleteFunc(r.rec.GetWaits(), func(wait *storev1.Wait) bool {
		if !isOpen(wait) || findWait(listed, wait.GetId()) != nil {
			return false
		}
		wait.Resolution = &storev1.Resolution{End: withdrawn, At: c.stamp}
		c.touchWait(r, wait)
		return true
	})
	if wasHeld && !r.showsWait() && r.lease != nil {
		c.setState(r, record.Running, 0, 0)
	}
	c.armTimer(r)
}

// forgetWaitOn drops the wait of a call that has been closed.
func (c *Core) forgetWaitOn(r *run, callID string) {
	others := slices.DeleteFunc(slices.Clone(r.rec.GetWaits()), func(wait *storev1.Wait) bool {
		return wait.GetCallId() == callID
	})
	c.withdrawWaits(r, others)
	r.rec.Waits = others
}

// touchWait marks a wait to be stored, and shows it in its run.
func (c *Core) touchWait(r *run, wait *storev1.Wait) {
	record.ShowWait(r.view, wait)
	c.showPendingCall(r, wait)
	c.touch(r)
	c.batch.waits[wait.GetId()] = Wait{Run: r.rec, Wait: wait}
}

// wake tells the worker that has r, if any, that there is news. Orders may be lost,
// so it is told again at every renewal until r's next step.
func (c *Core) wake(r *run) {
	if l := r.lease; l != nil && !l.hasNews {
		l.hasNews = true
		c.orderWake(l)
	}
}

func (c *Core) orderWake(l *lease) {
	orders := c.ordersFor(l.holder)
	orders.Wake = append(orders.Wake, &busv1.Lease{Id: l.key.id, Attempt: l.key.attempt})
}
