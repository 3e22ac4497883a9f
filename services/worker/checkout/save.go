package checkout

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/services/worker/shell"
)

// removalWatch is how long files must have stopped vanishing before their removal is believed.
const removalWatch = 15 * time.Millisecond

// A Staged save waits for its step. The folder takes no other save or pull until End is called.
type Staged struct {
	ID       stored.SaveID
	checkout *Checkout
	differences
}

// Save stages what differs in the folder, with its processes paused. It returns nil if nothing does.
//
// After an error that may pass, it can be called again. After any other, all that was not saved has been given up.
func (u *Use) Save(ctx context.Context) (*Staged, error) {
	if err := u.lock(ctx); err != nil {
		return nil, err
	}
	if u.generation != u.Checkout.generation {
		u.unlock()
		return nil, ErrLost
	}
	staged, err := u.stage(ctx)
	if !u.onDisk.Load().isIntact() {
		staged, err = nil, ErrLost
	}
	if errors.Is(err, ErrLost) || err != nil && !stored.MayPass(err) {
		u.discardChanges()
	}
	if staged == nil {
		u.unlock()
	}
	return staged, err
}

// End says whether the save's step is known to have been committed. If not, the next save has its paths again.
func (s *Staged) End(committed bool) {
	if s == nil {
		return
	}
	k := s.checkout
	defer k.unlock()
	for _, change := range s.changed {
		change.inDoubt = !committed
		k.index[change.Path] = change
	}
	for _, path := range s.removed {
		if committed {
			delete(k.index, path)
		} else {
			k.index[path].inDoubt = true
		}
	}
}

func (k *Checkout) stage(ctx context.Context) (*Staged, error) {
	writing, resume := shell.Pause(k.dir)
	defer resume()
	found, err := k.compareAtRest()
	if err != nil {
		return nil, err
	}
	staged := &Staged{checkout: k, differences: differences{removed: found.removed}}
	for _, change := range found.changed {
		if slices.Contains(writing, filepath.Join(k.dir, change.Path)) { // the save of its own call takes it
			continue
		}
		isSame, err := k.hasOnlyNewStamp(change)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if !isSame {
			staged.changed = append(staged.changed, change)
		}
	}
	if len(staged.changed)+len(staged.removed) == 0 {
		return nil, nil
	}
	if err := staged.write(ctx); err != nil {
		return nil, err
	}
	return staged, nil
}

// compareAtRest waits out anything that is removing files. The folder's own processes are
// paused, so that is someone who wipes the cache, which must not be taken for a tool's doing.
func (k *Checkout) compareAtRest() (differences, error) {
	removed := 0
	for {
		found, err := k.compare()
		if err != nil || len(found.removed) == removed {
			return found, err
		}
		removed = len(found.removed)
		time.Sleep(removalWatch)
	}
}

func (s *Staged) write(ctx context.Context) error {
	k := s.checkout
	save, err := k.cache.store.Begin(ctx, k.id)
	if err != nil {
		return err
	}
	defer save.Close()
	replaced := s.replaced()
	for _, old := range replaced {
		save.Replaces(old)
	}
	twins, err := s.storedTwins(ctx, save.Head(), replaced)
	if err != nil {
		return err
	}
	for _, path := range s.removed {
		if err := save.Add(stored.Entry{Entry: folder.Entry{Path: path}}); err != nil {
			return err
		}
	}
	for _, change := range s.changed {
		if err := s.add(save, change, twins); err != nil {
			return err
		}
	}
	s.ID, err = save.Stage(k.onDisk.Load().writer)
	return err
}

// replaced lists what the store has at the save's paths.
func (s *Staged) replaced() []folder.Entry {
	index := s.checkout.index
	var old []folder.Entry
	for _, path := range s.removed {
		old = append(old, index[path].Entry)
	}
	for _, change := range s.changed {
		if known := index[change.Path]; known != nil {
			old = append(old, known.Entry)
		}
	}
	return old
}

// storedTwins finds, by digest, the content that is in the store already since its file was only renamed or touched.
func (s *Staged) storedTwins(
	ctx context.Context, head stored.Head, replaced []folder.Entry,
) (map[string]stored.Entry, error) {
	sizes, pathOf := map[int64]bool{}, map[string]string{}
	for _, old := range replaced {
		if old.Kind == folder.File {
			sizes[old.Size] = true
			pathOf[string(old.Digest)] = old.Path
		}
	}
	var paths []string
	for _, change := range s.changed {
		if change.Kind != folder.File || !sizes[change.Size] || s.checkout.measure(change) != nil {
			continue
		}
		if path, hasTwin := pathOf[string(change.Digest)]; hasTwin {
			paths = append(paths, path)
		}
	}
	entries, err := s.checkout.cache.store.Entries(ctx, head, paths)
	twins := map[string]stored.Entry{}
	for _, entry := range entries {
		twins[string(entry.Digest)] = entry
	}
	return twins, err
}

func (s *Staged) add(save *stored.Save, change *indexed, twins map[string]stored.Entry) (err error) {
	if change.Kind != folder.File {
		return save.Add(stored.Entry{Entry: change.Entry})
	}
	if twin := twins[string(change.Digest)]; change.Digest != nil && bytes.Equal(twin.Digest, change.Digest) {
		change.Size = twin.Size
		twin.Entry = change.Entry
		return save.Add(twin)
	}
	content, err := s.checkout.open(change)
	if errors.Is(err, fs.ErrNotExist) { // an outside agent, which is not paused, has just removed it
		change.Entry = folder.Entry{Path: change.Path}
		return save.Add(stored.Entry{Entry: change.Entry})
	}
	if err != nil {
		return err
	}
	defer content.Close()
	change.Entry, err = save.AddFile(change.Entry, content)
	return err
}
