package core

import (
	"slices"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/trait"
)

const (
	// maxPassedOver is how many turns people may start in a row ahead of background work.
	maxPassedOver = 4
	// reviewInterval is the time between reviews of a queue whose gates stay closed.
	reviewInterval = 15 * time.Second
)

// A lane counts the runs that hold its slots, and those that are ready for one.
type lane struct{ running, queued int }

func (c *Core) laneOf(r *run) *lane { return &c.lanes[r.view.GetLane()] }

func (c *Core) laneHasRoom(r *run) bool {
	return c.laneOf(r).running < c.limits.Lanes[r.view.GetLane()]
}

// isInteractive reports whether a person waits for r, or for the session whose writer it is.
func (r *run) isInteractive() bool {
	return r.answersPerson() || slices.ContainsFunc(r.session.queue, (*run).answersPerson)
}

func (r *run) answersPerson() bool {
	return r.view.GetParentRunId() == "" && trait.Urgent(r.rec.GetSpec())
}

// admit starts turns until no queue's first run can start.
func (c *Core) admit() {
	c.timers.stop(&c.admitTimer)
	c.releaseClaims()
	c.pass++
	for q := c.nextQueue(); q != nil; q = c.nextQueue() {
		if !c.admitFirst(q) {
			q.blockedInPass = c.pass
		}
	}
}

// admitAgainAt makes sure of a Flush at that time, unless it is zero.
func (c *Core) admitAgainAt(at time.Time) {
	if at.IsZero() || c.admitTimer.isSet() && !at.Before(c.admitTimer.at) {
		return
	}
	c.timers.set(&c.admitTimer, at, func() {})
}

func (c *Core) nextQueue() *queue {
	var best *queue
	for _, q := range c.waiting {
		if q.blockedInPass != c.pass && (best == nil || q.goesBefore(best)) {
			best = q
		}
	}
	return best
}

// goesBefore orders queues: people first, except that background work gets one
// turn in five, and otherwise in turn. Among suspects the likeliest culprit goes first.
func (q *queue) goesBefore(other *queue) bool {
	switch {
	case q.rank() != other.rank():
		return q.rank() > other.rank()
	case q.suspicion > 0 && other.suspicion > 0 && q.suspicion != other.suspicion:
		return q.suspicion > other.suspicion
	default:
		return q.servedTicket < other.servedTicket
	}
}

func (q *queue) rank() int {
	switch {
	case q.passedOver >= maxPassedOver:
		return 2
	case q.interactive:
		return 1
	default:
		return 0
	}
}

// competesWith reports whether two queues draw on the same lane or the same provider.
func (q *queue) competesWith(other *queue) bool {
	if q.lane == other.lane {
		return true
	}
	return len(q.models) > 0 && len(other.models) > 0 && q.models[0].provider == other.models[0].provider
}

// admitFirst moves q's first run on, to a worker or to a wait of its own, and reports whether it could.
func (c *Core) admitFirst(q *queue) bool {
	r := q.first()
	c.focus = r.view.GetRootRunId()
	var h *holder
	if c.laneHasRoom(r) && c.hasRoomForCommand(q) {
		h = c.pickWorker(r)
		if h == nil && c.stepAsideForFolder(r) {
			return true
		}
	}
	choice := c.chooseGate(r, q)
	switch {
	case c.isOnlyKeepingAlive(r) && (choice.hold != nil || c.isUncached(r)):
		c.unqueue(r)
		c.giveUpKeepAlives(r)
		return true
	case h != nil && choice.hold == nil:
		q.nextReview = time.Time{}
		c.unqueue(r)
		if c.clearForCall(r, choice) {
			c.dispatch(r, h)
		}
		return true
	case h != nil && c.reviewIsDue(q, choice.hold):
		c.unqueue(r)
		c.dispatch(r, h)
		return true
	case choice.hold == nil:
		c.label(q, c.labelForRoom(q))
		return false
	default:
		if h != nil {
			c.claim(choice.hold)
		}
		c.admitAgainAt(choice.hold.recheckAt)
		c.label(q, choice.hold.label())
		return false
	}
}

