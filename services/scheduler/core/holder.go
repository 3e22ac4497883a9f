package core

import (
	"cmp"
	"maps"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
)

const (
	worker    = busv1.HolderKind_HOLDER_KIND_WORKER
	announcer = busv1.HolderKind_HOLDER_KIND_ANNOUNCER

	// A holder that is silent for this many ticks gets no new work.
	quietTicks = 4
	// After this many, its leases go to others.
	deadTicks = 10
)

// A holder is a worker or an announcer, known by its renewals. Package lease has the protocol.
type holder struct {
	id       string
	kind     busv1.HolderKind
	capacity int
	renewal  uint64 // the number of the last
	silence  int    // ticks since then
	// The serials of the last orders that gave it a lease, and of the last that it has read.
	given, read         uint64
	leases              map[leaseKey]*lease
	longCalls           int
	memory, memoryLimit int64 // see memory.go

	// See suspect.go.
	suspects, clearedSuspects, suspectsAtDeath int
	isolating                                  bool
}

type leaseKey struct {
	id      string
	attempt int32
}

func keyOf(l *busv1.Lease) leaseKey { return leaseKey{l.GetId(), l.GetAttempt()} }

// A lease takes up room on its holder until the holder is done with it, is
// known not to have it, or is dead.
type lease struct {
	key     leaseKey
	holder  *holder
	serial  uint64
	suspect bool
	// inherited says that an earlier leader gave it, so that serial is only an upper bound.
	inherited bool
	// lost takes the work back. It is nil once the work has been called off.
	lost  func(silent bool)
	freed func()

	folder  *folderLease // that the turn has claimed
	weight  int64        // see memory.go
	hasNews bool         // see wake

	// Of a turn; see longcall.go.
	hasSlot, inLongCall bool
	longCallTimer       timer
}

func (c *Core) holder(id string, kind busv1.HolderKind) *holder {
	for _, h := range c.holders {
		if h.id == id {
			return h
		}
	}
	h := &holder{id: id, kind: kind, leases: map[leaseKey]*lease{}}
	c.holders = append(c.holders, h)
	return h
}

// pickHolder returns the preferred holder if it has room, else the least loaded that has.
func (c *Core) pickHolder(kind busv1.HolderKind, preferred string, suits func(*holder) bool) *holder {
	var best *holder
	for _, h := range c.holders {
		switch {
		case h.kind != kind, h.silence >= quietTicks, len(h.leases) >= h.capacity, suits != nil && !suits(h):
		case h.id == preferred:
			return h
		case best == nil || len(h.leases)*best.capacity < len(best.leases)*h.capacity:
			best = h
		}
	}
	return best
}

func (c *Core) give(h *holder, l *lease) *lease {
	l.holder = h
	l.serial = c.version
	h.given = c.version
	h.leases[l.key] = l
	return l
}

func (l *lease) free() {
	delete(l.holder.leases, l.key)
	l.holder.memory -= l.weight
	l.unmarkSuspect()
	l.releaseFolder()
	if l.freed != nil {
		l.freed()
	}
}

// callOff tells the holder to stop. The lease keeps its slot until the holder
// has, so that a lane also bounds the calls that are being cancelled.
func (c *Core) callOff(l *lease) {
	l.lost = nil
	c.drop(l.holder, l.key)
}

func (c *Core) drop(h *holder, key leaseKey) {
	orders := c.ordersFor(h)
	orders.Drop = append(orders.Drop, &busv1.Lease{Id: key.id, Attempt: key.attempt})
}

func (c *Core) renew(renewal *busv1.Renewal) {
	h := c.holder(renewal.GetHolder(), renewal.GetKind())
	if renewal.GetNumber() <= h.renewal {
		return
	}
	h.renewal = renewal.GetNumber()
	h.read = renewal.GetSerial()
	h.capacity = int(renewal.GetCapacity())
	h.memoryLimit = renewal.GetMemoryBytes()
	h.silence = 0
	listed := make(map[leaseKey]bool, len(renewal.GetLeases()))
	for _, held := range renewal.GetLeases() {
		key := keyOf(held)
		listed[key] = true
		if l := h.leases[key]; l == nil || l.lost == nil {
			c.drop(h, key)
		} else if l.hasNews {
			c.orderWake(l)
		}
	}
	var gone []*lease
	for key, l := range h.leases {
		if l.serial <= h.read && !listed[key] {
			gone = append(gone, l)
		}
	}
	slices.SortFunc(gone, olderLease)
	for _, l := range gone {
		// A turn that was never begun has spent nothing.
		if r := c.runOf(l); r != nil && l.serial > renewal.GetBrokeOffAt() {
			c.returnPermit(r)
		}
	}
	takeBack(gone, false)
}

func (c *Core) tick() {
	var dead []*holder
	c.holders = slices.DeleteFunc(c.holders, func(h *holder) bool {
		h.silence++
		if h.silence >= deadTicks || h.silence >= quietTicks && len(h.leases) == 0 {
			dead = append(dead, h)
			return true
		}
		if h.read < h.given {
			// Orders may have been lost. Once it has read later ones, its renewal tells.
			c.ordersFor(h)
		}
		return false
	})
	for _, h := range dead {
		h.suspectsAtDeath = h.suspects
		leases := slices.Collect(maps.Values(h.leases))
		for _, l := range leases {
			// A worker that neither read the order nor told of a call was dead before it got the turn.
			if r := c.runOf(l); r != nil && l.serial > h.read && r.permit != nil && r.permit.progress == nil {
				c.returnPermit(r)
			}
		}
		takeBack(leases, true)
	}
}

// runOf returns the run that a lease is for, if this leader gave it and has not called it off.
func (c *Core) runOf(l *lease) *run {
	r := c.runs[l.key.id]
	if r == nil || r.lease != l || l.inherited {
		return nil
	}
	return r
}

func olderLease(a, b *lease) int {
	return cmp.Or(cmp.Compare(a.serial, b.serial), cmp.Compare(a.key.id, b.key.id))
}

func takeBack(leases []*lease, silent bool) {
	slices.SortFunc(leases, olderLease)
	for _, l := range leases {
		l.free()
		if l.lost != nil {
			l.lost(silent)
		}
	}
}
