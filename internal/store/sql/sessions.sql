-- A session's row is not rewritten for each message, so its length comes from its transcript.

-- name: PutSessions :exec
INSERT INTO sessions (key, id, project, user_id, agent_id, listing, parent_key, job_id, bound_thread, updated_at, record)
SELECT unnest(@keys::text[]), unnest(@ids::uuid[]), unnest(@projects::text[]), unnest(@user_ids::uuid[]),
    unnest(@agent_ids::text[]), unnest(@listings::text[]), nullif(unnest(@parent_keys::text[]), ''),
    nullif(unnest(@job_ids::text[]), ''), nullif(unnest(@bound_threads::text[]), ''),
    unnest(@updated_at::timestamptz[]), unnest(@records::bytea[])
ON CONFLICT (key, user_id) DO UPDATE SET
    listing = excluded.listing, updated_at = excluded.updated_at, record = excluded.record;

-- name: Sessions :many
-- OFFSET keeps it one lookup for each name, whatever the planner guesses.
SELECT s.record, s.listing, (SELECT coalesce(max(seq) + 1, 0) FROM messages WHERE session_id = s.id)::int AS length
FROM (SELECT unnest(@keys::text[]) AS key, unnest(@user_ids::uuid[]) AS user_id) wanted, LATERAL (
    SELECT found.id, found.record, found.listing FROM sessions found
    WHERE found.key = wanted.key AND found.user_id = wanted.user_id OFFSET 0
) s;

-- name: UsersOfSessionKey :many
SELECT user_id FROM sessions WHERE key = @key AND (@project::text = '' OR project = @project::text) LIMIT 2;

-- name: KeysOfSessionsSpawnedBy :many
SELECT s.key FROM sessions s
WHERE s.user_id = @user_id AND s.parent_key = ANY (@keys::text[]) AND s.key = ANY (ARRAY(
    SELECT child.session_key FROM runs parent JOIN runs child ON child.root_id = parent.root_id
    WHERE parent.session_key = ANY (@keys::text[]) AND parent.user_id = @user_id AND child.parent_id = parent.id
))
ORDER BY s.updated_at DESC LIMIT @most;

-- name: KeysOfRecentSessions :many
SELECT key FROM sessions WHERE user_id = @user_id AND listing = @listing AND agent_id = ANY (@agent_ids::text[])
ORDER BY updated_at DESC LIMIT @most;

-- name: IdleSessions :many
SELECT key, user_id FROM sessions s
WHERE listing = ANY (@listings::text[]) AND updated_at < @cutoff AND NOT EXISTS (
    SELECT 1 FROM runs r
    WHERE r.session_key = s.key AND r.user_id = s.user_id AND coalesce(r.ended_at, 'infinity') >= @cutoff
)
LIMIT @most;

-- name: IdleJobSessions :many
SELECT key, user_id FROM sessions s
WHERE job_id IS NOT NULL AND updated_at < @cutoff
    AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.session_key = s.key AND r.user_id = s.user_id AND r.ended_at IS NULL)
LIMIT @most;

-- name: ArchiveSessions :execrows
UPDATE sessions SET listing = 'archived' WHERE ctid = ANY (ARRAY(
    SELECT s.ctid FROM (SELECT unnest(@keys::text[]) AS key, unnest(@user_ids::uuid[]) AS user_id) wanted, LATERAL (
        SELECT idle.ctid FROM sessions idle
        WHERE idle.key = wanted.key AND idle.user_id = wanted.user_id
            AND idle.listing = 'child' AND idle.updated_at < @cutoff
        FOR UPDATE SKIP LOCKED
    ) s
));

-- name: DeleteSession :exec
WITH gone AS (
    DELETE FROM sessions WHERE sessions.key = @key AND sessions.user_id = @user_id RETURNING sessions.id
), uses AS (
    DELETE FROM blob_uses WHERE session_id = ANY (ARRAY(SELECT id FROM gone))
)
DELETE FROM messages WHERE session_id = ANY (ARRAY(SELECT id FROM gone));

