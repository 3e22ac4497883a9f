package store

import (
	"context"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// Talk is what has been said in one conversation of a group without addressing the bot.
type Talk struct {
	DB *Store
	// UserID is the room's, and Conversation a mark as route.ThreadMark makes it.
	UserID, Conversation string
}

// Add stores a message once for its key, and keeps only so many of the latest.
func (t Talk) Add(ctx context.Context, key, said string, kept int) error {
	user := column.UUID(t.UserID)
	row := queries.AddTalkParams{UserID: user, Conversation: t.Conversation, MessageKey: key, Said: []byte(said)}
	err := t.DB.Queries.AddTalk(ctx, row)
	if err != nil {
		return err
	}
	return t.DB.Queries.TrimTalk(ctx, user, t.Conversation, int32(kept))
}

// Take returns what no other message has taken, oldest first. Asked again with the same key, it returns that again.
func (t Talk) Take(ctx context.Context, key string) ([]string, error) {
	rows, err := t.DB.Queries.TakeTalk(ctx, key, column.UUID(t.UserID), t.Conversation)
	return column.Of(rows, func(said []byte) string { return string(said) }), err
}

// Return undoes Take, for a message that was refused.
func (t Talk) Return(ctx context.Context, key string) error {
	return t.DB.Queries.ReturnTalk(ctx, column.UUID(t.UserID), t.Conversation, key)
}
