package core

import (
	"cmp"
	"fmt"
	"net/url"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	resultExpiry = 30 * time.Minute
	otherExpiry  = 5 * time.Minute
	maxRetries   = 3 // after a refusal
	maxBackoff   = 8 * time.Second
	// maxOutPerHost keeps a host that hangs from taking all of the announcers' room.
	maxOutPerHost = 16

	pending = broodv1.DeliveryState_DELIVERY_STATE_PENDING
)

// The outbox holds pending deliveries. Those to one chat, or to one webhook about
// one session, form a line, of which only the first is ever out. Lines run side
// by side, and the hosts that they lead to take turns.
type outbox struct {
	pending map[string]*delivery   // by id
	lines   map[string][]*delivery // by lineOf
	hosts   map[string]*host       // by hostOf
	ready   []*host                // those that have a delivery due, next first
}

// A host is a server that deliveries go to, or a chat account.
type host struct {
	due []*delivery // first in their lines, and waiting for an announcer
	out int
}

func newOutbox() outbox {
	return outbox{pending: map[string]*delivery{}, lines: map[string][]*delivery{}, hosts: map[string]*host{}}
}

type delivery struct {
	rec   *busv1.DeliveryRecord
	view  *broodv1.Delivery // rec.Delivery
	lease *lease
	timer timer
	dirty bool
}

// destination names an address: whole, to keep its order by, and as it is safe to show.
func destination(to *busv1.Address) (whole, shown string) {
	if chat := to.GetChat(); chat != nil {
		whole = fmt.Sprintf("%s:%s:%s", chat.GetChannel(), chat.GetAccountId(), chat.GetPeerId())
		if chat.GetThreadId() != "" {
			whole += ":thread:" + chat.GetThreadId()
		}
		return whole, whole
	}
	if name := to.GetSubscriber(); name != "" {
		return "webhooks." + name, "webhooks." + name
	}
	whole = to.GetWebhook().GetUrl()
	// A webhook's path and query often hold its credential.
	if u, err := url.Parse(whole); err == nil {
		shown = u.Scheme + "://" + u.Host
	}
	return whole, shown
}

func lineOf(rec *busv1.DeliveryRecord) string {
	whole, _ := destination(rec.GetAddress())
	if rec.GetAddress().GetChat() != nil {
		return whole
	}
	return whole + " " + cmp.Or(rec.GetSessionKey(), rec.GetRun().GetSessionKey())
}

func hostOf(rec *busv1.DeliveryRecord) string {
	if chat := rec.GetAddress().GetChat(); chat != nil {
		return chat.GetChannel() + ":" + chat.GetAccountId()
	}
	return rec.GetDelivery().GetDestination()
}

func (c *Core) host(d *delivery) *host {
	name := hostOf(d.rec)
	if c.outbox.hosts[name] == nil {
		c.outbox.hosts[name] = &host{}
	}
	return c.outbox.hosts[name]
}

func (c *Core) post(id string, post *busv1.Post, from *broodv1.Run) *broodv1.Delivery {
	return c.deliver(id, busv1.Event_EVENT_TEXT, post.GetAddress(), from, post.GetText())
}

// publish tells the config's webhooks of an event in a sub-agent's life.
func (c *Core) publish(event busv1.Event, r *run) {
	if r.view.GetDepth() == 0 || r.isPeer() {
		return
	}
	for _, name := range c.limits.Subscribers[event] {
		to := &busv1.Address{Kind: &busv1.Address_Subscriber{Subscriber: name}}
		c.deliver(r.eventID(record.Word(event)+":"+name), event, to, r.view, "")
	}
}

func (c *Core) deliver(id string, event busv1.Event, to *busv1.Address, about *broodv1.Run, text string) *broodv1.Delivery {
	if d := c.outbox.pending[id]; d != nil {
		return d.view
	}
	if !record.Ended(about) {
		about = proto.CloneOf(about)
	}
	_, shown := destination(to)
	rec := &busv1.DeliveryRecord{
		Delivery: &broodv1.Delivery{Id: id, RunId: about.GetId(), Destination: shown, CreatedAt: c.stamp, Text: text},
		Address:  to, Event: event, Run: about,
	}
	if event == busv1.Event_EVENT_APPROVAL_REQUESTED { // it goes to the root's address, ahead of the root's result
		rec.SessionKey = c.runs[about.GetRootRunId()].view.GetSessionKey()
	}
	return c.enqueue(rec)
}

func (c *Core) resend(id string) (*broodv1.Delivery, error) {
	if d := c.outbox.pending[id]; d != nil {
		return d.view, nil
	}
	rec := c.batch.givenUp[id]
	if rec == nil {
		return nil, refusal.New(refusal.NotFound, "no given-up delivery has the id %q", id)
	}
	delete(c.batch.givenUp, id)
	rec.Refusals, rec.Delivery.Attempts, rec.Delivery.FirstTriedAt = 0, 0, nil
	return c.enqueue(rec), nil
}

