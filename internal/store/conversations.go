package store

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// A Home says which keys can see a conversation or an upload, besides those of its own user.
type Home struct{ Project, AgentID string }

// AddConversation stores a conversation with its first items.
func (s *Store) AddConversation(
	ctx context.Context, rec *storev1.Conversation, home Home, items []*storev1.Item,
) error {
	data, err := rec.MarshalVT()
	if err != nil {
		return err
	}
	err = s.countStored(ctx, rec.GetUserId(), len(data)+SizeOfItems(items))
	if err != nil {
		return err
	}
	id := column.UUID(rec.GetId())
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		err := q.AddConversation(ctx, queries.AddConversationParams{
			ID: id, UserID: column.UUID(rec.GetUserId()), Project: home.Project, AgentID: home.AgentID, Record: data,
		})
		if err != nil {
			return err
		}
		return addItems(ctx, q, id, items)
	})
}

// addItems leaves out an item whose id the conversation has.
func addItems(ctx context.Context, q *queries.Queries, conversationID pgtype.UUID, items []*storev1.Item) (err error) {
	records := make([][]byte, len(items))
	for i, item := range items {
		records[i], err = item.MarshalVT()
		if err != nil {
			return err
		}
	}
	return q.AddConversationItems(ctx, conversationID, column.Of(items, (*storev1.Item).GetId), records)
}

// SizeOfItems is the bytes that items take when they are stored.
func SizeOfItems(items []*storev1.Item) (size int) {
	for _, item := range items {
		size += item.SizeVT()
	}
	return size
}

// Conversation returns nil if the context's scope shows none with this id.
// The methods that follow take a conversation that has been found in this way.
func (s *Store) Conversation(ctx context.Context, id string) (*storev1.Conversation, error) {
	return visibleOne[storev1.Conversation](ctx, s, conversationsTable)(s.Queries.Conversation(ctx, column.UUID(id)))
}

// changeConversation stores what change makes of a conversation, which is locked meanwhile.
func (s *Store) changeConversation(
	ctx context.Context, id string, change func(*queries.Queries, *storev1.Conversation) error,
) (rec *storev1.Conversation, err error) {
	err = s.inTransaction(ctx, func(q *queries.Queries) error {
		rec, err = decodeOne[storev1.Conversation](q.LockConversation(ctx, column.UUID(id)))
		if err != nil {
			return err
		}
		if rec == nil {
			return refusal.New(refusal.NotFound, "the conversation has been deleted")
		}
		err = change(q, rec)
		if err != nil {
			return err
		}
		data, err := rec.MarshalVT()
		if err != nil {
			return err
		}
		return q.UpdateConversation(ctx, column.UUID(rec.GetUserId()), data, column.UUID(id))
	})
	return rec, err
}

// SetConversationMetadata replaces a conversation's metadata.
func (s *Store) SetConversationMetadata(
	ctx context.Context, id string, metadata map[string]string,
) (*storev1.Conversation, error) {
	return s.changeConversation(ctx, id, func(_ *queries.Queries, rec *storev1.Conversation) error {
		rec.Metadata = metadata
		return nil
	})
}

// ClaimConversation gives a conversation to a user, unless it has been claimed before.
func (s *Store) ClaimConversation(ctx context.Context, id, userID string) (*storev1.Conversation, error) {
	return s.changeConversation(ctx, id, func(_ *queries.Queries, rec *storev1.Conversation) error {
		if rec.GetUnclaimed() {
			rec.Unclaimed = false
			rec.UserId = userID
		}
		return nil
	})
}

// AddConversationItems adds items that no response has made.
func (s *Store) AddConversationItems(ctx context.Context, to *storev1.Conversation, items []*storev1.Item) error {
	err := s.countStored(ctx, to.GetUserId(), SizeOfItems(items))
	if err != nil {
		return err
	}
	_, err = s.changeConversation(ctx, to.GetId(), func(q *queries.Queries, rec *storev1.Conversation) error {
		rec.Revision++
		return addItems(ctx, q, column.UUID(rec.GetId()), items)
	})
	return err
}

func noSuchItem(id string) error {
	return refusal.New(refusal.NotFound, "the conversation has no item %.100q", id)
}

// DeleteConversationItem removes one item.
func (s *Store) DeleteConversationItem(ctx context.Context, from *storev1.Conversation, itemID string) error {
	_, err := s.changeConversation(ctx, from.GetId(), func(q *queries.Queries, rec *storev1.Conversation) error {
		rec.Revision++
		rows, err := q.DeleteConversationItem(ctx, column.UUID(rec.GetId()), searchable(itemID))
		if err == nil && rows == 0 {
			return noSuchItem(itemID)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.countStored(ctx, from.GetUserId(), 0)
}

// DeleteConversation removes a conversation with its items.
func (s *Store) DeleteConversation(ctx context.Context, rec *storev1.Conversation) error {
	err := s.Queries.DeleteConversation(ctx, column.UUID(rec.GetId()))
	if err != nil {
		return err
	}
	return s.countStored(ctx, rec.GetUserId(), 0)
}

// ConversationItem returns one item.
func (s *Store) ConversationItem(ctx context.Context, id, itemID string) (*storev1.Item, error) {
	item, err := decodeOne[storev1.Item](s.Queries.ConversationItem(ctx, column.UUID(id), searchable(itemID)))
	if err == nil && item == nil {
		return nil, noSuchItem(itemID)
	}
	return item, err
}

// ItemOfAnyConversation finds an item among a user's conversations in the context's scope. It returns nil for none.
func (s *Store) ItemOfAnyConversation(ctx context.Context, userID, itemID string) (*storev1.Item, error) {
	id, err := optional(s.Queries.ConversationWithItem(ctx, searchable(itemID), column.UUID(userID)))
	if err != nil || !id.Valid {
		return nil, err
	}
	conversation, err := s.Conversation(ctx, id.String())
	if conversation == nil {
		return nil, err
	}
	return s.ConversationItem(ctx, conversation.GetId(), itemID)
}

// Order is the direction of a list.
type Order bool

// The directions.
const (
	OldestFirst Order = false
	NewestFirst Order = true
)

// sql gives the operator for what comes later in such a list, and the end of its ORDER BY.
func (o Order) sql() (later, direction string) {
	if o == NewestFirst {
		return " < ", " DESC"
	}
	return " > ", ""
}

// ConversationItems pages through a conversation. A token is an item's id.
func (s *Store) ConversationItems(
	ctx context.Context, id string, order Order, page Page,
) ([]*storev1.Item, string, error) {
	later, direction := order.sql()
	var w where
	w.partOfVisibleRow()
	w.and("conversation_id = ?", column.UUID(id))
	if page.Token != "" {
		_, err := s.ConversationItem(ctx, id, page.Token)
		if err != nil {
			return nil, "", err
		}
		const position = "(SELECT i.position FROM conversation_items i WHERE i.conversation_id = $1 AND i.id = ?)"
		w.and("position"+later+position, page.Token)
	}
	sql := "SELECT record FROM conversation_items" + w.String() + " ORDER BY position" + direction
	return readPage(ctx, s, page, scanRecord[storev1.Item], (*storev1.Item).GetId, sql, &w)
}
