package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// Commit stores one batch, unless another epoch has begun. After an error it may or may not have.
func (l *Ledger) Commit(ctx context.Context, changes *core.Changes) error {
	batch, err := l.statementsFor(ctx, changes)
	if err != nil {
		return err
	}
	return l.sender.Send(ctx, l.db, batch)
}

func (l *Ledger) statementsFor(ctx context.Context, changes *core.Changes) (*store.Batch, error) {
	batch := &store.Batch{}
	w := &writer{Changes: changes, queries: queries.New(batch)}
	err := w.queries.AssertEpoch(ctx, int64(l.Epoch))
	// The driver's buffer is copied whenever it grows, so the largest statements come as late as they can.
	for _, write := range []func(context.Context) error{
		w.gates, w.usage, w.dailySpend, w.storedBytes, w.receipts, w.waits, w.toolCalls, w.modelCalls,
		w.deliveries, w.erasures, w.inbox, w.read, w.sessions, w.rewinds, w.blobUses, w.messages, w.forks,
		w.deletions, w.earlierPhases, w.searchBacklog, w.runs, w.saves,
	} {
		err = errors.Join(err, write(ctx))
	}
	return batch, errors.Join(err, w.encodingErr)
}

// IsDataError reports whether an error lies in what was written or read, so that another try would fail too.
func IsDataError(err error) bool {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Data exceptions, broken constraints, limits such as an index entry's size, and what a trigger raises.
		return slices.Contains([]string{"22", "23", "54", "P0"}, pg.Code[:2])
	}
	return errors.Is(err, store.ErrBadRecord)
}

// A writer turns each kind of change into one statement over arrays.
type writer struct {
	*core.Changes
	queries     *queries.Queries
	encodingErr error
}

func (w *writer) encode(m interface{ MarshalVT() ([]byte, error) }) []byte {
	data, err := m.MarshalVT()
	if err != nil {
		w.encodingErr = err
	}
	return data
}
