-- name: AddUsage :exec
INSERT INTO usage_recent (
    hour, project, user_id, agent_id, model, channel, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cost_usd, estimated_usd, model_calls, unpriced_calls
)
SELECT @hour::timestamptz, unnest(@projects::text[]), unnest(@user_ids::uuid[]), unnest(@agent_ids::text[]),
    unnest(@models::text[]), unnest(@channels::text[]), unnest(@input_tokens::bigint[]),
    unnest(@output_tokens::bigint[]), unnest(@cache_read_tokens::bigint[]), unnest(@cache_write_tokens::bigint[]),
    unnest(@cost_usd::float8[]), unnest(@estimated_usd::float8[]), unnest(@model_calls::int[]),
    unnest(@unpriced_calls::int[]);

-- name: FoldUsage :exec
WITH moved AS (DELETE FROM usage_recent RETURNING *)
INSERT INTO usage_hourly AS u
SELECT hour, project, user_id, agent_id, model, channel, sum(input_tokens), sum(output_tokens), sum(cache_read_tokens),
    sum(cache_write_tokens), sum(cost_usd), sum(estimated_usd), sum(model_calls), sum(unpriced_calls)
FROM moved GROUP BY hour, project, user_id, agent_id, model, channel
ON CONFLICT (hour, project, user_id, agent_id, model, channel) DO UPDATE SET
    input_tokens = u.input_tokens + excluded.input_tokens,
    output_tokens = u.output_tokens + excluded.output_tokens,
    cache_read_tokens = u.cache_read_tokens + excluded.cache_read_tokens,
    cache_write_tokens = u.cache_write_tokens + excluded.cache_write_tokens,
    cost_usd = u.cost_usd + excluded.cost_usd,
    estimated_usd = u.estimated_usd + excluded.estimated_usd,
    model_calls = u.model_calls + excluded.model_calls,
    unpriced_calls = u.unpriced_calls + excluded.unpriced_calls;

-- name: AddDelegatedSpend :exec
INSERT INTO delegated_spend AS d (day, agent_id, cost_usd)
SELECT @day::date, unnest(@agent_ids::text[]), unnest(@cost_usd::float8[])
ON CONFLICT (day, agent_id) DO UPDATE SET cost_usd = d.cost_usd + excluded.cost_usd;

-- name: SpentSince :many
SELECT spend.agent_id, sum(spend.cost_usd)::float8 AS cost_usd FROM (
    SELECT u.agent_id, u.cost_usd FROM usage u WHERE u.hour >= @midnight::timestamptz
    UNION ALL
    SELECT d.agent_id, d.cost_usd FROM delegated_spend d
    WHERE d.day = @day::date
) spend GROUP BY spend.agent_id;

-- name: UsageOfSessions :many
SELECT session_key, sum(input_tokens)::bigint AS input_tokens, sum(output_tokens)::bigint AS output_tokens,
    sum(cache_read_tokens)::bigint AS cache_read_tokens, sum(cache_write_tokens)::bigint AS cache_write_tokens,
    sum(cost_usd)::float8 AS cost_usd, sum(estimated_usd)::float8 AS estimated_usd,
    sum(model_calls)::int AS model_calls, sum(unpriced_calls)::int AS unpriced_calls
FROM runs WHERE session_key = ANY (@keys::text[]) AND coalesce(ended_at, 'infinity') >= @since::timestamptz
GROUP BY session_key;
