package core

import (
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// Output is what one batch yields.
type Output struct {
	Changes
	Orders map[string]*busv1.Orders // by holder
	Spans  []Span
}

// Changes must be stored together, in the order of the fields.
type Changes struct {
	Version    uint64 // rises with every batch, also across leaders
	Time       time.Time
	Sessions   []*busv1.SessionRecord
	Runs       []*busv1.RunRecord
	Rewinds    []Rewind
	Entries    []Entry
	Forks      []Fork
	Deleted    []string // keys of sessions to remove, with their transcripts
	Queued     []*Item
	Read       []uint64 // tickets of inbox items to remove
	Receipts   []Receipt
	Deliveries []*busv1.DeliveryRecord
	Spend      map[SpendKey]*broodv1.Usage
	Gates      []*busv1.GateRecord
}

// Empty reports whether there is nothing to store.
func (ch *Changes) Empty() bool {
	rows := len(ch.Sessions) + len(ch.Runs) + len(ch.Deleted) + len(ch.Queued)
	return rows+len(ch.Receipts)+len(ch.Deliveries)+len(ch.Gates) == 0
}

// An Entry is a message appended to a transcript.
type Entry struct {
	SessionID string
	Message   *broodv1.Message
}

// A Rewind removes a transcript's stored messages from a seq on.
type Rewind struct {
	SessionID string
	From      int32
}

// A Fork copies the messages from Start up to End into a new transcript.
type Fork struct {
	From, To   string
	Start, End int32
}

// An Item is a message in a run's inbox.
type Item struct {
	Ticket  uint64
	RunID   string
	Message *broodv1.Message // nil while it is packed

	packed       []byte
	size         int
	tokens       int64 // an estimate
	stored, read bool
}

// A Receipt records that a command's key has been used.
type Receipt struct {
	Key    string
	Digest []byte
	RunID  string
}

// SpendKey is what usage is summed by.
type SpendKey struct{ Agent, Model, Channel string }

// A Span is a stretch of a run's life that ended in this batch.
type Span struct {
	Kind    SpanKind
	Record  *busv1.RunRecord
	Attempt int32
	Start   time.Time
	Lost    bool // a turn whose worker fell silent or never began it
}

// SpanKind says what a run was doing during a span.
type SpanKind int

// The kinds of span.
const (
	SpanQueue SpanKind = iota
	SpanTurn
	SpanAnnounce // the moment at which its result reached its parent
	SpanRun
)

// Needs names what a batch must look up in the store before it is applied.
type Needs struct{ Sessions, Receipts, Deliveries []string }

// Recalled is what the store had of a batch's Needs.
type Recalled struct {
	Sessions   []*busv1.SessionRecord
	Receipts   []Receipt
	Deliveries []*busv1.DeliveryRecord
}

// batch is the state that lasts from one Flush to the next.
type batch struct {
	out        *Output
	receipts   map[string]Receipt
	givenUp    map[string]*busv1.DeliveryRecord
	runs       []*run
	sessions   []*session // changed, or perhaps no longer needed
	deliveries []*delivery
	limiters   []*limiter
}

func (c *Core) beginBatch() {
	c.version++
	c.batch = batch{
		out: &Output{
			Changes: Changes{Version: c.version, Spend: map[SpendKey]*broodv1.Usage{}},
			Orders:  map[string]*busv1.Orders{},
		},
		receipts: map[string]Receipt{},
		givenUp:  map[string]*busv1.DeliveryRecord{},
	}
}

// Need adds to needs what cmd names and memory lacks.
func (c *Core) Need(needs *Needs, cmd *busv1.Command) {
	session := func(key string) {
		if key != "" && c.sessions[key] == nil {
			needs.Sessions = append(needs.Sessions, key)
		}
	}
	retry := func(top *busv1.Submit) {
		if top.GetRun().GetRetryOf() == "" {
			return
		}
		for _, submit := range append([]*busv1.Submit{top}, top.GetBelow()...) {
			session(submit.GetRun().GetSessionKey())
			needs.Receipts = append(needs.Receipts, record.RetryKey(submit.GetRun().GetRetryOf()))
		}
	}
	session(cmd.GetSubmit().GetRun().GetSessionKey())
	retry(cmd.GetSubmit())
	session(cmd.GetPatch().GetSessionKey())
	for _, key := range cmd.GetExpire().GetSessionKeys() {
		session(key)
	}
	for _, action := range cmd.GetStep().GetActions() {
		session(action.GetSend().GetSubmit().GetRun().GetSessionKey())
		retry(action.GetSpawn())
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
		if c.sessions[rec.GetSession().GetKey()] == nil {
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
		r.dirty = false
		r.updateShare()
		out.Runs = append(out.Runs, r.rec)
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
		if s.dirty {
			out.Sessions = append(out.Sessions, s.rec)
		}
		s.dirty, s.reviewed, s.tail = false, false, nil
		if len(s.runs) == 0 {
			delete(c.sessions, s.rec.GetSession().GetKey())
			if s.doomed {
				out.Deleted = append(out.Deleted, s.rec.GetSession().GetKey())
			}
		}
		s.doomed = false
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
	c.beginBatch()
	return out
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
	orders.Beat = h.beat
	return orders
}

func (c *Core) span(kind SpanKind, r *run, start time.Time, lost bool) {
	c.batch.out.Spans = append(c.batch.out.Spans, Span{kind, r.rec, r.rec.GetAttempt(), start, lost})
}
