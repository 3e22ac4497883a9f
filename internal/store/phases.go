package store

import (
	"context"
	"slices"
	"strconv"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// Phases pages through all of a run's phases, oldest first.
func (s *Store) Phases(ctx context.Context, rec *storev1.RunRecord, page Page) ([]*broodv1.Phase, string, error) {
	run := rec.GetRun()
	count := run.GetEarlierPhases() + int32(len(rec.GetPhases()))
	from, err := page.place()
	if err != nil || from > count {
		return nil, "", page.badToken()
	}
	to := min(from+int32(page.size()), count)
	first := min(from-from%record.PhasesInRow, run.GetEarlierPhases())
	rows, err := s.Queries.EarlierPhases(ctx, column.UUID(run.GetId()), first, min(to, run.GetEarlierPhases()))
	if err != nil {
		return nil, "", err
	}
	packed := slices.Concat(append(rows, rec.GetPhases())...)
	if len(packed) < int(to-first) { // the run has just been removed
		return nil, "", nil
	}
	next := ""
	if to < count {
		next = strconv.Itoa(int(to))
	}
	return record.UnpackPhases(run, packed[from-first:to-first]), next, nil
}

// withPhases returns a record's run with the phases that the record holds.
func withPhases(rec *storev1.RunRecord) *broodv1.Run {
	if run := rec.GetRun(); run != nil {
		run.Phases = record.UnpackPhases(run, rec.GetPhases())
	}
	return rec.GetRun()
}
