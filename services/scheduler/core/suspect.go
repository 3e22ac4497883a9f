package core

import (
	"fmt"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A run that has lost suspectAfter workers without a step between may be what
// kills them, or only a bystander. A worker takes one such suspect at first, and
// one more at a time for each that takes a step. So bystanders are cleared at a
// doubling rate, and the culprit ends up alone. Only then can it fail.
const (
	suspectAfter = 3
	failAfter    = 5
	// From this many on a suspect always runs without others, which bounds the workers that it can cost.
	isolateAfter = 7
)

// suspicion is how many workers r has lost in a row, or 0 if that is too few to suspect it.
func (r *run) suspicion() int32 {
	if r.rec.GetLostWorkers() < suspectAfter {
		return 0
	}
	return min(r.rec.GetLostWorkers(), isolateAfter)
}

func (h *holder) hasRoomForSuspect(r *run) bool {
	if r.suspicion() >= isolateAfter {
		return h.suspects == 0
	}
	return h.suspects <= h.clearedSuspects && !h.isolating
}

// pickWorker returns a worker with room for r, or nil.
func (c *Core) pickWorker(r *run) *holder {
	place, only := c.placeFor(r)
	return c.pickHolder(worker, place, func(h *holder) bool {
		if only && h.id != place {
			return false
		}
		if r.rec.GetAwaitsCommand() && h.longCalls >= longCallsPerWorker {
			return false
		}
		return h.hasMemoryFor(r) && (r.suspicion() == 0 || h.hasRoomForSuspect(r))
	})
}

func (l *lease) markSuspect(r *run) {
	l.suspect = true
	l.holder.suspects++
	l.holder.isolating = r.suspicion() >= isolateAfter
}

func (l *lease) unmarkSuspect() {
	if l.suspect {
		l.suspect = false
		l.holder.suspects--
		l.holder.isolating = false
	}
}

// clearSuspicion follows a step of r's.
func (r *run) clearSuspicion() {
	if r.lease.suspect {
		r.lease.holder.clearedSuspects++
		r.lease.unmarkSuspect()
	}
	r.rec.LostWorkers = 0
}

// loseTurn takes a run back from a worker that does not have it, or that has died.
func (c *Core) loseTurn(r *run, died bool) {
	c.focus = r.view.GetRootRunId()
	if r.showsWait() { // the process that was to hear the answer is gone
		c.withdrawWaits(r, nil)
	}
	alone := r.lease.holder.suspectsAtDeath <= 1
	c.closeTurn(r, true)
	if died {
		r.rec.LostWorkers++
	}
	if lost := r.rec.GetLostWorkers(); died && alone && lost >= failAfter {
		message := fmt.Sprintf("%d workers in a row were lost while running it", lost)
		c.end(r, broodv1.EndReason_END_REASON_WORKERS_LOST, message)
		return
	}
	c.ready(r)
}
