package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// into queues a query whose rows go to dst.
func into[T any](batch *pgx.Batch, dst *[]T, scan pgx.RowToFunc[T], sql string, args ...any) {
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		*dst, err = pgx.CollectRows(rows, scan)
		return err
	})
}

// Load reads all that is live. Nobody else can write it meanwhile, since the epoch was raised first.
func (l *Ledger) Load(ctx context.Context, now time.Time) (core.Snapshot, error) {
	snap := core.Snapshot{Epoch: l.Epoch, SpentToday: map[string]float64{}}
	batch := l.begin()
	var last *busv1.RunRecord
	into(batch, &snap.Runs, func(row pgx.CollectableRow) (*busv1.RunRecord, error) {
		rec, err := store.ScanBody[busv1.RunRecord](row)
		if err == nil {
			core.Share(rec, last)
		}
		last = rec
		return rec, err
	}, "SELECT body FROM runs WHERE ended_at IS NULL")
	into(batch, &snap.Sessions, store.ScanSession,
		store.SelectSessions+" WHERE key = ANY (ARRAY (SELECT session_key FROM runs WHERE ended_at IS NULL))")
	into(batch, &snap.Inbox, func(row pgx.CollectableRow) (*core.Item, error) {
		item := &core.Item{Message: &broodv1.Message{}}
		defer item.Pack()
		return item, row.Scan(&item.Ticket, &item.RunID, store.Body(item.Message))
	}, "SELECT ticket, run_id::text, body FROM inbox ORDER BY ticket")
	into(batch, &snap.Deliveries, store.ScanBody[busv1.DeliveryRecord],
		"SELECT body FROM deliveries WHERE state = $1", int16(broodv1.DeliveryState_DELIVERY_STATE_PENDING))
	into(batch, &snap.Gates, store.ScanBody[busv1.GateRecord], "SELECT body FROM gates")
	batch.Queue("SELECT agent_id, sum(cost_usd + lost_usd) FROM usage WHERE hour >= $1 GROUP BY 1", now.Truncate(24*time.Hour)).
		Query(func(rows pgx.Rows) error {
			var agent string
			var spent float64
			_, err := pgx.ForEachRow(rows, []any{&agent, &spent}, func() error {
				snap.SpentToday[agent] = spent
				return nil
			})
			return err
		})
	err := l.db.SendBatch(ctx, batch).Close()
	return snap, err
}

// Recall looks up what a batch names and the core does not hold.
func (l *Ledger) Recall(ctx context.Context, needs core.Needs) (core.Recalled, error) {
	var found core.Recalled
	batch := &pgx.Batch{}
	if len(needs.Sessions) > 0 {
		into(batch, &found.Sessions, store.ScanSession, store.SelectSessions+" WHERE key = ANY ($1)", needs.Sessions)
	}
	if len(needs.Receipts) > 0 {
		into(batch, &found.Receipts, pgx.RowToStructByPos[core.Receipt],
			"SELECT key, digest, coalesce(run_id::text, '') FROM receipts WHERE key = ANY ($1)", needs.Receipts)
	}
	if len(needs.Deliveries) > 0 {
		into(batch, &found.Deliveries, store.ScanBody[busv1.DeliveryRecord], "SELECT body FROM deliveries WHERE id = ANY ($1) AND state > $2",
			needs.Deliveries, int16(broodv1.DeliveryState_DELIVERY_STATE_DELIVERED))
	}
	if batch.Len() == 0 {
		return found, nil
	}
	err := l.db.SendBatch(ctx, batch).Close()
	return found, err
}
