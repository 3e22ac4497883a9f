package lease

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const worker = busv1.HolderKind_HOLDER_KIND_WORKER

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	runA  = Key{"a", 1}
	runB  = Key{"b", 1}
)

// giving returns orders for turns, from a scheduler that has read a renewal.
func giving(serial, renewal uint64, keys ...Key) *busv1.Orders {
	orders := &busv1.Orders{Kind: worker, Serial: serial, Renewal: renewal}
	for _, key := range keys {
		run := &storev1.RunRecord{Run: &broodv1.Run{Id: key.ID}, Attempt: key.Attempt}
		orders.Turns = append(orders.Turns, &busv1.Turn{Record: run})
	}
	return orders
}

// holdingA returns a worker that has sent one renewal, and has been given runA at serial 10.
func holdingA(t *testing.T) *State {
	s := NewState("w", worker, Room{Leases: 2, MemoryBytes: 1000}, start)
	s.SetConnected(true)
	s.Renew(start)
	s.Confirm(start, start)
	s.Obey(giving(10, 1, runA), start)
	require.Equal(t, []Key{runA}, started(s.TakeEffects()))
	return s
}

func started(effects Effects) (keys []Key) {
	for _, assignment := range effects.Start {
		keys = append(keys, assignment.Key)
	}
	return keys
}

func listed(renewal *busv1.Renewal) (keys []Key) {
	for _, lease := range renewal.GetLeases() {
		keys = append(keys, KeyOf(lease))
	}
	return keys
}

func TestRenewalStatesRoomLeasesAndSerial(t *testing.T) {
	s := holdingA(t)
	renewal := s.Renew(start)
	assert.EqualValues(t, 2, renewal.GetNumber())
	assert.EqualValues(t, 2, renewal.GetCapacity())
	assert.EqualValues(t, 1000, renewal.GetMemoryBytes())
	assert.EqualValues(t, 10, renewal.GetSerial())
	assert.Equal(t, []Key{runA}, listed(renewal))

	s.Finish(runA)
	assert.Zero(t, s.TakeEffects())
	renewal = s.Renew(start)
	assert.Empty(t, listed(renewal))
	assert.Zero(t, renewal.GetBrokeOffAt())
}

func TestNoRoomIsStatedWhileOrdersCannotArrive(t *testing.T) {
	s := holdingA(t)
	s.SetConnected(false)
	renewal := s.Renew(start)
	assert.Zero(t, renewal.GetCapacity())
	assert.Equal(t, []Key{runA}, listed(renewal))
}

func TestRepeatedAndOvertakenOrdersAreIgnored(t *testing.T) {
	s := holdingA(t)
	s.Obey(giving(10, 1, runA), start)
	s.Obey(giving(9, 1, runB), start)
	assert.Zero(t, s.TakeEffects())
	assert.EqualValues(t, 10, s.Renew(start).GetSerial())
}

func TestDeliveriesAreLeasedLikeTurns(t *testing.T) {
	s := holdingA(t)
	delivery := &storev1.DeliveryRecord{Delivery: &broodv1.Delivery{Id: "d"}, Attempt: 3}
	s.Obey(&busv1.Orders{Serial: 11, Deliveries: []*storev1.DeliveryRecord{delivery}}, start)
	assert.Equal(t, []Assignment{{Key: Key{"d", 3}, Delivery: delivery}}, s.TakeEffects().Start)
}

func TestOnlyAHeldAttemptIsWokenOrDropped(t *testing.T) {
	s := holdingA(t)
	others := []*busv1.Lease{runB.Proto(), Key{"a", 2}.Proto()}
	s.Obey(&busv1.Orders{Serial: 11, Wake: append(others, runA.Proto()), Drop: others}, start)
	assert.Equal(t, Effects{Woken: []Key{runA}}, s.TakeEffects())
}

