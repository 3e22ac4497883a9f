package core

import (
	"slices"

	"github.com/brood-agents/brood/internal/record"
)

// notePhase records the state in which a batch leaves r. One that began and ended within the batch took no time.
func (c *Core) notePhase(r *run) {
	if record.Ended(r.view) {
		return
	}
	phases, phase := r.rec.GetPhases(), record.PackPhase(r.view, c.now)
	if len(phases) > 0 && record.IsSamePhase(phases[len(phases)-1], phase) {
		return
	}
	if len(phases) == record.PhasesInRow {
		full := EarlierPhases{RunID: r.view.GetId(), First: r.view.GetEarlierPhases(), Phases: phases}
		c.batch.out.EarlierPhases = append(c.batch.out.EarlierPhases, full)
		r.view.EarlierPhases += record.PhasesInRow
		phases = nil
	}
	r.rec.Phases = append(slices.Clip(phases), phase)
}
