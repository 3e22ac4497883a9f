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

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

const (
	// The store is polled at least once an idleInterval, and while runs are under way up to once a busyInterval.
	idleInterval = time.Second
	busyInterval = 200 * time.Millisecond
	// restFactor keeps that polling to a twentieth of the time, however slow the store is.
	restFactor = 20
	// passTimeout keeps a pass from acting on what it read long ago.
	passTimeout     = 30 * time.Second
	batchSize       = 128
	parallelRecords = 16
	cleanupInterval = 10 * time.Minute
	historyLife     = 7 * 24 * time.Hour
)

// Service is one replica.
type Service struct {
	Config   *reload.Source
	DB       *store.Store
	Files    folder.Files
	Bus      *bus.Bus
	Commands *commands.Client
	Log      *slog.Logger

	timersSetFor *config.Config
	cleanedUpAt  time.Time
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	stopAnswering, err := s.Bus.AnswerPings(bus.HeartbeatPing)
	if err != nil {
		return err
	}
	defer stopAnswering()
	wasFailing := false
	for ctx.Err() == nil {
		wait, err := s.pass(ctx)
		if err != nil {
			wait = idleInterval
		}
		if err != nil && !wasFailing && ctx.Err() == nil {
			s.Log.Warn("schedules are held up", "error", err)
		}
		wasFailing = err != nil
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
	start := time.Now()
	cfg := s.Config.Current()
	if cfg != s.timersSetFor {
		err := s.setTimers(ctx, cfg)
		if err != nil {
			return 0, err
		}
		s.timersSetFor = cfg
	}
	jobs, beats, err := s.DB.Agendas(ctx)
	if err != nil {
		return 0, err
	}
	if !cfg.Cron.Enabled {
		jobs.Next = time.Time{}
	}
	foundBeats, beatErr := s.beatTimetable().advance(ctx, cfg, beats)
	foundJobs, jobErr := s.jobTimetable().advance(ctx, cfg, jobs)
	err = errors.Join(beatErr, jobErr)
	if err != nil || foundBeats || foundJobs {
		return 0, err
	}
	return restAfter(start, time.Now(), jobs, beats), s.cleanUp(ctx, cfg)
}

// restAfter returns how long to wait after a pass that found nothing to do.
func restAfter(start, now time.Time, agendas ...store.Agenda) time.Duration {
	wait := idleInterval
	for _, agenda := range agendas {
		if agenda.Running {
			wait = min(wait, max(busyInterval, restFactor*now.Sub(start)))
		}
		if !agenda.Next.IsZero() {
			wait = min(wait, agenda.Next.Sub(now))
		}
	}
	return wait
}

func (s *Service) submit(ctx context.Context, key string, submit *busv1.Submit) (runID string, err error) {
	answer, err := s.Commands.Do(ctx, &busv1.Command{Key: key, Kind: &busv1.Command_Submit{Submit: submit}})
	return answer.GetRun().GetId(), err
}

// endedRun reads a run that has ended. One that is no longer kept counts as stopped.
func (s *Service) endedRun(ctx context.Context, id string) (*storev1.RunRecord, error) {
	rec, err := s.DB.Run(ctx, id)
	if refusal.Reason(err) == refusal.NotFound {
		gone := &broodv1.Run{Id: id, State: record.Cancelled, Error: err.Error(), EndedAt: timestamppb.Now()}
		return &storev1.RunRecord{Run: gone}, nil
	}
	return rec, err
}

// cleanUp removes old history, and the sessions that isolated runs have left.
func (s *Service) cleanUp(ctx context.Context, cfg *config.Config) error {
	now := time.Now()
	if now.Sub(s.cleanedUpAt) < cleanupInterval {
		return nil
	}
	s.cleanedUpAt = now
	err := s.DB.ForgetHistory(ctx, now.Add(-historyLife))
	if err != nil || cfg.Cron.SessionRetention == 0 {
		return err
	}
	cutoff := now.Add(-cfg.Cron.SessionRetention)
	names, err := s.DB.JobSessions(ctx, cutoff, batchSize)
	if err != nil || len(names) == 0 {
		return err
	}
	if len(names) == batchSize { // there may be more, which the next pass takes
		s.cleanedUpAt = time.Time{}
	}
	expire := record.Expire(names, cutoff)
	_, err = s.Commands.Do(ctx, &busv1.Command{Kind: &busv1.Command_Expire{Expire: expire}})
	return err
}
