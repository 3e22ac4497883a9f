package store

import (
	"context"
	"crypto/rand"

	"github.com/jackc/pgx/v5"
)

// CheckWritable finds out whether the database takes a write that needs new space on its disk, as a standby,
// a read-only database or a full one does not. It fills a table of its own, and rolls that back.
func (s *Store) CheckWritable(ctx context.Context) error {
	tx, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // a broken connection rolls back too
	// The name is new each time, so that two checks do not wait for one another. The rows take about 1 MB.
	table := pgx.Identifier{"write_check_" + rand.Text()}.Sanitize()
	_, err = tx.Exec(ctx, "CREATE TABLE "+table+" AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)")
	return err
}
