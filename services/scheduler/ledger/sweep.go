package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store"
)

// sweepLimit bounds the rows of one statement, so that no sweep holds up a commit for long.
const sweepLimit = 2000

// sweep repeats a statement that takes a cutoff as $1 and sweepLimit as $2, until it runs out of rows.
func (l *Ledger) sweep(ctx context.Context, sql string, cutoff any, more ...any) (total int64, err error) {
	for {
		tag, err := l.db.Exec(ctx, sql, append([]any{cutoff, sweepLimit}, more...)...)
		if total += tag.RowsAffected(); err != nil || tag.RowsAffected() < sweepLimit {
			return total, err
		}
	}
}

// Tidy folds recent usage into its hours, and drops large messages that have long arrived.
func (l *Ledger) Tidy(ctx context.Context) error {
	_, err := l.db.Exec(ctx, `
		DELETE FROM payloads WHERE created_at < now() - interval '5 minutes';
		WITH moved AS (DELETE FROM usage_recent RETURNING *)
		INSERT INTO usage_hourly AS u
		SELECT hour, agent_id, model, channel, sum(input_tokens), sum(output_tokens), sum(cache_read_tokens),
			sum(cache_write_tokens), sum(cost_usd), sum(model_calls), sum(lost_usd), sum(estimated_usd), sum(unpriced_calls)
		FROM moved GROUP BY 1, 2, 3, 4
		ON CONFLICT (hour, agent_id, model, channel) DO UPDATE SET
			input_tokens = u.input_tokens + excluded.input_tokens, output_tokens = u.output_tokens + excluded.output_tokens,
			cache_read_tokens = u.cache_read_tokens + excluded.cache_read_tokens,
			cache_write_tokens = u.cache_write_tokens + excluded.cache_write_tokens, cost_usd = u.cost_usd + excluded.cost_usd,
			model_calls = u.model_calls + excluded.model_calls, lost_usd = u.lost_usd + excluded.lost_usd,
			estimated_usd = u.estimated_usd + excluded.estimated_usd, unpriced_calls = u.unpriced_calls + excluded.unpriced_calls`)
	return err
}

// idle holds for a session s in which no run has lived since $1.
const idle = `s.updated_at < $1 AND (SELECT coalesce(max(coalesce(ended_at, 'infinity')), '-infinity') FROM runs WHERE session_key = s.key) < $1`

// Archive hides the child sessions that have been idle since cutoff.
func (l *Ledger) Archive(ctx context.Context, cutoff time.Time) (int64, error) {
	return l.sweep(ctx, `UPDATE sessions SET shelf = $4 WHERE key = ANY (ARRAY (
		SELECT key FROM sessions s WHERE shelf = $3 AND `+idle+` LIMIT $2 FOR UPDATE SKIP LOCKED))`, cutoff, store.Children, store.Archived)
}

// Expire removes the trees that ended before cutoff with their keys, and the
// deliveries made before it that are not pending. It counts the trees.
func (l *Ledger) Expire(ctx context.Context, cutoff time.Time) (int64, error) {
	trees, err := l.sweep(ctx, `WITH old AS (SELECT id FROM runs WHERE id < $3 AND parent_id IS NULL AND ended_at < $1 LIMIT $2),
			below AS (DELETE FROM runs WHERE root_id = ANY (ARRAY (TABLE old)) AND parent_id IS NOT NULL)
		DELETE FROM runs WHERE id = ANY (ARRAY (TABLE old))`, cutoff, store.UUID(store.FirstID(cutoff)))
	if err != nil {
		return trees, err
	}
	if _, err := l.sweep(ctx, `DELETE FROM receipts WHERE key = ANY (ARRAY (
		SELECT key FROM receipts WHERE created_at < $1 AND NOT EXISTS (SELECT FROM runs WHERE id = run_id) LIMIT $2))`, cutoff); err != nil {
		return trees, err
	}
	_, err = l.sweep(ctx, `DELETE FROM deliveries WHERE state <> $3 AND id = ANY (ARRAY (
		SELECT id FROM deliveries WHERE state > $3 AND created_at < $1 LIMIT $2))`, cutoff, int16(broodv1.DeliveryState_DELIVERY_STATE_PENDING))
	return trees, err
}

// IdleSessions returns some of the sessions that have been idle since cutoff.
// Only the core can remove them, since a message may be on its way to one.
func (l *Ledger) IdleSessions(ctx context.Context, cutoff time.Time) ([]string, error) {
	return store.Collect(ctx, l.db, pgx.RowTo[string],
		"SELECT key FROM sessions s WHERE shelf IN (0, 1, 2) AND "+idle+" LIMIT $2", cutoff, sweepLimit)
}
