package store

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// Deliveries lists the deliveries in the given states, newest first.
func (s *Store) Deliveries(
	ctx context.Context, states []broodv1.DeliveryState, page Page,
) ([]*broodv1.Delivery, string, error) {
	return s.listDeliveries(ctx, states, page, "<", " ORDER BY created_at DESC, id DESC")
}

// GivenUpDeliveries lists the deliveries that could be sent again, oldest first.
func (s *Store) GivenUpDeliveries(ctx context.Context, page Page) ([]*broodv1.Delivery, string, error) {
	states := []broodv1.DeliveryState{
		broodv1.DeliveryState_DELIVERY_STATE_EXPIRY, broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT,
	}
	return s.listDeliveries(ctx, states, page, ">", " ORDER BY created_at, id")
}

// listDeliveries takes an order, and the operator that tells whether a row comes after another in it.
func (s *Store) listDeliveries(
	ctx context.Context, states []broodv1.DeliveryState, page Page, after, order string,
) ([]*broodv1.Delivery, string, error) {
	var w where
	w.and("state = wanted.state")
	w.inScope(ctx, deliveriesTable)
	if page.Token != "" {
		at, id, ok := parseTimeToken(page.Token)
		if !ok {
			return nil, "", page.badToken()
		}
		w.and("(created_at, id) "+after+" (?, ?)", at, id)
	}
	// Each state is read in the order of its index, and the few results are merged.
	sql := "SELECT record FROM unnest(" + w.arg(column.Of(states, record.Word)) + "::text[]) wanted (state)," +
		" LATERAL (SELECT * FROM deliveries" + w.String() + order + " LIMIT " + w.arg(page.size()+1) + ") d" + order
	token := func(d *broodv1.Delivery) string { return timeToken(d.GetCreatedAt().AsTime(), d.GetId()) }
	return readPage(ctx, s, page, scanDelivery, token, sql, &w)
}

func scanDelivery(row pgx.CollectableRow) (*broodv1.Delivery, error) {
	rec, err := scanRecord[storev1.DeliveryRecord](row)
	if err != nil {
		return nil, err
	}
	delivery := rec.GetDelivery()
	delivery.Event = record.EventName(rec.GetEvent())
	delivery.RunTitle = cmp.Or(rec.GetRun().GetLabel(), rec.GetRun().GetTask())
	return delivery, nil
}

// RequireVisibleDelivery refuses a delivery that lies outside the context's scope as if there were none.
func (s *Store) RequireVisibleDelivery(ctx context.Context, id string) error {
	notFound := refusal.New(refusal.NotFound, "no delivery has the id %.200q", id)
	return s.requireVisible(ctx, deliveriesTable, searchable(id), notFound)
}

// PiecesSent returns how many pieces of a delivery its chat has taken.
func (s *Store) PiecesSent(ctx context.Context, deliveryID string) (int, error) {
	pieces, err := s.Queries.PiecesSent(ctx, deliveryID)
	return int(pieces), err
}

// NotePieces records that count.
func (s *Store) NotePieces(ctx context.Context, deliveryID string, pieces int) error {
	return s.Queries.PutPiecesSent(ctx, deliveryID, int32(pieces))
}

// GiveUpDelivery hands change the stored record of a delivery, if there is one. If change returns true, it
// stores the delivery as given up, to be sent again from the piece with this index on.
// The scheduler holds only pending deliveries, so change must leave those alone.
func (s *Store) GiveUpDelivery(
	ctx context.Context, id string, piece int, change func(*storev1.DeliveryRecord) (bool, error),
) error {
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		rec, err := decodeOne[storev1.DeliveryRecord](q.LockDelivery(ctx, searchable(id)))
		if err != nil || rec == nil {
			return err
		}
		isChanged, err := change(rec)
		if err != nil || !isChanged {
			return err
		}
		rec.Delivery.State = broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT
		encoded, err := proto.Marshal(rec)
		if err != nil {
			return err
		}
		err = q.FailDelivery(ctx, column.Error(rec.GetDelivery().GetLastError()), encoded, id)
		if err != nil {
			return err
		}
		return q.RewindPiecesSent(ctx, int32(piece), id)
	})
}
