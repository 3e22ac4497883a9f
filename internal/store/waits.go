package store

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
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

// PendingCall returns a call of a caller's tool, or a question, whether it is still open or not.
func (s *Store) PendingCall(ctx context.Context, id string) (*broodv1.PendingCall, error) {
	wait, _, err := s.Wait(ctx, searchable(id))
	if wait.GetPendingCall() == nil && (err == nil || refusal.Reason(err) == refusal.NotFound) {
		return nil, refusal.New(refusal.NotFound, "no tool call or question has the id %.64q", id)
	}
	return wait.GetPendingCall(), err
}

// PendingCalls lists those that are open, the oldest run's first.
func (s *Store) PendingCalls(
	ctx context.Context, onlyQuestions bool, page Page,
) ([]*broodv1.PendingCall, string, error) {
	reasons := []broodv1.WaitReason{broodv1.WaitReason_WAIT_REASON_QUESTION}
	if !onlyQuestions {
		reasons = append(reasons, broodv1.WaitReason_WAIT_REASON_CALLER)
	}
	var w where
	w.and("ended_at IS NULL AND reason = wanted.word")
	w.inScope(ctx, waitsTable)
	if page.Token != "" {
		runID, id, _ := strings.Cut(page.Token, ".")
		if !column.UUID(runID).Valid {
			return nil, "", page.badToken()
		}
		w.and("(run_id, id) > (?, ?)", column.UUID(runID), searchable(id))
	}
	// Each reason is read in the order of its index, and the few results are merged.
	const order = " ORDER BY run_id, id"
	sql := "SELECT record FROM unnest(" + w.arg(column.Of(reasons, record.Word)) + "::text[]) wanted (word)," +
		" LATERAL (SELECT * FROM waits" + w.String() + order + " LIMIT " + w.arg(page.size()+1) + ") open" + order
	scan := func(row pgx.CollectableRow) (*broodv1.PendingCall, error) {
		wait, err := scanRecord[storev1.Wait](row)
		return wait.GetPendingCall(), err
	}
	token := func(call *broodv1.PendingCall) string { return call.GetRunId() + "." + call.GetId() }
	return readPage(ctx, s, page, scan, token, sql, &w)
}
