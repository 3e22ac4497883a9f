package stored

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

const (
	day  = 24 * time.Hour
	week = 7 * day

	// A block that was put this recently may belong to an upload that is still under way.
	uploadLife = day
	// A block that no file names stays for those who are still reading it.
	unusedLife = day
	// In S3 it stays longer, so that a backup of the database that is this old still finds its blocks.
	unusedLifeInS3 = week

	blocksAtOnce = 100
)

// Collect removes what nothing names, and repacks the blocks that few files keep alive.
func (s *Store) Collect(ctx context.Context, now time.Time) error {
	q := s.db.Queries
	weekAgo := column.Time(now.Add(-week))
	return errors.Join(
		s.settleAll(ctx),
		q.DeleteAbandonedSaves(ctx, weekAgo),
		q.ForgetRemovedFiles(ctx, weekAgo),
		s.repackSparseBlocks(ctx, now),
		s.removeUnusedBlocks(ctx, now),
		s.removeErasedUsers(ctx, now),
	)
}

func (s *Store) settleAll(ctx context.Context) error {
	ids, err := s.db.Queries.UnsettledFolders(ctx)
	for _, id := range ids {
		err = errors.Join(err, s.settle(ctx, id))
	}
	return err
}

// removeUnusedBlocks removes a block only if two collections, its life apart, and all between found it unused.
func (s *Store) removeUnusedBlocks(ctx context.Context, now time.Time) error {
	if err := s.db.Queries.MarkUnusedBlocks(ctx, column.Time(now), column.Time(now.Add(-uploadLife))); err != nil {
		return err
	}
	for {
		var removed int
		err := pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) (err error) {
			removed, err = s.removeSomeBlocks(ctx, queries.New(tx), now)
			return err
		})
		if err != nil || removed < blocksAtOnce {
			return err
		}
	}
}

// removeSomeBlocks keeps their rows locked until their objects are gone, so whoever puts one again does so afterwards.
func (s *Store) removeSomeBlocks(ctx context.Context, q *queries.Queries, now time.Time) (int, error) {
	blocks, err := q.DeleteUnusedBlocks(ctx, queries.DeleteUnusedBlocksParams{
		Cutoff:   column.Time(now.Add(-unusedLife)),
		S3Cutoff: column.Time(now.Add(-unusedLifeInS3)),
		HasS3:    s.bucket != nil,
		Most:     blocksAtOnce,
	})
	for _, block := range blocks {
		if block.IsInS3 && err == nil {
			err = s.bucket.remove(ctx, block.UserID.String(), block.ID)
		}
	}
	return len(blocks), err
}

// removeErasedUsers catches what a worker has missed, or what an upload left that was under way at the erasure.
func (s *Store) removeErasedUsers(ctx context.Context, now time.Time) error {
	if s.bucket == nil {
		return nil
	}
	ids, err := s.db.UsersErasedSince(ctx, now.Add(-week))
	for _, id := range ids {
		err = errors.Join(err, s.bucket.removeUser(ctx, id))
	}
	return err
}

func (s *Store) repackSparseBlocks(ctx context.Context, now time.Time) error {
	const leastSize = 64 << 10
	blocks, err := s.db.Queries.SparseBlocks(ctx, leastSize, column.Time(now.Add(-uploadLife)), 10*blocksAtOnce)
	for _, block := range blocks {
		err = errors.Join(err, s.repack(ctx, block))
	}
	return err
}

// repack moves the pieces of a block that files still name into a smaller one.
func (s *Store) repack(ctx context.Context, block queries.SparseBlocksRow) error {
	pieces, err := s.db.Queries.PiecesOfBlock(ctx, block.FolderIds, block.ID)
	if err != nil || len(pieces) == 0 {
		return err
	}
	last := pieces[len(pieces)-1]
	old, err := s.readBlock(ctx, block.ID, 0, int(last.BlockOffset)+int(last.Size))
	if err != nil {
		return err
	}
	move := queries.MovePiecesParams{OldID: block.ID, FolderIds: block.FolderIds}
	var packed []byte
	for _, piece := range pieces {
		move.OldOffsets = append(move.OldOffsets, piece.BlockOffset)
		move.NewOffsets = append(move.NewOffsets, int32(len(packed)))
		packed = append(packed, old[piece.BlockOffset:][:piece.Size]...)
	}
	move.NewID = blockID(block.UserID.String(), packed)
	if err := s.putBlock(ctx, block.UserID.String(), move.NewID, packed); err != nil {
		return err
	}
	return s.db.Queries.MovePieces(ctx, move)
}
