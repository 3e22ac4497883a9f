package core

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
)

var (
	histories = flag.Int("histories", 200, "how many histories TestSimulation plays")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

// TestSimulation plays seeded random histories in which messages are lost,
// repeated, delayed and reordered, commits fail or leave doubt, workers and
// leaders die, providers are down or limited for minutes, and the clock jumps.
// Every promise is checked after every commit.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*histories); seed++ {
		require.NoError(t, simulate(seed), "replay with: go test -run Simulation -seed %d -histories 1", seed)
	}
}

const (
	faultyRounds = 40
	maxRounds    = 3000
)

// A simulation's clients and holders follow the protocol of package bus.
type simulation struct {
	*world
	rand    *rand.Rand
	faulty  bool
	network []func() // messages under way; calling one delivers it
	arrived []envelope
	holders []*simHolder
	unasked []*busv1.Command // what clients will repeat until it is answered
	made    int

	providers map[string]simProvider // by model

	accepted map[string]string // run ids by key
	effects  map[string]int    // how often each call with side effects ran
	err      error
}

type envelope struct {
	cmd      *busv1.Command
	answered func(*busv1.Answer)
}

type simHolder struct {
	beat *busv1.Renewal
	jobs []*simJob
}

type simJob struct {
	lease   *busv1.Lease
	turn    *busv1.Turn // nil for a delivery
	offered *busv1.Command
	intent  string
}

func simulate(seed uint64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
	}()
	r := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{rand: r, accepted: map[string]string{}, effects: map[string]int{}, world: newWorld(Limits{
		Patience:  6 * time.Hour,
		Providers: map[string]*broodv1.RateLimits{"p": {Concurrent: r.Int32N(3), RequestsPerMinute: float64(r.IntN(2) * 30)}},
		Lanes:     map[broodv1.Lane]int{broodv1.Lane_LANE_MAIN: 1 + r.IntN(3), broodv1.Lane_LANE_SUBAGENT: 1 + r.IntN(4)},
		Agents:    map[string]AgentLimits{"a": {MaxDepth: 1 + r.IntN(3), MaxChildren: 1 + r.IntN(4), DailyCostUSD: float64(r.IntN(2) * 40)}},
	})}
	s.providers = map[string]simProvider{}
	s.holders = []*simHolder{s.newHolder(worker), s.newHolder(worker), s.newHolder(announcer)}
	for round := 0; s.err == nil; round++ {
		s.faulty = round < faultyRounds
		if !s.faulty && len(s.core.runs)+len(s.core.outbox.pending)+len(s.unasked)+len(s.network) == 0 {
			return s.checkEnd()
		}
		if round == maxRounds {
			return fmt.Errorf("stuck:\n%s", describe(s.core))
		}
		s.round()
	}
	return s.err
}

func (s *simulation) chance(percent int) bool { return s.rand.IntN(100) < percent }
func (s *simulation) fault(percent int) bool  { return s.faulty && s.chance(percent) }

func (s *simulation) name(prefix string) string {
	s.made++
	return fmt.Sprintf("%s%04d", prefix, s.made)
}

func (s *simulation) newHolder(kind busv1.HolderKind) *simHolder {
	return &simHolder{beat: &busv1.Renewal{Holder: s.name("h"), Kind: kind, Capacity: 1 + s.rand.Int32N(4)}}
}

// transmit puts a message on the network, which may lose it, repeat it or hold it back.
func (s *simulation) transmit(deliver func()) {
	switch {
	case s.fault(8):
	case s.fault(15):
		s.network = append(s.network, deliver)
	default:
		deliver()
	}
	if s.fault(5) {
		s.network = append(s.network, deliver)
	}
}

func (s *simulation) send(cmd *busv1.Command, answered func(*busv1.Answer)) {
	s.transmit(func() { s.arrived = append(s.arrived, envelope{cmd, answered}) })
}

