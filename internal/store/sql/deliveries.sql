-- name: PutDeliveries :exec
INSERT INTO deliveries (id, project, user_id, run_id, event, destination, state, attempts, last_error, created_at, record)
SELECT unnest(@ids::text[]), unnest(@projects::text[]), unnest(@user_ids::uuid[]), unnest(@run_ids::uuid[]),
    unnest(@events::text[]), unnest(@destinations::text[]), unnest(@states::text[]), unnest(@attempts::int[]),
    nullif(unnest(@last_errors::text[]), ''), unnest(@created_at::timestamptz[]), unnest(@records::bytea[])
ON CONFLICT (id) DO UPDATE SET
    state = excluded.state, attempts = excluded.attempts, last_error = excluded.last_error, record = excluded.record;

-- name: PendingDeliveries :many
SELECT record FROM deliveries
WHERE state = 'pending' AND NOT EXISTS (
    SELECT 1 FROM set_aside_trees t JOIN runs ON runs.root_id = t.root_id WHERE runs.id = deliveries.run_id
);

-- name: GivenUpDeliveries :many
SELECT record FROM deliveries WHERE id = ANY (@ids::text[]) AND state IN ('expiry', 'retry-limit');

-- name: DeleteOldDeliveries :execrows
DELETE FROM deliveries WHERE state <> 'pending' AND id = ANY (ARRAY(
    SELECT d.id FROM deliveries d
    WHERE d.state IN ('delivered', 'expiry', 'retry-limit') AND d.created_at < @cutoff LIMIT @most
));

-- name: PiecesSent :one
SELECT coalesce(max(pieces), 0)::int FROM delivery_progress WHERE delivery_id = @delivery_id;

-- name: PutPiecesSent :exec
INSERT INTO delivery_progress AS p (delivery_id, pieces) VALUES (@delivery_id, @pieces)
ON CONFLICT (delivery_id) DO UPDATE SET pieces = greatest(p.pieces, excluded.pieces);
