package store

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/store/column"
)

// NoteChat records that a session, if it exists, has just been reached from a chat.
func (s *Store) NoteChat(ctx context.Context, sessionKey string, from *storev1.ChatAddress) error {
	chat, err := proto.Marshal(from)
	if err != nil {
		return err
	}
	return s.Queries.PutSessionChat(ctx, chat, sessionKey)
}

// LastChat returns the chat that a session was last reached from, or nil.
func (s *Store) LastChat(ctx context.Context, sessionKey string) (*storev1.ChatAddress, error) {
	return decodeOne[storev1.ChatAddress](s.Queries.ChatOfSession(ctx, sessionKey))
}

// LastChatOfAgent returns the chat that any of an agent's sessions was last reached from, or nil. It may be a group.
func (s *Store) LastChatOfAgent(ctx context.Context, agentID string) (*storev1.ChatAddress, error) {
	return decodeOne[storev1.ChatAddress](s.Queries.LastChatOfAgent(ctx, agentID))
}

// SessionReachedFrom returns the key of the latest session that was last reached from a chat, or "".
func (s *Store) SessionReachedFrom(ctx context.Context, from *storev1.ChatAddress) (string, error) {
	chat, err := proto.Marshal(from)
	if err != nil {
		return "", err
	}
	return optional(s.Queries.SessionReachedFrom(ctx, chat))
}

// BoundRun returns the first run of the sub-agent that a thread is bound to, or nil. The thread
// is named by its mark (see route.ThreadMark). A session unused for idle, unless that is 0, is not bound.
func (s *Store) BoundRun(ctx context.Context, mark string, idle time.Duration) (*storev1.RunRecord, error) {
	return decodeOne[storev1.RunRecord](s.Queries.BoundRun(ctx, mark, column.Interval(idle)))
}

// Release frees the thread that a sub-agent's session is bound to.
func (s *Store) Release(ctx context.Context, sessionKey string) error {
	return s.Queries.ReleaseThread(ctx, sessionKey)
}
