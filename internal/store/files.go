package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

// SeeFile records the digest of the content in which a session has seen a file.
func (s *Store) SeeFile(ctx context.Context, session record.SessionName, path string, content []byte) error {
	name := sha256.Sum256([]byte(path))
	return s.Queries.PutFileSeen(ctx, fileSeen(session, name[:], content))
}

func fileSeen(session record.SessionName, path, content []byte) queries.PutFileSeenParams {
	return queries.PutFileSeenParams{
		SessionKey: session.Key, UserID: column.UUID(session.UserID), Path: path, Content: content,
	}
}

// ChangeFile calls change under a lock on the path that holds for all workers.
// change gets the digest that the session last saw, and returns a new one or nil.
func (s *Store) ChangeFile(
	ctx context.Context, session record.SessionName, path string, change func(seen []byte) []byte,
) error {
	name := sha256.Sum256([]byte(path))
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		if err := lockPath(ctx, q, name[:]); err != nil {
			return err
		}
		seen, err := optional(q.FileSeen(ctx, session.Key, column.UUID(session.UserID), name[:]))
		if err != nil {
			return err
		}
		content := change(seen)
		if content == nil {
			return nil
		}
		return q.PutFileSeen(ctx, fileSeen(session, name[:], content))
	})
}

// WithPathLock calls do under a lock on a path that holds for all processes.
//
// The lock takes a connection, and do may need another. So only a few such calls run at once.
func (s *Store) WithPathLock(ctx context.Context, path string, do func() error) error {
	if err := s.pathLocks.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.pathLocks.Release(1)
	name := sha256.Sum256([]byte(path))
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		if err := lockPath(ctx, q, name[:]); err != nil {
			return err
		}
		return do()
	})
}

func lockPath(ctx context.Context, q *queries.Queries, digest []byte) error {
	// The process that has the lock may be frozen.
	if err := q.LimitLockWait(ctx, "30s"); err != nil {
		return err
	}
	return q.Lock(ctx, "file "+hex.EncodeToString(digest))
}

// HasReceipt reports whether a command with this key has taken effect.
func (s *Store) HasReceipt(ctx context.Context, key string) (bool, error) {
	if key == "" {
		return false, nil
	}
	receipts, err := s.Queries.Receipts(ctx, []string{key})
	return len(receipts) > 0, err
}

// UserExists reports whether an id is that of a user who has not been erased, and so may be given a folder.
func (s *Store) UserExists(ctx context.Context, id string) (bool, error) {
	return s.Queries.UserExists(ctx, column.UUID(id))
}

// UsersErasedSince lists the ids of users whose folders must go.
func (s *Store) UsersErasedSince(ctx context.Context, since time.Time) ([]string, error) {
	rows, err := s.Queries.UsersErasedSince(ctx, pgtype.Timestamptz{Time: since, Valid: true})
	ids := make([]string, len(rows))
	for i, id := range rows {
		ids[i] = id.String()
	}
	return ids, err
}
