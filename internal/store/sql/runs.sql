-- name: PutRuns :exec
INSERT INTO runs (
    version, id, root_id, parent_id, retry_of, user_id, created_at, started_at, ended_at,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, estimated_usd,
    model_calls, unpriced_calls, depth, to_erase, project, session_key, agent_id, runtime, lane, state,
    wait_reason, end_reason, error, model, label, task, record
)
SELECT @version, unnest(@ids::uuid[]), unnest(@root_ids::uuid[]), unnest(@parent_ids::uuid[]),
    unnest(@retries_of::uuid[]), unnest(@user_ids::uuid[]),
    unnest(@created_at::timestamptz[]), unnest(@started_at::timestamptz[]), unnest(@ended_at::timestamptz[]),
    unnest(@input_tokens::bigint[]), unnest(@output_tokens::bigint[]),
    unnest(@cache_read_tokens::bigint[]), unnest(@cache_write_tokens::bigint[]),
    unnest(@cost_usd::float8[]), unnest(@estimated_usd::float8[]),
    unnest(@model_calls::int[]), unnest(@unpriced_calls::int[]), unnest(@depths::int[]), unnest(@to_erase::boolean[]),
    unnest(@projects::text[]), unnest(@session_keys::text[]), unnest(@agent_ids::text[]),
    unnest(@runtimes::text[]), unnest(@lanes::text[]), unnest(@states::text[]),
    nullif(unnest(@wait_reasons::text[]), ''), nullif(unnest(@end_reasons::text[]), ''),
    nullif(unnest(@errors::text[]), ''), nullif(unnest(@models::text[]), ''),
    nullif(unnest(@labels::text[]), ''), nullif(unnest(@tasks::text[]), ''), unnest(@records::bytea[])
ON CONFLICT (id) DO UPDATE SET
    version = excluded.version, started_at = excluded.started_at, ended_at = excluded.ended_at,
    input_tokens = excluded.input_tokens, output_tokens = excluded.output_tokens,
    cache_read_tokens = excluded.cache_read_tokens, cache_write_tokens = excluded.cache_write_tokens,
    cost_usd = excluded.cost_usd, estimated_usd = excluded.estimated_usd,
    model_calls = excluded.model_calls, unpriced_calls = excluded.unpriced_calls,
    state = excluded.state, wait_reason = excluded.wait_reason, end_reason = excluded.end_reason,
    error = excluded.error, model = excluded.model, record = excluded.record;

-- name: Run :one
SELECT record, (SELECT set_aside_at FROM set_aside_trees t WHERE t.root_id = runs.root_id)::timestamptz AS set_aside_at,
    (SELECT again.id FROM runs again WHERE again.retry_of = runs.id LIMIT 1)::uuid AS retried_by
FROM runs WHERE runs.id = @id;

-- name: AppendToEndedRun :exec
UPDATE runs SET record = record || @addition::bytea WHERE id = @id AND ended_at IS NOT NULL AND state <> 'ok';

-- name: RunIDsEndingIn :many
-- Live runs and ended ones are found by an index each.
SELECT live.id FROM runs live WHERE live.ended_at IS NULL AND substring(uuid_send(live.id) FROM 13) = @ending::bytea
UNION ALL
SELECT ended.id FROM runs ended
WHERE ended.ended_at IS NOT NULL AND substring(uuid_send(ended.id) FROM 13) = @ending::bytea;

-- name: LiveRuns :many
SELECT root_id, record FROM runs WHERE ended_at IS NULL AND root_id NOT IN (SELECT t.root_id FROM set_aside_trees t);

-- name: Retries :many
SELECT retry_of, id FROM runs WHERE retry_of = ANY (@run_ids::uuid[]);

-- name: LatestChildren :many
SELECT latest.record FROM unnest(@session_keys::text[]) AS wanted (key), LATERAL (
    SELECT r.record FROM runs r
    WHERE r.session_key = wanted.key AND r.user_id = @user_id
        AND (SELECT p.session_key FROM runs p WHERE p.id = r.parent_id) = @parent_key::text
    ORDER BY r.created_at DESC LIMIT 1
) latest;

-- name: RunsToErase :many
-- A root's reply is kept for a while, for its caller to read.
SELECT r.id, r.record FROM runs r JOIN runs root ON root.id = r.root_id
WHERE r.to_erase AND root.ended_at IS NOT NULL AND r.ended_at IS NOT NULL
    AND (r.parent_id IS NOT NULL OR r.ended_at < @roots_before)
    AND NOT EXISTS (SELECT 1 FROM heartbeats h WHERE h.run_id = r.id)
LIMIT @most;

-- name: EraseRuns :exec
UPDATE runs SET to_erase = false, task = NULL, record = erased.record
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@records::bytea[]) AS record) erased
WHERE runs.id = erased.id;

