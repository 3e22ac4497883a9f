package core

import (
	"cmp"
	"slices"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// Snapshot is all the stored state that a leader keeps in memory.
type Snapshot struct {
	Epoch      uint64
	Sessions   []*storev1.SessionRecord // of the live runs
	Runs       []*storev1.RunRecord     // live
	Inbox      []*Item                  // packed, by ticket
	Deliveries []*storev1.DeliveryRecord
	SpentToday map[string]float64 // dollars by account
	Gates      []*storev1.GateRecord
	Erased     []string // users, as far back as a command of theirs could still be under way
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
		sessions: make(map[record.SessionName]*session, len(snap.Sessions)),
		lanes:    make([]lane, len(broodv1.Lane_name)),
		days:     map[string]*day{},
		loads:    map[Tenant]load{},
		erased:   map[string]bool{},
		outbox:   newOutbox(),
		dormant:  newDormancy(),

		longCalls: map[string]int{},
		folders:   map[string]*folderLease{},
		queues:    map[string]*queue{},
		gates:     map[string]*gate{},
		providers: map[string]*limiter{},
		prefixes:  map[string]*prefix{},
	}
	defer c.namePanic()
	c.setClock(now)
	c.beginBatch()
	for account, spent := range snap.SpentToday {
		c.today(account).spent = spent
	}
	for _, id := range snap.Erased {
		c.erased[id] = true
	}
	c.restoreGates(snap.Gates)
	for _, rec := range snap.Sessions {
		c.addSession(rec)
	}
	runs := c.restoreRuns(snap.Runs)
	c.restoreInboxes(snap.Inbox)
	c.restoreDeliveries(snap.Deliveries)
	for _, r := range runs {
		c.focus = r.view.GetRootRunId()
		r.updateShare()
		c.noteIdle(r)
		c.admitWriter(r.session) // its writer may have been set aside
	}
	return c
}

func (c *Core) restoreRuns(records []*storev1.RunRecord) []*run {
	// Ids rise with time, so this restores the order of children and of a session's runs.
	slices.SortFunc(records, func(a, b *storev1.RunRecord) int {
		return cmp.Compare(a.GetRun().GetId(), b.GetRun().GetId())
	})
	runs := make([]*run, len(records))
	for i, rec := range records {
		c.focus = rec.GetRun().GetRootRunId()
		runs[i] = c.addRun(rec, c.sessions[record.SessionOf(rec)])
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
		c.focus = r.view.GetRootRunId()
		c.restore(r)
	}
	return runs
}

func (c *Core) restoreInboxes(items []*Item) {
	for _, item := range items {
		c.tickets = max(c.tickets, item.Ticket)
		r := c.focusOn(item.RunID)
		if r == nil { // it has been set aside
			continue
		}
		item.stored = true
		c.addUnread(r, item)
		if r.lease != nil {
			r.lease.hasNews = true
		}
	}
}

func (c *Core) restoreDeliveries(records []*storev1.DeliveryRecord) {
	slices.SortFunc(records, func(a, b *storev1.DeliveryRecord) int {
		return cmp.Compare(a.GetTicket(), b.GetTicket())
	})
	for _, rec := range records {
		c.focus = rec.GetRun().GetRootRunId()
		c.tickets = max(c.tickets, rec.GetTicket())
		c.addDelivery(rec)
	}
}

func (c *Core) restoreGates(records []*storev1.GateRecord) {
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
	if r.rec.GetIsWriter() {
		r.session.writer = r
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
	r.lease.hasNews = len(r.rec.GetWaits()) > 0
	c.hold(r)
	c.restorePermit(r)
	switch {
	case r.rec.GetSlotless():
		c.beginLongCall(r)
	case r.rec.GetStartedCall() != "":
		c.watchForLongCall(r, false)
	}
}
