-- name: AddResponse :execrows
INSERT INTO responses (
    id, user_id, run_id, follows, conversation_id, created_at, revision, project, agent_id, router, idempotency_key,
    fingerprint, record
) VALUES (
    @id, @user_id, @run_id, @follows, @conversation_id, @created_at, 0, @project, @agent_id, @router,
    nullif(@idempotency_key::text, ''), @fingerprint, @record
) ON CONFLICT DO NOTHING;

-- name: UpdateResponse :execrows
UPDATE responses SET revision = revision + 1, call_ids = @call_ids, record = @record
WHERE id = @id AND revision = @read_revision;

-- name: DeleteUnstartedResponse :exec
DELETE FROM responses WHERE responses.id = @id AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = responses.run_id);

-- name: MarkResponseDelivered :exec
UPDATE responses SET delivered = true WHERE id = @id AND NOT delivered;

-- name: TakeUpResponse :one
UPDATE responses SET router = @router WHERE id = @id AND router = @earlier_router AND NOT delivered RETURNING record;

-- name: Response :one
SELECT record FROM responses WHERE id = @id;

-- name: ResponseWithKey :one
SELECT record FROM responses WHERE user_id = @user_id AND idempotency_key = @idempotency_key::text;

-- name: ResponseAfter :one
SELECT record FROM responses WHERE follows = @id;

-- name: ResponseWithCall :one
SELECT r.record FROM waits w JOIN runs ON runs.id = w.run_id JOIN responses r ON r.run_id = runs.root_id
WHERE w.id = @call_id::text AND r.user_id = @user_id AND @call_id::text = ANY (r.call_ids) ORDER BY r.id DESC LIMIT 1;

-- name: LastResponseOfConversation :one
SELECT record FROM responses WHERE conversation_id = @conversation_id ORDER BY id DESC LIMIT 1;

-- name: LiveResponsesOfSession :many
SELECT r.router, r.record FROM runs, LATERAL (
    SELECT last.router, last.record FROM responses last WHERE last.run_id = runs.id ORDER BY last.id DESC LIMIT 1
) r
WHERE runs.session_key = @session_key AND runs.user_id = @user_id AND runs.ended_at IS NULL;

-- name: ResponsesToRequest :many
-- A response whose run is not there yet counts from when it was made.
SELECT latest.id, latest.router FROM (
    SELECT r.id, r.router, r.run_id, r.created_at FROM responses r
    WHERE r.user_id = @user_id AND r.fingerprint = @fingerprint AND r.delivered = @delivered
    ORDER BY r.id DESC LIMIT @most
) latest
WHERE coalesce(
    (SELECT coalesce(runs.ended_at, 'infinity') FROM runs WHERE runs.id = latest.run_id), latest.created_at
) >= @since::timestamptz
ORDER BY latest.id DESC;

-- name: ChildrenCounts :one
SELECT count(*) FILTER (WHERE parent_id IS NOT NULL) AS live, count(*) FILTER (WHERE state <> 'waiting') AS working
FROM runs WHERE root_id = @root_id AND ended_at IS NULL;

-- name: ChildrenEvents :many
SELECT event.at::timestamptz AS at, event.state::text AS state, coalesce(label, task, agent_id)::text AS name
FROM runs, LATERAL (VALUES (runs.created_at, ''), (runs.ended_at, runs.state)) event (at, state)
WHERE root_id = @root_id AND parent_id IS NOT NULL AND event.at > @since::timestamptz
ORDER BY event.at, runs.id, event.state LIMIT @most;

-- name: DeleteOldResponses :execrows
DELETE FROM responses WHERE id = ANY (ARRAY(
    SELECT r.id FROM responses r
    WHERE r.created_at < @cutoff AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = r.run_id) LIMIT @most
));

-- name: AddConversation :exec
INSERT INTO conversations (id, user_id, project, agent_id, record) VALUES (@id, @user_id, @project, @agent_id, @record);

-- name: Conversation :one
SELECT record FROM conversations WHERE id = @id;

-- name: LockConversation :one
UPDATE conversations SET updated_at = now() WHERE id = @id RETURNING record;

-- name: UpdateConversation :exec
UPDATE conversations SET user_id = @user_id, record = @record WHERE id = @id;

-- name: DeleteConversation :exec
DELETE FROM conversations WHERE id = @id;

-- name: AddConversationItems :exec
INSERT INTO conversation_items (conversation_id, id, record)
SELECT @conversation_id, unnest(@ids::text[]), unnest(@records::bytea[]) ON CONFLICT DO NOTHING;

-- name: ConversationItem :one
SELECT record FROM conversation_items WHERE conversation_id = @conversation_id AND id = @id;

-- name: ConversationWithItem :one
SELECT c.id FROM conversation_items i JOIN conversations c ON c.id = i.conversation_id
WHERE i.id = @id AND c.user_id = @user_id LIMIT 1;

-- name: DeleteConversationItem :execrows
DELETE FROM conversation_items WHERE conversation_id = @conversation_id AND id = @id;

-- name: DeleteOldConversations :execrows
DELETE FROM conversations WHERE id = ANY (ARRAY(
    SELECT c.id FROM conversations c WHERE c.updated_at < @cutoff LIMIT @most
));

-- name: AddUpload :exec
INSERT INTO uploads (id, user_id, project, agent_id, purpose, record, data)
VALUES (@id, @user_id, @project, @agent_id, @purpose, @record, @data);

-- name: Upload :one
SELECT record FROM uploads WHERE id = @id;

-- name: UploadData :one
SELECT data FROM uploads WHERE id = @id;

-- name: DeleteUpload :exec
DELETE FROM uploads WHERE id = @id;

-- name: DeleteOldUploads :execrows
DELETE FROM uploads WHERE id = ANY (ARRAY(SELECT u.id FROM uploads u WHERE u.created_at < @cutoff LIMIT @most));

-- name: StoredBytesOfTenants :one
SELECT coalesce(sum(stored_bytes) FILTER (WHERE id = @user_id), 0)::bigint AS of_user,
    coalesce(sum(stored_bytes), 0)::bigint AS of_project
FROM users WHERE project = @project;
