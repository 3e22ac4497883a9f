package core

import (
	"cmp"
	"slices"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// listIdleGateFor is how long a gate in trouble is listed after its last call.
const listIdleGateFor = 24 * time.Hour

// Load reports the use of lanes, holders and gates.
func (c *Core) Load() *broodv1.GetLanesResponse {
	load := &broodv1.GetLanesResponse{
		LiveRuns: int32(c.countLiveRuns()), PendingDeliveries: int32(len(c.outbox.pending)), Gates: c.gateViews(),
	}
	atGates := map[broodv1.Lane]int{}
	for _, q := range c.waiting {
		if q.labels.current.provider {
			atGates[q.lane] += q.length
		}
	}
	for id := broodv1.Lane_LANE_MAIN; int(id) < len(c.lanes); id++ {
		l := &c.lanes[id]
		load.Lanes = append(load.Lanes, &broodv1.LaneLoad{
			Lane:    id,
			Width:   int32(c.limits.Lanes[id]),
			Running: int32(l.running),
			Queued:  int32(l.queued - atGates[id]),
		})
	}
	for _, h := range c.holders {
		use := &broodv1.WorkerLoad{Id: h.id, Capacity: int32(h.capacity), Running: int32(len(h.leases))}
		if h.kind == worker {
			use.MemoryBytes = h.memoryLimit
			use.UsedMemoryBytes = h.memory
			load.Workers = append(load.Workers, use)
		} else {
			load.Announcers = append(load.Announcers, use)
		}
	}
	return load
}

func (c *Core) gateViews() []*broodv1.Gate {
	queued := map[*gate]int{}
	for _, q := range c.waiting {
		if g := q.labels.current.gate; g != nil {
			queued[g] += q.length
		}
	}
	var views []*broodv1.Gate
	for _, g := range c.gates {
		view := c.gateView(g, queued[g])
		inUse := view.GetRunning() > 0 || view.GetWaiting() > 0 || g.servedTicket > 0
		if inUse || c.now.Sub(g.rec.GetUpdatedAt().AsTime()) < listIdleGateFor {
			views = append(views, view)
		}
	}
	slices.SortFunc(views, func(a, b *broodv1.Gate) int {
		return cmp.Or(cmp.Compare(a.GetModel(), b.GetModel()), cmp.Compare(a.GetKeyId(), b.GetKeyId()))
	})
	return views
}

func (c *Core) gateView(g *gate, queued int) *broodv1.Gate {
	view := &broodv1.Gate{
		Model: g.rec.GetModel(), KeyId: g.rec.GetKeyId(), State: broodv1.GateState_GATE_STATE_OPEN,
		Running: int32(g.running), Waiting: int32(queued + g.backingOff),
		Limits: &broodv1.RateLimits{RequestsPerMinute: g.rec.GetPace().GetPerSecond() * 60},
	}
	g.tighten(view.GetLimits())
	g.provider.tighten(view.GetLimits())
	switch {
	case g.isRefused(c.now):
		view.State = broodv1.GateState_GATE_STATE_REFUSED
		view.Reason = g.rec.GetError()
		view.Until = g.rec.GetRefusedUntil()
	case g.isClosed(c.now):
		view.State = broodv1.GateState_GATE_STATE_CLOSED
		view.Reason = g.rec.GetError()
		if c.now.Before(g.closedUntil()) {
			view.Until = g.rec.GetClosedUntil()
		}
	case queued > 0:
		view.State = broodv1.GateState_GATE_STATE_PACED
	case g.backingOff > 0:
		view.Reason = g.lastError
	}
	return view
}
