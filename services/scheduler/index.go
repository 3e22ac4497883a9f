package scheduler

import (
	"context"
	"time"
)

// indexPause lets ended runs gather, since many are cheaper to index together. A search also finds those that wait.
const indexPause = time.Second

// noteEnded has the search index brought up to date soon.
func (l *leader) noteEnded() {
	select {
	case l.ended <- struct{}{}:
	default:
	}
}

// indexRuns keeps the search index up to date while this scheduler leads, beside its commits and not within them.
func (l *leader) indexRuns(ctx context.Context) {
	for {
		more, err := l.term.IndexEndedRuns(ctx)
		if more && err == nil {
			continue
		}
		if err != nil && ctx.Err() == nil {
			l.Log.Warn("ended runs could not be indexed for search", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.ended:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(indexPause):
		}
	}
}
