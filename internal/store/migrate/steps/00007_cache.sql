-- +goose Up
-- What reading from providers' caches has saved, less what writing to them has cost.
ALTER TABLE usage_hourly ADD COLUMN cache_saved_usd float8 NOT NULL DEFAULT 0;
ALTER TABLE usage_recent ADD COLUMN cache_saved_usd float8 NOT NULL DEFAULT 0;
CREATE OR REPLACE VIEW usage AS SELECT * FROM usage_hourly UNION ALL SELECT * FROM usage_recent;

ALTER TABLE model_calls
    ADD COLUMN cache_saved_usd float8 NOT NULL DEFAULT 0,
    -- Why the call did not find its conversation in the cache. NULL if it did, or none was there to find.
    ADD COLUMN cache_miss text,
    -- It only kept a waiting run's prompt cached.
    ADD COLUMN keep_alive boolean NOT NULL DEFAULT false;
CREATE INDEX model_calls_missed ON model_calls (ended_at) WHERE cache_miss IS NOT NULL;
