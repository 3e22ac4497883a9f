package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// PutCallerTools keeps tools among their user's blobs, and returns their digest.
func (s *Store) PutCallerTools(ctx context.Context, owner *storev1.Rights, tools *storev1.CallerTools) ([]byte, error) {
	return s.putBlob(ctx, owner, tools)
}

// CallerTools returns what PutCallerTools kept.
func (s *Store) CallerTools(ctx context.Context, owner *storev1.Rights, digest []byte) (*storev1.CallerTools, error) {
	data, err := s.Queries.Blob(ctx, column.UUID(owner.GetUserId()), digest)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, refusal.New(refusal.NotFound, "the caller's tools are no longer stored; send the message again")
	}
	return decodeOne[storev1.CallerTools](data, err)
}