-- name: AddMessages :exec
INSERT INTO messages (version, created_at, session_id, run_id, seq, role, record)
SELECT @version, @created_at, unnest(@session_ids::uuid[]), unnest(@run_ids::uuid[]), unnest(@seqs::int[]),
    unnest(@roles::text[]), unnest(@records::bytea[]);

-- name: RewindMessages :exec
DELETE FROM messages WHERE session_id = @session_id AND seq >= @from_seq;

-- name: ForkMessages :exec
WITH uses AS (
    INSERT INTO blob_uses (session_id, user_id, sha256)
    SELECT @to_session, u.user_id, u.sha256 FROM blob_uses u WHERE u.session_id = @from_session
    ON CONFLICT DO NOTHING
), counted AS (
    UPDATE users SET changed_since_count = true, stored_bytes = stored_bytes + (
        SELECT coalesce(sum(octet_length(c.record)), 0) FROM messages c
        WHERE c.session_id = @from_session AND c.seq >= @from_seq AND c.seq < @to_seq
    )
    WHERE users.id = @user_id AND users.kind <> 'operator'
)
INSERT INTO messages (session_id, run_id, version, created_at, seq, role, record)
SELECT @to_session, m.run_id, m.version, m.created_at, m.seq, m.role, m.record FROM messages m
WHERE m.session_id = @from_session AND m.seq >= @from_seq AND m.seq < @to_seq;

-- name: Messages :many
SELECT record FROM messages WHERE session_id = @session_id AND seq >= @from_seq AND seq < @to_seq ORDER BY seq;

-- name: MessagesOfRun :many
SELECT record FROM messages WHERE session_id = @session_id AND seq >= @from_seq AND run_id = @run_id ORDER BY seq;

-- name: LastMessages :many
SELECT s.key, last.record FROM sessions s,
    LATERAL (SELECT m.record FROM messages m WHERE m.session_id = s.id ORDER BY m.seq DESC LIMIT 1) last
WHERE s.key = ANY (@keys::text[]) AND s.user_id = @user_id;

-- name: FirstMessages :many
SELECT session_id, record FROM messages
WHERE session_id = ANY (@session_ids::uuid[]) AND seq = 0 AND octet_length(record) <= @most_bytes::int;

-- name: NewMessages :many
-- Each session is read from its own seq on. OFFSET keeps that one lookup for each, whatever the planner guesses.
-- Only the first messages come with their records, up to first_bytes in all.
SELECT found.session_id, found.seq, octet_length(found.record)::int AS size,
    (CASE WHEN sum(octet_length(found.record)) OVER (ORDER BY found.version, found.session_id, found.seq)
        <= @first_bytes::bigint THEN found.record END)::bytea AS record
FROM (
    SELECT unnest(@keys::text[]) AS key, unnest(@user_ids::uuid[]) AS user_id, unnest(@from_seqs::int[]) AS seq
) wanted, LATERAL (
    SELECT m.record, m.version, m.session_id, m.seq FROM messages m
    WHERE m.session_id = (SELECT s.id FROM sessions s WHERE s.key = wanted.key AND s.user_id = wanted.user_id)
        AND m.seq >= wanted.seq AND m.version > @after_version AND m.version <= @up_to_version
        AND m.run_id = ANY (@run_ids::uuid[])
    OFFSET 0
) found
ORDER BY found.version, found.session_id, found.seq;

-- name: MessagesAt :many
-- The version keeps out a later message that has the seq of one which was taken back.
SELECT found.record
FROM (SELECT unnest(@session_ids::uuid[]) AS session_id, unnest(@seqs::int[]) AS seq) wanted, LATERAL (
    SELECT m.record, m.version, m.session_id, m.seq FROM messages m
    WHERE m.session_id = wanted.session_id AND m.seq = wanted.seq AND m.version <= @up_to_version
    OFFSET 0
) found
ORDER BY found.version, found.session_id, found.seq;

-- name: PutFileSeen :exec
INSERT INTO files_seen (session_key, user_id, path, content) VALUES (@session_key, @user_id, @path, @content)
ON CONFLICT (session_key, user_id, path) DO UPDATE SET content = excluded.content;

-- name: FileSeen :one
SELECT content FROM files_seen WHERE session_key = @session_key AND user_id = @user_id AND path = @path;
