package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"
)

// ErrFull is wrapped by the error for a change that would take a user's files beyond their limit.
var ErrFull = errors.New("this user's files would pass their limit")

const (
	// leastEntryBytes is what an empty file or a folder counts as, so that the limit bounds their number too.
	leastEntryBytes = 4 << 10
	// A command's files are measured this often, but for no more than a tenth of the time.
	sizeCheckInterval = time.Second
	sizeCheckRest     = 10
)

// sizeLimit is 0 for a run whose files have none.
func (w *Workspace) sizeLimit() int64 {
	if !w.IsUsersOwn() {
		return 0
	}
	return w.run.Config.Limits.User.FilesMiB << 20
}

func (w *Workspace) errFull() error {
	return fmt.Errorf("%w of %d MiB (limits.user.filesMiB); remove some", ErrFull, w.sizeLimit()>>20)
}

// Room returns how many more bytes the run's user may keep, for all agents together. It is negative for a user
// who is beyond the limit. It looks at each of the user's files. A subfolder that cannot be listed might hold
// any amount, so it leaves no room.
func (w *Workspace) Room() int64 {
	room := w.sizeLimit()
	if room == 0 {
		return math.MaxInt64
	}
	_ = filepath.WalkDir(resolve(w.UserRoot()), func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrPermission) {
			room -= w.sizeLimit()
		}
		if err != nil {
			return nil //nolint:nilerr // what has vanished takes no room
		}
		if info, err := entry.Info(); err == nil {
			room -= max(info.Size(), leastEntryBytes)
		}
		return nil
	})
	return room
}

// checkGrowth refuses to let a file grow beyond the limit. A file may always shrink.
func (w *Workspace) checkGrowth(path string, newSize int64) error {
	if w.sizeLimit() == 0 || !Within(w.reach().folder, path) {
		return nil
	}
	growth := max(newSize, leastEntryBytes)
	if old, err := os.Lstat(path); err == nil {
		growth -= max(old.Size(), leastEntryBytes)
	}
	if growth > 0 && growth > w.Room() {
		return w.errFull()
	}
	return nil
}

// LimitGrowth returns a context for a command that starts with so much Room. It ends, with ErrFull as its
// cause, once the user's files are beyond their limit and larger than they were. So a command can still free room.
func (w *Workspace) LimitGrowth(ctx context.Context, roomAtStart int64) (_ context.Context, stop func()) {
	if w.sizeLimit() == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		rest := sizeCheckInterval
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rest):
			}
			start := time.Now()
			if err := w.CheckGrowthSince(roomAtStart); err != nil {
				cancel(fmt.Errorf("the command was killed: %w", err))
			}
			rest = max(sizeCheckInterval, sizeCheckRest*time.Since(start))
		}
	}()
	return ctx, func() { cancel(nil) }
}

// CheckGrowthSince fails if the user's files are beyond their limit, and larger than when they had so much Room.
func (w *Workspace) CheckGrowthSince(roomAtStart int64) error {
	if w.Room() < min(roomAtStart, 0) {
		return w.errFull()
	}
	return nil
}
