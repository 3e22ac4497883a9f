-- name: AddUsage :exec
INSERT INTO usage_recent (
    hour, project, user_id, agent_id, model, channel, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cost_usd, estimated_usd, model_calls, unpriced_calls, cache_saved_usd
)
SELECT @hour::timestamptz, unnest(@projects::text[]), unnest(@user_ids::uuid[]), unnest(@agent_ids::text[]),
    unnest(@models::text[]), unnest(@channels::text[]), unnest(@input_tokens::bigint[]),
    unnest(@output_tokens::bigint[]), unnest(@cache_read_tokens::bigint[]), unnest(@cache_write_tokens::bigint[]),
    unnest(@cost_usd::float8[]), unnest(@estimated_usd::float8[]), unnest(@model_calls::int[]),
    unnest(@unpriced_calls::int[]), unnest(@cache_saved_usd::float8[]);

-- name: FoldUsage :exec
WITH moved AS (DELETE FROM usage_recent RETURNING *)
INSERT INTO usage_hourly AS u
SELECT hour, project, user_id, agent_id, model, channel, sum(input_tokens), sum(output_tokens), sum(cache_read_tokens),
    sum(cache_write_tokens), sum(cost_usd), sum(estimated_usd), sum(model_calls), sum(unpriced_calls),
    sum(cache_saved_usd)
FROM moved GROUP BY hour, project, user_id, agent_id, model, channel
ON CONFLICT (hour, project, user_id, agent_id, model, channel) DO UPDATE SET
    input_tokens = u.input_tokens + excluded.input_tokens,
    output_tokens = u.output_tokens + excluded.output_tokens,
    cache_read_tokens = u.cache_read_tokens + excluded.cache_read_tokens,
    cache_write_tokens = u.cache_write_tokens + excluded.cache_write_tokens,
    cost_usd = u.cost_usd + excluded.cost_usd,
    estimated_usd = u.estimated_usd + excluded.estimated_usd,
    model_calls = u.model_calls + excluded.model_calls,
    unpriced_calls = u.unpriced_calls + excluded.unpriced_calls,
    cache_saved_usd = u.cache_saved_usd + excluded.cache_saved_usd;

-- name: AddDailySpend :exec
INSERT INTO daily_spend AS d (day, account, cost_usd)
SELECT @day::date, unnest(@accounts::text[]), unnest(@cost_usd::float8[])
ON CONFLICT (day, account) DO UPDATE SET cost_usd = d.cost_usd + excluded.cost_usd;

-- name: DeleteOldDailySpend :exec
DELETE FROM daily_spend WHERE day < @day;

-- name: SpentSince :many
SELECT spend.account, sum(spend.cost_usd)::float8 AS cost_usd FROM (
    SELECT u.agent_id AS account, u.cost_usd FROM usage u WHERE u.hour >= @midnight::timestamptz
    UNION ALL
    SELECT d.account, d.cost_usd FROM daily_spend d WHERE d.day = @day::date
) spend GROUP BY spend.account;

-- name: UsageOfSessions :many
SELECT session_key, user_id, sum(input_tokens)::bigint AS input_tokens, sum(output_tokens)::bigint AS output_tokens,
    sum(cache_read_tokens)::bigint AS cache_read_tokens, sum(cache_write_tokens)::bigint AS cache_write_tokens,
    sum(cost_usd)::float8 AS cost_usd, sum(estimated_usd)::float8 AS estimated_usd,
    sum(model_calls)::int AS model_calls, sum(unpriced_calls)::int AS unpriced_calls,
    coalesce(sum((SELECT sum(c.cache_saved_usd) FROM model_calls c WHERE c.run_id = runs.id)), 0)::float8 AS cache_saved_usd
FROM runs
WHERE (session_key, user_id) IN (SELECT unnest(@keys::text[]), unnest(@user_ids::uuid[]))
    AND coalesce(ended_at, 'infinity') >= @since::timestamptz
GROUP BY session_key, user_id;

-- name: UsageByAgentAndModel :many
SELECT agent_id, model, sum(input_tokens)::bigint AS input_tokens, sum(output_tokens)::bigint AS output_tokens,
    sum(cache_read_tokens)::bigint AS cache_read_tokens, sum(cache_write_tokens)::bigint AS cache_write_tokens,
    sum(cost_usd)::float8 AS cost_usd, sum(model_calls)::bigint AS model_calls
FROM usage WHERE hour >= @since::timestamptz
GROUP BY agent_id, model;
