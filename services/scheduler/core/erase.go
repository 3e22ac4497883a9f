package core

import (
	"cmp"
	"slices"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

var (
	errNoUser = refusal.New(refusal.Invalid, "the command names no user")
	errErased = refusal.New(refusal.NotFound, "the user has just been erased")
)

// checkUser refuses work for nobody, and for a user whose id is retired.
func (c *Core) checkUser(held *storev1.Rights) error {
	switch {
	case !rights.NamesUser(held):
		return errNoUser
	case c.erased[held.GetUserId()]:
		return errErased
	default:
		return nil
	}
}

// erase retires a user's id. After this batch the core writes nothing more of theirs, so their rows can go.
func (c *Core) erase(userID string) error {
	switch {
	case userID == "" || userID == rights.OperatorID:
		return refusal.New(refusal.Invalid, "the operator cannot be erased")
	case c.erased[userID]:
		return nil
	}
	c.erased[userID] = true
	c.batch.out.Erased = append(c.batch.out.Erased, userID)

	c.rouseTreesOf(userID)
	var sessions []*session
	for name, s := range c.sessions {
		if name.UserID == userID {
			sessions = append(sessions, s)
		}
	}
	slices.SortFunc(sessions, func(a, b *session) int { return cmp.Compare(a.rec.GetId(), b.rec.GetId()) })
	for _, s := range sessions {
		c.stopSession(s)
	}

	var deliveries []*delivery
	for _, d := range c.outbox.pending {
		if d.rec.GetUserId() == userID {
			deliveries = append(deliveries, d)
		}
	}
	// Newest first, so that none is scheduled only to be dropped.
	slices.SortFunc(deliveries, func(a, b *delivery) int { return cmp.Compare(b.rec.GetTicket(), a.rec.GetTicket()) })
	for _, d := range deliveries {
		c.dropDelivery(d)
	}
	return nil
}

// dropDelivery takes a pending delivery out of the outbox, wherever it stands.
func (c *Core) dropDelivery(d *delivery) {
	c.timers.stop(&d.timer)
	if d.lease != nil {
		c.callOff(d.lease)
	}
	name := address.Host(d.rec.GetAddress())
	if to := c.outbox.hosts[name]; to != nil {
		to.due = without(to.due, d)
		if len(to.due) == 0 {
			c.outbox.ready = without(c.outbox.ready, to)
		}
		if len(to.due) == 0 && to.out == 0 {
			delete(c.outbox.hosts, name)
		}
	}
	c.leaveSequence(d)
	c.batch.deliveries = without(c.batch.deliveries, d)
}
