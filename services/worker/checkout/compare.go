package checkout

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/workspace"
)

const (
	// draftPrefix starts the name of a file that is being written, to be renamed when it is whole.
	draftPrefix = ".brood-"
	draftLength = len(draftPrefix) + 26
	// clockTick is more than the step of the clock that stamps files.
	clockTick = 20 * time.Millisecond
)

// differences are those of the disk from the index.
type differences struct {
	changed []*indexed // as far as stamps tell; they have no digests yet
	removed []string
}

// is reports whether the store would have nothing to change for an entry.
func (known *indexed) is(entry folder.Entry) bool {
	switch {
	case known.inDoubt || known.Kind != entry.Kind:
		return false
	case entry.Kind == folder.File:
		hasSameMode := known.Mode|ownersFile == entry.Mode|ownersFile
		return hasSameMode && known.ModifiedAt.Equal(entry.ModifiedAt) && bytes.Equal(known.Digest, entry.Digest)
	case entry.Kind == folder.Directory:
		return known.Mode|ownersDirectory == entry.Mode|ownersDirectory
	default:
		return known.Target == entry.Target
	}
}

// A comparison is one scan of the disk.
type comparison struct {
	*Checkout
	differences
	root      *os.Root
	startedAt time.Time
	directory folder.Stamp // that was visited last
}

// compare looks at every stamp, and at no content.
func (k *Checkout) compare() (differences, error) {
	k.scans++
	c := &comparison{Checkout: k, root: k.onDisk.Load().root, startedAt: time.Now()}
	if err := (folder.Scanner{Visit: c.visit, Enter: c.enter}).Scan(k.dir); err != nil {
		return differences{}, k.afterDiskError(err)
	}
	for path, known := range k.index {
		if known.scan != k.scans {
			c.removed = append(c.removed, path)
		}
	}
	return c.differences, nil
}

func (c *comparison) visit(path string, stamp folder.Stamp) {
	known := c.index[path]
	isDirectory := stamp.Mode&syscall.S_IFMT == syscall.S_IFDIR
	if known != nil && known.stamp == stamp && !known.recent && !known.inDoubt && !isDirectory {
		known.scan = c.scans
		return
	}
	entry := stamp.Entry(path)
	if isDirectory {
		c.directory = stamp
		if entry.Mode&0o500 != 0o500 {
			_ = c.root.Chmod(path, entry.Mode|ownersDirectory) // else opening it fails
		}
		return
	}
	if entry.Kind == folder.Link {
		entry.Target, _ = c.root.Readlink(path) // it has none if it has just gone
	}
	if entry.Kind == folder.Absent || entry.Kind == folder.Link && entry.Target == "" || c.isLeftOut(entry) {
		return
	}
	c.found(entry, stamp)
}

func (c *comparison) enter(dir string, names []string) bool {
	if dir == "." {
		return true
	}
	entry := c.directory.Entry(dir)
	known := c.index[dir]
	wasUploaded := known != nil && known.Kind == folder.Directory && folder.HasRebuildableName(dir)
	if folder.IsRebuildable(dir, names) && !wasUploaded {
		entry.Kind = folder.Rebuildable
	}
	c.found(entry, c.directory)
	return entry.Kind == folder.Directory
}

func (c *comparison) found(entry folder.Entry, stamp folder.Stamp) {
	if known := c.index[entry.Path]; known != nil {
		known.scan = c.scans
		if entry.Kind != folder.File && known.is(entry) {
			return
		}
	}
	recent := c.startedAt.Sub(time.Unix(0, stamp.Changed)) < clockTick
	c.changed = append(c.changed, &indexed{Entry: entry, stamp: stamp, recent: recent})
}

// isLeftOut reports whether a file or a link means nothing on another worker.
func (k *Checkout) isLeftOut(entry folder.Entry) bool {
	name := path.Base(entry.Path)
	isDraft := len(name) == draftLength && strings.HasPrefix(name, draftPrefix)
	// A lock of a git that was at work would stop every later one.
	isGitsOwn := folder.InGitDirectory(entry.Path) &&
		(strings.HasSuffix(name, ".lock") || strings.HasPrefix(name, "tmp_obj_"))
	isLent := entry.Kind == folder.Link && workspace.IsLentName(entry.Path) &&
		workspace.Within(k.cache.Dir, entry.Target)
	return isDraft || isGitsOwn || isLent
}

// open opens a file that a scan has found.
func (k *Checkout) open(file *indexed) (*os.File, error) {
	root := k.onDisk.Load().root
	if file.Mode&ownersFile == 0 {
		_ = root.Chmod(file.Path, file.Mode|ownersFile) // else opening it fails
	}
	return root.OpenFile(file.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// measure gives a file its digest.
func (k *Checkout) measure(file *indexed) error {
	if file.Digest != nil {
		return nil
	}
	content, err := k.open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	digest := sha256.New()
	if err := copyContent(digest, content); err != nil {
		return err
	}
	file.Digest = digest.Sum(nil)
	return nil
}

// hasOnlyNewStamp reports whether a change is none, in which case it gives the index the new stamp.
func (k *Checkout) hasOnlyNewStamp(change *indexed) (bool, error) {
	known := k.index[change.Path]
	if known == nil || change.Kind != folder.File || known.Size != change.Size {
		return false, nil
	}
	if err := k.measure(change); err != nil || !known.is(change.Entry) {
		return false, err
	}
	known.stamp = change.stamp
	known.recent = change.recent
	return true, nil
}
