package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// StoredCatalog is the last refresh of the model catalogue.
type StoredCatalog struct {
	Version     int64 // counts refreshes
	RefreshedAt time.Time
	Listing     string
}

// PutCatalog replaces the last refresh, and returns the time of this one.
func (s *Store) PutCatalog(ctx context.Context, listing string) (at time.Time, err error) {
	err = s.QueryRow(ctx, `INSERT INTO catalog (version, refreshed_at, listing) VALUES (1, now(), $1)
		ON CONFLICT (only_row) DO UPDATE
		SET version = catalog.version + 1, refreshed_at = excluded.refreshed_at, listing = excluded.listing
		RETURNING refreshed_at`, listing).Scan(&at)
	return at, err
}

// ChangedCatalog returns the last refresh, or nil if there is none or its version is the one given.
func (s *Store) ChangedCatalog(ctx context.Context, version int64) (*StoredCatalog, error) {
	var stored StoredCatalog
	err := s.QueryRow(ctx, "SELECT version, refreshed_at, listing FROM catalog WHERE version <> $1", version).
		Scan(&stored.Version, &stored.RefreshedAt, &stored.Listing)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &stored, nil
}
