package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

// ResolveKey is the key of the command that resolves a wait.
func ResolveKey(waitID string) string { return "approval:" + waitID }

// Wait returns a wait, open or not, and the id of its run. Without such a wait both are empty,
// unless the context has a scope: then that is refused, as a wait outside the scope is.
func (s *Store) Wait(ctx context.Context, id string) (wait *storev1.Wait, runID string, err error) {
	err = s.requireVisible(ctx, waitsTable, id, refusal.New(refusal.NotFound, "no approval has the id %q", id))
	if err != nil {
		return nil, "", err
	}
	row, err := s.Queries.Wait(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, "", nil
	}
	wait, err = decodeOne[storev1.Wait](row.Record, err)
	return wait, row.RunID.String(), err
}

// WaitIDIsUsed reports whether a wait has this id, or has had it.
func (s *Store) WaitIDIsUsed(ctx context.Context, id string) (bool, error) {
	return s.Queries.WaitIDIsUsed(ctx, id, ResolveKey(id))
}
