-- +goose Up
-- Workspaces, users' folders and children's copies, where workspaces.store is not "disk".
CREATE TABLE folders (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id           uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    -- agents/AGENT or copies/ID.
    name              text NOT NULL,
    created_at        timestamptz NOT NULL DEFAULT now(),
    -- Counts the saves that have been committed.
    version           bigint NOT NULL DEFAULT 0,
    -- The table files shows the folder as of this version.
    settled_version   bigint NOT NULL DEFAULT 0,
    -- The rows of paths that were removed up to this version are gone.
    forgotten_version bigint NOT NULL DEFAULT 0,
    -- The last save that a step committed, and who wrote it.
    last_step_save    bigint NOT NULL DEFAULT 0,
    last_step_writer  bigint NOT NULL DEFAULT 0,
    -- What its entries count toward their user's limit, as of settled_version.
    bytes             bigint NOT NULL DEFAULT 0,
    UNIQUE (user_id, name)
) WITH (fillfactor = 70);

-- A save is a set of changes to one folder. It is staged with no version, and committed by getting one.
CREATE TABLE saves (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    folder_id  bigint NOT NULL REFERENCES folders ON DELETE CASCADE,
    -- A random number that a worker gave its cached copy of the folder, or 0.
    writer     bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    version    bigint
);
CREATE INDEX saves_by_folder ON saves (folder_id);

-- Paths and the targets of links are bytes, since a file's name need not be UTF-8.
CREATE TABLE files (
    folder_id    bigint NOT NULL REFERENCES folders ON DELETE CASCADE,
    path         bytea NOT NULL,
    -- How many directories lie above it.
    depth        integer NOT NULL,
    -- 'file', 'directory', 'link' or 'rebuildable'; empty for a path that was removed.
    kind         text NOT NULL,
    mode         integer NOT NULL,
    size         bigint NOT NULL,
    modified_ns  bigint NOT NULL,
    target       bytea NOT NULL,
    sha256       bytea NOT NULL,
    -- The ids of its blocks, 32 bytes each. It starts at block_offset in the first.
    blocks       bytea NOT NULL,
    block_offset integer NOT NULL,
    -- Of the save that last changed it.
    version      bigint NOT NULL,
    writer       bigint NOT NULL,
    saved_at     timestamptz NOT NULL,
    -- In a copy: what was at this path when the copy was made.
    base_kind    text NOT NULL DEFAULT '',
    base_mode    integer NOT NULL DEFAULT 0,
    base_target  bytea NOT NULL DEFAULT '',
    base_sha256  bytea NOT NULL DEFAULT '',
    PRIMARY KEY (folder_id, path)
);
CREATE INDEX files_by_version ON files (folder_id, version);

-- The changes of a save, until it is settled.
CREATE TABLE staged_files (
    save_id      bigint NOT NULL REFERENCES saves ON DELETE CASCADE,
    path         bytea NOT NULL,
    depth        integer NOT NULL,
    kind         text NOT NULL,
    mode         integer NOT NULL,
    size         bigint NOT NULL,
    modified_ns  bigint NOT NULL,
    target       bytea NOT NULL,
    sha256       bytea NOT NULL,
    blocks       bytea NOT NULL,
    block_offset integer NOT NULL
);
CREATE INDEX staged_files_by_save ON staged_files (save_id);

-- Up to 2 MiB of files' content: a piece of one large file, or many small ones.
CREATE TABLE blocks (
    -- The SHA-256 of its owner's id and its data.
    id        bytea PRIMARY KEY,
    user_id   uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    size      integer NOT NULL,
    -- When it was last put, or found to have lost its last file.
    stored_at timestamptz NOT NULL,
    unused    boolean NOT NULL DEFAULT false,
    -- NULL if it lies in S3.
    data      bytea
);
-- Without compression, a piece of it can be read without the rest.
ALTER TABLE blocks ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE INDEX blocks_by_user ON blocks (user_id);

-- The folders on a disk whose files have been taken into the store.
CREATE TABLE imports (
    name        text PRIMARY KEY,
    imported_at timestamptz NOT NULL DEFAULT now()
);

-- The instructions that ship with the config, as they were last taken into a workspace.
CREATE TABLE shipped_files (
    folder_id bigint NOT NULL REFERENCES folders ON DELETE CASCADE,
    path      bytea NOT NULL,
    sha256    bytea NOT NULL,
    PRIMARY KEY (folder_id, path)
);
