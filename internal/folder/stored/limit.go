package stored

import (
	"context"
	"math"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store/column"
)

const unlimited = math.MaxInt64

// weight is what an entry counts toward its user's limit.
func weight(entry folder.Entry) int64 {
	if entry.Kind == folder.Absent {
		return 0
	}
	return folder.CountedBytes(entry.Size)
}

// room returns how much the folders of a folder's user may still grow. One who is beyond the limit may only shrink.
func (s *Store) room(ctx context.Context, id folder.ID) (int64, error) {
	limit := s.config().Limits.User.FilesMiB << 20
	if id.UserID == rights.OperatorID || limit == 0 {
		return unlimited, nil
	}
	used, err := s.UserBytes(ctx, id.UserID)
	return max(limit-used, 0), err
}

// UserBytes implements folder.Files.
func (s *Store) UserBytes(ctx context.Context, userID string) (int64, error) {
	return s.db.Queries.FolderBytesOfUser(ctx, column.UUID(userID))
}

func (s *Store) errFull() error {
	const format = "there is no room in this user's limit of %d MiB for files (limits.user.filesMiB); remove some"
	return refusal.New(refusal.TooLarge, format, s.config().Limits.User.FilesMiB)
}

// Unlimited lets the save pass its user's limit, for files that the user has already.
func (v *Save) Unlimited() { v.room = unlimited }

func (v *Save) checkRoom(more int64) error {
	if v.growth+more > v.room {
		return v.store.errFull()
	}
	return nil
}
