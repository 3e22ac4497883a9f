package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store/column"
)

// A NewResponse is a response with what it is found by.
type NewResponse struct {
	Record         *storev1.Response
	Project        string
	Follows        string // the id of the response that it goes on from, if any
	Router         string
	IdempotencyKey string
	Fingerprint    []byte
}

// AddResponse reports false if another response has the same key, or already follows the same one.
func (s *Store) AddResponse(ctx context.Context, response NewResponse) (added bool, _ error) {
	rec := response.Record
	data, err := rec.MarshalVT()
	if err != nil {
		return false, err
	}
	rows, err := s.Queries.AddResponse(ctx, queries.AddResponseParams{
		ID:             column.UUID(rec.GetId()),
		UserID:         column.UUID(rec.GetUserId()),
		RunID:          column.UUID(rec.GetRunId()),
		Follows:        column.UUID(response.Follows),
		ConversationID: column.UUID(rec.GetOptions().GetConversationId()),
		CreatedAt:      column.Timestamp(rec.GetCreatedAt()),
		Project:        response.Project,
		AgentID:        rec.GetAgentId(),
		Router:         response.Router,
		IdempotencyKey: response.IdempotencyKey,
		Fingerprint:    response.Fingerprint,
		Record:         data,
	})
	return rows > 0, err
}

// UpdateResponse raises rec's revision and stores it. It reports false if another write has come between. In the
// same commit it adds some items to the response's conversation, if that still exists.
func (s *Store) UpdateResponse(
	ctx context.Context, rec *storev1.Response, forConversation []*storev1.Item,
) (updated bool, err error) {
	params := queries.UpdateResponseParams{
		ID: column.UUID(rec.GetId()), ReadRevision: rec.GetRevision(), CallIds: CallIDs(rec.GetOutput()),
	}
	rec.Revision++
	params.Record, err = rec.MarshalVT()
	if err != nil {
		return false, err
	}
	if len(forConversation) == 0 {
		rows, err := s.Queries.UpdateResponse(ctx, params)
		return rows > 0, err
	}
	err = s.countStored(ctx, rec.GetUserId(), SizeOfItems(forConversation))
	if err != nil {
		return false, err
	}
	conversationID := column.UUID(rec.GetOptions().GetConversationId())
	err = s.inTransaction(ctx, func(q *queries.Queries) error {
		rows, err := q.UpdateResponse(ctx, params)
		updated = rows > 0
		if err != nil || !updated {
			return err
		}
		conversation, err := optional(q.LockConversation(ctx, conversationID))
		if err != nil || conversation == nil {
			return err
		}
		return addItems(ctx, q, conversationID, forConversation)
	})
	return updated && err == nil, err
}

// CallIDs lists the function calls among some items.
func CallIDs(items []*storev1.Item) []string {
	ids := []string{}
	for _, item := range items {
		if item.GetType() == storev1.ItemType_ITEM_TYPE_FUNCTION_CALL {
			ids = append(ids, item.GetCallId())
		}
	}
	return ids
}

// DeleteUnstartedResponse removes a response whose run does not exist.
func (s *Store) DeleteUnstartedResponse(ctx context.Context, id string) error {
	return s.Queries.DeleteUnstartedResponse(ctx, column.UUID(id))
}

// MarkResponseDelivered notes that a response's answer has left for its caller.
func (s *Store) MarkResponseDelivered(ctx context.Context, id string) error {
	return s.Queries.MarkResponseDelivered(ctx, column.UUID(id))
}

// An ownedRecord is the record of a row in a scopedTable.
type ownedRecord[T any] interface {
	Record[T]
	GetId() string
}

// visibleOne makes the function that takes the results of a query for one record.
// That returns nil if there is none, or if the context's scope does not show it.
func visibleOne[T any, P ownedRecord[T]](
	ctx context.Context, s *Store, table scopedTable,
) func([]byte, error) (P, error) {
	return func(data []byte, err error) (P, error) {
		rec, err := decodeOne[T, P](data, err)
		if rec == nil || err != nil {
			return nil, err
		}
		err = s.requireVisible(ctx, table, column.UUID(rec.GetId()), refusal.New(refusal.NotFound, "not in scope"))
		if refusal.Reason(err) == refusal.NotFound {
			return nil, nil
		}
		return rec, err
	}
}

