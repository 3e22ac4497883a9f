-- What is known of each model and key, and of each provider's configured limits.
CREATE TABLE gates (
    id   text COLLATE "C" PRIMARY KEY,
    body bytea NOT NULL
);
DROP TABLE cooldowns;

-- estimated_usd is the part of cost_usd that no provider has reported, or whose price is assumed.
ALTER TABLE runs
    ADD estimated_usd float8 NOT NULL DEFAULT 0,
    ADD unpriced_calls integer NOT NULL DEFAULT 0;
DROP VIEW usage;
ALTER TABLE usage_hourly
    ADD estimated_usd float8 NOT NULL DEFAULT 0,
    ADD unpriced_calls bigint NOT NULL DEFAULT 0,
    ALTER lost_usd SET DEFAULT 0;
ALTER TABLE usage_recent
    ADD estimated_usd float8 NOT NULL DEFAULT 0,
    ADD unpriced_calls bigint NOT NULL DEFAULT 0,
    ALTER lost_usd SET DEFAULT 0;
CREATE VIEW usage AS TABLE usage_hourly UNION ALL TABLE usage_recent;
