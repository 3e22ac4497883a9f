package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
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

// nameColumns splits names into the two lists that queries take.
func nameColumns(names []record.SessionName) (keys []string, userIDs []pgtype.UUID) {
	keys = column.Of(names, func(name record.SessionName) string { return searchable(name.Key) })
	userIDs = column.Of(names, func(name record.SessionName) pgtype.UUID { return column.UUID(name.UserID) })
	return keys, userIDs
}

// SessionsNamed returns those of some sessions that exist, in no order.
func (s *Store) SessionsNamed(ctx context.Context, names []record.SessionName) ([]*storev1.SessionRecord, error) {
	keys, userIDs := nameColumns(names)
	rows, err := s.Queries.Sessions(ctx, keys, userIDs)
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

// Session returns the session with this name.
func (s *Store) Session(ctx context.Context, name record.SessionName) (*storev1.SessionRecord, error) {
	found, err := s.SessionsNamed(ctx, []record.SessionName{name})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, refusal.New(refusal.NotFound, "there is no session %q", name.Key)
	}
	return found[0], nil
}

// SessionOfAnyUser is Session for a caller who may see other users' sessions, and has named no user. If
// the caller has no session with the key, it takes the only one in a project, or in all if that is empty.
func (s *Store) SessionOfAnyUser(
	ctx context.Context, own record.SessionName, project string,
) (*storev1.SessionRecord, error) {
	found, notFound := s.Session(ctx, own)
	if refusal.Reason(notFound) != refusal.NotFound {
		return found, notFound
	}
	userIDs, err := s.Queries.UsersOfSessionKey(ctx, searchable(own.Key), searchable(project))
	switch {
	case err != nil:
		return nil, err
	case len(userIDs) == 0:
		return nil, notFound
	case len(userIDs) > 1:
		return nil, refusal.New(refusal.Invalid, "several users have a session %q; name the user", own.Key)
	default:
		return s.Session(ctx, record.SessionName{UserID: userIDs[0].String(), Key: own.Key})
	}
}

// SessionFilter narrows a list of sessions.
type SessionFilter struct {
	AgentID         string
	Project, UserID string
	Archived        bool // include them
	TopLevel        bool // leave out the sessions of sub-agents, archived or not
	Since           time.Time
}

func (filter SessionFilter) listings() []string {
	switch {
	case filter.TopLevel:
		return []string{column.Top}
	case filter.Archived:
		return []string{column.Top, column.Child, column.Archived}
	default:
		return []string{column.Top, column.Child}
	}
}

// Sessions lists sessions, most recently used first.
func (s *Store) Sessions(
	ctx context.Context, filter SessionFilter, page Page,
) ([]*storev1.SessionRecord, string, error) {
	var w where
	w.and("listing = wanted.listing AND updated_at >= ?", filter.Since)
	w.equal("agent_id", filter.AgentID)
	w.ownedBy(filter.Project, filter.UserID)
	w.inScope(ctx, sessionsTable)
	if page.Token != "" {
		at, id, ok := parseTimeToken(page.Token)
		if !ok || !column.UUID(id).Valid {
			return nil, "", page.badToken()
		}
		w.and("(updated_at, id) < (?, ?)", at, column.UUID(id))
	}
	// Each listing is read in the order of its index, and the few results are merged.
	const order = " ORDER BY updated_at DESC, id DESC"
	sql := "SELECT record, s.listing, (SELECT coalesce(max(seq) + 1, 0) FROM messages WHERE session_id = s.id)" +
		" FROM unnest(" + w.arg(filter.listings()) + "::text[]) wanted (listing)," +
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

// SpawnedBy returns the newest sessions that some of a user's sessions spawned, archived or not.
func (s *Store) SpawnedBy(ctx context.Context, user *storev1.Rights, keys []string) ([]*storev1.SessionRecord, error) {
	children, err := s.Queries.KeysOfSessionsSpawnedBy(ctx, column.UUID(user.GetUserId()), keys, maxPageSize)
	if err != nil {
		return nil, err
	}
	return s.newestFirst(ctx, user, children)
}

// SessionsOf returns a user's newest top-level sessions and newest children with these agents, archived ones apart.
func (s *Store) SessionsOf(
	ctx context.Context, user *storev1.Rights, agentIDs []string,
) ([]*storev1.SessionRecord, error) {
	var keys []string
	for _, listing := range []string{column.Top, column.Child} {
		recent, err := s.Queries.KeysOfRecentSessions(ctx, queries.KeysOfRecentSessionsParams{
			UserID: column.UUID(user.GetUserId()), Listing: listing, AgentIds: agentIDs, Most: maxPageSize,
		})
		if err != nil {
			return nil, err
		}
		keys = append(keys, recent...)
	}
	return s.newestFirst(ctx, user, keys)
}

func (s *Store) newestFirst(
	ctx context.Context, user *storev1.Rights, keys []string,
) ([]*storev1.SessionRecord, error) {
	names := column.Of(keys, func(key string) record.SessionName { return record.SessionNamed(user, key) })
	sessions, err := s.SessionsNamed(ctx, names)
	slices.SortFunc(sessions, func(a, b *storev1.SessionRecord) int {
		return b.GetSession().GetUpdatedAt().AsTime().Compare(a.GetSession().GetUpdatedAt().AsTime())
	})
	return sessions, err
}

func nameOfRow(row queries.IdleSessionsRow) record.SessionName {
	return record.SessionName{UserID: row.UserID.String(), Key: row.Key}
}

// IdleSessions returns some of the sessions in these listings that have had no run since cutoff.
func (s *Store) IdleSessions(
	ctx context.Context, listings []string, cutoff time.Time, limit int,
) ([]record.SessionName, error) {
	rows, err := s.Queries.IdleSessions(ctx, listings, column.Time(cutoff), int32(limit))
	return column.Of(rows, nameOfRow), err
}

// JobSessions returns some of the sessions that single runs of jobs made before cutoff, and have left.
func (s *Store) JobSessions(ctx context.Context, cutoff time.Time, limit int) ([]record.SessionName, error) {
	rows, err := s.Queries.IdleJobSessions(ctx, column.Time(cutoff), int32(limit))
	return column.Of(rows, func(row queries.IdleJobSessionsRow) record.SessionName {
		return nameOfRow(queries.IdleSessionsRow(row))
	}), err
}

// ArchiveSessions hides those of some children's sessions that are still idle since cutoff, and counts them.
func (s *Store) ArchiveSessions(ctx context.Context, names []record.SessionName, cutoff time.Time) (int64, error) {
	keys, userIDs := nameColumns(names)
	return s.Queries.ArchiveSessions(ctx, keys, userIDs, column.Time(cutoff))
}
