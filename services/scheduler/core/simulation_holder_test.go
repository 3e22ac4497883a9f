package core

import (
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	leases "github.com/brood-agents/brood/internal/lease"

	"github.com/brood-agents/brood/internal/record"
)

// A simHolder is a worker or an announcer. It is to a lease.State what lease.Hold is in a real one.
type simHolder struct {
	*simulation
	name  string
	kind  busv1.HolderKind
	state *leases.State
	tasks []*simTask

	draining bool
	// For so many more rounds it does nothing, or works without NATS. What is sent to it meanwhile waits in unread.
	pausedFor, cutOffFor int
	unread               []func()
}

// A simTask is the work under one lease.
type simTask struct {
	key                    leases.Key
	turn                   *busv1.Turn    // nil for a delivery
	report                 *busv1.Command // what it repeats until it is answered
	lapsed, dropped, woken bool
	intent                 string // the call with side effects whose start it has reported
}

func (s *simulation) newHolder(kind busv1.HolderKind) *simHolder {
	h := &simHolder{simulation: s, name: s.name("h"), kind: kind}
	room := leases.Room{Leases: 1 + s.rand.IntN(4), MemoryBytes: s.rand.Int64N(4) * turnBytes}
	h.state = leases.NewState(h.name, kind, room, s.holderTime)
	h.state.SetConnected(true)
	return h
}

// play plays one round, and reports whether the process still exists.
func (h *simHolder) play() (alive bool) {
	if h.fault(2) {
		return false
	}
	h.disturb()
	if h.pausedFor > 0 {
		h.pausedFor--
		return true
	}
	h.state.SetConnected(h.cutOffFor == 0)
	// After a pause, its goroutines go on in any order.
	activities := []func(){h.readUnread, h.renew, h.work}
	for _, i := range h.rand.Perm(len(activities)) {
		activities[i]()
	}
	h.cutOffFor = max(h.cutOffFor-1, 0)
	if h.draining && len(h.tasks) == 0 {
		h.renew()
		return false
	}
	return true
}

// disturb starts troubles that may be shorter than a lease, or longer.
func (h *simHolder) disturb() {
	switch {
	case h.fault(2):
		h.pausedFor = 1 + h.rand.IntN(2*deadTicks)
	case h.fault(2):
		h.cutOffFor = 1 + h.rand.IntN(2*deadTicks)
	case h.fault(2):
		h.draining = true
		h.state.Drain()
	}
}

func (h *simHolder) send(cmd *busv1.Command, answered func(*busv1.Answer)) (arrived bool) {
	return h.cutOffFor == 0 && h.simulation.send(cmd, answered)
}

func (h *simHolder) receive(read func()) {
	h.unread = append(h.unread, read)
	if h.pausedFor == 0 {
		h.readUnread()
	}
}

func (h *simHolder) readUnread() {
	if h.cutOffFor > 0 {
		return
	}
	unread := h.unread
	h.unread = nil
	for _, read := range unread {
		read()
	}
}

func (h *simHolder) renew() {
	renewal := h.state.Renew(h.holderTime)
	if h.send(&busv1.Command{Kind: &busv1.Command_Renewal{Renewal: renewal}}, nil) {
		h.state.Confirm(h.holderTime, h.holderTime)
	}
	h.applyEffects()
}

func (h *simHolder) obey(orders *busv1.Orders) {
	h.state.Obey(orders, h.holderTime)
	if h.applyEffects() {
		h.renew()
	}
}

func (h *simHolder) applyEffects() (renewNow bool) {
	effects := h.state.TakeEffects()
	for _, assignment := range effects.Start {
		h.tasks = append(h.tasks, &simTask{key: assignment.Key, turn: assignment.Turn})
	}
	for _, t := range h.tasks {
		t.lapsed = t.lapsed || slices.Contains(effects.Lapsed, t.key)
		t.dropped = t.dropped || slices.Contains(effects.Dropped, t.key)
		t.woken = t.woken || slices.Contains(effects.Woken, t.key)
	}
	return effects.RenewNow
}

func (h *simHolder) finish(t *simTask) {
	h.tasks = without(slices.Clone(h.tasks), t)
	h.state.Finish(t.key)
}

func (h *simHolder) work() {
	h.state.CheckLapse(h.holderTime)
	h.applyEffects()
	for _, t := range h.tasks {
		switch {
		case t.dropped && h.fault(70): // it is slow to stop
		case t.dropped, t.lapsed && t.report == nil:
			h.finish(t)
		case t.report != nil:
			h.sendReport(t)
		default:
			h.advance(t)
		}
	}
}

// advance works under a lease that the holder takes to be live.
func (h *simHolder) advance(t *simTask) {
	h.checkAlone(t)
	rec := t.turn.GetRecord()
	switch {
	case awaitsAnswer(rec) && !t.woken: // only an order to wake moves it on
	case h.fault(20), rec.GetStartedCall() != "" && h.fault(60): // a slow call
		if t.turn != nil {
			h.send(h.progressOf(t), nil)
		}
	case t.turn != nil:
		t.woken = false
		step := h.nextStep(t)
		if h.draining && (step.GetNext() == nil || step.GetStartCall() != "") {
			step.Next = &busv1.Step_HandOver{HandOver: true}
		}
		t.report = &busv1.Command{Kind: &busv1.Command_Step{Step: step}}
		h.sendReport(t)
	default:
		report := &busv1.DeliveryReport{Lease: t.key.Proto(), Passing: h.chance(50)}
		if h.fault(40) {
			report.Error = "down"
		}
		t.report = &busv1.Command{Kind: &busv1.Command_DeliveryReport{DeliveryReport: report}}
		h.sendReport(t)
	}
}

// checkAlone holds that no holder works on what has since been given to another.
func (h *simHolder) checkAlone(t *simTask) {
	latest := max(h.runs[t.key.ID].GetAttempt(), h.deliveries[t.key.ID].GetAttempt())
	if latest > t.key.Attempt && !h.slowClocks {
		h.complain("%s works on attempt %d at %s, which is at attempt %d", h.name, t.key.Attempt, t.key.ID, latest)
	}
}

func (h *simHolder) sendReport(t *simTask) {
	report := t.report
	h.send(report, func(answer *busv1.Answer) {
		h.receive(func() {
			if t.report == report && !t.dropped {
				h.takeAnswer(t, answer)
			}
		})
	})
}

func (h *simHolder) takeAnswer(t *simTask, answer *busv1.Answer) {
	if refused := answer.GetRefusal(); refused != nil {
		h.complain("a report was refused: %s", refused.GetMessage())
	}
	t.report = nil
	t.turn = answer.GetTurn()
	rec := t.turn.GetRecord()
	if rec.GetRun().GetState() != record.Running || rec.GetAttempt() != t.key.Attempt {
		h.finish(t)
	}
}
