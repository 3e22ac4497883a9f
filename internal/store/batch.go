package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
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

// A Sender sends one large batch after another. The driver would grow a new buffer
// for each, copying it every time, so a Sender lends it the same one. It is for one goroutine.
type Sender struct{ buffer loan }

// loanBytes is enough for a batch of a thousand small commands.
const loanBytes = 2 << 20

// A loan is no message: it only swaps the buffer into which the driver writes the next ones.
type loan struct {
	pgproto3.FrontendMessage
	bytes []byte
}

func (l loan) Encode(unsent []byte) ([]byte, error) { return append(l.bytes[:0], unsent...), nil }

// Send runs a batch.
func (s *Sender) Send(ctx context.Context, db *Store, batch *Batch) error {
	conn, err := db.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	if s.buffer.bytes == nil {
		s.buffer.bytes = make([]byte, loanBytes)
	}
	driver := conn.Conn().PgConn().Frontend()
	driver.Send(s.buffer)
	err = conn.SendBatch(ctx, &batch.Batch).Close()
	if err != nil {
		s.buffer = loan{} // the connection may still be closing
		return err
	}
	driver.Send(loan{}) // after a small batch the driver keeps its buffer
	return nil
}
