-- name: AddTalk :exec
INSERT INTO chat_talk (user_id, conversation, message_key, heard_at, said)
VALUES (@user_id, @conversation, @message_key, now(), @said) ON CONFLICT DO NOTHING;

-- name: TrimTalk :exec
DELETE FROM chat_talk t WHERE t.user_id = @user_id AND t.conversation = @conversation AND t.message_key IN (
    SELECT o.message_key FROM chat_talk o WHERE o.user_id = @user_id AND o.conversation = @conversation
    ORDER BY o.heard_at DESC OFFSET @kept
);

-- name: TakeTalk :many
WITH taken AS (
    UPDATE chat_talk t SET taken_by = @taker::text
    WHERE t.user_id = @user_id AND t.conversation = @conversation AND (t.taken_by IS NULL OR t.taken_by = @taker::text)
    RETURNING t.heard_at, t.said
)
SELECT said FROM taken ORDER BY heard_at;

-- name: ReturnTalk :exec
UPDATE chat_talk SET taken_by = NULL
WHERE user_id = @user_id AND conversation = @conversation AND taken_by = @taker::text;

-- name: DeleteOldTalk :exec
DELETE FROM chat_talk WHERE heard_at < now() - interval '1 day';