func (s *Store) visibleResponse(ctx context.Context) func([]byte, error) (*storev1.Response, error) {
	return visibleOne[storev1.Response](ctx, s, responsesTable)
}

// Response returns nil if the context's scope shows none with this id. So do the lookups that follow.
func (s *Store) Response(ctx context.Context, id string) (*storev1.Response, error) {
	return s.visibleResponse(ctx)(s.Queries.Response(ctx, column.UUID(id)))
}

// ResponseWithKey finds the response to a user's request that had an idempotency key.
func (s *Store) ResponseWithKey(ctx context.Context, userID, key string) (*storev1.Response, error) {
	return s.visibleResponse(ctx)(s.Queries.ResponseWithKey(ctx, column.UUID(userID), key))
}

// ResponseWithCall finds the last of a user's responses that showed a pending call.
func (s *Store) ResponseWithCall(ctx context.Context, userID, callID string) (*storev1.Response, error) {
	return s.visibleResponse(ctx)(s.Queries.ResponseWithCall(ctx, searchable(callID), column.UUID(userID)))
}

// LastResponseOfConversation finds the response that was last made in a conversation.
func (s *Store) LastResponseOfConversation(ctx context.Context, id string) (*storev1.Response, error) {
	return s.visibleResponse(ctx)(s.Queries.LastResponseOfConversation(ctx, column.UUID(id)))
}

// ResponseAfter returns the response that goes on from one, in any scope, or nil.
func (s *Store) ResponseAfter(ctx context.Context, id string) (*storev1.Response, error) {
	return decodeOne[storev1.Response](s.Queries.ResponseAfter(ctx, column.UUID(id)))
}

// An Attendance names a response, and the router that last took up its request.
type Attendance struct{ ResponseID, Router string }

// RequestFilter selects the responses to one request of a user's.
type RequestFilter struct {
	UserID      string
	Fingerprint []byte
	Delivered   bool
	// EndedSince leaves out those whose trees ended earlier.
	EndedSince time.Time
	// Latest is how many are looked at.
	Latest int32
}

// ResponsesToRequest lists responses, newest first.
func (s *Store) ResponsesToRequest(ctx context.Context, filter RequestFilter) ([]Attendance, error) {
	rows, err := s.Queries.ResponsesToRequest(ctx, queries.ResponsesToRequestParams{
		UserID:      column.UUID(filter.UserID),
		Fingerprint: filter.Fingerprint,
		Delivered:   filter.Delivered,
		Since:       column.Time(filter.EndedSince),
		Most:        filter.Latest,
	})
	return column.Of(rows, func(row queries.ResponsesToRequestRow) Attendance {
		return Attendance{row.ID.String(), row.Router}
	}), err
}

// TakeUpResponse gives a response to another router. It returns nil if it has been delivered or taken up meanwhile.
func (s *Store) TakeUpResponse(ctx context.Context, earlier Attendance, router string) (*storev1.Response, error) {
	id := column.UUID(earlier.ResponseID)
	return decodeOne[storev1.Response](s.Queries.TakeUpResponse(ctx, router, id, earlier.Router))
}

// A LiveResponse is the last response of a tree that has not ended.
type LiveResponse struct {
	*storev1.Response
	Router string
}

// LiveResponsesOfSession returns one for each tree in a user's session that has any.
func (s *Store) LiveResponsesOfSession(ctx context.Context, userID, sessionKey string) ([]LiveResponse, error) {
	rows, err := s.Queries.LiveResponsesOfSession(ctx, sessionKey, column.UUID(userID))
	if err != nil {
		return nil, err
	}
	live := make([]LiveResponse, len(rows))
	for i, row := range rows {
		live[i].Router = row.Router
		live[i].Response, err = Decode[storev1.Response](row.Record)
		if err != nil {
			return nil, err
		}
	}
	return live, nil
}

// countStored adds to what a user stores. It is a commit of its own, since the scheduler's wait for the same row.
func (s *Store) countStored(ctx context.Context, userID string, bytes int) error {
	if userID == rights.OperatorID {
		return nil
	}
	return s.Queries.AddStoredBytes(ctx, []int64{int64(bytes)}, []pgtype.UUID{column.UUID(userID)})
}
