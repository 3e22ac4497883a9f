package lease

import (
	"cmp"
	"maps"
	"slices"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

const (
	// RenewalInterval is the time between a holder's renewals, and between the leader's ticks.
	RenewalInterval = 500 * time.Millisecond
	// lapseAfter must be shorter than the silence after which the scheduler gives a holder's work to others.
	lapseAfter = 8 * RenewalInterval
	// stopGrace is how long dropped work gets to stop before its room is given back anyway.
	stopGrace = 3 * time.Second
)

// A Key names a lease.
type Key struct {
	ID      string // of a run or a delivery
	Attempt int32
}

// KeyOf reads a key from a message.
func KeyOf(lease *busv1.Lease) Key { return Key{lease.GetId(), lease.GetAttempt()} }

// Proto returns the key as messages carry it.
func (k Key) Proto() *busv1.Lease { return &busv1.Lease{Id: k.ID, Attempt: k.Attempt} }

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Attempt, b.Attempt))
}

// Room is how much work a holder takes at once.
type Room struct {
	Leases      int
	MemoryBytes int64 // 0 sets no limit
}

// An Assignment is the work under a new lease: a turn or a delivery.
type Assignment struct {
	Key      Key
	Turn     *busv1.Turn
	Delivery *storev1.DeliveryRecord
}

// Effects are what a State wants done. Its owner does them in this order.
type Effects struct {
	// Start is work to begin. The owner calls Finish when it is over.
	Start []Assignment
	// Lapsed is work that must stop. What it has finished may still be reported.
	Lapsed []Key
	// Dropped is work that must stop, and report nothing more.
	Dropped []Key
	// Woken are turns whose next step would bring news.
	Woken []Key
	// RenewNow says that the scheduler should not have to wait for the next renewal.
	RenewNow bool
}

// status is where the work under a lease stands. The zero value is work in progress.
type status struct {
	stopped   bool // by a lapse or a drop
	droppedAt time.Time
}

// State is what one holder knows. Its methods take events, and gather Effects
// for TakeEffects. It is not safe for concurrent use.
type State struct {
	holder string
	kind   busv1.HolderKind
	room   Room

	leases    map[Key]status
	connected bool
	draining  bool

	renewal     uint64    // the number of the last renewal
	confirmedAt time.Time // when the last renewal that is known to have arrived was sent
	trustedFrom uint64    // the first renewal after the last lapse
	serial      uint64    // of the latest orders
	brokeOffAt  uint64    // what serial was when stopped work was last let go of

	effects Effects
}

// NewState returns the state of a holder that has just started, under a name that has never been used.
func NewState(holder string, kind busv1.HolderKind, room Room, now time.Time) *State {
	return &State{holder: holder, kind: kind, room: room, leases: map[Key]status{}, confirmedAt: now}
}

// TakeEffects returns what has gathered since its last call.
func (s *State) TakeEffects() Effects {
	effects := s.effects
	s.effects = Effects{}
	return effects
}

// SetConnected says whether orders can reach the holder. It states no room while they cannot.
func (s *State) SetConnected(connected bool) {
	s.connected = connected
	s.effects.RenewNow = true
}

// Drain makes the holder take no more work.
func (s *State) Drain() {
	s.draining = true
	s.effects.RenewNow = true
}

// Renew returns the next renewal. The owner sends it, and calls Confirm if it arrives.
func (s *State) Renew(now time.Time) *busv1.Renewal {
	s.CheckLapse(now)
	s.renewal++
	renewal := &busv1.Renewal{
		Holder:      s.holder,
		Kind:        s.kind,
		Number:      s.renewal,
		Serial:      s.serial,
		BrokeOffAt:  s.brokeOffAt,
		MemoryBytes: s.room.MemoryBytes,
	}
	if s.connected && !s.draining {
		renewal.Capacity = int32(s.room.Leases)
	}
	for _, key := range s.sortedKeys() {
		droppedAt := s.leases[key].droppedAt
		if droppedAt.IsZero() || now.Sub(droppedAt) < stopGrace {
			renewal.Leases = append(renewal.Leases, key.Proto())
		}
	}
	return renewal
}

// Confirm says that NATS has read the renewal that was made at sentAt. That is enough: a leader
// that hears its own ticks hears the renewal too, and one that does not lets nothing expire.
func (s *State) Confirm(sentAt, now time.Time) {
	s.CheckLapse(now)
	s.confirmedAt = sentAt
}

// CheckLapse stops all work if no renewal has been confirmed for too long. The owner calls it
// before work has side effects, since the process may have been paused since the last event.
func (s *State) CheckLapse(now time.Time) {
	alreadyLapsed := s.trustedFrom > s.renewal
	if now.Sub(s.confirmedAt) < lapseAfter || alreadyLapsed {
		return
	}
	s.trustedFrom = s.renewal + 1
	for _, key := range s.sortedKeys() {
		if !s.leases[key].stopped {
			s.leases[key] = status{stopped: true}
			s.effects.Lapsed = append(s.effects.Lapsed, key)
		}
	}
}

// Obey reads one commit's orders.
func (s *State) Obey(orders *busv1.Orders, now time.Time) {
	s.CheckLapse(now)
	if orders.GetSerial() <= s.serial {
		return
	}
	s.serial = orders.GetSerial()
	if s.draining || orders.GetRenewal() < s.trustedFrom {
		s.effects.RenewNow = true // its silence about the new leases gives them back
	} else {
		s.accept(orders)
	}
	for _, lease := range orders.GetDrop() {
		s.Drop(KeyOf(lease), now)
	}
	for _, lease := range orders.GetWake() {
		if _, held := s.leases[KeyOf(lease)]; held {
			s.effects.Woken = append(s.effects.Woken, KeyOf(lease))
		}
	}
}

func (s *State) accept(orders *busv1.Orders) {
	for _, turn := range orders.GetTurns() {
		run := turn.GetRecord()
		s.start(Assignment{Key: Key{run.GetRun().GetId(), run.GetAttempt()}, Turn: turn})
	}
	for _, delivery := range orders.GetDeliveries() {
		s.start(Assignment{Key: Key{delivery.GetDelivery().GetId(), delivery.GetAttempt()}, Delivery: delivery})
	}
}

func (s *State) start(assignment Assignment) {
	s.leases[assignment.Key] = status{}
	s.effects.Start = append(s.effects.Start, assignment)
}

// Drop gives up a lease. Renewals go on listing it until its work has stopped,
// or for stopGrace, so that a lane also bounds the calls that are being cancelled.
func (s *State) Drop(key Key, now time.Time) {
	lease, held := s.leases[key]
	if !held || !lease.droppedAt.IsZero() {
		return
	}
	s.leases[key] = status{stopped: true, droppedAt: now}
	s.effects.Dropped = append(s.effects.Dropped, key)
}

// Finish says that the work under a lease is over.
func (s *State) Finish(key Key) {
	if s.leases[key].stopped {
		// The scheduler did not see this work end. It must not take it for work that was never begun, and cost nothing.
		s.brokeOffAt = s.serial
		s.effects.RenewNow = true
	}
	delete(s.leases, key)
}

func (s *State) sortedKeys() []Key { return slices.SortedFunc(maps.Keys(s.leases), compareKeys) }
