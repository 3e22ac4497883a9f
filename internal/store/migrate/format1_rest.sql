-- Copies what needs no decoding, and drops format 1's tables.
UPDATE scheduler_leader SET epoch = (SELECT epoch + 1 FROM format1_leader);

INSERT INTO tool_calls (run_id, user_id, ended_at, failed, project, agent_id, call_id, tool)
SELECT result.run_id, runs.user_id, result.ended_at, result.failed, runs.project, runs.agent_id, result.call_id, result.tool
FROM (SELECT DISTINCT * FROM format1_tool_results) result JOIN runs ON runs.id = result.run_id
ORDER BY result.ended_at;

-- A session was a job's if it had such a name, and the run that made it had the key of that firing.
UPDATE sessions SET job_id = split_part(sessions.key, ':', 4)
FROM format1_receipts receipt
WHERE receipt.run_id = sessions.id AND receipt.key LIKE 'cron:%' AND sessions.key ~ '^agent:[^:]+:cron:[^:]+:run:\d+$'
    AND lower(receipt.key) = lower(regexp_replace(sessions.key, '^agent:[^:]+:(.*):run:', '\1:'));

INSERT INTO inbox (ticket, run_id, record) SELECT ticket, run_id, body FROM format1_inbox;
-- A caller's key is now looked up within its user.
INSERT INTO receipts (key, digest, run_id, created_at)
SELECT CASE WHEN old.key LIKE 'api:%' AND theirs.id IS NOT NULL THEN concat('user:', theirs.user_id, ':') ELSE '' END
    || old.key, old.digest, old.run_id, old.created_at
FROM format1_receipts old
LEFT JOIN runs theirs ON theirs.id = old.run_id AND theirs.user_id <> '00000000-0000-0000-0000-000000000001';
INSERT INTO delivery_progress (delivery_id, pieces) SELECT delivery_id, pieces FROM format1_chat_progress;
INSERT INTO files_seen (session_key, user_id, path, content)
SELECT s.key, s.user_id, old.path, old.content FROM format1_seen_files old JOIN sessions s ON s.key = old.session_key;
INSERT INTO released_threads (session_key, user_id)
SELECT s.key, s.user_id FROM format1_chat_released old JOIN sessions s ON s.key = old.session_key;
INSERT INTO session_chats (session_key, user_id, agent_id, reached_at, record)
SELECT s.key, s.user_id, old.agent_id, old.reached_at, old.body
FROM format1_chat_sessions old JOIN sessions s ON s.key = old.session_key;
INSERT INTO chat_connections (account, router, renewed_at, bookmark)
SELECT name, '', '-infinity', bookmark FROM format1_chat_accounts;
INSERT INTO pairings (account, sender, name, code, approved, created_at)
SELECT account, sender, name, code, approved, created_at FROM format1_chat_pairings;
INSERT INTO heartbeat_alerts (run_id, agent_id, digest, created_at, record)
SELECT run_id, agent_id, digest, at, body FROM format1_alerts;
INSERT INTO workflow_values (user_id, agent_id, key, value)
SELECT operator.id, agent_id, key, value FROM format1_workflow_state, users operator
WHERE operator.kind = 'operator';

INSERT INTO usage_hourly
SELECT hour, operator.project, operator.id, agent_id, model, channel, sum(input_tokens), sum(output_tokens),
    sum(cache_read_tokens), sum(cache_write_tokens), sum(cost_usd), 0, sum(model_calls), 0
FROM (TABLE format1_usage_hourly UNION ALL TABLE format1_usage_recent) old, users operator
WHERE operator.kind = 'operator' AND (model_calls > 0 OR cost_usd > 0)
GROUP BY hour, operator.project, operator.id, agent_id, model, channel;

-- What was reserved for lost calls counted against daily budgets, and was in no report. It goes on counting.
INSERT INTO daily_spend (day, account, cost_usd)
SELECT (hour AT TIME ZONE 'UTC')::date, agent_id, sum(lost_usd)
FROM (TABLE format1_usage_hourly UNION ALL TABLE format1_usage_recent) old
WHERE lost_usd > 0 GROUP BY 1, 2;

UPDATE users SET stored_bytes = counted.bytes FROM (
    SELECT s.user_id, sum(octet_length(m.record)) AS bytes FROM sessions s JOIN messages m ON m.session_id = s.id
    WHERE s.user_id <> '00000000-0000-0000-0000-000000000001' GROUP BY s.user_id
) counted WHERE users.id = counted.user_id;

DROP TABLE format1_leader, format1_sessions, format1_runs, format1_entries, format1_inbox, format1_receipts,
    format1_deliveries, format1_usage_hourly, format1_usage_recent, format1_seen_files, format1_grants,
    format1_chat_accounts, format1_chat_sessions, format1_chat_pairings, format1_chat_progress, format1_chat_released,
    format1_jobs, format1_heartbeats, format1_firings, format1_alerts, format1_workflow_state;
ANALYZE sessions, runs, messages, receipts, deliveries, tool_calls;
