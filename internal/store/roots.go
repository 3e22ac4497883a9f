package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// A Phase is how far a tree has come, as far as its caller cares.
type Phase string

// The phases. Every root is in exactly one.
const (
	PhaseAccepted  Phase = "accepted"
	PhaseWorking   Phase = "working"
	PhaseAsking    Phase = "asking"
	PhaseOK        Phase = "ok"
	PhaseCancelled Phase = "cancelled"
	PhaseFailed    Phase = "failed"
)

// These say in SQL what PhaseOf and LastMoved do.
const (
	phaseOfRow = `CASE WHEN state IN ('ok', 'cancelled') THEN state
		WHEN ended_at IS NOT NULL OR ` + isSetAside + ` THEN 'failed'
		WHEN id IN (SELECT asker.root_id FROM waits JOIN runs asker ON asker.id = waits.run_id
			WHERE waits.ended_at IS NULL AND waits.reason = 'question') THEN 'asking'
		WHEN started_at IS NULL THEN 'accepted' ELSE 'working' END`
	lastMovedOfRow = `coalesce(ended_at, (SELECT set_aside_at FROM set_aside_trees t WHERE t.root_id = runs.root_id),
		started_at, created_at)`
)

// PhaseOf takes the root of a tree.
func PhaseOf(root *broodv1.Run) Phase {
	switch {
	case root.GetState() == record.OK:
		return PhaseOK
	case root.GetState() == record.Cancelled:
		return PhaseCancelled
	case record.Ended(root):
		return PhaseFailed
	case record.FirstQuestion(root) != nil:
		return PhaseAsking
	case root.GetStartedAt() == nil:
		return PhaseAccepted
	default:
		return PhaseWorking
	}
}

// LastMoved is when a run ended, or else started, or else was accepted.
func LastMoved(run *broodv1.Run) time.Time {
	switch {
	case run.GetEndedAt() != nil:
		return run.GetEndedAt().AsTime()
	case run.GetStartedAt() != nil:
		return run.GetStartedAt().AsTime()
	default:
		return run.GetCreatedAt().AsTime()
	}
}

// A RootFilter selects the roots in the sessions whose keys have a prefix.
type RootFilter struct {
	SessionPrefix string // the rest of a key must be ASCII
	SessionKey    string
	Phase         Phase
	MovedSince    time.Time
}

// A RootPage is one page of roots, the one that moved last first.
type RootPage struct {
	Roots []*broodv1.Run
	Next  string
	Total int // of all pages
}

// Roots takes time in proportion to the runs in the filter's sessions.
func (s *Store) Roots(ctx context.Context, filter RootFilter, page Page) (found RootPage, err error) {
	var w where
	w.and("parent_id IS NULL")
	w.and("session_key > ? AND session_key < ?", filter.SessionPrefix, filter.SessionPrefix+"\x7f")
	w.equal("session_key", filter.SessionKey)
	w.equal(phaseOfRow, string(filter.Phase))
	if !filter.MovedSince.IsZero() {
		w.and(lastMovedOfRow+" >= ?", filter.MovedSince)
	}
	w.inScope(ctx, runsTable)
	err = s.QueryRow(ctx, "SELECT count(*) FROM runs"+w.String(), w.args...).Scan(&found.Total)
	if err != nil {
		return found, err
	}
	if page.Token != "" {
		at, id, ok := parseTimeToken(page.Token)
		if !ok || !column.UUID(id).Valid {
			return found, page.badToken()
		}
		w.and("("+lastMovedOfRow+", id) < (?, ?)", at, column.UUID(id))
	}
	token := func(root *broodv1.Run) string { return timeToken(LastMoved(root), root.GetId()) }
	sql := selectRuns(&w, lastMovedOfRow+" DESC, id DESC")
	found.Roots, found.Next, err = readPage(ctx, s, page, scanRun, token, sql, &w)
	return found, err
}

func scanRun(row pgx.CollectableRow) (*broodv1.Run, error) {
	run, err := scanRunRecord(row)
	return run.rec.GetRun(), err
}