func (s *simulation) round() {
	s.now = s.now.Add(500 * time.Millisecond)
	if s.fault(3) {
		s.now = s.now.Add(time.Duration(s.rand.IntN(120)-60) * time.Second)
	}
	held := s.network
	s.network = nil
	s.rand.Shuffle(len(held), reflect.Swapper(held))
	for _, deliver := range held {
		if s.fault(60) {
			s.network = append(s.network, deliver)
		} else {
			deliver()
		}
	}
	s.disturbProviders()
	s.clients()
	for i, h := range s.holders {
		if s.fault(3) {
			s.holders[i] = s.newHolder(h.beat.GetKind())
		} else {
			s.work(h)
		}
	}
	// Now and then every holder seems silent for long, and yet comes back.
	for pulses := 1 + 11*btoi(s.fault(3)); pulses > 0; pulses-- {
		s.arrived = append(s.arrived, envelope{cmd: &busv1.Command{Kind: &busv1.Command_Tick{Tick: &busv1.Tick{}}}})
	}
	s.commit()
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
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
		if orders := proto.CloneOf(out.Orders[h.beat.GetHolder()]); orders != nil {
			s.transmit(func() { h.obey(orders) })
		}
	}
	for i, e := range batch {
		if e.answered != nil {
			s.transmit(func() { e.answered(answers[i]) })
		}
	}
}

func (s *simulation) newSubmit(lane broodv1.Lane, session string) *busv1.Submit {
	id := s.name("r")
	submit := submitOf(id, lane, nil)
	submit.Run.SessionKey, submit.Needed = cmp.Or(session, "s"+id), &storev1.Amount{Usd: 1}
	submit.Spec.TimeoutSeconds, submit.Fork = int32(btoi(s.chance(15))*(1+s.rand.IntN(8))), s.chance(20)
	submit.ModelRoutes, submit.Prompt = s.somePlan(), &storev1.PromptSize{Tokens: 512, Bound: 1024}
	submit.Spec.DeleteSession = session == "" && s.chance(15)
	if s.chance(40) {
		submit.Run.Budget = &broodv1.Budget{MaxCostUsd: float64(1+s.rand.IntN(12)) / 2, MaxRuns: 2 + s.rand.Int32N(8)}
	}
	return submit
}

func (s *simulation) someSession() string { return fmt.Sprint("chat", s.rand.IntN(3)) }

func (s *simulation) clients() {
	live := slices.Sorted(maps.Keys(s.core.runs))
	cmd := &busv1.Command{Key: s.name("k")}
	switch {
	case s.fault(18):
		submit := s.newSubmit(broodv1.Lane_LANE_MAIN, s.someSession())
		submit.Mode = busv1.QueueMode(btoi(s.chance(30)) * s.rand.IntN(5))
		if s.chance(50) {
			submit.Spec.ReplyTo = &storev1.Address{Kind: &storev1.Address_Chat{Chat: &storev1.ChatAddress{PeerId: s.someSession()}}}
		}
		cmd.Kind = &busv1.Command_Submit{Submit: submit}
	case len(live) > 0 && s.fault(3):
		cmd.Kind = &busv1.Command_Cancel{Cancel: &busv1.Cancel{Target: live[s.rand.IntN(len(live))]}}
	case len(live) > 0 && s.fault(6):
		cmd.Kind = &busv1.Command_Steer{Steer: &busv1.Steer{Target: live[s.rand.IntN(len(live))], Text: cmd.GetKey()}}
	case s.fault(8):
		if submit := s.someRetry(); submit != nil {
			cmd.Kind = &busv1.Command_Submit{Submit: submit}
		}
	case s.fault(1):
		cmd.Kind = &busv1.Command_Patch{Patch: &busv1.Patch{SessionKey: s.someSession(), SessionId: cmd.GetKey(), AgentId: "a", Fresh: true, Rights: rights.Operator()}}
	}
	if cmd.GetKind() != nil {
		s.unasked = append(s.unasked, cmd)
	}
	for _, cmd := range s.unasked {
		s.send(cmd, func(answer *busv1.Answer) {
			s.unasked = slices.DeleteFunc(slices.Clone(s.unasked), func(other *busv1.Command) bool { return other == cmd })
			if id := answer.GetRun().GetId(); cmd.GetSubmit() != nil && id != "" {
				if earlier := s.accepted[cmd.GetKey()]; earlier != "" && earlier != id {
					s.err = fmt.Errorf("key %s gave the runs %s and %s", cmd.GetKey(), earlier, id)
				}
				s.accepted[cmd.GetKey()] = id
			}
		})
	}
	for _, id := range live {
		for _, wait := range s.core.runs[id].rec.GetWaits() {
			if isOpen(wait) && wait.GetApproval() != nil && s.chance(30) {
				s.send(&busv1.Command{Key: wait.GetId(), Kind: approve(id, wait.GetId())}, nil)
			}
		}
	}
}

