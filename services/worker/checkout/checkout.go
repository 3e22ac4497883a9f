package checkout

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/services/worker/shell"
)

// ErrLost says that a checkout was thrown away while it was in use, with all that had not been saved.
var ErrLost = errors.New("the worker's copy of the folder was lost")

const neverPulled = -1

// A Checkout is the cached copy of one folder.
type Checkout struct {
	cache *Cache
	id    folder.ID
	dir   string

	holders  int
	lastHeld time.Time

	onDisk atomic.Pointer[placed] // nil until something is pulled
	// pulled has the version up to which each Part has the store's changes, or neverPulled.
	pulled [Whole + 1]atomic.Int64
	users  atomic.Int32

	// busy guards the rest. It is held through a pull, and through a save until its step has been answered.
	busy        chan struct{}
	index       map[string]*indexed
	scans       int
	incarnation int64
	// generation counts the times that unsaved changes were thrown away under their makers.
	generation   int
	mustRestore  bool
	lastStepSave stored.SaveID // as of the last pull of the whole
	missing      missing
	wroteAt      time.Time // when a pull or a restore last did
}

// placed is one life of a checkout on the disk.
type placed struct {
	root      *os.Root
	dir       *os.File
	cacheLock *os.File
	writer    stored.Writer
}

func (p *placed) isIntact() bool { return p != nil && isStillThere(p.dir) && isStillThere(p.cacheLock) }

func (p *placed) close() {
	if p != nil {
		p.root.Close()
		p.dir.Close()
	}
}

// indexed is what the store has at a path, and what the disk showed when it had the same.
type indexed struct {
	folder.Entry
	stamp folder.Stamp
	// recent says that the file could have changed again within its stamp's tick.
	recent bool
	// inDoubt says that a save had the path, and may yet be committed or not.
	inDoubt bool
	scan    int // the last that found it
}

