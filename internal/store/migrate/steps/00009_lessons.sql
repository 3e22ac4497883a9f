-- +goose Up
-- What runs have proposed to keep. The record is a Lesson.
CREATE TABLE lessons (
    id         text PRIMARY KEY,
    user_id    uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    agent_id   text NOT NULL,
    kind       text NOT NULL,
    subject    text NOT NULL,
    state      text NOT NULL,
    created_at timestamptz NOT NULL,
    record     bytea NOT NULL
);
CREATE INDEX lessons_by_time ON lessons (created_at, id);
CREATE INDEX lessons_by_state ON lessons (state, created_at, id);
CREATE INDEX lessons_by_user ON lessons (user_id, agent_id);
CREATE INDEX lessons_of_loops ON lessons (agent_id, subject) WHERE kind = 'workflow' AND state = 'accepted';
