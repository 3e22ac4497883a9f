-- name: AddGrant :exec
INSERT INTO grants (id, project, user_id, agent_id, command, digest, record)
VALUES (@id, @project, @user_id, @agent_id, @command, @digest, @record)
ON CONFLICT DO NOTHING;

-- name: IsGranted :one
SELECT EXISTS (SELECT 1 FROM grants WHERE id = @id AND digest = @digest AND user_id = @user_id);

-- name: DeleteGrant :one
DELETE FROM grants WHERE id = @id RETURNING record;

-- name: WorkflowValue :one
SELECT value FROM workflow_values WHERE user_id = @user_id AND agent_id = @agent_id AND key = @key;

-- name: PutWorkflowValue :exec
INSERT INTO workflow_values (user_id, agent_id, key, value) VALUES (@user_id, @agent_id, @key, @value)
ON CONFLICT (user_id, agent_id, key) DO UPDATE SET value = excluded.value;

-- name: RenewListeningPorts :exec
INSERT INTO listening_ports (port, renewed_at) SELECT DISTINCT unnest(@ports::int[]), now() ORDER BY 1
ON CONFLICT (port) DO UPDATE SET renewed_at = now();

-- name: ListeningPorts :many
SELECT port FROM listening_ports WHERE renewed_at > now() - @life::interval ORDER BY port;

-- name: PutCatalog :one
INSERT INTO catalog (version, refreshed_at, listing) VALUES (1, now(), @listing)
ON CONFLICT (only_row) DO UPDATE SET
    version = catalog.version + 1, refreshed_at = excluded.refreshed_at, listing = excluded.listing
RETURNING refreshed_at;

-- name: CatalogUnless :one
SELECT version, refreshed_at, listing FROM catalog WHERE version <> @version;

-- name: Lock :exec
-- It lasts until the transaction ends, so a pooler does not lose it.
SELECT pg_advisory_xact_lock(hashtextextended(@name::text, 0));

-- name: LimitLockWait :exec
SELECT set_config('lock_timeout', @timeout::text, true);

-- name: UserExists :one
SELECT EXISTS (SELECT 1 FROM users WHERE id = @id AND kind <> 'retired');
