package core

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	leases "github.com/brood-agents/brood/internal/lease"
	"github.com/brood-agents/brood/internal/record"
)

var (
	histories = flag.Int("histories", 200, "how many histories TestSimulation plays")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

// TestSimulation plays seeded random histories in which messages are lost, repeated, delayed and
// reordered, commits fail or leave doubt, leaders die, holders die, drain, or are paused or cut
// off, providers are down or limited for minutes, users are erased, and the clock jumps. The holders
// run the real lease.State. Every promise is checked after every commit.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*histories); seed++ {
		require.NoError(t, simulate(seed), "replay with: go test -run Simulation -seed %d -histories 1", seed)
	}
}

const (
	faultyRounds = 60
	maxRounds    = 3000
)

// A simulation is a world with clients, holders and providers. It goes in rounds of one renewal interval.
type simulation struct {
	*world
	rand   *rand.Rand
	faulty bool
	names  int
	err    error

	// holderTime is the holders' clock. Unlike the scheduler's it never jumps.
	holderTime time.Time
	// slowClocks lets the holders' clock stand still while the leader ticks, as that of a suspended machine may.
	// Leases then expire without lapsing, and only the scheduler's checks keep a stale holder harmless.
	slowClocks bool

	delayed    []func() // messages under way; calling one delivers it
	arrived    []envelope
	holders    []*simHolder
	providers  map[string]simProvider // by model
	unanswered []*busv1.Command       // what clients will repeat until it is answered

	accepted map[string]string // run ids by key
	effects  map[string]int    // how often each call with side effects ran
}

type envelope struct {
	cmd      *busv1.Command
	answered func(*busv1.Answer)
}

func simulate(seed uint64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
	}()
	s := newSimulation(seed)
	for round := 0; s.err == nil; round++ {
		s.faulty = round < faultyRounds
		if !s.faulty && s.isIdle() {
			return s.checkEnd()
		}
		if round == maxRounds {
			return fmt.Errorf("stuck:\n%s", describe(s.core))
		}
		s.round()
	}
	return s.err
}

func newSimulation(seed uint64) *simulation {
	r := rand.New(rand.NewPCG(seed, 0))
	limits := Limits{
		Patience: 6 * time.Hour,
		Providers: map[string]*broodv1.RateLimits{
			"p": {Concurrent: r.Int32N(3), RequestsPerMinute: float64(r.IntN(2) * 30)},
		},
		Lanes: map[broodv1.Lane]int{broodv1.Lane_LANE_MAIN: 1 + r.IntN(3), broodv1.Lane_LANE_SUBAGENT: 1 + r.IntN(4)},
		Agents: map[string]AgentLimits{
			"a": {MaxDepth: 1 + r.IntN(3), MaxChildren: 1 + r.IntN(4), DailyCostUSD: float64(r.IntN(2) * 40)},
		},
	}
	s := &simulation{
		world:      newWorld(limits),
		rand:       r,
		holderTime: time.Unix(0, 0),
		slowClocks: r.IntN(3) == 0,
		providers:  map[string]simProvider{},
		accepted:   map[string]string{},
		effects:    map[string]int{},
	}
	s.holders = []*simHolder{s.newHolder(worker), s.newHolder(worker), s.newHolder(announcer)}
	return s
}

func (s *simulation) chance(percent int) bool { return s.rand.IntN(100) < percent }
func (s *simulation) fault(percent int) bool  { return s.faulty && s.chance(percent) }

func pick[T any](s *simulation, choices ...T) T { return choices[s.rand.IntN(len(choices))] }

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (s *simulation) name(prefix string) string {
	s.names++
	return fmt.Sprintf("%s%04d", prefix, s.names)
}

func (s *simulation) complain(format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
}

// transmit puts a message on the network, which may lose it, repeat it or hold it back.
// It reports whether the message has arrived at once.
func (s *simulation) transmit(deliver func()) (arrived bool) {
	switch {
	case s.fault(8):
	case s.fault(15):
		s.delayed = append(s.delayed, deliver)
	default:
		deliver()
		arrived = true
	}
	if s.fault(5) {
		s.delayed = append(s.delayed, deliver)
	}
	return arrived
}

