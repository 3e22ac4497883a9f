package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// decodeSession completes a record with what changes without its being rewritten.
func decodeSession(row queries.SessionsRow) (*storev1.SessionRecord, error) {
	rec, err := Decode[storev1.SessionRecord](row.Record)
	if err != nil {
		return nil, err
	}
	if rec.GetSession() == nil {
		return nil, ErrBadRecord
	}
	rec.Length = max(row.Length, rec.GetStart())
	rec.Session.Archived = row.Listing == column.Archived
	return rec, nil
}

// SessionsByKey returns those of some sessions that exist, in no order.
func (s *Store) SessionsByKey(ctx context.Context, keys []string) ([]*storev1.SessionRecord, error) {
	rows, err := s.Queries.Sessions(ctx, keys)
	if err != nil {
		return nil, err
	}
	sessions := make([]*storev1.SessionRecord, len(rows))
	for i, row := range rows {
		sessions[i], err = decodeSession(row)
		if err != nil {
			return nil, err
		}
	}
	return sessions, nil
}

// Session returns the session with this key.
func (s *Store) Session(ctx context.Context, key string) (*storev1.SessionRecord, error) {
	found, err := s.SessionsByKey(ctx, []string{searchable(key)})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, refusal.New(refusal.NotFound, "there is no session %q", key)
	}
	return found[0], nil
}

// SessionFilter narrows a list of sessions.
type SessionFilter struct {
	AgentID  string
	Archived bool // include them
	Since    time.Time
}

// Sessions lists sessions, most recently used first.
func (s *Store) Sessions(
	ctx context.Context, filter SessionFilter, page Page,
) ([]*storev1.SessionRecord, string, error) {
	var w where
	w.and("listing = wanted.listing AND updated_at >= ?", filter.Since)
	w.equal("agent_id", filter.AgentID)
	if page.Token != "" {
		at, id, ok := parseTimeToken(page.Token)
		if !ok || !column.UUID(id).Valid {
			return nil, "", page.badToken()
		}
		w.and("(updated_at, id) < (?, ?)", at, column.UUID(id))
	}
	listings := []string{column.Top, column.Child}
	if filter.Archived {
		listings = append(listings, column.Archived)
	}
	// Each listing is read in the order of its index, and the few results are merged.
	const order = " ORDER BY updated_at DESC, id DESC"
	sql := "SELECT record, s.listing, (SELECT coalesce(max(seq) + 1, 0) FROM messages WHERE session_id = s.id)" +
		" FROM unnest(" + w.arg(listings) + "::text[]) wanted (listing)," +
		" LATERAL (SELECT * FROM sessions" + w.String() + order + " LIMIT " + w.arg(page.size()+1) + ") s" + order
	scan := func(row pgx.CollectableRow) (*storev1.SessionRecord, error) {
		session, err := pgx.RowToStructByPos[queries.SessionsRow](row)
		if err != nil {
			return nil, err
		}
		return decodeSession(session)
	}
	token := func(rec *storev1.SessionRecord) string {
		return timeToken(rec.GetSession().GetUpdatedAt().AsTime(), rec.GetId())
	}
	return readPage(ctx, s, page, scan, token, sql, &w)
}

// SpawnedBy returns the newest sessions that these sessions spawned, archived or not.
func (s *Store) SpawnedBy(ctx context.Context, keys []string) ([]*storev1.SessionRecord, error) {
	children, err := s.Queries.KeysOfSessionsSpawnedBy(ctx, keys, maxPageSize)
	if err != nil {
		return nil, err
	}
	return s.newestFirst(ctx, children)
}

// SessionsOf returns the newest top-level sessions and the newest children of these agents, archived ones apart.
func (s *Store) SessionsOf(ctx context.Context, agentIDs []string) ([]*storev1.SessionRecord, error) {
	var keys []string
	for _, listing := range []string{column.Top, column.Child} {
		recent, err := s.Queries.KeysOfRecentSessions(ctx, listing, agentIDs, maxPageSize)
		if err != nil {
			return nil, err
		}
		keys = append(keys, recent...)
	}
	return s.newestFirst(ctx, keys)
}

func (s *Store) newestFirst(ctx context.Context, keys []string) ([]*storev1.SessionRecord, error) {
	sessions, err := s.SessionsByKey(ctx, keys)
	slices.SortFunc(sessions, func(a, b *storev1.SessionRecord) int {
		return b.GetSession().GetUpdatedAt().AsTime().Compare(a.GetSession().GetUpdatedAt().AsTime())
	})
	return sessions, err
}

// JobSessions returns some of the sessions that single runs of jobs made before cutoff, and have left.
func (s *Store) JobSessions(ctx context.Context, cutoff time.Time, limit int) ([]string, error) {
	return s.Queries.KeysOfJobSessions(ctx, column.Time(cutoff), int32(limit))
}
