package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// AddUpload stores a file that was sent to /v1/files.
func (s *Store) AddUpload(ctx context.Context, rec *storev1.Upload, home Home, data []byte) error {
	encoded, err := rec.MarshalVT()
	if err != nil {
		return err
	}
	err = s.countStored(ctx, rec.GetUserId(), len(encoded)+len(data))
	if err != nil {
		return err
	}
	return s.Queries.AddUpload(ctx, queries.AddUploadParams{
		ID:      column.UUID(rec.GetId()),
		UserID:  column.UUID(rec.GetUserId()),
		Project: home.Project,
		AgentID: home.AgentID,
		Purpose: rec.GetPurpose(),
		Record:  encoded,
		Data:    data,
	})
}

// Upload returns nil if the context's scope shows none with this id.
func (s *Store) Upload(ctx context.Context, id string) (*storev1.Upload, error) {
	return visibleOne[storev1.Upload](ctx, s, uploadsTable)(s.Queries.Upload(ctx, column.UUID(id)))
}

// UploadData returns an upload's content.
func (s *Store) UploadData(ctx context.Context, rec *storev1.Upload) ([]byte, error) {
	data, err := s.Queries.UploadData(ctx, column.UUID(rec.GetId()))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, refusal.New(refusal.NotFound, "the file has been deleted")
	}
	return data, err
}

// DeleteUpload removes an upload.
func (s *Store) DeleteUpload(ctx context.Context, rec *storev1.Upload) error {
	err := s.Queries.DeleteUpload(ctx, column.UUID(rec.GetId()))
	if err != nil {
		return err
	}
	return s.countStored(ctx, rec.GetUserId(), 0)
}

// Uploads lists those with a purpose, or with any if that is empty. A token is an upload's id.
func (s *Store) Uploads(
	ctx context.Context, purpose string, order Order, page Page,
) ([]*storev1.Upload, string, error) {
	later, direction := order.sql()
	var w where
	w.inScope(ctx, uploadsTable)
	w.equal("purpose", purpose)
	if page.Token != "" {
		w.and("id"+later+"?", column.UUID(page.Token))
	}
	sql := "SELECT record FROM uploads" + w.String() + " ORDER BY id" + direction
	return readPage(ctx, s, page, scanRecord[storev1.Upload], (*storev1.Upload).GetId, sql, &w)
}

// StoredBytes returns at least what a user stores, and what all of a project's users do.
func (s *Store) StoredBytes(ctx context.Context, userID, project string) (ofUser, ofProject int64, _ error) {
	row, err := s.Queries.StoredBytesOfTenants(ctx, column.UUID(userID), project)
	return row.OfUser, row.OfProject, err
}
