package node

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// retryInterval is the longest that a chore waits after a failure.
const retryInterval = time.Second

// A chore is something that a process does again and again, apart from its services.
type chore struct {
	do       func(context.Context) error
	interval time.Duration
	// warning is logged when do starts to fail.
	warning string
}

// start does the chore once before it returns, and then at its interval until stop is called.
func (c chore) start(ctx context.Context, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	failures := 0
	attempt := func() (wait time.Duration) {
		err := c.do(ctx)
		if err == nil || ctx.Err() != nil {
			failures = 0
			return c.interval
		}
		failures++
		if failures == 2 { // one failure may be no more than a connection that was closed
			log.Warn(c.warning, "error", err)
		}
		return min(c.interval, retryInterval)
	}
	wait := attempt()
	var repeating sync.WaitGroup
	repeating.Go(func() {
		for sleep(ctx, wait) {
			wait = attempt()
		}
	})
	return func() {
		cancel()
		repeating.Wait()
	}
}

// sleep reports whether the time has passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
