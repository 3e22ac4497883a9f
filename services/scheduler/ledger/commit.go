package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/scheduler/core"
)

// begin starts a transaction that fails unless this epoch still leads. A
// pgx.Batch is one implicit transaction, sent in one round trip.
func (l *Ledger) begin() *pgx.Batch {
	batch := &pgx.Batch{}
	batch.Queue("SELECT assert_leader($1)", l.Epoch)
	return batch
}

// Commit stores one batch. After an error it may or may not have.
func (l *Ledger) Commit(ctx context.Context, changes *core.Changes) error {
	w := writer{Batch: l.begin(), Changes: changes}
	w.sessions()
	w.runs()
	w.entries()
	w.inbox()
	w.receipts()
	w.deliveries()
	w.usage()
	w.gates()
	if w.err != nil {
		return w.err
	}
	return l.db.SendBatch(ctx, w.Batch).Close()
}

// IsDataError reports whether an error lies in what was written, so that writing it again would fail too.
func IsDataError(err error) bool {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Data exceptions, broken constraints, and limits such as an index entry's size.
		return slices.Contains([]string{"22", "23", "54"}, pg.Code[:2])
	}
	return errors.Is(err, proto.Error)
}

// A writer turns each kind of change into one statement over arrays.
type writer struct {
	*pgx.Batch
	*core.Changes
	err error
}