func (c *Core) enqueue(rec *busv1.DeliveryRecord) *broodv1.Delivery {
	rec.Delivery.State, rec.Ticket = pending, c.ticket()
	c.touchDelivery(c.line(rec))
	return rec.GetDelivery()
}

// line puts a pending delivery at the end of its destination's line.
func (c *Core) line(rec *busv1.DeliveryRecord) *delivery {
	d := &delivery{rec: rec, view: rec.GetDelivery()}
	to := lineOf(rec)
	c.outbox.pending[d.view.GetId()] = d
	c.outbox.lines[to] = append(c.outbox.lines[to], d)
	if len(c.outbox.lines[to]) == 1 {
		c.schedule(d)
	}
	return d
}

// schedule sees to the next attempt of a delivery that is first in line.
func (c *Core) schedule(d *delivery) {
	due := func() {
		to := c.host(d)
		if len(to.due) == 0 {
			c.outbox.ready = append(c.outbox.ready, to)
		}
		to.due = append(to.due, d)
	}
	switch {
	case d.rec.GetHolder() != "":
		c.leaseDelivery(d, c.holder(d.rec.GetHolder(), announcer))
	case d.view.GetNextTryAt() != nil:
		c.timers.set(&d.timer, d.view.GetNextTryAt().AsTime(), due)
	default:
		due()
	}
}

func (c *Core) dispatchDeliveries() {
	var full []*host
	for len(c.outbox.ready) > 0 {
		h := c.pickHolder(announcer, "", nil)
		if h == nil {
			break
		}
		to := c.outbox.ready[0]
		c.outbox.ready = c.outbox.ready[1:]
		if to.out >= maxOutPerHost {
			full = append(full, to)
			continue
		}
		d := to.due[0]
		to.due[0], to.due = nil, to.due[1:]
		if len(to.due) > 0 {
			c.outbox.ready = append(c.outbox.ready, to)
		}
		c.dispatchDelivery(d, h)
	}
	c.outbox.ready = append(c.outbox.ready, full...)
}

func (c *Core) dispatchDelivery(d *delivery, h *holder) {
	d.rec.Attempt++
	d.rec.Holder = h.id
	d.view.Attempts++
	d.view.NextTryAt = nil
	d.view.FirstTriedAt = cmp.Or(d.view.GetFirstTriedAt(), c.stamp)
	c.leaseDelivery(d, h)
	c.touchDelivery(d)
	orders := c.ordersFor(h)
	orders.Deliveries = append(orders.Deliveries, d.rec)
}

func (c *Core) leaseDelivery(d *delivery, h *holder) {
	to := c.host(d)
	to.out++
	d.lease = c.give(h, &lease{
		freed: func() {
			to.out--
			if to.out == 0 && len(to.due) == 0 {
				delete(c.outbox.hosts, hostOf(d.rec))
			}
		},
		key: leaseKey{d.view.GetId(), d.rec.GetAttempt()},
		lost: func(bool) {
			c.conclude(d, &busv1.Report{Error: "the announcer was lost", Passing: true})
		},
	})
}

func (c *Core) report(report *busv1.Report) {
	if d := c.outbox.pending[report.GetLease().GetId()]; d != nil && d.lease != nil && d.lease.key == keyOf(report.GetLease()) {
		d.lease.free()
		c.conclude(d, report)
	}
}

// conclude ends one attempt.
func (c *Core) conclude(d *delivery, report *busv1.Report) {
	d.lease, d.rec.Holder, d.view.LastError = nil, "", report.GetError()
	c.touchDelivery(d)
	if report.GetError() != "" && !report.GetPassing() {
		d.rec.Refusals++
	}
	backoff := min(time.Second<<min(d.view.GetAttempts()-1, 8), maxBackoff)
	next := c.now.Add(max(backoff, report.GetRetryAfter().AsDuration()))
	switch {
	case report.GetError() == "":
		d.view.State = broodv1.DeliveryState_DELIVERY_STATE_DELIVERED
	case d.rec.GetRefusals() > maxRetries:
		d.view.State = broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT
	case next.Sub(d.view.GetFirstTriedAt().AsTime()) > d.expiry():
		d.view.State = broodv1.DeliveryState_DELIVERY_STATE_EXPIRY
	default:
		d.view.NextTryAt = timestamppb.New(next)
		c.schedule(d)
		return
	}
	delete(c.outbox.pending, d.view.GetId())
	to := lineOf(d.rec)
	rest := without(c.outbox.lines[to], d)
	if c.outbox.lines[to] = rest; len(rest) == 0 {
		delete(c.outbox.lines, to)
		return
	}
	c.schedule(rest[0])
}

func (d *delivery) expiry() time.Duration {
	// Text for a chat can be an answer too: to a message that another has followed, or while children work.
	if d.rec.GetEvent() == busv1.Event_EVENT_RUN_ENDED || d.rec.GetAddress().GetChat() != nil || d.rec.GetAddress().GetSubscriber() != "" {
		return resultExpiry
	}
	return otherExpiry
}

func (c *Core) touchDelivery(d *delivery) {
	if !d.dirty {
		d.dirty = true
		c.batch.deliveries = append(c.batch.deliveries, d)
	}
}
