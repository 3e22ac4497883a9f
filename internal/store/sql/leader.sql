-- name: AssertEpoch :exec
SELECT assert_epoch(@epoch::bigint);

-- name: EndStuckCommits :exec
-- A leader that froze inside a transaction would hold its lock for ever.
SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_locks
WHERE relation = 'scheduler_leader'::regclass AND mode = 'RowShareLock' AND pid <> pg_backend_pid()
    AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
    AND EXISTS (
        SELECT 1 FROM scheduler_leader l WHERE l.renewed_at < now() - @term::interval OR l.name = @leader_name
    );

-- name: TakeOver :one
UPDATE scheduler_leader SET epoch = epoch + 1, name = @leader_name, renewed_at = now()
WHERE renewed_at < now() - @term::interval OR name = @leader_name
RETURNING epoch;

-- name: RenewTerm :execrows
UPDATE scheduler_leader SET renewed_at = now() WHERE epoch = @epoch;

-- name: Resign :exec
UPDATE scheduler_leader SET renewed_at = '-infinity' WHERE epoch = @epoch;

-- name: SetTreeAside :exec
INSERT INTO set_aside_trees (root_id) VALUES (@root_id) ON CONFLICT DO NOTHING;

-- name: PutGates :exec
INSERT INTO gates (id, record) SELECT unnest(@ids::text[]), unnest(@records::bytea[])
ON CONFLICT (id) DO UPDATE SET record = excluded.record;

-- name: Gates :many
SELECT record FROM gates;

-- name: AddReceipts :exec
INSERT INTO receipts (created_at, key, digest, run_id)
SELECT @created_at, unnest(@keys::text[]), unnest(@digests::bytea[]), unnest(@run_ids::uuid[]);

-- name: Receipts :many
SELECT key, digest, run_id FROM receipts WHERE key = ANY (@keys::text[]);

-- name: DeleteOldReceipts :execrows
DELETE FROM receipts WHERE key = ANY (ARRAY(
    SELECT r.key FROM receipts r
    WHERE r.created_at < @cutoff AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = r.run_id) LIMIT @most
));
