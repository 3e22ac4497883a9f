package core

import (
	"container/list"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/trait"
)

const (
	forSession  = broodv1.WaitReason_WAIT_REASON_SESSION
	forLane     = broodv1.WaitReason_WAIT_REASON_LANE
	forBudget   = broodv1.WaitReason_WAIT_REASON_BUDGET
	forChildren = broodv1.WaitReason_WAIT_REASON_CHILDREN
	forPeer     = broodv1.WaitReason_WAIT_REASON_PEER
	forRetry    = broodv1.WaitReason_WAIT_REASON_RETRY
	forProvider = broodv1.WaitReason_WAIT_REASON_PROVIDER
)

// A run is a live run. docs/architecture.md has the diagram of its states.
type run struct {
	rec      *storev1.RunRecord
	view     *broodv1.Run // rec.Run
	session  *session
	parent   *run
	children []*run // live, oldest first
	inbox    []*Item

	liveBelow    int    // at any depth
	owner        string // of its tree; see trait.Owner
	unreadTokens int64  // an estimate of the inbox

	// At most one of these five is set.
	inQueue       *list.Element
	blockedOn     *account
	awaitedPrefix *prefix
	backingOffAt  *gate
	lease         *lease

	awaitedFolder string // see stepAsideForFolder

	queue  *queue  // that it is in, or was last in
	permit *permit // only with a lease

	account     account // reservations made by this run and all below it
	share       amount  // see share.go
	sharesBelow amount  // its own, and those of all below it
	timer       timer
	dirty       bool
	notedIdle   bool // see dormant.go
}

func (c *Core) addRun(rec *storev1.RunRecord, s *session) *run {
	r := &run{rec: rec, view: rec.GetRun(), session: s, owner: trait.Owner(rec)}
	c.runs[r.view.GetId()] = r
	s.runs = append(s.runs, r)
	if r.view.GetParentRunId() == "" {
		c.addLoad(r, load{trees: 1})
	}
	return r
}

func (r *run) adopt(child *run) {
	child.parent = r
	child.owner = r.owner
	r.children = append(r.children, child)
	r.countLiveBelow(1 + child.liveBelow)
	if !child.isPeer() {
		r.session.children++
	}
}

func (r *run) countLiveBelow(change int) {
	for above := r; above != nil; above = above.parent {
		above.liveBelow += change
	}
}

// isPeer tells a run that a message to another session started from one that was spawned.
func (r *run) isPeer() bool { return r.rec.GetSpec().GetSenderSessionKey() != "" }

func (r *run) root() *run {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

// setState records a state and its reason. A wait with a positive length ends by itself.
func (c *Core) setState(r *run, state broodv1.RunState, reason broodv1.WaitReason, length time.Duration) {
	r.view.State = state
	r.view.WaitReason = reason
	r.view.WaitUntil = nil
	if length > 0 {
		r.view.WaitUntil = timestamppb.New(c.now.Add(length))
	}
	c.armTimer(r)
	c.touch(r)
}

// ready queues r for a turn: behind its session's writer if there is one, else in its lane.
func (c *Core) ready(r *run) {
	r.rec.Since = c.stamp
	if s := r.session; s.writer != nil && s.writer != r {
		r.rec.Ticket = c.ticket()
		s.queue = append(s.queue, r)
		c.setState(r, record.Queued, forSession, 0)
		c.promote(s.writer)
		return
	}
	c.enterLane(r)
}

// promote moves a queued run ahead if a person now waits behind it.
func (c *Core) promote(r *run) {
	if r.inQueue != nil && !r.queue.interactive && r.isInteractive() {
		c.unqueue(r)
		c.enterQueue(r)
	}
}

func (c *Core) enterLane(r *run) {
	r.session.writer = r
	r.rec.IsWriter = true
	r.rec.Ticket = c.ticket()
	c.enterQueue(r)
}

func (c *Core) enterQueue(r *run) {
	c.push(r)
	c.showLabel(r, r.queue.labels.current)
}

// park makes r wait. Only a wait for children leaves the session free.
func (c *Core) park(r *run, reason broodv1.WaitReason, length time.Duration) {
	c.endTurn(r)
	c.setState(r, record.Waiting, reason, length)
	if reason == forChildren {
		r.rec.SharesTranscript = true
		r.rec.ModelCall = nil // a fallback ends here
		c.leaveSession(r)
	}
}

// endTurn frees the slot of a run whose worker has said that the turn is over.
func (c *Core) endTurn(r *run) {
	if r.lease != nil {
		r.lease.free()
		c.returnPermit(r)
		c.closeTurn(r, false)
	}
}

func (c *Core) closeTurn(r *run, lost bool) {
	r.lease = nil
	r.rec.Slotless = false
	c.chargeUnfinishedCall(r)
	c.span(SpanTurn, r, r.rec.GetSince().AsTime(), lost)
	r.rec.Since = c.stamp
}

// armTimer sets r's one timer for whatever is due first.
func (c *Core) armTimer(r *run) {
	c.timers.stop(&r.timer)
	if record.Ended(r.view) {
		return
	}
	arm := func(at time.Time, ring func(*Core, *run)) {
		if !r.timer.isSet() || at.Before(r.timer.at) {
			c.timers.set(&r.timer, at, func() { ring(c, c.focusOn(r.view.GetId())) })
		}
	}
	if started := r.view.GetStartedAt(); started != nil && r.timeLimit() > 0 {
		arm(started.AsTime().Add(r.timeLimit()), (*Core).timeOut)
	}
	if r.inOutage() {
		since := r.trouble().GetSince().AsTime()
		arm(since.Add(c.patienceOf(r)), (*Core).losePatience)
		if r.personIsUntold() {
			arm(since.Add(tellPersonAfter), (*Core).tellPersonOfTrouble)
		}
	}
	for _, wait := range r.rec.GetWaits() {
		if isOpen(wait) && wait.GetExpiresAt() != nil {
			arm(wait.GetExpiresAt().AsTime(), (*Core).expireWaits)
		}
	}
	if at, isComing := r.keepAliveTime(); isComing {
		arm(at, (*Core).startKeepAlive)
	}
	// A gate or a sibling ends any other wait for a provider, and its time is only for show.
	endsByItself := r.view.GetWaitReason() != forProvider || r.trouble().GetBackingOff()
	if until := r.view.GetWaitUntil(); until != nil && endsByItself && !r.showsWait() {
		arm(until.AsTime(), (*Core).endPause)
	}
}

func (r *run) timeLimit() time.Duration {
	return time.Duration(r.rec.GetSpec().GetTimeoutSeconds()) * time.Second
}

func (c *Core) timeOut(r *run) {
	r.rec.EndedInOutage = r.heldUpByOutage()
	c.end(r, broodv1.EndReason_END_REASON_TIMEOUT, fmt.Sprintf("timed out after %s", r.timeLimit()))
}

// endPause ends a wait that has lasted as long as it was meant to.
func (c *Core) endPause(r *run) {
	c.endBackoff(r)
	c.ready(r)
}
