package store

import (
	"context"
	"time"

	"github.com/brood-agents/brood/internal/store/column"
)

// LatestKey returns the last used command key that has this prefix, or "" if its run ended before a time.
func (s *Store) LatestKey(ctx context.Context, prefix string, since time.Time) (string, error) {
	return optional(s.Queries.LatestReceiptKey(ctx, prefix, column.Time(since)))
}
