package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

// A page of a map's inputs ends at either of these.
const (
	mapPageInputs = 100
	mapPageBytes  = 256 << 10
)

// PutMapInputs keeps a map's inputs as a chain of pages among a user's blobs. It returns their digests, in order.
func (s *Store) PutMapInputs(ctx context.Context, owner *storev1.Rights, inputs []*storev1.MapInput) ([][]byte, error) {
	var pages []*storev1.MapPage
	size := mapPageBytes
	for i, input := range inputs {
		if size >= mapPageBytes || len(pages[len(pages)-1].GetInputs()) == mapPageInputs {
			pages = append(pages, &storev1.MapPage{FirstNumber: int32(i + 1)})
			size = 0
		}
		page := pages[len(pages)-1]
		page.Inputs = append(page.Inputs, input)
		size += input.SizeVT()
	}
	digests := make([][]byte, len(pages))
	var next []byte
	for i, page := range slices.Backward(pages) {
		page.Next = next
		var err error
		next, err = s.putBlob(ctx, owner, page)
		if err != nil {
			return nil, err
		}
		digests[i] = next
	}
	return digests, nil
}

// putBlob keeps a message among a user's blobs, and returns its digest.
func (s *Store) putBlob(
	ctx context.Context, owner *storev1.Rights, message interface{ MarshalVT() ([]byte, error) },
) ([]byte, error) {
	data, err := message.MarshalVT()
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(data)
	return digest[:], s.Queries.PutBlob(ctx, column.UUID(owner.GetUserId()), digest[:], data)
}

// MapPage returns one of the pages that PutMapInputs kept.
func (s *Store) MapPage(ctx context.Context, owner *storev1.Rights, digest []byte) (*storev1.MapPage, error) {
	data, err := s.Queries.Blob(ctx, column.UUID(owner.GetUserId()), digest)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, refusal.New(refusal.NotFound, "the map's items are no longer stored; start it anew")
	}
	return decodeOne[storev1.MapPage](data, err)
}

// LatestChildren returns, by their sessions' keys, the latest runs that one session's runs have started in others.
func (s *Store) LatestChildren(
	ctx context.Context, parent record.SessionName, keys []string,
) (map[string]*storev1.RunRecord, error) {
	rows, err := s.Queries.LatestChildren(ctx, keys, column.UUID(parent.UserID), parent.Key)
	if err != nil {
		return nil, err
	}
	latest := map[string]*storev1.RunRecord{}
	for _, row := range rows {
		rec, err := Decode[storev1.RunRecord](row)
		if err != nil {
			return nil, err
		}
		latest[rec.GetRun().GetSessionKey()] = rec
	}
	return latest, nil
}
