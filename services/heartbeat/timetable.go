package heartbeat

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/store"
)

// A timetable is the jobs, or the heartbeats: records that start runs when they are due, and take in their ends.
type timetable[Record any] struct {
	due   func(ctx context.Context, now time.Time, limit int) ([]Record, error)
	start func(context.Context, *config.Config, Record) error
	// ended lists the records whose runs have ended, and settle takes such an end in.
	ended  func(ctx context.Context, limit int) ([]Record, error)
	settle func(context.Context, *config.Config, Record) error
}

func (s *Service) jobTimetable() timetable[*storev1.JobRecord] {
	return timetable[*storev1.JobRecord]{
		due: s.DB.DueJobs, start: s.startJob, ended: s.DB.JobsWhoseRunsEnded, settle: s.settleJob,
	}
}

func (s *Service) beatTimetable() timetable[*storev1.HeartbeatRecord] {
	return timetable[*storev1.HeartbeatRecord]{
		due: s.DB.DueHeartbeats, start: s.startBeat, ended: s.DB.HeartbeatsWhoseRunsEnded, settle: s.settleBeat,
	}
}

// advance settles the runs that have ended and starts those that are due. It reports whether it found any.
func (t timetable[Record]) advance(ctx context.Context, cfg *config.Config, agenda store.Agenda) (bool, error) {
	var ended, due []Record
	var err error
	if agenda.Running {
		ended, err = t.ended(ctx, batchSize)
		if err != nil {
			return false, err
		}
	}
	now := time.Now()
	if !agenda.Next.IsZero() && !agenda.Next.After(now) {
		due, err = t.due(ctx, now, batchSize)
		if err != nil {
			return false, err
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelRecords)
	for _, rec := range ended {
		group.Go(func() error { return ignoreStale(t.settle(ctx, cfg, rec)) })
	}
	for _, rec := range due {
		group.Go(func() error { return ignoreStale(t.start(ctx, cfg, rec)) })
	}
	return len(ended)+len(due) > 0, group.Wait()
}

// ignoreStale lets pass that another replica has changed a record first. The next pass reads it anew.
func ignoreStale(err error) error {
	if errors.Is(err, store.ErrStale) {
		return nil
	}
	return err
}
