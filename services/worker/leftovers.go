package worker

import (
	"context"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/merge"
)

const (
	firstLeftoverSweep    = time.Minute
	leftoverSweepInterval = time.Hour
	temporaryFileLife     = 7 * 24 * time.Hour
)

// sweepLeftovers keeps removing the copies that are no longer needed, and old temporary files.
func (w *Worker) sweepLeftovers(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for rest := firstLeftoverSweep; ; rest = leftoverSweepInterval {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rest):
			}
			workspace.RemoveOldTemporaryFiles(w.config(), time.Now().Add(-temporaryFileLife))
			if err := merge.Sweep(ctx, w.DB, w.Folders, time.Now()); err != nil && ctx.Err() == nil {
				w.Log.Warn("cannot remove the copies that are no longer needed; trying again in an hour", "error", err)
			}
		}
	})
	return func() {
		cancel()
		sweeper.Wait()
	}
}
