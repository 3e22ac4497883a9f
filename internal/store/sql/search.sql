-- name: AddToSearchBacklog :exec
INSERT INTO search_backlog (version, run_ids) VALUES (@version, @run_ids::uuid[])
ON CONFLICT (version) DO UPDATE SET run_ids = search_backlog.run_ids || excluded.run_ids;

-- name: SearchBacklog :many
SELECT version, run_ids FROM search_backlog ORDER BY version LIMIT @most;

-- name: RemoveFromSearchBacklog :exec
DELETE FROM search_backlog WHERE version = ANY (@versions::bigint[]);

-- name: AddToSearchIndex :exec
-- A list cannot hold lists of different lengths, so each row's are a stretch of one long list.
INSERT INTO search_index (slot, top_cost, user_id, run_ids, terms)
SELECT added.slot, added.top_cost, added.user_id,
    (@run_ids::uuid[])[added.first_run : added.last_run], (@terms::int[])[added.first_term : added.last_term]
FROM (
    SELECT unnest(@slots::bigint[]) AS slot, unnest(@top_costs::float8[]) AS top_cost,
        unnest(@user_ids::uuid[]) AS user_id, unnest(@first_runs::int[]) AS first_run,
        unnest(@last_runs::int[]) AS last_run, unnest(@first_terms::int[]) AS first_term,
        unnest(@last_terms::int[]) AS last_term
) added;

-- name: RunRecords :many
SELECT record FROM runs WHERE id = ANY (@ids::uuid[]);

-- name: TaskMessages :many
-- The task is the first message from a user at or just after each seq.
SELECT wanted.run_id::uuid AS run_id, found.record FROM (
    SELECT unnest(@run_ids::uuid[]) AS run_id, unnest(@keys::text[]) AS key, unnest(@user_ids::uuid[]) AS user_id,
        unnest(@seqs::int[]) AS seq
) wanted, LATERAL (
    SELECT m.record FROM messages m
    WHERE m.session_id = (SELECT s.id FROM sessions s WHERE s.key = wanted.key AND s.user_id = wanted.user_id)
        AND m.seq BETWEEN wanted.seq AND wanted.seq + 8 AND m.run_id = wanted.run_id AND m.role = 'user'
    ORDER BY m.seq LIMIT 1
) found;

-- name: DeleteOldSearchRows :execrows
DELETE FROM search_index WHERE ctid = ANY (ARRAY(
    SELECT old.ctid FROM search_index old
    WHERE old.slot < @below_slot AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = ANY (old.run_ids))
    LIMIT @most
));
