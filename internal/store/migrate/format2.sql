-- The schema of format 2. Later changes are in steps/.
--
-- A "record" is a protobuf message from proto/brood/store or proto/brood/v1, and is what brood reads back. It is
-- bytes because text and jsonb refuse some of what users and models write. The columns beside it are for people and
-- queries: they are written from the record, with NUL characters replaced, and never read into it. States and
-- reasons are words as the command line shows them, such as 'ok' and 'rate-limited'.

-- Format 1's binaries refuse a database in which this table has more rows than their six migrations.
CREATE TABLE migrations (
    name       text PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO migrations (name) SELECT 'format 2, row ' || n FROM generate_series(1, 7) n;

-- Whoever work is done for. Other tables hold only the id, so names cannot collide.
CREATE TABLE users (
    id                  uuid PRIMARY KEY,
    project             text NOT NULL,
    -- 'operator', 'named', 'project', 'sender', 'linked', 'room' or 'hook'; 'retired' while it is being erased.
    kind                text NOT NULL,
    name                text COLLATE "C" NOT NULL,
    created_at          timestamptz NOT NULL DEFAULT now(),
    -- At least what their transcripts and images take. It is exact unless changed_since_count.
    stored_bytes        bigint NOT NULL DEFAULT 0,
    changed_since_count boolean NOT NULL DEFAULT false,
    UNIQUE (name, project, kind)
) WITH (fillfactor = 80);
CREATE INDEX users_retired ON users (id) WHERE kind = 'retired';
INSERT INTO users (id, project, kind, name) VALUES ('00000000-0000-0000-0000-000000000001', 'default', 'operator', '');

-- All that stays of an erased user, so that sums of usage and the audit log can name them.
CREATE TABLE erased_users (
    id        uuid PRIMARY KEY,
    project   text NOT NULL,
    kind      text NOT NULL,
    name      text COLLATE "C" NOT NULL,
    erased_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX erased_users_by_name ON erased_users (name);
CREATE INDEX erased_users_by_time ON erased_users (erased_at);
CREATE VIEW all_users AS
SELECT id, project, kind, name FROM users WHERE kind <> 'retired'
UNION ALL SELECT id, project, kind, name FROM erased_users;

CREATE TABLE scheduler_leader (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Unique, so that a takeover waits for a commit's lock and a renewal does not.
    epoch      bigint NOT NULL UNIQUE,
    name       text NOT NULL,
    renewed_at timestamptz NOT NULL
);
INSERT INTO scheduler_leader (epoch, name, renewed_at) VALUES (0, '', '-infinity');

-- Every transaction of the scheduler starts here.
CREATE FUNCTION assert_epoch(mine bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM scheduler_leader WHERE epoch = mine FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'epoch % no longer leads', mine USING ERRCODE = 'serialization_failure';
    END IF;
END $$;

-- Each user has keys of their own. The indexes by user and by project leave out the operator and
-- the default project, which the other indexes serve, so that a single user's work costs no more.
CREATE TABLE sessions (
    key          text COLLATE "C" NOT NULL,
    id           uuid NOT NULL,
    project      text NOT NULL,
    user_id      uuid NOT NULL,
    agent_id     text NOT NULL,
    -- Where it is listed: 'top', 'child', or 'archived' for a child's that has been idle.
    listing      text COLLATE "C" NOT NULL,
    parent_key   text COLLATE "C",
    -- The job whose one run it holds.
    job_id       text,
    -- The mark of the chat thread that it is bound to.
    bound_thread text,
    updated_at   timestamptz NOT NULL,
    record       bytea NOT NULL,
    PRIMARY KEY (key, user_id)
);
CREATE INDEX sessions_by_use ON sessions (listing, updated_at, id);
CREATE INDEX sessions_by_user ON sessions (user_id, listing, updated_at, id)
WHERE user_id <> '00000000-0000-0000-0000-000000000001';
CREATE INDEX sessions_by_project ON sessions (project, listing, updated_at, id) WHERE project <> 'default';
CREATE INDEX sessions_of_jobs ON sessions (updated_at) WHERE job_id IS NOT NULL;
CREATE INDEX sessions_by_thread ON sessions (bound_thread, id) WHERE bound_thread IS NOT NULL;

CREATE TABLE runs (
    id                 uuid PRIMARY KEY,
    root_id            uuid NOT NULL,
    parent_id          uuid,
    retry_of           uuid,
    user_id            uuid NOT NULL,
    -- The commit that last changed the row; an event stream's cursor.
    version            bigint NOT NULL,
    created_at         timestamptz NOT NULL,
    started_at         timestamptz,
    ended_at           timestamptz,
    -- The run's own usage, without that of the runs below it.
    input_tokens       bigint NOT NULL,
    output_tokens      bigint NOT NULL,
    cache_read_tokens  bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    cost_usd           float8 NOT NULL,
    estimated_usd      float8 NOT NULL,
    model_calls        integer NOT NULL,
    unpriced_calls     integer NOT NULL,
    depth              smallint NOT NULL CHECK (depth BETWEEN 0 AND 5),
    -- The task and the reply are still to be erased, as the session was temporary.
    to_erase           boolean NOT NULL,
    project            text NOT NULL,
    session_key        text COLLATE "C" NOT NULL,
    agent_id           text NOT NULL,
    -- 'model', 'compact', 'workflow' or 'acp'.
    runtime            text NOT NULL,
    lane               text NOT NULL,
    state              text COLLATE "C" NOT NULL,
    wait_reason        text,
    end_reason         text,
    error              text,
    model              text,
    label              text,
    -- The start of the task.
    task               text,
    record             bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX runs_by_tree ON runs (root_id);
CREATE INDEX runs_by_session ON runs (session_key, user_id);
CREATE INDEX runs_by_user ON runs (user_id, id) WHERE user_id <> '00000000-0000-0000-0000-000000000001';
CREATE INDEX runs_by_project ON runs (project, id) WHERE project <> 'default';
CREATE INDEX runs_live ON runs (id) WHERE ended_at IS NULL;
-- These take few runs, or a run only as it ends, so that other updates cost nothing more.
CREATE INDEX runs_by_short_id ON runs (substring(uuid_send(id) FROM 13)) WHERE ended_at IS NOT NULL;
CREATE INDEX runs_not_ok ON runs (state, id) WHERE state IN ('error', 'timeout', 'cancelled');
CREATE INDEX runs_by_retry ON runs (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX runs_to_erase ON runs (ended_at) WHERE to_erase;

-- Trees whose rows could not even be ended. No scheduler loads their runs, and readers show those as failed.
CREATE TABLE set_aside_trees (
    root_id      uuid PRIMARY KEY,
    set_aside_at timestamptz NOT NULL DEFAULT now()
);

-- Transcripts. Rows are never changed; a quiet heartbeat's are removed from the end.
CREATE TABLE messages (
    session_id uuid NOT NULL,
    run_id     uuid,
    version    bigint NOT NULL,
    created_at timestamptz NOT NULL,
    seq        integer NOT NULL,
    role       text NOT NULL,
    record     bytea NOT NULL,
    PRIMARY KEY (session_id, seq)
);

-- Messages that their runs have not read yet.
CREATE TABLE inbox (
    ticket bigint PRIMARY KEY,
    run_id uuid NOT NULL,
    record bytea NOT NULL
);

-- Every attempt to call a model. Rows are never changed.
CREATE TABLE model_calls (
    run_id             uuid NOT NULL,
    user_id            uuid NOT NULL,
    started_at         timestamptz,
    first_token_at     timestamptz,
    ended_at           timestamptz NOT NULL,
    input_tokens       bigint NOT NULL,
    output_tokens      bigint NOT NULL,
    cache_read_tokens  bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    cost_usd           float8 NOT NULL,
    estimated_usd      float8 NOT NULL,
    number             integer NOT NULL,
    project            text NOT NULL,
    agent_id           text NOT NULL,
    model              text NOT NULL,
    outcome            text NOT NULL,
    error              text,
    PRIMARY KEY (run_id, number)
);

-- Every tool call that has its result. Its arguments and that result are in messages.
CREATE TABLE tool_calls (
    run_id   uuid NOT NULL,
    user_id  uuid NOT NULL,
    ended_at timestamptz NOT NULL,
    failed   boolean NOT NULL,
    project  text NOT NULL,
    agent_id text NOT NULL,
    call_id  text NOT NULL,
    tool     text NOT NULL
);
CREATE INDEX tool_calls_by_time ON tool_calls USING brin (ended_at);
CREATE INDEX tool_calls_by_user ON tool_calls (user_id) WHERE user_id <> '00000000-0000-0000-0000-000000000001';

-- What holds up a call until something outside its run answers, such as an approval.
CREATE TABLE waits (
    id         text COLLATE "C" PRIMARY KEY,
    run_id     uuid NOT NULL,
    user_id    uuid NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz,
    ended_at   timestamptz,
    project    text NOT NULL,
    reason     text NOT NULL,
    -- 'open', 'answered', 'expired' or 'withdrawn'.
    state      text NOT NULL,
    record     bytea NOT NULL
);
CREATE INDEX waits_by_run ON waits (run_id);
CREATE INDEX waits_open ON waits (reason, run_id) WHERE ended_at IS NULL;

-- Large content, such as images, by owner and digest. It passes through neither NATS nor the scheduler.
CREATE TABLE blobs (
    user_id   uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    sha256    bytea NOT NULL,
    -- When it was last put. One that no transcript names is removed a week later.
    stored_at timestamptz NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (user_id, sha256)
);
CREATE TABLE blob_uses (
    session_id uuid NOT NULL,
    user_id    uuid NOT NULL,
    sha256     bytea NOT NULL,
    PRIMARY KEY (session_id, sha256)
);
CREATE INDEX blob_uses_by_blob ON blob_uses (user_id, sha256);

-- The keys of commands that have taken effect.
CREATE TABLE receipts (
    key        text COLLATE "C" PRIMARY KEY,
    digest     bytea,
    run_id     uuid,
    created_at timestamptz NOT NULL
);

CREATE TABLE deliveries (
    id          text COLLATE "C" PRIMARY KEY,
    project     text NOT NULL,
    user_id     uuid NOT NULL,
    run_id      uuid,
    event       text NOT NULL,
    -- As it is safe to show: a webhook's host, or a chat.
    destination text NOT NULL,
    state       text COLLATE "C" NOT NULL,
    attempts    integer NOT NULL,
    last_error  text,
    created_at  timestamptz NOT NULL,
    record      bytea NOT NULL
);
CREATE INDEX deliveries_by_state ON deliveries (state, created_at, id);
CREATE INDEX deliveries_by_user ON deliveries (user_id) WHERE user_id <> '00000000-0000-0000-0000-000000000001';

-- How many pieces of a delivery its chat platform has taken.
CREATE TABLE delivery_progress (
    delivery_id text COLLATE "C" PRIMARY KEY REFERENCES deliveries ON DELETE CASCADE,
    pieces      integer NOT NULL
);

-- Sums of usage, which outlive their runs. Each commit appends to usage_recent, and a chore folds that into
-- usage_hourly, so that no row is updated hundreds of times a second. Read both through the view usage.
CREATE TABLE usage_hourly (
    hour               timestamptz NOT NULL,
    project            text NOT NULL,
    user_id            uuid NOT NULL,
    agent_id           text NOT NULL,
    model              text NOT NULL,
    channel            text NOT NULL,
    input_tokens       bigint NOT NULL,
    output_tokens      bigint NOT NULL,
    cache_read_tokens  bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    cost_usd           float8 NOT NULL,
    -- The part of cost_usd that no provider has reported, or whose price is assumed.
    estimated_usd      float8 NOT NULL,
    model_calls        bigint NOT NULL,
    unpriced_calls     bigint NOT NULL,
    PRIMARY KEY (hour, project, user_id, agent_id, model, channel)
);
CREATE TABLE usage_recent (LIKE usage_hourly);
CREATE VIEW usage AS SELECT * FROM usage_hourly UNION ALL SELECT * FROM usage_recent;

-- What counts against daily budgets besides each agent's own usage. An account is a key's, or that of one of
-- its users, or an agent's id for what other agents spent below that agent's runs.
CREATE TABLE daily_spend (
    day      date NOT NULL,
    account  text COLLATE "C" NOT NULL,
    cost_usd float8 NOT NULL,
    PRIMARY KEY (day, account)
);

-- What is known of each model and key, and of each provider's configured limits.
CREATE TABLE gates (
    id     text COLLATE "C" PRIMARY KEY,
    record bytea NOT NULL
);

-- Bus messages too large for NATS, for the moments that they are under way.
CREATE TABLE large_messages (
    sha256     bytea PRIMARY KEY,
    created_at timestamptz NOT NULL,
    data       bytea NOT NULL
);

-- The content in which a session last saw a file. Both are SHA-256 digests.
CREATE TABLE files_seen (
    session_key text COLLATE "C",
    user_id     uuid,
    path        bytea,
    content     bytea NOT NULL,
    PRIMARY KEY (session_key, user_id, path),
    FOREIGN KEY (session_key, user_id) REFERENCES sessions ON DELETE CASCADE
);

-- Commands that were allowed always. The id is the start of the digest.
CREATE TABLE grants (
    id       text COLLATE "C" PRIMARY KEY,
    project  text NOT NULL,
    user_id  uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    agent_id text NOT NULL,
    command  text NOT NULL,
    digest   bytea NOT NULL,
    record   bytea NOT NULL
);
CREATE INDEX grants_by_user ON grants (user_id);

-- Where brood's processes listen. Workers close these ports to commands.
CREATE TABLE listening_ports (
    port       integer PRIMARY KEY,
    renewed_at timestamptz NOT NULL
);

-- Which router keeps each chat account's connection.
CREATE TABLE chat_connections (
    account    text PRIMARY KEY,
    router     text NOT NULL,
    renewed_at timestamptz NOT NULL,
    -- The bot's name while it is connected, and otherwise why it is not.
    bot        text NOT NULL DEFAULT '',
    fault      text NOT NULL DEFAULT '',
    -- Where the next router takes up the platform's stream, in the adapter's own form.
    bookmark   bytea
);

-- The chat that each session was last reached from.
CREATE TABLE session_chats (
    session_key text COLLATE "C",
    user_id     uuid,
    agent_id    text NOT NULL,
    reached_at  timestamptz NOT NULL,
    record      bytea NOT NULL,
    PRIMARY KEY (session_key, user_id),
    FOREIGN KEY (session_key, user_id) REFERENCES sessions ON DELETE CASCADE
);
CREATE INDEX session_chats_by_agent ON session_chats (user_id, agent_id, reached_at);
CREATE INDEX session_chats_by_chat ON session_chats USING hash (record);

-- Sessions whose bound_thread no longer binds.
CREATE TABLE released_threads (
    session_key text COLLATE "C",
    user_id     uuid,
    PRIMARY KEY (session_key, user_id),
    FOREIGN KEY (session_key, user_id) REFERENCES sessions ON DELETE CASCADE
);

-- Strangers who have written, and those whom the owner has let in.
CREATE TABLE pairings (
    account    text NOT NULL,
    sender     text NOT NULL,
    name       text NOT NULL,
    code       text NOT NULL UNIQUE,
    approved   boolean NOT NULL DEFAULT false,
    owner      boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account, sender)
);

-- In jobs and in heartbeats a row is due at due_at, or waits for run_id to end.
-- A write names the revision that it read, so that replicas need no lock.
CREATE TABLE jobs (
    id       text COLLATE "C" PRIMARY KEY,
    project  text NOT NULL,
    user_id  uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    agent_id text NOT NULL,
    name     text,
    disabled boolean NOT NULL,
    revision text NOT NULL,
    due_at   timestamptz,
    run_id   uuid,
    -- For a job that an agent made: which of its few places for that user it takes.
    place    integer,
    record   bytea NOT NULL,
    UNIQUE (user_id, agent_id, place)
);
CREATE INDEX jobs_due ON jobs (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX jobs_running ON jobs (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX jobs_by_agent ON jobs (agent_id, id);

CREATE TABLE job_firings (
    job_id     text COLLATE "C" NOT NULL,
    due_at     timestamptz NOT NULL,
    -- Long after due_at for a catch-up.
    created_at timestamptz NOT NULL DEFAULT now(),
    run_id     uuid,
    state      text NOT NULL,
    record     bytea NOT NULL,
    PRIMARY KEY (job_id, due_at)
);
CREATE INDEX job_firings_by_run ON job_firings (run_id);
CREATE INDEX job_firings_by_age ON job_firings (created_at);

CREATE TABLE heartbeats (
    agent_id text COLLATE "C" PRIMARY KEY,
    revision text NOT NULL,
    due_at   timestamptz,
    run_id   uuid,
    record   bytea NOT NULL
);

CREATE TABLE heartbeat_alerts (
    run_id     uuid PRIMARY KEY,
    agent_id   text NOT NULL,
    digest     bytea NOT NULL,
    created_at timestamptz NOT NULL,
    record     bytea NOT NULL
);
CREATE INDEX heartbeat_alerts_by_text ON heartbeat_alerts (agent_id, digest, created_at);
CREATE INDEX heartbeat_alerts_by_age ON heartbeat_alerts (created_at);

-- What workflows keep with state.set.
CREATE TABLE workflow_values (
    user_id  uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    agent_id text NOT NULL,
    key      bytea NOT NULL,
    value    bytea NOT NULL,
    PRIMARY KEY (user_id, agent_id, key)
);
