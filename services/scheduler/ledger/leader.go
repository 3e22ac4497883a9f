// Package ledger is the scheduler's side of the database: who leads, what a
// leader loads, and what each batch writes.
package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/column"
)

// Term is how long a leader may go without renewing before another takes over.
const Term = 4 * time.Second

// ErrDeposed means that another scheduler has taken over.
var ErrDeposed = errors.New("another scheduler leads")

// A Ledger is one leader's access to the database, for one epoch.
type Ledger struct {
	db     *store.Store
	sender store.Sender
	Epoch  uint64
}

// TakeOver raises the epoch if the term has run out, or if the leader had this
// name, and so is this scheduler or one that it is known to replace. Otherwise it returns nil.
func TakeOver(ctx context.Context, db *store.Store, name string) (*Ledger, error) {
	if err := db.Queries.EndStuckCommits(ctx, column.Interval(Term), name); err != nil {
		return nil, err
	}
	epoch, err := db.Queries.TakeOver(ctx, name, column.Interval(Term))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &Ledger{db: db, Epoch: uint64(epoch)}, nil
}

// Renew starts the term anew.
func (l *Ledger) Renew(ctx context.Context) error {
	renewed, err := l.db.Queries.RenewTerm(ctx, int64(l.Epoch))
	if err == nil && renewed == 0 {
		return ErrDeposed
	}
	return err
}

// Resign lets a standby take over at once.
func (l *Ledger) Resign(ctx context.Context) error { return l.db.Queries.Resign(ctx, int64(l.Epoch)) }