// reviewIsDue reports whether a queue that is told to rest should send a run to a
// worker without a permit. The worker answers with the models and keys that the
// config now gives it, so that an operator can move waiting runs to another provider.
func (c *Core) reviewIsDue(q *queue, h *hold) bool {
	if !h.trouble || !h.gate.rec.GetAsked() { // else its probes do the same
		return false
	}
	due := !q.nextReview.IsZero() && !c.now.Before(q.nextReview)
	if due || q.nextReview.IsZero() {
		q.nextReview = c.now.Add(reviewInterval)
	}
	c.admitAgainAt(q.nextReview)
	return due
}

// clearForCall gives r all that its next model call needs, or else makes it wait and returns false.
func (c *Core) clearForCall(r *run, choice gateChoice) bool {
	if choice.gate == nil {
		return c.reserve(r)
	}
	if c.awaitPrefix(r, choice) || !c.reserve(r) {
		return false
	}
	c.grantPermit(r, choice)
	return true
}

func (c *Core) dispatch(r *run, h *holder) {
	r.rec.Attempt++
	r.rec.Holder = h.id
	r.rec.AwaitsCommand = false
	c.span(SpanQueue, r, r.rec.GetSince().AsTime(), false)
	r.rec.Since = c.stamp
	if r.view.GetStartedAt() == nil {
		r.view.StartedAt = c.stamp
		r.rec.FirstSeq = r.session.rec.GetLength()
	}
	r.view.Activity = ""
	c.setState(r, record.Running, 0, 0)
	c.leaseRun(r, h)
	c.noteServed(r)
	if r.rec.GetKeepingAlive() {
		r.view.Activity = "keeping its prompt cached"
	} else {
		c.setApartUnanswered(r)
		c.readInbox(r)
	}
	if r.rec.GetAttempt() == 1 && !r.rec.GetTaskIsWhole() {
		r.rec.TaskSeq = record.LastFromUser(r.session.tail).GetSeq()
	}
	orders := c.ordersFor(h)
	orders.Turns = append(orders.Turns, c.turnOf(r))
}

// noteServed moves r, and its queue, behind those that have waited.
func (c *Core) noteServed(r *run) {
	served := r.queue
	served.sendBack(r)
	served.servedTicket = c.ticket()
	for _, q := range c.waiting {
		switch {
		case q.interactive || !q.competesWith(served):
		case served.interactive:
			q.passedOver++
		default:
			q.passedOver = 0
		}
	}
}

func (c *Core) leaseRun(r *run, h *holder) {
	l := &lease{
		key:  leaseKey{r.view.GetId(), r.rec.GetAttempt()},
		lost: func(silent bool) { c.loseTurn(r, silent) },
	}
	l.freed = func() {
		c.giveUpSlot(r, l)
		c.endLongCall(r, l)
		if r.queue != nil {
			r.queue.sendBack(r)
		}
	}
	r.lease = c.give(h, l)
	r.weigh()
	c.leaseFolder(r)
	c.takeSlot(r)
	if r.suspicion() > 0 {
		l.markSuspect(r)
	}
}

func (c *Core) takeSlot(r *run) {
	r.lease.hasSlot = true
	c.laneOf(r).running++
}

func (c *Core) giveUpSlot(r *run, l *lease) {
	if l.hasSlot {
		l.hasSlot = false
		c.laneOf(r).running--
	}
}

func (c *Core) turnOf(r *run) *busv1.Turn {
	return &busv1.Turn{
		Record: r.rec, Session: r.session.rec, Tail: r.session.shortTail(), Steered: r.steered(),
		Children: int32(len(r.children)), Unread: len(r.inbox) > 0,
	}
}
