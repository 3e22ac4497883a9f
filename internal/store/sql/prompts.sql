-- name: PutPrompts :exec
WITH added AS (
    INSERT INTO prompts (digest, data) SELECT unnest(@new_digests::bytea[]), unnest(@new_data::bytea[]) ORDER BY 1
    ON CONFLICT DO NOTHING
)
INSERT INTO prompt_uses (user_id, digest, used_at) SELECT @user_id, unnest(@digests::bytea[]), now() ORDER BY 2
ON CONFLICT (user_id, digest) DO UPDATE SET used_at = now();

-- name: Prompt :one
SELECT data FROM prompts WHERE digest = @digest;

-- name: DeletePromptsOfUser :exec
WITH gone AS (DELETE FROM prompt_uses WHERE prompt_uses.user_id = @user_id RETURNING digest)
DELETE FROM prompts WHERE prompts.digest = ANY (ARRAY(SELECT digest FROM gone))
    AND NOT EXISTS (SELECT 1 FROM prompt_uses u WHERE u.digest = prompts.digest AND u.user_id <> @user_id);

-- name: DeleteOldPromptUses :execrows
DELETE FROM prompt_uses WHERE prompt_uses.used_at < @cutoff
    AND ctid = ANY (ARRAY(SELECT u.ctid FROM prompt_uses u WHERE u.used_at < @cutoff LIMIT @most));

-- name: DeleteUnusedPrompts :exec
DELETE FROM prompts WHERE NOT EXISTS (SELECT 1 FROM prompt_uses u WHERE u.digest = prompts.digest);
