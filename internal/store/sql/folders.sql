-- name: Folder :one
SELECT * FROM folders WHERE user_id = @user_id AND name = @name;

-- name: AddFolder :exec
INSERT INTO folders (user_id, name) VALUES (@user_id, @name) ON CONFLICT DO NOTHING;

-- name: DeleteFolder :exec
DELETE FROM folders WHERE user_id = @user_id AND name = @name;

-- name: FolderBytesOfUser :one
SELECT coalesce(sum(bytes), 0)::bigint FROM folders WHERE user_id = @user_id;

-- name: CopyFolder :exec
WITH made AS (
    INSERT INTO folders (user_id, name, version, settled_version, bytes) VALUES (@user_id, @name, 1, 1, @bytes)
    ON CONFLICT DO NOTHING RETURNING id
)
INSERT INTO files (
    folder_id, path, depth, kind, mode, size, modified_ns, target, sha256, blocks, block_offset,
    version, writer, saved_at, base_kind, base_mode, base_target, base_sha256
)
SELECT made.id, path, depth, kind, mode, size, modified_ns, target, sha256, blocks, block_offset,
    1, 0, now(), kind, mode, target, sha256
FROM made, files f WHERE f.folder_id = @source_id AND kind <> '';

-- name: StageSave :one
WITH save AS (
    INSERT INTO saves (folder_id, writer) VALUES (@folder_id, @writer) RETURNING id
), staged AS (
    INSERT INTO staged_files (save_id, path, depth, kind, mode, size, modified_ns, target, sha256, blocks, block_offset)
    SELECT save.id, unnest(@paths::bytea[]), unnest(@depths::integer[]), unnest(@kinds::text[]),
        unnest(@modes::integer[]), unnest(@sizes::bigint[]), unnest(@modified_ns::bigint[]), unnest(@targets::bytea[]),
        unnest(@digests::bytea[]), unnest(@blocks::bytea[]), unnest(@block_offsets::integer[])
    FROM save
)
SELECT id FROM save;

-- name: CommitStepSave :exec
-- It costs the same for any size of save. A worker that hears nothing of a save puts its
-- paths in the next one too, so a save that has been overtaken has nothing left to do.
WITH raised AS (
    UPDATE folders SET version = folders.version + 1, last_step_save = s.id, last_step_writer = s.writer
    FROM saves s WHERE s.id = @id AND folders.id = s.folder_id AND folders.last_step_save < s.id
    RETURNING folders.version
)
UPDATE saves SET version = raised.version FROM raised WHERE saves.id = @id;

-- name: CommitSave :exec
WITH raised AS (
    UPDATE folders SET version = folders.version + 1
    FROM saves s WHERE s.id = @id AND folders.id = s.folder_id
    RETURNING folders.version
)
UPDATE saves SET version = raised.version FROM raised WHERE saves.id = @id;

-- name: SettleFolder :exec
-- Moves the committed saves into files. The folder's row is locked last, since the scheduler's commits need it too.
WITH due AS (
    DELETE FROM saves WHERE saves.folder_id = @folder_id AND saves.version IS NOT NULL
    RETURNING saves.id, saves.version, saves.writer
), latest AS (
    SELECT DISTINCT ON (s.path) s.*, due.version, due.writer,
        CASE WHEN s.kind = '' THEN 0 ELSE greatest(s.size, @least_bytes::bigint) END - coalesce((
            SELECT greatest(f.size, @least_bytes::bigint) FROM files f
            WHERE f.folder_id = @folder_id AND f.path = s.path AND f.kind <> ''
        ), 0) AS growth
    FROM due JOIN staged_files s ON s.save_id = due.id
    WHERE s.save_id = ANY (ARRAY(SELECT id FROM due))
    ORDER BY s.path, due.version DESC
), put AS (
    INSERT INTO files (
        folder_id, path, depth, kind, mode, size, modified_ns, target, sha256, blocks, block_offset,
        version, writer, saved_at
    )
    SELECT @folder_id, path, depth, kind, mode, size, modified_ns, target, sha256, blocks, block_offset,
        version, writer, now()
    FROM latest
    ON CONFLICT (folder_id, path) DO UPDATE SET kind = excluded.kind, mode = excluded.mode, size = excluded.size,
        modified_ns = excluded.modified_ns, target = excluded.target, sha256 = excluded.sha256,
        blocks = excluded.blocks, block_offset = excluded.block_offset, version = excluded.version,
        writer = excluded.writer, saved_at = excluded.saved_at
    RETURNING 1
)
UPDATE folders SET settled_version = (SELECT max(version) FROM due),
    bytes = bytes + (SELECT coalesce(sum(growth), 0) FROM latest)
WHERE folders.id = @folder_id AND EXISTS (SELECT FROM due) AND (SELECT count(*) FROM put) >= 0;

-- name: FilesAt :many
SELECT * FROM files WHERE folder_id = @folder_id AND path = ANY (@paths::bytea[]) AND kind <> '';

-- name: FilesBetween :many
SELECT * FROM files
WHERE folder_id = @folder_id AND path > @after AND path < @before AND depth <= @max_depth AND kind <> ''
ORDER BY path LIMIT @most;

-- name: FilesChangedSince :many
SELECT * FROM files WHERE folder_id = @folder_id AND version > @version AND writer <> @other_than_writer;

-- name: FilesChangedUnder :many
-- The start of each path is compared in lower case.
SELECT * FROM files WHERE folder_id = @folder_id AND version > @version AND writer <> @other_than_writer
    AND lower(split_part(encode(path, 'escape'), '/', 1)) = ANY (@top_names::text[]);

-- name: ShippedFiles :many
SELECT path, sha256 FROM shipped_files WHERE folder_id = @folder_id;

-- name: PutShippedFiles :exec
WITH gone AS (
    DELETE FROM shipped_files s WHERE s.folder_id = @folder_id AND s.path = ANY (@removed::bytea[])
)
INSERT INTO shipped_files (folder_id, path, sha256)
SELECT @folder_id, unnest(@paths::bytea[]), unnest(@digests::bytea[])
ON CONFLICT (folder_id, path) DO UPDATE SET sha256 = excluded.sha256;

-- name: IsImported :one
SELECT EXISTS (SELECT FROM imports WHERE name = @name);

-- name: AddImport :exec
INSERT INTO imports (name) VALUES (@name);
