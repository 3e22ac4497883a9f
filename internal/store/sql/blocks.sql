-- name: RenewBlock :one
-- It waits for a collection that has the row locked. It says whether the data lies in Postgres.
UPDATE blocks SET stored_at = now(), unused = false WHERE id = @id RETURNING (data IS NOT NULL)::boolean;

-- name: PutBlock :exec
INSERT INTO blocks (id, user_id, size, stored_at, data) VALUES (@id, @user_id, @size, now(), sqlc.narg(data))
ON CONFLICT (id) DO UPDATE SET stored_at = now(), unused = false, data = coalesce(blocks.data, excluded.data);

-- name: ReadBlock :one
SELECT user_id, (data IS NULL)::boolean AS is_in_s3,
    substr(data, sqlc.arg(start)::integer + 1, sqlc.arg(length)::integer)::bytea AS data
FROM blocks WHERE id = @id;

-- name: MarkUnusedBlocks :exec
-- One statement sees each file once, whether it is staged or settled. A block that was put since @before is passed over.
WITH named AS (
    SELECT blocks FROM files UNION SELECT blocks FROM staged_files
), used AS (
    SELECT DISTINCT substr(blocks, generate_series(1, length(blocks), 32), 32) AS id FROM named
), wrong AS (
    SELECT b.id, used.id IS NULL AS unused FROM blocks b LEFT JOIN used ON used.id = b.id
    WHERE b.unused <> (used.id IS NULL)
)
UPDATE blocks SET unused = wrong.unused, stored_at = @now FROM wrong
WHERE blocks.id = wrong.id AND (blocks.unused OR blocks.stored_at < @before);

-- name: DeleteUnusedBlocks :many
DELETE FROM blocks WHERE blocks.id IN (
    SELECT b.id FROM blocks b
    WHERE b.unused AND b.stored_at < CASE WHEN b.data IS NULL THEN @s3_cutoff::timestamptz ELSE @cutoff::timestamptz END
        AND (b.data IS NOT NULL OR @has_s3::boolean)
    LIMIT @most FOR UPDATE SKIP LOCKED
)
RETURNING blocks.id, blocks.user_id, (blocks.data IS NULL)::boolean AS is_in_s3;

-- name: SparseBlocks :many
-- Blocks of small files, of which less than a quarter is still named.
SELECT b.id, b.user_id, array_agg(DISTINCT f.folder_id)::bigint[] AS folder_ids
FROM files f JOIN blocks b ON b.id = f.blocks
WHERE length(f.blocks) = 32 AND b.size > @least_size AND b.stored_at < @before
GROUP BY b.id HAVING sum(f.size) / count(DISTINCT f.folder_id) < b.size / 4
LIMIT @most;

-- name: PiecesOfBlock :many
SELECT DISTINCT block_offset, size FROM files WHERE folder_id = ANY (@folder_ids::bigint[]) AND blocks = @id
ORDER BY block_offset;

-- name: MovePieces :exec
UPDATE files SET blocks = @new_id,
    block_offset = (@new_offsets::integer[])[array_position(@old_offsets::integer[], block_offset)]
WHERE folder_id = ANY (@folder_ids::bigint[]) AND blocks = @old_id AND block_offset = ANY (@old_offsets::integer[]);

-- name: DeleteAbandonedSaves :exec
DELETE FROM saves USING folders WHERE folders.id = saves.folder_id AND saves.version IS NULL
    AND (saves.created_at < @cutoff OR saves.writer <> 0 AND saves.id < folders.last_step_save);

-- name: UnsettledFolders :many
SELECT id FROM folders WHERE settled_version < version;

-- name: ForgetRemovedFiles :exec
-- A copy keeps those that say what it started with.
WITH gone AS (
    DELETE FROM files WHERE (folder_id, path) IN (
        SELECT f.folder_id, f.path FROM files f WHERE f.kind = '' AND f.base_kind = '' AND f.saved_at < @cutoff
        FOR UPDATE SKIP LOCKED
    )
    RETURNING folder_id, version
)
UPDATE folders SET forgotten_version = greatest(forgotten_version, last.version)
FROM (SELECT folder_id, max(version)::bigint AS version FROM gone GROUP BY folder_id) last
WHERE folders.id = last.folder_id;
