package store

import (
	"context"

	"github.com/brood-agents/brood/internal/store/migrate"
)

// Health is what can be said of a database without changing it.
type Health struct {
	Version string
	Durable bool // commits wait for the disk
	Behind  int  // migrations that are not applied yet
}

// Health looks at the database.
func (s *Store) Health(ctx context.Context) (h Health, err error) {
	const sql = `SELECT split_part(current_setting('server_version'), ' ', 1),
		current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'`
	if err := s.QueryRow(ctx, sql).Scan(&h.Version, &h.Durable); err != nil {
		return h, err
	}
	h.Behind, err = migrate.Pending(ctx, s.Pool)
	return h, err
}
