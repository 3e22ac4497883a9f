package stored

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

const (
	// blockSize is part of the stored format: it is the size of each of a large file's blocks but the last.
	blockSize = 2 << 20
	idSize    = sha256.Size
)

// blockID differs from user to user, so that erasing one takes nothing from another.
func blockID(userID string, data []byte) []byte {
	hash := sha256.New()
	hash.Write([]byte(userID))
	hash.Write(data)
	return hash.Sum(nil)
}

// putBlock writes a block's row before its object, so that no object is unknown to the collector.
func (s *Store) putBlock(ctx context.Context, userID string, id, data []byte) error {
	row := queries.PutBlockParams{ID: id, UserID: column.UUID(userID), Size: int32(len(data))}
	if s.bucket != nil {
		if err := s.db.Queries.PutBlock(ctx, row); err != nil {
			return err
		}
		return s.bucket.put(ctx, userID, id, data)
	}
	isThere, err := s.db.Queries.RenewBlock(ctx, id)
	if isThere || err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	row.Data = data
	return s.db.Queries.PutBlock(ctx, row)
}

// readBlock returns a piece of a block, from wherever that was put.
func (s *Store) readBlock(ctx context.Context, id []byte, start, length int) ([]byte, error) {
	row, err := s.db.Queries.ReadBlock(ctx, int32(start), int32(length), id)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, fmt.Errorf("%w: the block %x is missing", errLasting, id)
	case err != nil:
		return nil, err
	case row.IsInS3 && s.bucket == nil:
		return nil, fmt.Errorf("%w: this file lies in S3, and workspaces.store names no bucket", errLasting)
	case row.IsInS3:
		return s.bucket.read(ctx, row.UserID.String(), id, start, length)
	case len(row.Data) != length:
		return nil, fmt.Errorf("%w: the block %x is too short", errLasting, id)
	default:
		return row.Data, nil
	}
}
