package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
)

// NoteChat records that a session, if it exists, has just been reached from a chat.
func (s *Store) NoteChat(ctx context.Context, sessionKey string, from *busv1.ChatAddress) error {
	body, err := proto.Marshal(from)
	if err != nil {
		return err
	}
	_, err = s.Exec(ctx, `INSERT INTO chat_sessions (session_key, agent_id, reached_at, body)
		SELECT key, agent_id, now(), $2 FROM sessions WHERE key = $1
		ON CONFLICT (session_key) DO UPDATE SET reached_at = now(), body = $2`, sessionKey, body)
	return err
}

// LastChat returns the chat that a session was last reached from, or nil.
func (s *Store) LastChat(ctx context.Context, sessionKey string) (*busv1.ChatAddress, error) {
	return first(Collect(ctx, s, ScanBody[busv1.ChatAddress], "SELECT body FROM chat_sessions WHERE session_key = $1", sessionKey))
}

// LastChatOfAgent returns the chat that any of an agent's sessions was last reached from, or nil. It may be a group.
func (s *Store) LastChatOfAgent(ctx context.Context, agentID string) (*busv1.ChatAddress, error) {
	return first(Collect(ctx, s, ScanBody[busv1.ChatAddress],
		"SELECT body FROM chat_sessions WHERE agent_id = $1 ORDER BY reached_at DESC LIMIT 1", agentID))
}

// SessionReachedFrom returns the key of the latest session that was last reached from a chat, or "".
func (s *Store) SessionReachedFrom(ctx context.Context, chat *busv1.ChatAddress) (string, error) {
	body, err := proto.Marshal(chat)
	if err != nil {
		return "", err
	}
	return first(Collect(ctx, s, pgx.RowTo[string],
		"SELECT session_key FROM chat_sessions WHERE body = $1 ORDER BY reached_at DESC LIMIT 1", body))
}

func first[T any](rows []T, err error) (row T, _ error) {
	if len(rows) > 0 {
		row = rows[0]
	}
	return row, err
}

// BoundRun returns the first run of the sub-agent that a thread is bound to, or nil. The thread
// is named by its mark (see route.ThreadMark). A session unused for idle, unless that is 0, is not bound.
func (s *Store) BoundRun(ctx context.Context, mark string, idle time.Duration) (*busv1.RunRecord, error) {
	return first(Collect(ctx, s, ScanBody[busv1.RunRecord], `
		SELECT runs.body FROM (
			SELECT id, key, updated_at FROM sessions
			WHERE key LIKE '%:bound:%' AND split_part(key, ':bound:', 2) = $1 AND shelf <> 0 ORDER BY id DESC LIMIT 1
		) s JOIN runs USING (id)
		WHERE ($2::interval = '0' OR s.updated_at > now() - $2::interval)
		AND NOT EXISTS (SELECT FROM chat_released WHERE session_key = s.key)`, mark, idle))
}

// Release frees the thread that a sub-agent's session is bound to.
func (s *Store) Release(ctx context.Context, sessionKey string) error {
	_, err := s.Exec(ctx, "INSERT INTO chat_released SELECT key FROM sessions WHERE key = $1 ON CONFLICT DO NOTHING", sessionKey)
	return err
}

// PiecesSent returns how many pieces of a delivery its chat has taken.
func (s *Store) PiecesSent(ctx context.Context, deliveryID string) (pieces int, err error) {
	err = s.QueryRow(ctx, "SELECT coalesce(max(pieces), 0) FROM chat_progress WHERE delivery_id = $1", deliveryID).Scan(&pieces)
	return pieces, err
}

// NotePieces records that count.
func (s *Store) NotePieces(ctx context.Context, deliveryID string, pieces int) error {
	_, err := s.Exec(ctx, `INSERT INTO chat_progress (delivery_id, pieces) VALUES ($1, $2)
		ON CONFLICT (delivery_id) DO UPDATE SET pieces = greatest(chat_progress.pieces, $2)`, deliveryID, pieces)
	return err
}
