-- name: PutBlob :exec
INSERT INTO blobs (user_id, sha256, stored_at, data) VALUES (@user_id, @sha256, now(), @data)
ON CONFLICT (user_id, sha256) DO UPDATE SET stored_at = now();

-- name: Blob :one
SELECT data FROM blobs WHERE user_id = @user_id AND sha256 = @sha256;

-- name: AddBlobUses :exec
WITH added AS (
    INSERT INTO blob_uses (session_id, user_id, sha256)
    SELECT unnest(@session_ids::uuid[]), unnest(@user_ids::uuid[]), unnest(@digests::bytea[])
    ON CONFLICT DO NOTHING RETURNING user_id, sha256
)
UPDATE users SET changed_since_count = true, stored_bytes = stored_bytes + (
    SELECT coalesce(sum((SELECT octet_length(data) FROM blobs b WHERE b.user_id = a.user_id AND b.sha256 = a.sha256)), 0)
    FROM added a WHERE a.user_id = users.id
)
WHERE id = ANY (@user_ids::uuid[]) AND kind <> 'operator';

-- name: DeleteUnusedBlobs :execrows
DELETE FROM blobs WHERE blobs.stored_at < @cutoff AND (blobs.user_id, blobs.sha256) IN (
    SELECT b.user_id, b.sha256 FROM blobs b
    WHERE b.stored_at < @cutoff
        AND NOT EXISTS (SELECT 1 FROM blob_uses u WHERE u.user_id = b.user_id AND u.sha256 = b.sha256)
    LIMIT @most
);

-- name: PutLargeMessage :exec
INSERT INTO large_messages (sha256, created_at, data) VALUES (@sha256, now(), @data)
ON CONFLICT (sha256) DO UPDATE SET created_at = now();

-- name: LargeMessage :one
SELECT data FROM large_messages WHERE sha256 = @sha256;

-- name: DeleteOldLargeMessages :exec
DELETE FROM large_messages WHERE created_at < now() - interval '5 minutes';
