-- A user is erased in two commits. The scheduler's retires the id, and so fences all later work. The second
-- removes the rows. Conditions that leave out the operator are worded as the partial indexes have them.

-- name: UserID :one
SELECT id FROM users WHERE name = @name AND project = @project AND kind = @kind;

-- name: AddUser :one
-- The update changes nothing, but returns the row of whoever came first.
INSERT INTO users (id, project, kind, name) VALUES (@id, @project, @kind, @name)
ON CONFLICT (name, project, kind) DO UPDATE SET name = excluded.name
RETURNING id;

-- name: UsersCalled :many
-- A name comes first, since its owner may have chosen it to look like another's id.
SELECT id, project, kind, name FROM users
WHERE project = @project AND (id = @id OR name = @name) AND kind NOT IN ('operator', 'retired')
ORDER BY name <> @name, kind;

-- name: ErasedUserCalled :one
SELECT id, project, kind, name FROM erased_users WHERE project = @project AND (id = @id OR name = @name)
ORDER BY erased_at DESC LIMIT 1;

-- name: RetireUser :exec
WITH listed AS (
    INSERT INTO erased_users (id, project, kind, name)
    SELECT u.id, u.project, u.kind, u.name FROM users u WHERE u.id = @id AND u.kind <> 'retired'
), undelivered AS (
    DELETE FROM deliveries WHERE user_id = @id AND user_id <> '00000000-0000-0000-0000-000000000001'
)
UPDATE users SET kind = 'retired', name = users.id::text WHERE users.id = @id;

-- name: UsersErasedSince :many
SELECT id FROM erased_users WHERE erased_at >= @since;

-- name: RetiredUsers :many
SELECT id FROM users WHERE kind = 'retired';

-- name: LockRetiredUser :one
SELECT id FROM users WHERE id = @id AND kind = 'retired' FOR UPDATE;

-- name: DeleteRunsOfUser :exec
WITH gone AS (
    DELETE FROM runs WHERE runs.user_id = @user_id AND runs.user_id <> '00000000-0000-0000-0000-000000000001'
    RETURNING runs.id
), calls AS (
    DELETE FROM model_calls WHERE run_id = ANY (ARRAY(SELECT id FROM gone))
), phases AS (
    DELETE FROM earlier_phases WHERE run_id = ANY (ARRAY(SELECT id FROM gone))
), their_waits AS (
    DELETE FROM waits WHERE run_id = ANY (ARRAY(SELECT id FROM gone))
), unread AS (
    DELETE FROM inbox WHERE run_id IN (SELECT id FROM gone)
), firings AS (
    DELETE FROM job_firings WHERE run_id = ANY (ARRAY(SELECT id FROM gone))
), alerts AS (
    DELETE FROM heartbeat_alerts WHERE run_id = ANY (ARRAY(SELECT id FROM gone))
)
DELETE FROM set_aside_trees WHERE root_id IN (SELECT id FROM gone);

-- name: DeleteSessionsOfUser :exec
WITH gone AS (
    DELETE FROM sessions
    WHERE sessions.user_id = @user_id AND sessions.user_id <> '00000000-0000-0000-0000-000000000001'
    RETURNING sessions.id
), uses AS (
    DELETE FROM blob_uses WHERE blob_uses.user_id = @user_id
)
DELETE FROM messages WHERE session_id = ANY (ARRAY(SELECT id FROM gone));

-- name: DeleteRestOfUser :exec
-- Blobs, grants, jobs, workflows' values, responses, conversations and uploads go with the user's row.
-- Large messages have no owner, so all go: their senders repeat any that is still needed.
WITH calls AS (
    DELETE FROM tool_calls WHERE user_id = @id AND user_id <> '00000000-0000-0000-0000-000000000001'
), firings AS (
    DELETE FROM job_firings WHERE job_id = ANY (ARRAY(SELECT j.id FROM jobs j WHERE j.user_id = @id))
), their_receipts AS (
    DELETE FROM receipts
    WHERE key >= concat('user:', sqlc.arg(id)::uuid, ':') AND key < concat('user:', sqlc.arg(id)::uuid, ';')
), large AS (
    DELETE FROM large_messages
), chosen_names AS (
    UPDATE pairings SET name = '' FROM erased_users e
    WHERE e.id = @id AND e.kind = 'sender'
        AND replace(e.name, ':+', ':') = split_part(pairings.account, ':', 1) || ':' || pairings.sender
)
DELETE FROM users WHERE users.id = @id;

-- What a user stores is added up as it is written. What is removed, and what is shared, is seen only by
-- a count, which is made for those who have changed and seem to be over a limit.

-- name: AddStoredBytes :exec
UPDATE users SET changed_since_count = true,
    stored_bytes = stored_bytes + (@bytes::bigint[])[array_position(@ids::uuid[], id)]
WHERE id = ANY (@ids::uuid[]);

-- name: UsersOverLimit :many
SELECT id, project, changed_since_count FROM users WHERE stored_bytes > @limit_bytes;

-- name: ProjectsOverLimit :many
SELECT project FROM users GROUP BY project HAVING sum(stored_bytes) > @limit_bytes::bigint;

-- name: ChangedUsersOfProjects :many
SELECT id FROM users WHERE project = ANY (@projects::text[]) AND changed_since_count
ORDER BY stored_bytes DESC LIMIT @most;

-- name: CountStoredBytes :exec
-- It applies the difference, since a commit may add to the row meanwhile.
UPDATE users SET changed_since_count = users.stored_bytes <> seen.stored_bytes,
    stored_bytes = users.stored_bytes - seen.stored_bytes + (
        SELECT coalesce(sum(octet_length(m.record)), 0) FROM sessions s JOIN messages m ON m.session_id = s.id
        WHERE s.user_id = @id AND s.user_id <> '00000000-0000-0000-0000-000000000001'
    ) + (
        SELECT coalesce(sum(octet_length(b.data)), 0) FROM blobs b
        WHERE b.user_id = @id AND b.sha256 IN (SELECT u.sha256 FROM blob_uses u WHERE u.user_id = @id)
    ) + (
        SELECT coalesce(sum(octet_length(f.record) + octet_length(f.data)), 0)
        FROM uploads f WHERE f.user_id = @id
    ) + (
        SELECT coalesce(sum(octet_length(c.record)), 0) FROM conversations c WHERE c.user_id = @id
    ) + (
        SELECT coalesce(sum(octet_length(i.record)), 0)
        FROM conversations c JOIN conversation_items i ON i.conversation_id = c.id WHERE c.user_id = @id
    )
FROM (SELECT old.stored_bytes FROM users old WHERE old.id = @id) seen
WHERE users.id = @id;
