// Package stored keeps folders in Postgres, with their files' content there or in S3.
//
// A folder changes by saves. A save's content is written first, as blocks; then its paths are staged;
// then one small update commits it, which for a tool's changes is part of its step's transaction. So
// the scheduler never handles a list of paths. Whoever next reads the folder settles the committed
// saves into the table of its files.
package stored

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/singleflight"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/column"
)

// A Store implements folder.Files and folder.Copies. It is safe for concurrent use.
type Store struct {
	db     *store.Store
	bucket *bucket // nil if content goes to Postgres
	config func() *config.Config

	settling singleflight.Group // by folder
}

// Open returns the store that the config names. It connects when it is first used.
func Open(db *store.Store, current func() *config.Config) (*Store, error) {
	s := &Store{db: db, config: current}
	settings := current().Workspaces
	if settings.Store != config.InS3 {
		return s, nil
	}
	var err error
	s.bucket, err = openBucket(settings.S3)
	return s, err
}

// A Head is where a folder stands. Its zero value is that of a folder that has never been saved.
type Head struct {
	ID  folder.ID
	row queries.Folder
}

// Exists reports whether the folder has been made.
func (h Head) Exists() bool { return h.row.ID != 0 }

// Incarnation differs between two folders that have had the same name.
func (h Head) Incarnation() int64 { return h.row.ID }

// Version counts the folder's saves.
func (h Head) Version() int64 { return h.row.Version }

// LastStepSave names the last save that a step committed, and who wrote it.
func (h Head) LastStepSave() (SaveID, Writer) {
	return SaveID(h.row.LastStepSave), Writer(h.row.LastStepWriter)
}

// KnowsChangesSince reports whether all that was removed after a version is still on record.
func (h Head) KnowsChangesSince(version int64) bool { return version >= h.row.ForgottenVersion }

// Head returns where a folder stands. What is read of it afterwards is at least that new.
func (s *Store) Head(ctx context.Context, id folder.ID) (Head, error) {
	row, err := s.db.Queries.Folder(ctx, column.UUID(id.UserID), id.Name)
	if errors.Is(err, pgx.ErrNoRows) {
		return Head{ID: id}, nil
	}
	if err == nil && row.SettledVersion < row.Version {
		err = s.settle(ctx, row.ID)
	}
	return Head{ID: id, row: row}, err
}

// Make is Head for a folder that is made if it is missing. It fails for a user who has been erased.
func (s *Store) Make(ctx context.Context, id folder.ID) (Head, error) {
	head, err := s.Head(ctx, id)
	if err != nil || head.Exists() {
		return head, err
	}
	if err := s.db.Queries.AddFolder(ctx, column.UUID(id.UserID), id.Name); err != nil {
		return head, err
	}
	return s.Head(ctx, id)
}

// errLasting is wrapped by errors of files' content that waiting will not mend.
var errLasting = errors.New("the store of files has a fault")

// MayPass reports whether an error is worth waiting out: Postgres or S3 did not answer.
func MayPass(err error) bool {
	_, isOfDisk := errors.AsType[*fs.PathError](err)
	_, isOfRename := errors.AsType[*os.LinkError](err)
	if isOfDisk || isOfRename || errors.Is(err, errLasting) || refusal.Reason(err) != 0 {
		return false
	}
	return store.IsAway(err)
}