func (s *simulation) send(cmd *busv1.Command, answered func(*busv1.Answer)) (arrived bool) {
	return s.transmit(func() { s.arrived = append(s.arrived, envelope{cmd, answered}) })
}

func (s *simulation) round() {
	s.now = s.now.Add(leases.RenewalInterval)
	s.holderTime = s.holderTime.Add(leases.RenewalInterval)
	if s.fault(3) {
		s.now = s.now.Add(time.Duration(s.rand.IntN(120)-60) * time.Second)
	}
	s.deliverDelayed()
	s.disturbProviders()
	s.playClients()
	for i, h := range s.holders {
		if !h.play() {
			s.holders[i] = s.newHolder(h.kind)
		}
	}
	ticks := 1
	if s.fault(2) { // every holder is silent for long, and yet comes back
		ticks += deadTicks + 1
	}
	if !s.slowClocks {
		s.holderTime = s.holderTime.Add(time.Duration(ticks-1) * leases.RenewalInterval)
	}
	for range ticks {
		s.arrived = append(s.arrived, envelope{cmd: &busv1.Command{Kind: &busv1.Command_Tick{Tick: &busv1.Tick{}}}})
	}
	s.commit()
}

func (s *simulation) deliverDelayed() {
	delayed := s.delayed
	s.delayed = nil
	s.rand.Shuffle(len(delayed), reflect.Swapper(delayed))
	for _, deliver := range delayed {
		if s.fault(60) {
			s.delayed = append(s.delayed, deliver)
		} else {
			deliver()
		}
	}
}

func (s *simulation) commit() {
	batch := s.arrived
	s.arrived = nil
	commands := make([]*busv1.Command, len(batch))
	for i, e := range batch {
		commands[i] = e.cmd
	}
	answers, out := s.apply(commands...)
	if s.fault(3) { // the commit fails
		s.takeOver()
		return
	}
	s.err = errors.Join(s.err, s.store(&out.Changes))
	if !out.Empty() {
		s.err = errors.Join(s.err, s.check())
	}
	if s.fault(3) { // the leader dies before it has told anyone
		s.takeOver()
		return
	}
	for _, h := range s.holders {
		if orders := proto.CloneOf(out.Orders[h.name]); orders != nil {
			s.transmit(func() { h.receive(func() { h.obey(orders) }) })
		}
	}
	for i, e := range batch {
		if e.answered != nil {
			s.transmit(func() { e.answered(answers[i]) })
		}
	}
}

// isIdle reports whether all work is over, and the scheduler and the holders both know it.
func (s *simulation) isIdle() bool {
	busy := s.core.countLiveRuns() + len(s.core.outbox.pending) + len(s.unanswered) + len(s.delayed)
	for _, h := range s.holders {
		busy += len(h.tasks)
	}
	for _, h := range s.core.holders {
		busy += len(h.leases)
	}
	return busy == 0
}

func (s *simulation) checkEnd() error {
	for key, id := range s.accepted {
		if !record.Ended(s.runs[id].GetRun()) {
			s.complain("the run %s of key %s never ended", id, key)
		}
	}
	for call, times := range s.effects {
		if times > 1 {
			s.complain("call %s ran %d times", call, times)
		}
	}
	for _, h := range s.core.holders {
		if h.memory != 0 || h.suspects != 0 || h.longCalls != 0 {
			s.complain("holder %s has no lease, and some of its room is taken", h.id)
		}
	}
	if len(s.inbox)+len(s.core.sessions)+s.core.inboxBytes+len(s.core.timers.heap) > 0 {
		s.complain("an inbox item, a session or a timer is left behind")
	}
	if out := s.core.outbox; len(s.core.loads)+len(out.sequences)+len(out.hosts)+len(out.ready) > 0 {
		s.complain("a tenant's load, or a part of the outbox, is left behind")
	}
	return errors.Join(s.err, s.checkProviders())
}
