-- name: AddKey :one
INSERT INTO keys (
    id, secret_sha256, name, role, project, agents, user_id, daily_usd, user_daily_usd, maker_ids, expires_at
) VALUES (
    @id, @secret_sha256, @name, @role, @project, coalesce(@agents::text[], '{}'), @user_id, @daily_usd,
    @user_daily_usd, coalesce(@maker_ids::text[], '{}'), @expires_at
)
RETURNING created_at;

-- name: CountShortLivedKeys :one
-- The index keys_by_end spares it those that have ended.
SELECT count(*) AS of_project, count(*) FILTER (WHERE user_id = @user_id) AS of_user FROM keys
WHERE least(expires_at, revoked_at) > now() AND revoked_at IS NULL AND project = @project AND user_id IS NOT NULL;

-- name: DeleteKeysThatEndedBefore :exec
DELETE FROM keys WHERE id IN (
    SELECT k.id FROM keys k WHERE least(k.expires_at, k.revoked_at) < @cutoff::timestamptz FOR UPDATE SKIP LOCKED
);

-- name: RevokeKeyAndThoseItMade :execrows
UPDATE keys SET revoked_at = now() WHERE (id = @id OR maker_ids @> ARRAY[@id::text]) AND revoked_at IS NULL;

-- name: LiveKeyIDs :many
SELECT id FROM keys WHERE id = ANY (@ids::text[]) AND revoked_at IS NULL AND coalesce(expires_at > now(), true);

-- name: AddAuditEntry :exec
INSERT INTO audit (actor, action, project, subject, detail) VALUES (@actor, @action, @project, @subject, @detail)
ON CONFLICT DO NOTHING;

-- name: AddPass :execrows
WITH old AS (DELETE FROM console_passes p WHERE p.expires_at < now())
INSERT INTO console_passes (id, expires_at) VALUES (@id, @expires_at) ON CONFLICT DO NOTHING;

-- name: SignOutPass :exec
UPDATE console_passes SET signed_out = true WHERE id = @id;

-- name: LivePassIDs :many
SELECT id FROM console_passes WHERE id = ANY (@ids::text[]) AND NOT signed_out AND expires_at > now();

-- name: VaultKeys :many
SELECT id, opener, wrapped FROM vault_keys ORDER BY id, opener;

-- name: PutVaultKey :exec
INSERT INTO vault_keys (id, opener, wrapped) VALUES (@id, @opener, @wrapped)
ON CONFLICT (id, opener) DO UPDATE SET wrapped = excluded.wrapped;

-- name: DeleteVaultKey :exec
DELETE FROM vault_keys WHERE id = @id AND opener = @opener;
