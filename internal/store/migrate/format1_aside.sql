-- Moves format 1's tables out of the way, as format1_NAME. Their indexes go, as their names are needed again.
-- The lock waits for an old process's commit. Each of its later writes names a table or a column that is gone.
LOCK TABLE leader, sessions, runs IN ACCESS EXCLUSIVE MODE;
DROP VIEW usage;
DROP FUNCTION assert_leader;
DROP TABLE migrations, payloads, cooldowns, listeners;
DO $$
DECLARE
    old  text;
    part record;
BEGIN
    FOREACH old IN ARRAY ARRAY[
        'seen_files', 'chat_sessions', 'chat_progress', 'chat_released', 'leader', 'sessions', 'runs', 'entries',
        'inbox', 'receipts', 'deliveries', 'usage_hourly', 'usage_recent', 'grants', 'chat_accounts', 'chat_pairings',
        'jobs', 'heartbeats', 'firings', 'alerts', 'workflow_state'
    ] LOOP
        FOR part IN SELECT conname FROM pg_constraint WHERE conrelid = old::regclass AND contype IN ('p', 'u', 'f') LOOP
            EXECUTE format('ALTER TABLE %I DROP CONSTRAINT %I', old, part.conname);
        END LOOP;
        FOR part IN SELECT indexrelid::regclass AS name FROM pg_index WHERE indrelid = old::regclass LOOP
            EXECUTE format('DROP INDEX %s', part.name);
        END LOOP;
        EXECUTE format('ALTER TABLE %I RENAME TO %I', old, 'format1_' || old);
    END LOOP;
END $$;

-- A fork holds copies of its parent's messages, so a result can be met more than once.
CREATE TEMPORARY TABLE format1_tool_results (run_id uuid, ended_at timestamptz, failed boolean, call_id text, tool text)
    ON COMMIT DROP;
