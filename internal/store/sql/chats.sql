-- name: ClaimConnection :execrows
INSERT INTO chat_connections AS c (account, router, renewed_at) VALUES (@account, @router, now())
ON CONFLICT (account) DO UPDATE SET
    router = excluded.router, renewed_at = now(), bot = CASE WHEN c.router = excluded.router THEN c.bot ELSE '' END
WHERE c.router = excluded.router OR c.renewed_at < now() - @term::interval;

-- name: ReleaseConnection :execrows
UPDATE chat_connections SET router = '', renewed_at = '-infinity' WHERE account = @account AND router = @router;

-- name: ReportConnection :execrows
UPDATE chat_connections SET bot = @bot, fault = @fault WHERE account = @account AND router = @router;

-- name: PutBookmark :execrows
UPDATE chat_connections SET bookmark = @bookmark WHERE account = @account AND router = @router;

-- name: Bookmark :one
SELECT bookmark FROM chat_connections WHERE account = @account;

-- name: ClaimedConnections :many
SELECT account, router, bot, fault FROM chat_connections WHERE renewed_at >= now() - @term::interval;

-- name: PutSessionChat :exec
INSERT INTO session_chats (session_key, agent_id, reached_at, record)
SELECT key, agent_id, now(), @chat::bytea FROM sessions WHERE key = @session_key
ON CONFLICT (session_key) DO UPDATE SET reached_at = now(), record = excluded.record;

-- name: ChatOfSession :one
SELECT record FROM session_chats WHERE session_key = @session_key;

-- name: LastChatOfAgent :one
SELECT record FROM session_chats WHERE agent_id = @agent_id ORDER BY reached_at DESC LIMIT 1;

-- name: SessionReachedFrom :one
SELECT session_key FROM session_chats WHERE record = @chat ORDER BY reached_at DESC LIMIT 1;

-- name: BoundRun :one
-- A session has the id of its first run.
SELECT runs.record FROM (
    SELECT s.id, s.key, s.updated_at FROM sessions s WHERE s.bound_thread = @thread::text ORDER BY s.id DESC LIMIT 1
) bound JOIN runs ON runs.id = bound.id
WHERE (@idle::interval = '0' OR bound.updated_at > now() - @idle::interval)
    AND NOT EXISTS (SELECT 1 FROM released_threads WHERE session_key = bound.key);

-- name: ReleaseThread :exec
INSERT INTO released_threads (session_key) SELECT key FROM sessions WHERE key = @session_key ON CONFLICT DO NOTHING;

-- A pairing that is not approved lasts an hour.

-- name: IsPaired :one
SELECT EXISTS (SELECT 1 FROM pairings WHERE account = @account AND sender = @sender AND approved);

-- name: DeleteLapsedPairings :exec
DELETE FROM pairings WHERE account = @account AND NOT approved AND created_at <= now() - interval '1 hour';

-- name: AddPairing :exec
INSERT INTO pairings (account, sender, name, code) SELECT @account::text, @sender::text, @name::text, @code::text
WHERE (SELECT count(*) FROM pairings p WHERE p.account = @account::text AND NOT p.approved) < @most::int
ON CONFLICT DO NOTHING;

-- name: PairingCode :one
SELECT code FROM pairings WHERE account = @account AND sender = @sender;

-- name: Pairings :many
SELECT * FROM pairings WHERE code > @after_code AND (approved OR created_at > now() - interval '1 hour')
ORDER BY code LIMIT @most;

-- name: ApprovePairing :one
UPDATE pairings SET approved = true WHERE code = @code AND (approved OR created_at > now() - interval '1 hour')
RETURNING *;

-- name: DeletePairing :one
DELETE FROM pairings WHERE code = @code AND (approved OR created_at > now() - interval '1 hour') RETURNING *;
