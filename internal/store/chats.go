package store

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// NoteChat records that a session, if it exists, has just been reached from a chat.
func (s *Store) NoteChat(ctx context.Context, session record.SessionName, from *storev1.ChatAddress) error {
	chat, err := proto.Marshal(from)
	if err != nil {
		return err
	}
	return s.Queries.PutSessionChat(ctx, chat, session.Key, column.UUID(session.UserID))
}

// LastChat returns the chat that a session was last reached from, or nil.
func (s *Store) LastChat(ctx context.Context, session record.SessionName) (*storev1.ChatAddress, error) {
	return decodeOne[storev1.ChatAddress](s.Queries.ChatOfSession(ctx, session.Key, column.UUID(session.UserID)))
}

// LastChatOfUser returns the chat that any of a user's sessions with an agent was last reached from, or nil.
func (s *Store) LastChatOfUser(ctx context.Context, userID, agentID string) (*storev1.ChatAddress, error) {
	return decodeOne[storev1.ChatAddress](s.Queries.LastChatOfUser(ctx, column.UUID(userID), agentID))
}

// SessionReachedFrom returns the latest session that was last reached from a chat, or nil.
func (s *Store) SessionReachedFrom(ctx context.Context, from *storev1.ChatAddress) (*storev1.SessionRecord, error) {
	chat, err := proto.Marshal(from)
	if err != nil {
		return nil, err
	}
	return decodeOne[storev1.SessionRecord](s.Queries.SessionReachedFrom(ctx, chat))
}

// BoundRun returns the first run of a user's sub-agent that a thread is bound to, or nil. The thread
// is named by its mark (see route.ThreadMark). A session unused for idle, unless that is 0, is not bound.
func (s *Store) BoundRun(ctx context.Context, userID, mark string, idle time.Duration) (*storev1.RunRecord, error) {
	return decodeOne[storev1.RunRecord](s.Queries.BoundRun(ctx, mark, column.UUID(userID), column.Interval(idle)))
}

// Release frees the thread that a sub-agent's session is bound to.
func (s *Store) Release(ctx context.Context, session record.SessionName) error {
	return s.Queries.ReleaseThread(ctx, session.Key, column.UUID(session.UserID))
}
