package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// Retried returns those of some runs that have been retried.
func (s *Store) Retried(ctx context.Context, runIDs []string) (map[string]bool, error) {
	keys := make([]string, len(runIDs))
	for i, id := range runIDs {
		keys[i] = record.RetryKey(id)
	}
	used, err := Collect(ctx, s, pgx.RowTo[string], "SELECT key FROM receipts WHERE key = ANY ($1)", keys)
	retried := map[string]bool{}
	for _, key := range used {
		retried[strings.TrimPrefix(key, record.RetryKey(""))] = true
	}
	return retried, err
}

// LastMessages returns the last message of each of these sessions that has one.
func (s *Store) LastMessages(ctx context.Context, sessionKeys []string) (map[string]*broodv1.Message, error) {
	last := map[string]*broodv1.Message{}
	_, err := Collect(ctx, s, func(row pgx.CollectableRow) (key string, err error) {
		m := &broodv1.Message{}
		err = row.Scan(&key, Body(m))
		last[key] = m
		return key, err
	}, `SELECT key, last.body FROM sessions s,
		LATERAL (SELECT body FROM entries WHERE session_id = s.id ORDER BY seq DESC LIMIT 1) last
		WHERE key = ANY ($1)`, sessionKeys)
	return last, err
}

// FailedTrees lists, newest first, the ended roots of the trees in which a run has failed
// since a time. It leaves out those that were stopped, and those that have been retried.
func (s *Store) FailedTrees(ctx context.Context, since time.Time, agentID string, page Page) ([]*broodv1.Run, string, error) {
	var w where
	// "state > 4" is as the index runs_failed has it.
	w.and("id IN (SELECT root_id FROM runs WHERE state > 4 AND state <> ? AND ended_at >= ?)", int16(record.Cancelled), since)
	w.and("ended_at IS NOT NULL AND state <> ?", int16(record.Cancelled))
	w.and("NOT EXISTS (SELECT FROM receipts WHERE key = ? || runs.id)", record.RetryKey(""))
	w.equal("agent_id", agentID)
	if err := w.belowUUID("id", page); err != nil {
		return nil, "", err
	}
	return readPage(ctx, s, page, scanRun, (*broodv1.Run).GetId, "SELECT body FROM runs"+w.String()+" ORDER BY id DESC", &w)
}

// RetryOf returns the run that retries another, or nil.
func (s *Store) RetryOf(ctx context.Context, runID string) (*broodv1.Run, error) {
	const sql = "SELECT body FROM runs WHERE id = (SELECT run_id FROM receipts WHERE key = $1)"
	return first(Collect(ctx, s, scanRun, sql, record.RetryKey(runID)))
}
