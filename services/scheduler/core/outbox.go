package core

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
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

// The outbox holds pending deliveries. Those to one person, or to one program about
// one session, form a sequence, of which only the first is ever out. Sequences run
// side by side, and the hosts that they lead to take turns.
type outbox struct {
	pending   map[string]*delivery   // by id
	sequences map[string][]*delivery // by sequenceOf
	hosts     map[string]*host       // by address.Host
	ready     []*host                // those that have a delivery due, next first
}

// A host is what many addresses are reached through.
type host struct {
	due []*delivery // first in their sequences, and waiting for an announcer
	out int
}

func newOutbox() outbox {
	return outbox{pending: map[string]*delivery{}, sequences: map[string][]*delivery{}, hosts: map[string]*host{}}
}

type delivery struct {
	rec   *storev1.DeliveryRecord
	view  *broodv1.Delivery // rec.Delivery
	lease *lease
	timer timer
	dirty bool
}

func sequenceOf(rec *storev1.DeliveryRecord) string {
	key := address.Key(rec.GetAddress())
	if address.IsPerson(rec.GetAddress()) {
		return key
	}
	return key + " " + rec.GetUserId() + " " + cmp.Or(rec.GetSessionKey(), rec.GetRun().GetSessionKey())
}

func (c *Core) host(d *delivery) *host {
	name := address.Host(d.rec.GetAddress())
	if c.outbox.hosts[name] == nil {
		c.outbox.hosts[name] = &host{}
	}
	return c.outbox.hosts[name]
}

func (c *Core) enqueue(rec *storev1.DeliveryRecord) *broodv1.Delivery {
	rec.Delivery.State = pending
	rec.Ticket = c.ticket()
	c.touchDelivery(c.addDelivery(rec))
	return rec.GetDelivery()
}

// addDelivery puts a pending delivery at the end of its sequence.
func (c *Core) addDelivery(rec *storev1.DeliveryRecord) *delivery {
	d := &delivery{rec: rec, view: rec.GetDelivery()}
	to := sequenceOf(rec)
	c.outbox.pending[d.view.GetId()] = d
	c.outbox.sequences[to] = append(c.outbox.sequences[to], d)
	if len(c.outbox.sequences[to]) == 1 {
		c.schedule(d)
	}
	return d
}

// schedule sees to the next attempt of a delivery that is first in its sequence.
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
		d.lease.inherited = true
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
		to.due[0] = nil
		to.due = to.due[1:]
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
				delete(c.outbox.hosts, address.Host(d.rec.GetAddress()))
			}
		},
		key: leaseKey{d.view.GetId(), d.rec.GetAttempt()},
		lost: func(bool) {
			// All of brood may have been down for long, and that is no reason to give up.
			if d.lease.inherited && d.expiresBefore(c.now.Add(maxBackoff)) {
				d.view.FirstTriedAt = c.stamp
			}
			c.conclude(d, &busv1.DeliveryReport{Error: "the announcer was lost", Passing: true})
		},
	})
}

func (c *Core) report(report *busv1.DeliveryReport) {
	d := c.outbox.pending[report.GetLease().GetId()]
	if d != nil && d.lease != nil && d.lease.key == keyOf(report.GetLease()) {
		d.lease.free()
		c.conclude(d, report)
	}
}

// conclude ends one attempt.
func (c *Core) conclude(d *delivery, report *busv1.DeliveryReport) {
	d.lease = nil
	d.rec.Holder = ""
	d.view.LastError = report.GetError()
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
	case d.expiresBefore(next):
		d.view.State = broodv1.DeliveryState_DELIVERY_STATE_EXPIRY
	default:
		d.view.NextTryAt = timestamppb.New(next)
		c.schedule(d)
		return
	}
	c.leaveSequence(d)
}

// leaveSequence forgets a delivery that is no longer pending, and lets the next in its sequence go.
func (c *Core) leaveSequence(d *delivery) {
	delete(c.outbox.pending, d.view.GetId())
	to := sequenceOf(d.rec)
	wasFirst := c.outbox.sequences[to][0] == d
	rest := without(c.outbox.sequences[to], d)
	c.outbox.sequences[to] = rest
	if len(rest) == 0 {
		delete(c.outbox.sequences, to)
	} else if wasFirst {
		c.schedule(rest[0])
	}
}

// expiresBefore reports whether a time is too late for another attempt.
func (d *delivery) expiresBefore(at time.Time) bool {
	return at.Sub(d.view.GetFirstTriedAt().AsTime()) > d.expiry()
}

func (d *delivery) expiry() time.Duration {
	// Text for a person can be an answer too: to a message that another has followed, or while children work.
	to := d.rec.GetAddress()
	if d.rec.GetEvent() == storev1.Event_EVENT_RUN_ENDED || address.IsPerson(to) || address.IsSubscriber(to) {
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
