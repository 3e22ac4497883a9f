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

-- name: RewindPiecesSent :exec
UPDATE delivery_progress SET pieces = least(pieces, @pieces::int) WHERE delivery_id = @delivery_id;

-- name: LockDelivery :one
SELECT record FROM deliveries WHERE id = @id FOR UPDATE;

-- name: FailDelivery :exec
UPDATE deliveries SET state = 'retry-limit', last_error = @last_error::text, record = @record WHERE id = @id;

-- name: PutChatFile :exec
INSERT INTO chat_files (user_id, run_id, path_sha256, text_sha256, kept_at, sha256, fault)
VALUES (@user_id, @run_id, @path_sha256, @text_sha256, now(), @sha256, @fault)
ON CONFLICT (user_id, run_id, path_sha256, text_sha256) DO UPDATE SET
    kept_at = now(), sha256 = excluded.sha256, fault = excluded.fault;

-- name: ChatFile :one
-- A text can be trimmed on its way, as a heartbeat's is. The run's latest file of that name then stands in.
SELECT f.fault, b.data FROM chat_files f LEFT JOIN blobs b ON b.user_id = f.user_id AND b.sha256 = f.sha256
WHERE f.user_id = @user_id AND f.run_id = @run_id AND f.path_sha256 = @path_sha256
ORDER BY f.text_sha256 = @text_sha256 DESC, f.kept_at DESC LIMIT 1;

-- name: DeleteOldChatFiles :exec
-- Their blobs go after the same time.
DELETE FROM chat_files WHERE kept_at < now() - interval '7 days';
