package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/rights"
)

// ErrFull is wrapped by the error for a change that does not fit in the limit on a user's files.
var ErrFull = errors.New("there is no room in this user's limit")

const (
	// A command's files are measured this often, but for no more than a tenth of the time.
	sizeCheckInterval = time.Second
	sizeCheckRest     = 10
)

// sizeLimit is 0 for a run whose files have none.
func (w *Workspace) sizeLimit() int64 {
	if !w.isInUserRoot() || rights.IsOperator(w.run.Rights) {
		return 0
	}
	return w.run.Config.Limits.User.FilesMiB << 20
}

func (w *Workspace) errFull() error {
	return fmt.Errorf("%w of %d MiB for files (limits.user.filesMiB); remove some", ErrFull, w.sizeLimit()>>20)
}

// room returns how many more bytes the run's user may keep, for all agents together. It is negative for a user
// who is beyond the limit. It looks at each of the user's files. A subfolder that cannot be listed might hold
// any amount, so it leaves no room.
func (w *Workspace) room() int64 {
	used, err := folder.CountedBytesBelow(resolve(w.UserRoot()))
	if errors.Is(err, fs.ErrPermission) {
		used += w.sizeLimit()
	}
	return w.sizeLimit() - used
}

// checkGrowth refuses to let a file grow beyond the limit. A file may always shrink.
func (w *Workspace) checkGrowth(path string, newSize int64) error {
	if w.sizeLimit() == 0 || !Within(resolve(w.UserRoot()), path) {
		return nil
	}
	growth := folder.CountedBytes(newSize)
	if old, err := os.Lstat(path); err == nil {
		growth -= folder.CountedBytes(old.Size())
	}
	if growth > 0 && growth > w.room() {
		return w.errFull()
	}
	return nil
}

// A SizeWatch holds one command to the limit on its user's files. The command may always free room.
type SizeWatch struct {
	w           *Workspace
	roomAtStart int64
}

// WatchSize measures the user's files before a command. It returns nil for a run whose files have no limit.
func (w *Workspace) WatchSize() *SizeWatch {
	if w.sizeLimit() == 0 {
		return nil
	}
	return &SizeWatch{w, w.room()}
}

// Full returns the error for a user who had no room when the command started, or nil.
func (s *SizeWatch) Full() error {
	if s == nil || s.roomAtStart > 0 {
		return nil
	}
	return s.w.errFull()
}

// Check fails if the user's files are beyond their limit, and larger than when the command started.
func (s *SizeWatch) Check() error {
	if s == nil || s.w.room() >= min(s.roomAtStart, 0) {
		return nil
	}
	return s.w.errFull()
}

// Enforce returns a context for the command. It ends once Check fails, and has that error as its cause.
func (s *SizeWatch) Enforce(ctx context.Context) (_ context.Context, stop func()) {
	if s == nil {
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
			if err := s.Check(); err != nil {
				cancel(fmt.Errorf("the command was killed: %w", err))
			}
			rest = max(sizeCheckInterval, sizeCheckRest*time.Since(start))
		}
	}()
	return ctx, func() { cancel(nil) }
}
