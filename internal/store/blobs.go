package store

import (
	"context"
	"crypto/sha256"
	"errors"

	"github.com/jackc/pgx/v5"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// goneImage stands in for an image that lay unread for so long that it was removed.
const goneImage = "[An image was here, and is no longer stored.]"

// StoreImages puts the data of messages' images among their owner's blobs, and leaves only the digests in the messages.
func (s *Store) StoreImages(ctx context.Context, owner *storev1.Rights, messages ...*broodv1.Message) error {
	for part := range record.ImageParts(messages...) {
		image := part.GetImage()
		if len(image.GetData()) == 0 {
			continue
		}
		digest := sha256.Sum256(image.GetData())
		if err := s.Queries.PutBlob(ctx, column.UUID(owner.GetUserId()), digest[:], image.GetData()); err != nil {
			return err
		}
		stored := &broodv1.Image{MediaType: image.GetMediaType(), Sha256: digest[:]}
		part.Kind = &broodv1.Part_Image{Image: stored}
	}
	return nil
}

// LoadImages fills in the data that StoreImages took out.
func (s *Store) LoadImages(ctx context.Context, owner *storev1.Rights, messages ...*broodv1.Message) error {
	for part := range record.ImageParts(messages...) {
		image := part.GetImage()
		if len(image.GetData()) > 0 {
			continue
		}
		data, err := s.Queries.Blob(ctx, column.UUID(owner.GetUserId()), image.GetSha256())
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			part.Kind = &broodv1.Part_Text{Text: goneImage}
		case err != nil:
			return err
		default:
			image.Data = data
		}
	}
	return nil
}

// PutLargeMessage keeps a bus message that is too large for NATS, for some minutes, and returns its digest.
func (s *Store) PutLargeMessage(ctx context.Context, data []byte) ([]byte, error) {
	digest := sha256.Sum256(data)
	return digest[:], s.Queries.PutLargeMessage(ctx, digest[:], data)
}

// LargeMessage returns what PutLargeMessage kept.
func (s *Store) LargeMessage(ctx context.Context, digest []byte) ([]byte, error) {
	return s.Queries.LargeMessage(ctx, digest)
}
