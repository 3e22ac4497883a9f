package chat

import (
	"context"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// failDelivery gives up a delivery that its platform took and then could not pass on. While the scheduler
// still has the delivery, it refuses the notice, which the platform then brings again.
func (c *Chats) failDelivery(ctx context.Context, failure channel.Failure) error {
	id, piece, isOurs := failure.Piece()
	if !isOurs {
		return nil
	}
	return c.db.GiveUpDelivery(ctx, id, piece, func(rec *storev1.DeliveryRecord) (bool, error) {
		delivery := rec.GetDelivery()
		switch {
		case address.Host(rec.GetAddress()) != failure.Account, wasResentSince(rec, failure.At):
			return false, nil
		case delivery.GetState() == broodv1.DeliveryState_DELIVERY_STATE_PENDING:
			return false, refusal.New(refusal.Unavailable, "the delivery is still under way")
		}
		delivery.LastError = record.Clean(failure.Reason)
		c.log.Warn("a chat message did not arrive", "to", delivery.GetDestination(), "error", failure.Reason)
		return true, nil
	})
}

// wasResentSince relies on a resend starting the delivery's count of attempts afresh, and not its record's.
// A platform's times have whole seconds.
func wasResentSince(rec *storev1.DeliveryRecord, at time.Time) bool {
	delivery := rec.GetDelivery()
	wasResent := rec.GetAttempt() > delivery.GetAttempts()
	return wasResent && at.Before(delivery.GetFirstTriedAt().AsTime().Truncate(time.Second))
}
