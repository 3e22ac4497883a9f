-- +goose Up
-- The operator's last refresh of the model catalogue. There is at most one row.
CREATE TABLE catalog (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version      bigint NOT NULL,
    refreshed_at timestamptz NOT NULL,
    -- JSON in the format of models.dev's api.json.
    listing      text NOT NULL
);
