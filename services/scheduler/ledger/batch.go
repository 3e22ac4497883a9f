package ledger

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// statements collects the statements of generated queries in place of running them, so that
// they go to the database in one round trip and as one transaction. Only queries that return nothing fit.
type statements struct{ pgx.Batch }

var errReadInBatch = errors.New("a commit cannot read")

func (s *statements) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	s.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

func (*statements) Query(context.Context, string, ...any) (pgx.Rows, error) { panic(errReadInBatch) }

func (*statements) QueryRow(context.Context, string, ...any) pgx.Row { panic(errReadInBatch) }
