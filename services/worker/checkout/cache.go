// Package checkout keeps a worker's cached copies of stored folders.
//
// A checkout is a plain folder, and an index of what the store has of each path. A pull brings the store's
// changes to the disk, and a save stages the disk's differences from the index for a step to commit. Tools work
// on the folder in between, and know nothing of either. Losing a checkout at any moment loses nothing committed.
package checkout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/shell"
)

const (
	lockName  = "lock"
	trashName = "trash"
	usersName = "users"

	// Checkouts that nothing uses go, the oldest first, once any of these three is passed.
	maxIdle      = 24 * time.Hour
	maxCheckouts = 2000
	leastFree    = 0.1 // of the disk

	evictionInterval = 30 * time.Second
)

// A Cache holds one worker's checkouts.
type Cache struct {
	// Dir is a numbered folder in the cache's root. Workers that share a root each lock their own.
	Dir   string
	store *stored.Store
	log   *slog.Logger

	mu        sync.Mutex // guards the rest, and each checkout's holders and lastHeld
	lock      *os.File
	checkouts map[folder.ID]*Checkout
}

// Open takes the first folder in root that no live worker has, and empties it.
func Open(root string, store *stored.Store, log *slog.Logger) (*Cache, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, fmt.Errorf("making the worker's cache; BROOD_CACHE names another place: %w", err)
	}
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	c := &Cache{store: store, log: log, checkouts: map[folder.ID]*Checkout{}}
	for number := 1; c.lock == nil; number++ {
		c.Dir = filepath.Join(root, strconv.Itoa(number))
		if err := c.takeLock(); err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("locking the worker's cache; BROOD_CACHE names another place: %w", err)
		}
	}
	for _, name := range []string{usersName, "workspaces"} {
		if err := c.moveToTrash(filepath.Join(c.Dir, name)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Cache) takeLock() error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(c.Dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return &os.PathError{Op: "lock", Path: c.Dir, Err: err}
	}
	c.lock = file
	return nil
}

// isStillThere reports whether an open file still has its name. No other can get its inode meanwhile.
func isStillThere(file *os.File) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Lstat(file.Name())
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

// currentLock returns the cache's lock file, which it makes anew if the cache has been wiped.
func (c *Cache) currentLock() (*os.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.lock; !isStillThere(old) {
		if err := c.takeLock(); err != nil {
			return nil, err
		}
		old.Close()
		c.log.Warn("the cache has been wiped; folders are fetched again", "path", c.Dir)
	}
	return c.lock, nil
}

// moveToTrash frees a path at once. It takes long to remove what is there.
func (c *Cache) moveToTrash(path string) error {
	trash := filepath.Join(c.Dir, trashName)
	if err := os.MkdirAll(trash, 0o700); err != nil {
		return err
	}
	_ = os.Chmod(path, 0o700) // a directory must be writable to be moved
	if err := os.Rename(path, filepath.Join(trash, rand.Text())); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

func (c *Cache) emptyTrash() error {
	trash := filepath.Join(c.Dir, trashName)
	entries, _ := os.ReadDir(trash) // there may be none
	var errs []error
	for _, entry := range entries {
		errs = append(errs, workspace.RemoveAll(filepath.Join(trash, entry.Name())))
	}
	return errors.Join(errs...)
}

// Hold returns a folder's checkout, which stays at dir until it is released. It may be empty or out of date.
func (c *Cache) Hold(id folder.ID, dir string) *Checkout {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.checkouts[id]
	if k == nil {
		k = &Checkout{cache: c, id: id, dir: dir, busy: make(chan struct{}, 1)}
		c.checkouts[id] = k
	}
	k.holders++
	return k
}

// Release ends a Hold.
func (k *Checkout) Release() {
	c := k.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	k.holders--
	k.lastHeld = time.Now()
	if k.holders == 0 && k.onDisk.Load() == nil && c.checkouts[k.id] == k {
		delete(c.checkouts, k.id)
	}
}

// ForgetUser drops what the cache has of a user, but for their folder on the disk, which its caller removes.
func (c *Cache) ForgetUser(userID string) error {
	c.mu.Lock()
	for id, k := range c.checkouts {
		if id.UserID == userID {
			k.onDisk.Load().close()
			delete(c.checkouts, id)
		}
	}
	c.mu.Unlock()
	return c.emptyTrash()
}

// Run evicts checkouts until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	for {
		if err := c.evict(); err != nil {
			c.log.Warn("the cache cannot be cleared", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(evictionInterval):
		}
	}
}

// Close lets go of the cache's folder.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.checkouts {
		k.onDisk.Load().close()
	}
	c.lock.Close()
}

func (c *Cache) evict() error {
	for {
		if err := c.emptyTrash(); err != nil {
			return err
		}
		if evicted, err := c.evictOldest(); !evicted || err != nil {
			return err
		}
	}
}

func (c *Cache) evictOldest() (evicted bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var idle []*Checkout
	foldersOf := map[string]int{}
	for id, k := range c.checkouts {
		foldersOf[id.UserID]++
		if k.holders == 0 && !shell.HasProcesses(k.dir) {
			idle = append(idle, k)
		}
	}
	if len(idle) == 0 {
		return false, nil
	}
	oldest := slices.MinFunc(idle, func(a, b *Checkout) int { return a.lastHeld.Compare(b.lastHeld) })
	unused := time.Since(oldest.lastHeld)
	if unused < maxIdle && len(c.checkouts) <= maxCheckouts && (unused < evictionInterval || !c.isShortOfDisk()) {
		return false, nil
	}
	oldest.onDisk.Load().close()
	delete(c.checkouts, oldest.id)
	err = c.moveToTrash(oldest.dir)
	if foldersOf[oldest.id.UserID] == 1 { // so HOME and the like go too
		err = errors.Join(err, c.moveToTrash(filepath.Join(c.Dir, usersName, oldest.id.UserID)))
	}
	return true, err
}

func (c *Cache) isShortOfDisk() bool {
	var disk unix.Statfs_t
	return unix.Statfs(c.Dir, &disk) == nil && float64(disk.Bavail) < leastFree*float64(disk.Blocks)
}
