package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A Batch collects the statements of generated queries in place of running them, so that
// they go to the database in one round trip and as one transaction. Only queries that return nothing fit.
type Batch struct{ pgx.Batch }

var errReadInBatch = errors.New("a batch cannot read")

// Exec queues a statement.
func (b *Batch) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	b.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

// Query panics.
func (*Batch) Query(context.Context, string, ...any) (pgx.Rows, error) { panic(errReadInBatch) }

// QueryRow panics.
func (*Batch) QueryRow(context.Context, string, ...any) pgx.Row { panic(errReadInBatch) }