-- name: DeleteOldTrees :execrows
WITH old AS (
    SELECT o.id FROM runs o WHERE o.id < @below_id AND o.parent_id IS NULL AND o.ended_at < @cutoff LIMIT @most
), children AS (
    DELETE FROM runs WHERE root_id = ANY (ARRAY(SELECT id FROM old)) AND parent_id IS NOT NULL RETURNING runs.id
), all_runs AS (
    SELECT id FROM old UNION ALL SELECT id FROM children
), calls AS (
    DELETE FROM model_calls WHERE run_id = ANY (ARRAY(SELECT id FROM all_runs))
), phases AS (
    DELETE FROM earlier_phases WHERE run_id = ANY (ARRAY(SELECT id FROM all_runs))
), their_waits AS (
    DELETE FROM waits WHERE run_id = ANY (ARRAY(SELECT id FROM all_runs))
)
DELETE FROM runs WHERE runs.id = ANY (ARRAY(SELECT id FROM old));

-- name: AddModelCalls :exec
INSERT INTO model_calls (
    ended_at, run_id, user_id, started_at, first_token_at, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cost_usd, estimated_usd, number, project, agent_id, model, outcome, error,
    cache_saved_usd, cache_miss, keep_alive, unpriced, request
)
SELECT @ended_at, unnest(@run_ids::uuid[]), unnest(@user_ids::uuid[]),
    unnest(@started_at::timestamptz[]), unnest(@first_token_at::timestamptz[]),
    unnest(@input_tokens::bigint[]), unnest(@output_tokens::bigint[]),
    unnest(@cache_read_tokens::bigint[]), unnest(@cache_write_tokens::bigint[]),
    unnest(@cost_usd::float8[]), unnest(@estimated_usd::float8[]), unnest(@numbers::int[]),
    unnest(@projects::text[]), unnest(@agent_ids::text[]), unnest(@models::text[]), unnest(@outcomes::text[]),
    nullif(unnest(@errors::text[]), ''), unnest(@cache_saved_usd::float8[]),
    nullif(unnest(@cache_misses::text[]), ''), unnest(@keep_alives::boolean[]),
    unnest(@unpriced::boolean[]), nullif(unnest(@requests::bytea[]), '');

-- name: ModelCalls :many
SELECT * FROM model_calls WHERE run_id = @run_id AND number > @after ORDER BY number LIMIT @most;

-- name: RequestNearTime :one
-- The last that a run had sent by then, or else its first.
SELECT request FROM model_calls WHERE run_id = @run_id AND request IS NOT NULL
ORDER BY CASE WHEN ended_at <= @at THEN -number ELSE number END LIMIT 1;

-- name: AddEarlierPhases :exec
INSERT INTO earlier_phases (run_id, first, phases) VALUES (@run_id, @first, @phases::bigint[]);

-- name: EarlierPhases :many
SELECT phases FROM earlier_phases WHERE run_id = @run_id AND first >= @from_place AND first < @to_place ORDER BY first;

-- name: AddToolCalls :exec
INSERT INTO tool_calls (ended_at, run_id, user_id, failed, project, agent_id, call_id, tool)
SELECT @ended_at, unnest(@run_ids::uuid[]), unnest(@user_ids::uuid[]), unnest(@failed::boolean[]),
    unnest(@projects::text[]), unnest(@agent_ids::text[]), unnest(@call_ids::text[]), unnest(@tools::text[]);

-- name: DeleteOldToolCalls :execrows
DELETE FROM tool_calls WHERE ctid = ANY (ARRAY(SELECT c.ctid FROM tool_calls c WHERE c.ended_at < @cutoff LIMIT @most));

-- name: PutWaits :exec
INSERT INTO waits (id, run_id, user_id, created_at, expires_at, ended_at, project, reason, state, record)
SELECT unnest(@ids::text[]), unnest(@run_ids::uuid[]), unnest(@user_ids::uuid[]), unnest(@created_at::timestamptz[]),
    unnest(@expires_at::timestamptz[]), unnest(@ended_at::timestamptz[]), unnest(@projects::text[]),
    unnest(@reasons::text[]), unnest(@states::text[]), unnest(@records::bytea[])
ON CONFLICT (id) DO UPDATE SET
    expires_at = excluded.expires_at, ended_at = excluded.ended_at, state = excluded.state, record = excluded.record;

-- name: Wait :one
SELECT run_id, record FROM waits WHERE id = @id;

-- name: WaitIDIsUsed :one
SELECT (EXISTS (SELECT 1 FROM waits WHERE id = @id) OR EXISTS (SELECT 1 FROM receipts WHERE key = @receipt_key))::boolean;

-- name: AddToInbox :exec
INSERT INTO inbox (ticket, run_id, record)
SELECT unnest(@tickets::bigint[]), unnest(@run_ids::uuid[]), unnest(@records::bytea[]);

-- name: RemoveFromInbox :exec
DELETE FROM inbox WHERE ticket = ANY (@tickets::bigint[]);

-- name: Inbox :many
SELECT ticket, run_id, record FROM inbox ORDER BY ticket;

-- name: InboxOfRun :many
SELECT record FROM inbox WHERE run_id = @run_id ORDER BY ticket;