func column[T, V any](rows []T, value func(T) V) pgtype.FlatArray[V] {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

func (w *writer) encode(m proto.Message) []byte {
	data, err := proto.Marshal(m)
	w.err = errors.Join(w.err, err)
	return data
}

func (w *writer) sessions() {
	type rec = *busv1.SessionRecord
	if len(w.Sessions) == 0 {
		return
	}
	w.Queue(`INSERT INTO sessions (key, id, agent_id, shelf, updated_at, body)
		SELECT * FROM unnest($1::text[], $2::uuid[], $3::text[], $4::smallint[], $5::timestamptz[], $6::bytea[])
		ON CONFLICT (key) DO UPDATE SET shelf = excluded.shelf, updated_at = excluded.updated_at, body = excluded.body`,
		column(w.Sessions, func(s rec) string { return s.GetSession().GetKey() }),
		column(w.Sessions, func(s rec) pgtype.UUID { return store.UUID(s.GetId()) }),
		column(w.Sessions, func(s rec) string { return s.GetSession().GetAgentId() }),
		column(w.Sessions, func(s rec) int16 { return int16(store.ShelfOf(s.GetSession())) }),
		column(w.Sessions, func(s rec) time.Time { return s.GetSession().GetUpdatedAt().AsTime() }),
		column(w.Sessions, func(s rec) []byte { return w.encode(s) }))
}

func (w *writer) runs() {
	type rec = *busv1.RunRecord
	if len(w.Runs) == 0 {
		return
	}
	// A run that leaves a session must be written before the one that enters it.
	rows := make([]rec, 0, len(w.Runs))
	for _, inSession := range []bool{false, true} {
		for _, r := range w.Runs {
			if r.GetInSession() == inSession {
				rows = append(rows, r)
			}
		}
	}
	w.Queue(`INSERT INTO runs (version, id, root_id, parent_id, ended_at, depth, state, in_session, session_key, agent_id, approval_id, body,
			input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, model_calls, estimated_usd, unpriced_calls)
		SELECT $1, * FROM unnest($2::uuid[], $3::uuid[], $4::uuid[], $5::timestamptz[], $6::smallint[], $7::smallint[], $8::boolean[],
			$9::text[], $10::text[], $11::text[], $12::bytea[], $13::bigint[], $14::bigint[], $15::bigint[], $16::bigint[], $17::float8[], $18::int[],
			$19::float8[], $20::int[])
		ON CONFLICT (id) DO UPDATE SET version = excluded.version, ended_at = excluded.ended_at, state = excluded.state,
			in_session = excluded.in_session, approval_id = excluded.approval_id, body = excluded.body,
			input_tokens = excluded.input_tokens, output_tokens = excluded.output_tokens, cache_read_tokens = excluded.cache_read_tokens,
			cache_write_tokens = excluded.cache_write_tokens, cost_usd = excluded.cost_usd, model_calls = excluded.model_calls,
			estimated_usd = excluded.estimated_usd, unpriced_calls = excluded.unpriced_calls`,
		append([]any{
			w.Version,
			column(rows, func(r rec) pgtype.UUID { return store.UUID(r.GetRun().GetId()) }),
			column(rows, func(r rec) pgtype.UUID { return store.UUID(r.GetRun().GetRootRunId()) }),
			column(rows, func(r rec) pgtype.UUID { return store.UUID(r.GetRun().GetParentRunId()) }),
			column(rows, func(r rec) pgtype.Timestamptz {
				return pgtype.Timestamptz{Time: r.GetRun().GetEndedAt().AsTime(), Valid: r.GetRun().GetEndedAt() != nil}
			}),
			column(rows, func(r rec) int16 { return int16(r.GetRun().GetDepth()) }),
			column(rows, func(r rec) int16 { return int16(r.GetRun().GetState()) }),
			column(rows, rec.GetInSession),
			column(rows, func(r rec) string { return r.GetRun().GetSessionKey() }),
			column(rows, func(r rec) string { return r.GetRun().GetAgentId() }),
			column(rows, func(r rec) pgtype.Text {
				open := r.GetRun().GetWaitReason() == broodv1.WaitReason_WAIT_REASON_APPROVAL
				return pgtype.Text{String: r.GetRun().GetApproval().GetId(), Valid: open}
			}),
			column(rows, func(r rec) []byte { return w.encode(r) }),
		}, usageColumns(column(rows, func(r rec) *broodv1.Usage { return r.GetRun().GetUsage() }))...)...)
}

func usageColumns(rows []*broodv1.Usage) []any {
	type rec = *broodv1.Usage
	return []any{
		column(rows, rec.GetInputTokens), column(rows, rec.GetOutputTokens),
		column(rows, rec.GetCacheReadTokens), column(rows, rec.GetCacheWriteTokens),
		column(rows, rec.GetCostUsd), column(rows, rec.GetModelCalls),
		column(rows, rec.GetEstimatedCostUsd), column(rows, rec.GetUnpricedCalls),
	}
}

func (w *writer) entries() {
	for _, rewind := range w.Rewinds {
		w.Queue("DELETE FROM entries WHERE session_id = $1 AND seq >= $2", store.UUID(rewind.SessionID), rewind.From)
	}
	if len(w.Entries) > 0 {
		w.Queue("INSERT INTO entries (version, session_id, seq, body) SELECT $1, * FROM unnest($2::uuid[], $3::int[], $4::bytea[])",
			w.Version,
			column(w.Entries, func(e core.Entry) pgtype.UUID { return store.UUID(e.SessionID) }),
			column(w.Entries, func(e core.Entry) int32 { return e.Message.GetSeq() }),
			column(w.Entries, func(e core.Entry) []byte { return w.encode(e.Message) }))
	}
	for _, fork := range w.Forks {
		w.Queue(`INSERT INTO entries (session_id, version, seq, body)
			SELECT $1, version, seq, body FROM entries WHERE session_id = $2 AND seq >= $3 AND seq < $4`,
			store.UUID(fork.To), store.UUID(fork.From), fork.Start, fork.End)
	}
	if len(w.Deleted) > 0 {
		w.Queue(`WITH gone AS (DELETE FROM sessions WHERE key = ANY ($1) RETURNING id)
			DELETE FROM entries WHERE session_id = ANY (ARRAY (SELECT id FROM gone))`, w.Deleted)
	}
}

func (w *writer) inbox() {
	if len(w.Queued) > 0 {
		w.Queue("INSERT INTO inbox (ticket, run_id, body) SELECT * FROM unnest($1::bigint[], $2::uuid[], $3::bytea[])",
			column(w.Queued, func(item *core.Item) uint64 { return item.Ticket }),
			column(w.Queued, func(item *core.Item) pgtype.UUID { return store.UUID(item.RunID) }),
			column(w.Queued, func(item *core.Item) []byte { return w.encode(item.Message) }))
	}
	if len(w.Read) > 0 {
		w.Queue("DELETE FROM inbox WHERE ticket = ANY ($1)", w.Read)
	}
}

func (w *writer) receipts() {
	if len(w.Receipts) > 0 {
		w.Queue("INSERT INTO receipts (created_at, key, digest, run_id) SELECT $1, * FROM unnest($2::text[], $3::bytea[], $4::uuid[])",
			w.Time,
			column(w.Receipts, func(r core.Receipt) string { return r.Key }),
			column(w.Receipts, func(r core.Receipt) []byte { return r.Digest }),
			column(w.Receipts, func(r core.Receipt) pgtype.UUID { return store.UUID(r.RunID) }))
	}
}

func (w *writer) deliveries() {
	type rec = *busv1.DeliveryRecord
	if len(w.Deliveries) == 0 {
		return
	}
	w.Queue(`INSERT INTO deliveries (id, state, created_at, body)
		SELECT * FROM unnest($1::text[], $2::smallint[], $3::timestamptz[], $4::bytea[])
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body`,
		column(w.Deliveries, func(d rec) string { return d.GetDelivery().GetId() }),
		column(w.Deliveries, func(d rec) int16 { return int16(d.GetDelivery().GetState()) }),
		column(w.Deliveries, func(d rec) time.Time { return d.GetDelivery().GetCreatedAt().AsTime() }),
		column(w.Deliveries, func(d rec) []byte { return w.encode(d) }))
}

func (w *writer) usage() {
	if len(w.Spend) == 0 {
		return
	}
	keys := slices.Collect(maps.Keys(w.Spend))
	w.Queue(`INSERT INTO usage_recent (hour, agent_id, model, channel,
			input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, model_calls, estimated_usd, unpriced_calls)
		SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[],
			$5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::float8[], $10::int[], $11::float8[], $12::int[])`,
		append([]any{
			w.Time.Truncate(time.Hour),
			column(keys, func(k core.SpendKey) string { return k.Agent }),
			column(keys, func(k core.SpendKey) string { return k.Model }),
			column(keys, func(k core.SpendKey) string { return k.Channel }),
		}, usageColumns(column(keys, func(k core.SpendKey) *broodv1.Usage { return w.Spend[k] }))...)...)
}

func (w *writer) gates() {
	if len(w.Gates) == 0 {
		return
	}
	w.Queue(`INSERT INTO gates (id, body) SELECT * FROM unnest($1::text[], $2::bytea[])
		ON CONFLICT (id) DO UPDATE SET body = excluded.body`,
		column(w.Gates, (*busv1.GateRecord).GetId),
		column(w.Gates, func(g *busv1.GateRecord) []byte { return w.encode(g) }))
}
