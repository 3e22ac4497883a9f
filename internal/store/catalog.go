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
func (s *Store) PutCatalog(ctx context.Context, listing string) (time.Time, error) {
	at, err := s.Queries.PutCatalog(ctx, listing)
	return at.Time, err
}

// ChangedCatalog returns the last refresh, or nil if there is none or its version is the one given.
func (s *Store) ChangedCatalog(ctx context.Context, version int64) (*StoredCatalog, error) {
	row, err := s.Queries.CatalogUnless(ctx, version)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &StoredCatalog{Version: row.Version, RefreshedAt: row.RefreshedAt.Time, Listing: row.Listing}, nil
}
