package core

import (
	"maps"
	"slices"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// Needs names what a batch must look up in the store before it is applied.
type Needs struct {
	Sessions             []record.SessionName
	Receipts, Deliveries []string
}

// Recalled is what the store had of a batch's Needs.
type Recalled struct {
	Sessions   []*storev1.SessionRecord
	Receipts   []Receipt
	Deliveries []*storev1.DeliveryRecord
}

// batch is the state that lasts from one Flush to the next.
type batch struct {
	out        *Output
	receipts   map[string]Receipt
	givenUp    map[string]*storev1.DeliveryRecord
	waits      map[string]Wait // by id
	runs       []*run
	sessions   []*session // changed, or perhaps no longer needed
	deliveries []*delivery
	limiters   []*limiter
}

func (c *Core) beginBatch() {
	c.version++
	c.batch = batch{
		out: &Output{
			Changes: Changes{
				Version: c.version, Spend: map[SpendKey]*broodv1.Usage{}, DailySpend: map[string]float64{},
			},
			Orders: map[string]*busv1.Orders{},
		},
		waits:    map[string]Wait{},
		receipts: map[string]Receipt{},
		givenUp:  map[string]*storev1.DeliveryRecord{},
	}
}

// Need adds to needs what cmd names and memory lacks.
func (c *Core) Need(needs *Needs, cmd *busv1.Command) {
	session := func(name record.SessionName) {
		if name.Key != "" && c.sessionInMemory(name) == nil {
			needs.Sessions = append(needs.Sessions, name)
		}
	}
	retry := func(top *busv1.Submit) {
		if top.GetRun().GetRetryOf() == "" {
			return
		}
		for _, submit := range append([]*busv1.Submit{top}, top.GetBelow()...) {
			session(record.SessionOf(submit))
			needs.Receipts = append(needs.Receipts, record.RetryKey(submit.GetRun().GetRetryOf()))
		}
	}
	session(record.SessionOf(cmd.GetSubmit()))
	retry(cmd.GetSubmit())
	session(sourceOf(cmd.GetSubmit()))
	for _, below := range cmd.GetSubmit().GetBelow() {
		session(sourceOf(below))
	}
	session(record.SessionNamed(cmd.GetPatch().GetRights(), cmd.GetPatch().GetSessionKey()))
	for _, name := range cmd.GetExpire().GetSessions() {
		session(record.SessionNameFrom(name))
	}
	for _, action := range cmd.GetStep().GetActions() {
		session(record.SessionOf(action.GetSend().GetSubmit()))
		retry(action.GetSpawn())
		retry(action.GetSend().GetSubmit())
	}
	if key := cmd.GetKey(); key != "" {
		needs.Receipts = append(needs.Receipts, key)
	}
	if id := cmd.GetResend().GetId(); id != "" {
		needs.Deliveries = append(needs.Deliveries, id)
	}
}

// Recall lends the core stored state for the coming batch.
func (c *Core) Recall(recalled Recalled) {
	for _, rec := range recalled.Sessions {
		if c.sessionInMemory(record.NameOf(rec)) == nil {
			c.review(c.addSession(rec))
		}
	}
	for _, receipt := range recalled.Receipts {
		c.batch.receipts[receipt.Key] = receipt
	}
	for _, rec := range recalled.Deliveries {
		c.batch.givenUp[rec.GetDelivery().GetId()] = rec
	}
}

func (c *Core) endBatch() *Output {
	out := c.batch.out
	out.Time = c.now
	for _, r := range c.batch.runs {
		c.focus = r.view.GetRootRunId()
		r.dirty = false
		r.updateShare()
		c.notePhase(r)
		c.noteIdle(r)
		out.Runs = append(out.Runs, r.rec)
	}
	c.focus = ""
	for _, id := range slices.Sorted(maps.Keys(c.batch.waits)) {
		out.Waits = append(out.Waits, c.batch.waits[id])
	}
	for _, d := range c.batch.deliveries {
		d.dirty = false
		out.Deliveries = append(out.Deliveries, d.rec)
	}
	for _, l := range c.batch.limiters {
		l.dirty = false
		out.Gates = append(out.Gates, l.rec)
	}
	for _, s := range c.batch.sessions {
		c.endBatchOf(s)
	}
	// An item that was queued and read within the batch is never stored.
	unread := out.Queued[:0]
	for _, item := range out.Queued {
		if !item.read {
			item.stored = true
			unread = append(unread, new(*item))
			c.shrinkBacklog(item)
		}
	}
	out.Queued = unread
	c.packIdleTrees()
	c.beginBatch()
	return out
}

// endBatchOf stores a session if it has changed, and lets it go if it has no runs.
func (c *Core) endBatchOf(s *session) {
	out, name := c.batch.out, record.NameOf(s.rec)
	if s.dirty {
		out.Sessions = append(out.Sessions, s.rec)
	}
	if len(s.runs) == 0 {
		delete(c.sessions, name)
	}
	if len(s.runs) == 0 && s.toDelete {
		out.Deleted = append(out.Deleted, name)
	}
	s.dirty = false
	s.reviewed = false
	s.toDelete = false
	s.tail = nil
}

// touch marks a run to be stored.
func (c *Core) touch(r *run) {
	if !r.dirty {
		r.dirty = true
		c.batch.runs = append(c.batch.runs, r)
	}
}

// review has the end of the batch look at a session.
func (c *Core) review(s *session) {
	if !s.reviewed {
		s.reviewed = true
		c.batch.sessions = append(c.batch.sessions, s)
	}
}

func (c *Core) touchSession(s *session) {
	s.dirty = true
	c.review(s)
}

func (c *Core) ordersFor(h *holder) *busv1.Orders {
	orders := c.batch.out.Orders[h.id]
	if orders == nil {
		orders = &busv1.Orders{Serial: c.version, Kind: h.kind}
		c.batch.out.Orders[h.id] = orders
	}
	orders.Renewal = h.renewal
	return orders
}

func (c *Core) span(kind SpanKind, r *run, start time.Time, lost bool) {
	c.batch.out.Spans = append(c.batch.out.Spans, Span{kind, r.rec, r.rec.GetAttempt(), start, lost})
}
