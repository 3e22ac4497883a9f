-- +goose Up
-- What people have said in a group without addressing the bot. The user is the room's.
CREATE TABLE chat_talk (
    user_id      uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    conversation text NOT NULL,
    message_key  text NOT NULL,
    heard_at     timestamptz NOT NULL,
    -- The key of the message that took it along. The row stays, so that a repeat of its own message adds nothing.
    taken_by     text,
    -- As a model is shown it.
    said         bytea NOT NULL,
    PRIMARY KEY (user_id, conversation, message_key)
);
CREATE INDEX chat_talk_by_time ON chat_talk (heard_at);

-- The files that a run's text for a chat names, as they were when it wrote that text.
CREATE TABLE chat_files (
    user_id     uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    run_id      uuid NOT NULL,
    -- The digests of the path as the text has it, and of the whole text.
    path_sha256 bytea NOT NULL,
    text_sha256 bytea NOT NULL,
    kept_at     timestamptz NOT NULL,
    -- The content is among the user's blobs. Without one, fault says why.
    sha256      bytea,
    fault       text NOT NULL,
    PRIMARY KEY (user_id, run_id, path_sha256, text_sha256)
);
CREATE INDEX chat_files_by_time ON chat_files (kept_at);