func (h *simHolder) obey(orders *busv1.Orders) {
	if orders.GetSerial() <= h.beat.GetSerial() {
		return
	}
	h.beat.Serial = orders.GetSerial()
	h.jobs = slices.DeleteFunc(h.jobs, func(job *simJob) bool {
		return slices.ContainsFunc(orders.GetDrop(), func(l *busv1.Lease) bool { return keyOf(l) == keyOf(job.lease) })
	})
	for _, turn := range orders.GetTurns() {
		h.jobs = append(h.jobs, &simJob{turn: turn, lease: &busv1.Lease{Id: turn.GetRecord().GetRun().GetId(), Attempt: turn.GetRecord().GetAttempt()}})
	}
	for _, rec := range orders.GetDeliveries() {
		h.jobs = append(h.jobs, &simJob{lease: &busv1.Lease{Id: rec.GetDelivery().GetId(), Attempt: rec.GetAttempt()}})
	}
}

func (s *simulation) work(h *simHolder) {
	h.beat.Number, h.beat.Leases = h.beat.GetNumber()+1, nil
	for _, job := range h.jobs {
		h.beat.Leases = append(h.beat.Leases, job.lease)
	}
	s.send(&busv1.Command{Kind: &busv1.Command_Renewal{Renewal: proto.CloneOf(h.beat)}}, nil)
	for _, job := range h.jobs {
		switch {
		case s.fault(20), job.turn.GetRecord().GetStartedCall() != "" && s.fault(60): // a slow call
			if job.turn != nil && job.offered == nil {
				s.sendProgress(job)
			}
			continue
		case job.offered != nil:
		case job.turn != nil:
			job.offered = &busv1.Command{Kind: &busv1.Command_Step{Step: s.nextStep(job)}}
		default:
			report := &busv1.DeliveryReport{Lease: job.lease, Error: strings.Repeat("down", btoi(s.fault(40))), Passing: s.chance(50)}
			job.offered = &busv1.Command{Kind: &busv1.Command_DeliveryReport{DeliveryReport: report}}
		}
		offered := job.offered
		s.send(offered, func(answer *busv1.Answer) {
			if job.offered != offered {
				return
			}
			if refused := answer.GetRefusal(); refused != nil {
				s.err = errors.New("a step was refused: " + refused.GetMessage())
			}
			job.offered, job.turn = nil, answer.GetTurn()
			if rec := job.turn.GetRecord(); rec.GetRun().GetState() != record.Running || rec.GetAttempt() != job.lease.GetAttempt() {
				h.jobs = without(h.jobs, job)
			}
		})
	}
}

