// Package heartbeat starts the runs that nobody sends: jobs and heartbeats.
//
// All replicas are active and none holds a lock. Each submits what is due under
// a key that the others would use too, so the scheduler starts it once; and a
// record is written only over the revision that was read.
package heartbeat

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

const (
	// The store is looked at this often at least, and while runs are under way up to this often.
	idleLook, busyLook = time.Second, 200 * time.Millisecond
	// passTimeout keeps a pass from acting on what it read long ago.
	passTimeout = 30 * time.Second
	batchSize   = 128
	parallel    = 16
	tidyEvery   = 10 * time.Minute
	historyLife = 7 * 24 * time.Hour
)

// Service is one replica.
type Service struct {
	Config   *reload.Source
	DB       *store.Store
	Commands *commands.Client
	Log      *slog.Logger

	timed  *config.Config // whose timers the store has
	tidied time.Time
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	for failing := false; ctx.Err() == nil; {
		wait, err := s.pass(ctx)
		if err != nil {
			if wait = idleLook; !failing && ctx.Err() == nil {
				s.Log.Warn("schedules are held up", "error", err)
			}
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return nil
}

// pass does what is due, and returns how long to rest.
func (s *Service) pass(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	cfg, start := s.Config.Current(), time.Now()
	if cfg != s.timed {
		if err := s.setTimers(ctx, cfg); err != nil {
			return 0, err
		}
		s.timed = cfg
	}
	jobs, beats, err := s.DB.Agendas(ctx)
	if err != nil {
		return 0, err
	}
	if !cfg.Cron.Enabled {
		jobs.Next = time.Time{}
	}
	moreBeats, beatErr := timetable[*storev1.HeartbeatRecord]{
		due: s.DB.DueHeartbeats, start: s.startBeat, ended: s.DB.HeartbeatsWhoseRunsEnded, settle: s.settleBeat,
	}.advance(ctx, cfg, beats)
	moreJobs, jobErr := timetable[*storev1.JobRecord]{
		due: s.DB.DueJobs, start: s.startJob, ended: s.DB.JobsWhoseRunsEnded, settle: s.settleJob,
	}.advance(ctx, cfg, jobs)
	if err := errors.Join(beatErr, jobErr); err != nil || moreBeats || moreJobs {
		return 0, err
	}
	wait := idleLook
	for _, agenda := range []store.Agenda{jobs, beats} {
		if agenda.Running {
			wait = min(wait, max(busyLook, 20*time.Since(start)))
		}
		if !agenda.Next.IsZero() {
			wait = min(wait, time.Until(agenda.Next))
		}
	}
	return wait, s.tidy(ctx, cfg)
}

// A timetable is the jobs, or the heartbeats: records that start runs when they are due, and take in their ends.
type timetable[Record any] struct {
	due           func(ctx context.Context, now time.Time, limit int) ([]Record, error)
	ended         func(ctx context.Context, limit int) ([]Record, error)
	start, settle func(context.Context, *config.Config, Record) error
}

// advance settles the runs that have ended and starts those that are due. It reports whether it found any.
func (t timetable[Record]) advance(ctx context.Context, cfg *config.Config, agenda store.Agenda) (found bool, err error) {
	var over, due []Record
	if agenda.Running {
		if over, err = t.ended(ctx, batchSize); err != nil {
			return false, err
		}
	}
	if now := time.Now(); !agenda.Next.IsZero() && !agenda.Next.After(now) {
		if due, err = t.due(ctx, now, batchSize); err != nil {
			return false, err
		}
	}
	var group errgroup.Group
	group.SetLimit(parallel)
	each := func(records []Record, do func(context.Context, *config.Config, Record) error) {
		for _, rec := range records {
			group.Go(func() error {
				if err := do(ctx, cfg, rec); !errors.Is(err, store.ErrStale) { // else the next pass reads it anew
					return err
				}
				return nil
			})
		}
	}
	each(over, t.settle)
	each(due, t.start)
	return len(over)+len(due) > 0, group.Wait()
}

func (s *Service) submit(ctx context.Context, key string, submit *busv1.Submit) (runID string, err error) {
	answer, err := s.Commands.Do(ctx, &busv1.Command{Key: key, Kind: &busv1.Command_Submit{Submit: submit}})
	return answer.GetRun().GetId(), err
}

// ended reads a run that has ended. One that is no longer kept counts as stopped.
func (s *Service) ended(ctx context.Context, id string) (*storev1.RunRecord, error) {
	rec, err := s.DB.Run(ctx, id)
	if refusal.Reason(err) == refusal.NotFound {
		gone := &broodv1.Run{Id: id, State: record.Cancelled, Error: err.Error(), EndedAt: timestamppb.Now()}
		return &storev1.RunRecord{Run: gone}, nil
	}
	return rec, err
}

// tidy removes old history, and the sessions that isolated runs have left.
func (s *Service) tidy(ctx context.Context, cfg *config.Config) error {
	if time.Since(s.tidied) < tidyEvery {
		return nil
	}
	s.tidied = time.Now()
	if err := s.DB.ForgetHistory(ctx, s.tidied.Add(-historyLife)); err != nil || cfg.Cron.SessionRetention == 0 {
		return err
	}
	cutoff := s.tidied.Add(-cfg.Cron.SessionRetention)
	keys, err := s.DB.JobSessions(ctx, cutoff, batchSize)
	if len(keys) == 0 {
		return err
	}
	if len(keys) == batchSize {
		s.tidied = time.Time{}
	}
	_, err = s.Commands.Do(ctx, &busv1.Command{Kind: &busv1.Command_Expire{Expire: &busv1.Expire{SessionKeys: keys, IdleSince: timestamppb.New(cutoff)}}})
	return err
}