func TestDroppedWorkKeepsItsRoomUntilItStopsOrItsGraceEnds(t *testing.T) {
	s := holdingA(t)
	s.Obey(&busv1.Orders{Serial: 11, Drop: []*busv1.Lease{runA.Proto()}}, start)
	assert.Equal(t, Effects{Dropped: []Key{runA}}, s.TakeEffects())

	soon := start.Add(stopGrace - time.Millisecond)
	s.Obey(&busv1.Orders{Serial: 12, Drop: []*busv1.Lease{runA.Proto()}}, soon)
	assert.Zero(t, s.TakeEffects(), "a repeated drop changes nothing")
	assert.Equal(t, []Key{runA}, listed(s.Renew(soon)))
	assert.Empty(t, listed(s.Renew(start.Add(stopGrace))))
}

func TestConfirmedRenewalsKeepWorkGoing(t *testing.T) {
	s := holdingA(t)
	for now := start; now.Before(start.Add(time.Minute)); now = now.Add(lapseAfter - time.Millisecond) {
		s.Renew(now)
		s.Confirm(now, now)
	}
	assert.Zero(t, s.TakeEffects())
}

func TestEveryEventNoticesALapse(t *testing.T) {
	late := start.Add(lapseAfter)
	for name, event := range map[string]func(*State){
		"check":        func(s *State) { s.CheckLapse(late) },
		"renewal":      func(s *State) { s.Renew(late) },
		"confirmation": func(s *State) { s.Confirm(late, late) },
		"orders":       func(s *State) { s.Obey(giving(11, 1, runB), late) },
	} {
		s := holdingA(t)
		event(s)
		effects := s.TakeEffects()
		assert.Equal(t, []Key{runA}, effects.Lapsed, name)
		assert.Empty(t, effects.Start, name)
	}
}

func TestASlowConfirmationCountsFromItsRenewal(t *testing.T) {
	s := holdingA(t)
	s.Renew(start.Add(time.Second))
	s.Confirm(start.Add(time.Second), start.Add(3*time.Second))
	s.CheckLapse(start.Add(time.Second + lapseAfter))
	assert.Equal(t, []Key{runA}, s.TakeEffects().Lapsed)
}

func TestLapsedWorkIsListedUntilItEndsAndThenCountsAsBrokenOff(t *testing.T) {
	s := holdingA(t)
	late := start.Add(time.Minute)
	assert.Equal(t, []Key{runA}, listed(s.Renew(late)), "its step may yet be taken")
	s.TakeEffects()
	s.Finish(runA)
	assert.Equal(t, Effects{RenewNow: true}, s.TakeEffects())
	assert.EqualValues(t, 10, s.Renew(late).GetBrokeOffAt())
}

func TestOrdersFromBeforeALapseGiveNoWork(t *testing.T) {
	s := holdingA(t)
	late := start.Add(time.Minute)
	s.Renew(late)
	s.Confirm(late, late)
	s.TakeEffects()

	s.Obey(giving(11, 1, runB), late)
	assert.Equal(t, Effects{RenewNow: true}, s.TakeEffects())
	renewal := s.Renew(late)
	assert.EqualValues(t, 11, renewal.GetSerial())
	assert.NotContains(t, listed(renewal), runB)

	s.Obey(giving(12, renewal.GetNumber(), Key{"b", 2}), late)
	assert.Equal(t, []Key{{"b", 2}}, started(s.TakeEffects()))
}

func TestDrainingKeepsOldWorkAndDeclinesNew(t *testing.T) {
	s := holdingA(t)
	s.Drain()
	orders := giving(11, 1, runB)
	orders.Wake = []*busv1.Lease{runA.Proto()}
	s.Obey(orders, start)
	assert.Equal(t, Effects{Woken: []Key{runA}, RenewNow: true}, s.TakeEffects())
	renewal := s.Renew(start)
	assert.Zero(t, renewal.GetCapacity())
	assert.Equal(t, []Key{runA}, listed(renewal))
}
