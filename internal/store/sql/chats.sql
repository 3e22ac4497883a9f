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
INSERT INTO session_chats (session_key, user_id, agent_id, reached_at, record)
SELECT s.key, s.user_id, s.agent_id, now(), @chat::bytea FROM sessions s
WHERE s.key = @session_key AND s.user_id = @user_id
ON CONFLICT (session_key, user_id) DO UPDATE SET reached_at = now(), record = excluded.record;

-- name: ChatOfSession :one
SELECT record FROM session_chats WHERE session_key = @session_key AND user_id = @user_id;

-- name: LastChatOfUser :one
SELECT record FROM session_chats WHERE user_id = @user_id AND agent_id = @agent_id ORDER BY reached_at DESC LIMIT 1;

-- name: SessionReachedFrom :one
SELECT s.record FROM session_chats c JOIN sessions s ON s.key = c.session_key AND s.user_id = c.user_id
WHERE c.record = @chat ORDER BY c.reached_at DESC LIMIT 1;

-- name: BoundRun :one
-- A session has the id of its first run.
SELECT runs.record FROM (
    SELECT s.id, s.key, s.user_id, s.updated_at FROM sessions s
    WHERE s.bound_thread = @thread::text AND s.user_id = @user_id ORDER BY s.id DESC LIMIT 1
) bound JOIN runs ON runs.id = bound.id
WHERE (@idle::interval = '0' OR bound.updated_at > now() - @idle::interval)
    AND NOT EXISTS (SELECT 1 FROM released_threads t WHERE t.session_key = bound.key AND t.user_id = bound.user_id);

-- name: ReleaseThread :exec
INSERT INTO released_threads (session_key, user_id)
SELECT s.key, s.user_id FROM sessions s WHERE s.key = @session_key AND s.user_id = @user_id ON CONFLICT DO NOTHING;

-- A pairing that is not approved lasts an hour.

-- name: IsPaired :one
SELECT EXISTS (SELECT 1 FROM pairings WHERE account = @account AND sender = @sender AND approved);

-- name: IsPairedAsOwner :one
SELECT EXISTS (SELECT 1 FROM pairings WHERE account = @account AND sender = @sender AND owner);

-- name: PairedOwners :many
SELECT account, sender FROM pairings WHERE owner ORDER BY account, sender;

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
UPDATE pairings SET approved = true, owner = @owner
WHERE code = @code AND (approved OR created_at > now() - interval '1 hour')
RETURNING *;

-- name: DeletePairing :one
DELETE FROM pairings WHERE code = @code AND (approved OR created_at > now() - interval '1 hour') RETURNING *;
