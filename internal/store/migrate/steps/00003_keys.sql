-- +goose Up
CREATE TABLE keys (
    id             text COLLATE "C" PRIMARY KEY,
    secret_sha256  bytea NOT NULL UNIQUE,
    name           text NOT NULL,
    -- 'viewer', 'app', 'approver' or 'admin'.
    role           text NOT NULL,
    project        text NOT NULL,
    -- Empty allows every agent.
    agents         text[] NOT NULL,
    -- Set if the key is only this user, with whom it is erased.
    user_id        uuid REFERENCES users ON DELETE CASCADE,
    -- Zero is no limit.
    daily_usd      float8 NOT NULL,
    user_daily_usd float8 NOT NULL,
    -- The keys that it comes from, the one that made it last.
    maker_ids      text[] NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT now(),
    expires_at     timestamptz,
    revoked_at     timestamptz
);
CREATE INDEX keys_by_age ON keys (created_at, id);
CREATE INDEX keys_by_end ON keys (least(expires_at, revoked_at));
CREATE INDEX keys_by_user ON keys (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX keys_by_maker ON keys USING gin (maker_ids);

-- Who did what. It holds ids and no text, so erasing a user leaves it as it is.
CREATE TABLE audit (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at      timestamptz NOT NULL DEFAULT now(),
    actor   text NOT NULL,
    action  text NOT NULL,
    project text NOT NULL,
    subject text NOT NULL,
    detail  text NOT NULL
);
-- A decision may be repeated, and only the first takes effect.
CREATE UNIQUE INDEX audit_of_decisions ON audit (subject, detail) WHERE action = 'approval-decided';

-- Sign-ins to the console. A pass has the id of the link that bought it, so a link works once.
CREATE TABLE console_passes (
    id         text COLLATE "C" PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    signed_out boolean NOT NULL DEFAULT false
);

-- The keys that encrypt webhooks' secrets. Each is stored once for every outside secret that opens it, encrypted
-- with that secret. Package vault explains.
CREATE TABLE vault_keys (
    id      text COLLATE "C" NOT NULL,
    opener  text NOT NULL,
    wrapped bytea NOT NULL,
    PRIMARY KEY (id, opener)
);

-- For the lists of one project. The default project's rows stay out, and cost nothing more to write.
CREATE INDEX deliveries_by_project ON deliveries (project, state, created_at, id) WHERE project <> 'default';
