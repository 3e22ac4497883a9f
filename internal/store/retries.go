package store

import (
	"context"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store/column"
)

// Retries returns the id of the retry of each of these runs that has one.
func (s *Store) Retries(ctx context.Context, runIDs ...string) (map[string]string, error) {
	rows, err := s.Queries.Retries(ctx, column.UUIDs(runIDs))
	retries := map[string]string{}
	for _, row := range rows {
		retries[row.RetryOf.String()] = row.ID.String()
	}
	return retries, err
}

// FailedTrees lists, newest first, the ended roots of the trees in which a run has failed
// since a time. It leaves out those that were stopped, and those that have been retried.
func (s *Store) FailedTrees(
	ctx context.Context, since time.Time, agentID string, page Page,
) ([]*broodv1.Run, string, error) {
	var w where
	w.and("id IN (SELECT root_id FROM runs WHERE "+isNotOK+" AND state <> 'cancelled' AND ended_at >= ?)", since)
	w.and("ended_at IS NOT NULL AND state <> 'cancelled'")
	w.and("NOT EXISTS (SELECT FROM runs retry WHERE retry.retry_of = runs.id)")
	w.equal("agent_id", agentID)
	if err := w.belowUUID("id", page); err != nil {
		return nil, "", err
	}
	return s.listRuns(ctx, &w, "id DESC", page)
}