func (k *Checkout) lock(ctx context.Context) error {
	select {
	case k.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (k *Checkout) unlock() { <-k.busy }

// WasWiped reports whether the checkout had files, and something has removed them.
func (k *Checkout) WasWiped() bool {
	onDisk := k.onDisk.Load()
	return onDisk != nil && !onDisk.isIntact()
}

// Refresh brings a part of the folder up to date, for reading. Any worker may do so.
func (k *Checkout) Refresh(ctx context.Context, part Part) error {
	head, err := k.cache.store.Head(ctx, k.id)
	if err != nil || !head.Exists() && k.onDisk.Load() == nil {
		return err
	}
	if current, err := k.isCurrent(ctx, head, part); current || err != nil {
		return err
	}
	if err := k.lock(ctx); err != nil {
		return err
	}
	defer k.unlock()
	return k.update(ctx, part, false)
}

// isCurrent spares a reader the wait for a save that has nothing for it.
func (k *Checkout) isCurrent(ctx context.Context, head stored.Head, part Part) (bool, error) {
	onDisk, version := k.onDisk.Load(), k.pulled[part].Load()
	switch {
	case part == Whole || !onDisk.isIntact():
		return false, nil
	case version == head.Version():
		return true, nil
	case len(k.busy) == 0:
		return false, nil
	}
	since := stored.Since{Version: version, Except: onDisk.writer, TopNames: part.topNames()}
	changed, err := k.cache.store.Changed(ctx, head, since)
	return len(changed) == 0, err
}

// update is Refresh with the lock held. With isFirstUse it undoes what earlier turns have left unsaved.
// A fetch that fails because the cache is being wiped is made again.
func (k *Checkout) update(ctx context.Context, part Part, isFirstUse bool) (err error) {
	const attempts = 5
	for range attempts {
		err = k.fetch(ctx, part, isFirstUse)
		if err == nil || !errors.Is(err, os.ErrNotExist) && !k.WasWiped() {
			break
		}
	}
	return err
}

func (k *Checkout) fetch(ctx context.Context, part Part, isFirstUse bool) error {
	head, err := k.cache.store.Head(ctx, k.id)
	if err != nil {
		return err
	}
	isSameFolder := k.incarnation == 0 || k.incarnation == head.Incarnation()
	if !k.onDisk.Load().isIntact() || !isSameFolder || k.hasMissedRemovals(head) {
		if err := k.startAfresh(); err != nil {
			return err
		}
	}
	k.incarnation = head.Incarnation()
	if part != Whole {
		if err := k.pull(ctx, head, part); err != nil || !k.hasLinkIn(part) {
			return err
		}
	}
	lastSave, writer := head.LastStepSave()
	if lastSave != k.lastStepSave && writer != k.onDisk.Load().writer { // another worker has had the folder
		k.discardChanges()
	}
	k.lastStepSave = lastSave
	k.mustRestore = k.mustRestore || isFirstUse && !shell.HasProcesses(k.dir)
	if k.mustRestore {
		if err := k.restore(ctx, head); err != nil {
			return err
		}
		k.mustRestore = false
	}
	err = k.pull(ctx, head, Whole)
	time.Sleep(time.Until(k.wroteAt.Add(clockTick))) // so that its times tell what a tool makes from what was fetched
	return err
}

// hasMissedRemovals reports whether the store may have forgotten removals that the checkout has not pulled.
func (k *Checkout) hasMissedRemovals(head stored.Head) bool {
	for part := range k.pulled {
		if version := k.pulled[part].Load(); version != neverPulled && !head.KnowsChangesSince(version) {
			return true
		}
	}
	return false
}

// discardChanges ends the folder's processes, and gives up on all that has not been saved.
func (k *Checkout) discardChanges() {
	shell.KillAll(k.dir)
	k.generation++
	k.mustRestore = true
}

// startAfresh gives the checkout an empty folder.
func (k *Checkout) startAfresh() error {
	k.discardChanges()
	for part := range k.pulled {
		k.pulled[part].Store(neverPulled)
	}
	k.index = map[string]*indexed{}
	k.onDisk.Load().close()
	cacheLock, err := k.cache.currentLock()
	if err != nil {
		return err
	}
	if err := errors.Join(k.cache.moveToTrash(k.dir), os.MkdirAll(k.dir, 0o700)); err != nil {
		return err
	}
	root, err := os.OpenRoot(k.dir)
	if err != nil {
		return err
	}
	dir, err := os.Open(k.dir)
	if err != nil {
		root.Close()
		return err
	}
	k.onDisk.Store(&placed{root: root, dir: dir, cacheLock: cacheLock, writer: stored.NewWriter()})
	k.mustRestore = false
	return nil
}

// A Use is one turn's work in a folder that it has claimed.
type Use struct {
	*Checkout
	generation int
}

// Enter brings the whole folder up to date for a turn that has claimed it. The caller leaves it.
func (k *Checkout) Enter(ctx context.Context) (*Use, error) {
	if err := k.lock(ctx); err != nil {
		return nil, err
	}
	defer k.unlock()
	if err := k.update(ctx, Whole, k.users.Load() == 0); err != nil {
		return nil, err
	}
	k.users.Add(1)
	return &Use{Checkout: k, generation: k.generation}, nil
}

// Leave ends the use.
func (u *Use) Leave() { u.users.Add(-1) }

// IsShared reports whether another turn is at work in the folder.
func (u *Use) IsShared() bool { return u.users.Load() > 1 }

// Discard gives up on all that has not been saved, whoever made it.
func (u *Use) Discard() {
	u.busy <- struct{}{}
	defer u.unlock()
	if u.generation == u.Checkout.generation {
		u.discardChanges()
	}
}

// Update brings in what has been put in the store since. It fails with ErrLost if the use cannot go on.
func (u *Use) Update(ctx context.Context) error {
	if err := u.lock(ctx); err != nil {
		return err
	}
	defer u.unlock()
	err := u.update(ctx, Whole, false)
	if u.generation != u.Checkout.generation {
		return ErrLost
	}
	return err
}
