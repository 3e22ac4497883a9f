package stored

import (
	"context"
	"errors"
	"fmt"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/store"
)

// settle moves into a folder's files all saves that were committed before the call.
//
// Callers share the work, or the puts of many files would each wait for the folder's lock. A statement that
// another caller has begun may be too early for this one. The next is not, whoever begins it.
func (s *Store) settle(ctx context.Context, folderID int64) error {
	isOwn, err := s.joinSettling(ctx, folderID)
	if isOwn {
		return err
	}
	isOwn, err = s.joinSettling(ctx, folderID)
	if isOwn || err == nil {
		return err
	}
	return s.settleAlone(ctx, folderID) // the other caller may have given up
}

// joinSettling waits for the statement that is under way, or else begins one. It reports whose error it returns.
func (s *Store) joinSettling(ctx context.Context, folderID int64) (isOwn bool, err error) {
	caller := new(byte)
	begin := func() (any, error) { return caller, s.settleAlone(ctx, folderID) }
	select {
	case result := <-s.settling.DoChan(fmt.Sprint(folderID), begin):
		return result.Val == caller, result.Err
	case <-ctx.Done():
		return true, ctx.Err()
	}
}

// settleAlone goes in one round trip, so a process that freezes holds no lock.
func (s *Store) settleAlone(ctx context.Context, folderID int64) error {
	batch := &store.Batch{}
	q := queries.New(batch)
	leastBytes := folder.CountedBytes(0)
	err := errors.Join(q.Lock(ctx, fmt.Sprint("folder ", folderID)), q.SettleFolder(ctx, folderID, leastBytes))
	if err != nil {
		return err
	}
	return s.db.SendBatch(ctx, &batch.Batch).Close()
}
