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

// suspectStrikes is how many workers r has lost in a row, or 0 if that is too few to suspect it.
func (r *run) suspectStrikes() int32 {
	if r.rec.GetStrikes() < suspectAfter {
		return 0
	}
	return min(r.rec.GetStrikes(), isolateAfter)
}

func (h *holder) hasRoomForSuspect(r *run) bool {
	if r.suspectStrikes() >= isolateAfter {
		return h.suspects == 0
	}
	return h.suspects <= h.clearedSuspects && !h.isolating
}

// pickWorker returns a worker with room for r, or nil.
func (c *Core) pickWorker(r *run) *holder {
	// The last worker has the transcript in its cache.
	return c.pickHolder(worker, r.rec.GetHolder(), func(h *holder) bool {
		if r.rec.GetAwaitsCommand() && h.longCalls >= longCallsPerWorker {
			return false
		}
		return r.suspectStrikes() == 0 || h.hasRoomForSuspect(r)
	})
}

func (l *lease) markSuspect(r *run) {
	l.suspect = true
	l.holder.suspects++
	l.holder.isolating = r.suspectStrikes() >= isolateAfter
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
	r.rec.Strikes = 0
}

// loseTurn takes a run back from a worker that does not have it, or that has died.
func (c *Core) loseTurn(r *run, died bool) {
	alone := r.lease.holder.suspectsAtDeath <= 1
	c.closeTurn(r, true)
	if died {
		r.rec.Strikes++
	}
	if strikes := r.rec.GetStrikes(); died && alone && strikes >= failAfter {
		message := fmt.Sprintf("%d workers in a row were lost while running it", strikes)
		c.end(r, broodv1.EndReason_END_REASON_WORKERS_LOST, message)
		return
	}
	c.ready(r)
}