func (s *simulation) nextStep(job *simJob) *busv1.Step {
	rec := job.turn.GetRecord()
	step := &busv1.Step{Lease: job.lease, Number: rec.GetStep() + 1}
	if open := rec.GetOpenCalls(); len(open) > 0 {
		switch call := open[0].GetId(); {
		case call == rec.GetStartedCall():
			if job.intent == call {
				s.effects[call]++
			}
			step.Results = []*broodv1.ToolResult{{CallId: call}}
		case record.WaitOn(rec, call) == nil && s.chance(25):
			waits := []*storev1.Wait{record.ApprovalWait(call, &broodv1.Approval{Id: s.name("q")})}
			step.Next = &busv1.Step_WaitFor{WaitFor: &busv1.WaitFor{Waits: waits, ExpiresAfter: durationpb.New(3 * time.Second)}}
		default:
			step.Command = s.chance(50)
			job.intent, step.Next = call, &busv1.Step_StartCall{StartCall: call}
		}
		return step
	}
	switch grant := rec.GetReservation().GetUsd(); {
	case rec.GetModelCall().GetPermit() == nil || s.fault(3):
		step.Needed, step.ModelRoutes = &storev1.Amount{Usd: 1}, cmp.Or(rec.GetModelRoutes(), s.somePlan())
		if s.fault(30) {
			step.ModelRoutes = s.somePlan()
		}
	case grant < 0.25 || s.chance(3):
		step.Next = &busv1.Step_Fail{Fail: &busv1.Fail{Reason: broodv1.EndReason_END_REASON_BUDGET}}
	case s.chance(5):
		step.Next = &busv1.Step_Sleep{Sleep: durationpb.New(time.Second)}
	case s.chance(5):
		step.Next = &busv1.Step_HandOver{HandOver: true}
	default:
		step.ModelReport = s.callProvider(rec)
		if step.GetModelReport().GetOutcome() != storev1.ModelOutcome_MODEL_OUTCOME_OK {
			return step
		}
		step.Usage, step.Message = &broodv1.Usage{CostUsd: min(grant, 0.25*float64(1+s.rand.IntN(2)))}, record.NewMessage(record.Assistant, "text")
		if rec.GetStep() > 4 || s.chance(35) || !s.faulty {
			step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: "text"}}
		} else {
			s.addCalls(step, rec.GetRun())
		}
	}
	return step
}

func (s *simulation) addCalls(step *busv1.Step, run *broodv1.Run) {
	for range 1 + s.rand.IntN(4) {
		action := &busv1.Action{CallId: s.name("c")}
		step.Message.Parts = append(step.Message.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: &broodv1.ToolCall{Id: action.GetCallId()}}})
		switch n := s.rand.IntN(20); {
		case n < 9:
			action.Kind = &busv1.Action_Spawn{Spawn: s.newSubmit(broodv1.Lane_LANE_SUBAGENT, "")}
		case n < 13:
			action.Kind = &busv1.Action_Yield{Yield: storev1.Wake(1 + n%2)}
		case n < 14:
			action.Kind = &busv1.Action_Kill{Kill: &busv1.Cancel{Target: "all"}}
		case n < 15:
			action.Kind = &busv1.Action_Steer{Steer: &busv1.Steer{Target: "all", Text: "turn"}}
		case n < 17:
			send := &busv1.Send{Submit: s.newSubmit(broodv1.Lane_LANE_MAIN, s.someSession()), Wait: durationpb.New(time.Duration(n%2) * time.Hour)}
			send.Submit.Spec.SenderSessionKey, action.Kind = run.GetSessionKey(), &busv1.Action_Send{Send: send}
			step.Actions = append(step.Actions, action)
			return
		default: // a tool with side effects
			continue
		}
		step.Actions = append(step.Actions, action)
	}
}

func (s *simulation) checkEnd() (err error) {
	for key, id := range s.accepted {
		if !record.Ended(s.runs[id].GetRun()) {
			err = errors.Join(err, fmt.Errorf("the run %s of key %s never ended", id, key))
		}
	}
	for call, times := range s.effects {
		if times > 1 {
			err = errors.Join(err, fmt.Errorf("call %s ran %d times", call, times))
		}
	}
	err = errors.Join(err, s.checkProviders())
	if len(s.inbox)+len(s.core.sessions)+s.core.inboxBytes+len(s.core.timers.heap) > 0 {
		err = errors.Join(err, errors.New("an inbox item, a session or a timer is left behind"))
	}
	return err
}
