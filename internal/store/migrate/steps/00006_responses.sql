-- +goose Up
-- One row for each request on OpenAI's API that starts or continues a tree.
CREATE TABLE responses (
    id              uuid PRIMARY KEY,
    user_id         uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    -- The root of its tree.
    run_id          uuid NOT NULL,
    -- The response that it goes on from. Only one can; any other is a branch, and starts afresh.
    follows         uuid,
    conversation_id uuid,
    created_at      timestamptz NOT NULL,
    revision        integer NOT NULL,
    -- Whether its answer has left a router.
    delivered       boolean NOT NULL DEFAULT false,
    project         text NOT NULL,
    agent_id        text NOT NULL,
    -- The router that last took up the request.
    router          text NOT NULL,
    idempotency_key text COLLATE "C",
    -- A digest of the request and of the API key that sent it.
    fingerprint     bytea NOT NULL,
    -- The pending calls that it shows.
    call_ids        text[] NOT NULL DEFAULT '{}',
    record          bytea NOT NULL
);
CREATE INDEX responses_by_request ON responses (user_id, fingerprint, delivered, id);
CREATE INDEX responses_by_run ON responses (run_id, id);
CREATE INDEX responses_by_conversation ON responses (conversation_id, id) WHERE conversation_id IS NOT NULL;
CREATE UNIQUE INDEX responses_by_key ON responses (user_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX responses_by_earlier ON responses (follows) WHERE follows IS NOT NULL;

-- In conversations and uploads, agent_id is the default agent of the key that made the row.
-- It hides the row from a key that is limited to other agents.
CREATE TABLE conversations (
    id         uuid PRIMARY KEY,
    user_id    uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    updated_at timestamptz NOT NULL DEFAULT now(),
    project    text NOT NULL,
    agent_id   text NOT NULL,
    record     bytea NOT NULL
);
CREATE INDEX conversations_by_user ON conversations (user_id);

CREATE TABLE conversation_items (
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    position        bigint GENERATED ALWAYS AS IDENTITY,
    id              text COLLATE "C" NOT NULL,
    record          bytea NOT NULL,
    PRIMARY KEY (conversation_id, position),
    UNIQUE (id, conversation_id)
);

CREATE TABLE uploads (
    id         uuid PRIMARY KEY,
    user_id    uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    project    text NOT NULL,
    agent_id   text NOT NULL,
    purpose    text NOT NULL,
    record     bytea NOT NULL,
    data       bytea NOT NULL
);
CREATE INDEX uploads_by_user ON uploads (user_id, id);
CREATE INDEX uploads_by_project ON uploads (project, id);
