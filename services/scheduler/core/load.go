package core

import (
	"cmp"
	"slices"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/record"
)

// Snapshot is all the stored state that a leader keeps in memory.
type Snapshot struct {
	Epoch      uint64
	Sessions   []*busv1.SessionRecord // of the live runs
	Runs       []*busv1.RunRecord     // live
	Inbox      []*Item                // packed, by ticket
	Deliveries []*busv1.DeliveryRecord
	SpentToday map[string]float64 // dollars by agent
	Gates      []*busv1.GateRecord
}

// epochShift leaves an epoch room for decades of batches.
const epochShift = 40

// New builds a core from a snapshot, and takes ownership of its records. Every
// lease gets its full time anew.
func New(limits Limits, snap Snapshot, now time.Time) *Core {
	c := &Core{
		limits:   limits,
		version:  snap.Epoch << epochShift,
		runs:     make(map[string]*run, len(snap.Runs)),
		sessions: make(map[string]*session, len(snap.Sessions)),
		days:     map[string]*day{},
		outbox:   newOutbox(),

		longCalls: map[string]int{},
		queues:    map[string]*queue{},
		gates:     map[string]*gate{},
		providers: map[string]*limiter{},
		prefixes:  map[string]*prefix{},
	}
	c.setClock(now)
	c.beginBatch()
	for agent, spent := range snap.SpentToday {
		c.today(agent).spent = spent
	}
	c.restoreGates(snap.Gates)
	for _, rec := range snap.Sessions {
		c.addSession(rec)
	}

	// Ids rise with time, so this restores the order of children and of a session's runs.
	slices.SortFunc(snap.Runs, func(a, b *busv1.RunRecord) int { return cmp.Compare(a.GetRun().GetId(), b.GetRun().GetId()) })
	runs := make([]*run, len(snap.Runs))
	for i, rec := range snap.Runs {
		runs[i] = c.addRun(rec, c.sessions[rec.GetRun().GetSessionKey()])
	}
	for _, r := range runs {
		if parent := c.runs[r.view.GetParentRunId()]; parent != nil {
			parent.adopt(r)
		}
	}
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(a.rec.GetTicket(), b.rec.GetTicket()) })
	for _, r := range runs {
		if r.view.GetWaitReason() == forSession {
			r.session.queue = append(r.session.queue, r)
		}
	}
	for _, r := range runs {
		c.restore(r)
	}

	for _, item := range snap.Inbox {
		item.stored = true
		c.addUnread(c.runs[item.RunID], item)
		c.tickets = max(c.tickets, item.Ticket)
	}
	for _, r := range runs {
		r.updateShare()
	}
	slices.SortFunc(snap.Deliveries, func(a, b *busv1.DeliveryRecord) int { return cmp.Compare(a.GetTicket(), b.GetTicket()) })
	for _, rec := range snap.Deliveries {
		c.tickets = max(c.tickets, rec.GetTicket())
		c.line(rec)
	}
	return c
}

func (c *Core) restoreGates(records []*busv1.GateRecord) {
	for _, rec := range records {
		c.tickets = max(c.tickets, rec.GetChangedTicket())
		if rec.GetModel() == "" {
			c.providerLimiter(rec.GetId()).rec = rec
		} else {
			c.addGate(rec)
		}
	}
	c.configureProviders()
}

func (c *Core) restore(r *run) {
	c.tickets = max(c.tickets, r.rec.GetTicket(), r.trouble().GetFailedTicket())
	if r.rec.GetInSession() {
		r.session.holder = r
	}
	switch reason := r.view.GetWaitReason(); {
	case r.view.GetState() == record.Running:
		c.restoreTurn(r)
	case reason == forLane, reason == forBudget, reason == forProvider && !r.trouble().GetBackingOff():
		c.push(r)
		r.queue.labels.unknown = true
	}
	c.armTimer(r)
}

func (c *Core) restoreTurn(r *run) {
	c.leaseRun(r, c.holder(r.rec.GetHolder(), worker))
	r.lease.inherited = true
	c.hold(r)
	c.restorePermit(r)
	switch {
	case r.rec.GetSlotless():
		c.beginLongCall(r)
	case r.rec.GetStartedCall() != "":
		c.watchForLongCall(r, false)
	}
}
