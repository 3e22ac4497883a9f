package worker

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/erasure"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/prompt"
)

const (
	erasureSweepInterval = time.Minute
	// An erased user is swept again for this long, in case a step that was in flight has left something.
	erasureSweepOverlap = 10 * time.Minute
)

// followErasures acts on each erasure that it is told of, and sweeps for those that it has missed.
func (w *Worker) followErasures(ctx context.Context) (stop func(), err error) {
	stopServing, err := erasure.Serve(w.Bus, w.eraseUser)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var sweeper sync.WaitGroup
	sweeper.Go(func() { w.sweepErasures(ctx) })
	return func() {
		stopServing()
		cancel()
		sweeper.Wait()
	}, nil
}

// eraseUser drops all that this worker holds of a user, and removes the user's files.
func (w *Worker) eraseUser(userID string) error {
	cfg := w.config()
	w.tools.ForgetUser(cfg, userID)
	w.agents.ForgetUser(userID)
	w.transcripts.forgetUser(userID)
	prompt.ForgetUser(cfg, userID)
	err := workspace.RemoveUser(cfg, userID)
	if w.cache == nil || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), erasureSweepOverlap)
	defer cancel()
	return errors.Join(w.cache.ForgetUser(userID), w.Stored.RemoveUser(ctx, userID))
}

func (w *Worker) sweepErasures(ctx context.Context) {
	var sweptAt time.Time // of the last sweep that left nothing behind
	for {
		start := time.Now()
		err := w.sweepErasuresSince(ctx, sweptAt)
		if err == nil {
			sweptAt = start
		} else if ctx.Err() == nil {
			w.Log.Warn("cannot remove the files of erased users; trying again in a minute", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(erasureSweepInterval):
		}
	}
}

// sweepErasuresSince looks at every user who was ever erased if there has been no sweep yet.
func (w *Worker) sweepErasuresSince(ctx context.Context, sweptAt time.Time) error {
	ids, err := w.DB.UsersErasedSince(ctx, sweptAt.Add(-erasureSweepOverlap))
	if err != nil {
		return err
	}
	var errs []error
	for _, id := range ids {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		_, missing := os.Lstat(w.config().UserRoot(id))
		if sweptAt.IsZero() && missing != nil { // a worker that has just started has nothing cached
			continue
		}
		errs = append(errs, w.eraseUser(id))
	}
	return errors.Join(errs...)
}
