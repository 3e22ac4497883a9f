-- +goose Up
ALTER TABLE model_calls
    -- The model's price was unknown, so cost_usd says nothing.
    ADD COLUMN unpriced boolean NOT NULL DEFAULT false,
    -- A StoredRequest. NULL if the call's worker never told of it, and for an outside agent's call.
    ADD COLUMN request bytea;

-- The system prompts, notes and lists of tools that requests name, each once. The digest is the start of a SHA-256.
CREATE TABLE prompts (
    digest bytea PRIMARY KEY,
    data   bytea NOT NULL
);
-- A prompt stays for as long as some user's request may name it. used_at is up to an hour behind.
CREATE TABLE prompt_uses (
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    digest  bytea NOT NULL REFERENCES prompts,
    used_at timestamptz NOT NULL,
    PRIMARY KEY (user_id, digest)
);
CREATE INDEX prompt_uses_by_prompt ON prompt_uses (digest);

-- The phases that a run's record no longer has room for, packed as in RunRecord. first counts those before them.
CREATE TABLE earlier_phases (
    run_id uuid NOT NULL,
    first  integer NOT NULL,
    phases bigint[] NOT NULL,
    PRIMARY KEY (run_id, first)
);

-- Each row stands for a few ended runs that were made within one slot of time, and have their user, agent and
-- state in common. The terms are hashes: of those facts, of their metadata, and of the starts of their words.
CREATE TABLE search_index (
    slot     bigint NOT NULL,
    top_cost float8 NOT NULL,
    user_id  uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    run_ids  uuid[] NOT NULL,
    terms    integer[] NOT NULL
);
CREATE INDEX search_index_by_slot ON search_index (slot);
CREATE INDEX search_index_by_cost ON search_index (top_cost);
CREATE INDEX search_index_by_user ON search_index (user_id);
CREATE INDEX search_index_by_term ON search_index USING gin (terms);

-- Runs that have ended and are not in search_index yet, by the commit that ended them.
CREATE TABLE search_backlog (
    version bigint PRIMARY KEY,
    run_ids uuid[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
INSERT INTO search_backlog (version, run_ids)
SELECT -(place / 100) - 1, array_agg(id)
FROM (SELECT id, row_number() OVER (ORDER BY id) AS place FROM runs WHERE ended_at IS NOT NULL) ended
GROUP BY place / 100;
