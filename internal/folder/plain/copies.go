package plain

import (
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

const (
	// basesFolder lies in a user's root. It has a file for each copy, which lists what that was made with. The file
	// is made first and removed last, and whoever makes or removes the copy holds a lock on it.
	basesFolder = "copy-bases"
	// A copy has this after its name while it is made, and while it is removed.
	draftSuffix = ".draft"

	directoriesAtOnce = 8
)

// Copies implements folder.Copies. A copy leaves out what is hidden in its source, and sandboxes' scratch folders.
type Copies struct{ Files *Files }

// A baseEntry is a path of a copy as it was made.
type baseEntry struct {
	folder.Entry
	Stamp folder.Stamp // of a file
}

func (c Copies) dirOf(id folder.ID) string { return folder.Dir(c.Files.Config(), id) }

func (c Copies) baseOf(id folder.ID) string {
	return filepath.Join(c.Files.Config().UserRoot(id.UserID), basesFolder, path.Base(id.Name))
}

func (c Copies) exists(id folder.ID) bool {
	_, err := os.Lstat(c.dirOf(id))
	return err == nil
}

// lockBase returns a copy's base file, which it makes if that is missing. Closing it ends the lock.
func (c Copies) lockBase(id folder.ID) (*os.File, error) {
	file, err := os.OpenFile(c.baseOf(id), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Copy implements folder.Copies.
func (c Copies) Copy(ctx context.Context, from, to folder.ID) error {
	if c.exists(to) {
		return nil
	}
	if err := c.Files.createInUserRoot(ctx, to, basesFolder); err != nil {
		return err
	}
	base, err := c.lockBase(to)
	if err != nil {
		return err
	}
	defer base.Close()
	if c.exists(to) {
		return nil
	}
	draft := c.dirOf(to) + draftSuffix
	if err := workspace.RemoveAll(draft); err != nil {
		return err
	}
	defer func() { _ = workspace.RemoveAll(draft) }() // it is gone unless something failed
	entries, err := c.entriesToCopy(ctx, from, to.UserID)
	if err != nil {
		return err
	}
	if err := copyEntries(ctx, c.Files.viewOf(ctx, from), draft, entries); err != nil {
		return err
	}
	if err := errors.Join(base.Truncate(0), gob.NewEncoder(base).Encode(entries)); err != nil {
		return err
	}
	return os.Rename(draft, c.dirOf(to))
}

// entriesToCopy lists a folder, each directory before what is in it. It fails if the user has no room for that.
func (c Copies) entriesToCopy(ctx context.Context, from folder.ID, userID string) ([]baseEntry, error) {
	listed, err := c.Files.List(ctx, from, folder.Listing{Path: ".", Recursive: true})
	if err != nil {
		return nil, err
	}
	entries := make([]baseEntry, 0, len(listed))
	var bytes int64
	for _, entry := range listed {
		if !workspace.Within(workspace.ScratchFolder, entry.Path) {
			entries = append(entries, baseEntry{Entry: entry})
			bytes += folder.CountedBytes(entry.Size)
		}
	}
	limit := c.Files.Config().Limits.User.FilesMiB
	if userID == rights.OperatorID || limit == 0 {
		return entries, nil
	}
	kept, err := c.Files.UserBytes(ctx, userID)
	if err == nil && kept+bytes > limit<<20 {
		const format = "a copy of the folder does not fit in this user's limit of %d MiB (limits.user.filesMiB)"
		return nil, refusal.New(refusal.TooLarge, format, limit)
	}
	return entries, err
}

// copyEntries makes target, and gives the files among the entries their digests and stamps.
// A file that has vanished since it was listed becomes Absent.
func copyEntries(ctx context.Context, source *view, target string, entries []baseEntry) error {
	if err := os.MkdirAll(target, 0o700); err != nil {
		return err
	}
	filesIn := map[string][]*baseEntry{}
	for i, entry := range entries {
		var err error
		switch entry.Kind {
		case folder.Directory:
			err = os.Mkdir(filepath.Join(target, entry.Path), entry.Mode|0o700)
		case folder.Link:
			err = os.Symlink(entry.Target, filepath.Join(target, entry.Path))
		default:
			filesIn[path.Dir(entry.Path)] = append(filesIn[path.Dir(entry.Path)], &entries[i])
		}
		if err != nil {
			return explain(entry.Path, err)
		}
	}
	copiers, ctx := errgroup.WithContext(ctx)
	copiers.SetLimit(directoriesAtOnce)
	for dirPath, files := range filesIn {
		copiers.Go(func() error { return copyFiles(ctx, source, dirPath, filepath.Join(target, dirPath), files) })
	}
	return copiers.Wait()
}

// copyFiles copies files of one directory.
func copyFiles(ctx context.Context, source *view, dirPath, target string, files []*baseEntry) error {
	from, err := source.openDirectory(dirPath, false)
	if errors.Is(err, fs.ErrNotExist) {
		for _, file := range files {
			file.Kind = folder.Absent
		}
		return nil
	}
	if err != nil {
		return explain(dirPath, err)
	}
	defer from.Close()
	to, err := os.Open(target)
	if err != nil {
		return err
	}
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for _, file := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := copyFile(from, to, file, buffer)
		if errors.Is(err, fs.ErrNotExist) {
			file.Kind = folder.Absent
		} else if err != nil {
			return explain(file.Path, err)
		}
	}
	return nil
}

// copyFile keeps the file's time, by which a build tells what is up to date.
func copyFile(from, to *os.File, file *baseEntry, buffer []byte) error {
	name := path.Base(file.Path)
	original, err := openAt(from, name, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer original.Close()
	made, err := openAt(to, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	defer made.Close()
	digest := sha256.New()
	file.Size, err = io.CopyBuffer(io.MultiWriter(made, digest), io.LimitReader(original, file.Size), buffer)
	if err != nil {
		return err
	}
	file.Digest = digest.Sum(nil)
	modified := unix.NsecToTimespec(file.ModifiedAt.UnixNano())
	var stat unix.Stat_t
	err = errors.Join(
		made.Chmod(file.Mode),
		unix.UtimesNanoAt(int(to.Fd()), name, []unix.Timespec{modified, modified}, 0),
		unix.Fstat(int(made.Fd()), &stat),
	)
	file.Stamp = folder.StampFrom(&stat)
	return err
}

// Delete implements folder.Copies. The HOME and TMPDIR of the copy's commands go with it.
func (c Copies) Delete(_ context.Context, id folder.ID) error {
	base, err := c.lockBase(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer base.Close()
	draft := c.dirOf(id) + draftSuffix
	if err := workspace.RemoveAll(draft); err != nil {
		return err
	}
	_ = os.Chmod(c.dirOf(id), 0o700) // a directory must be writable to be moved
	if err := os.Rename(c.dirOf(id), draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(workspace.RemoveAll(draft), workspace.RemoveHomeOfCopy(c.Files.Config(), id)); err != nil {
		return err
	}
	return os.Remove(base.Name())
}

// ListCopies implements folder.Copies.
func (c Copies) ListCopies(context.Context) ([]folder.Copy, error) {
	users := os.DirFS(c.Files.Config().UsersDir)
	bases, err := fs.Glob(users, "*/"+basesFolder+"/*")
	var copies []folder.Copy
	for _, base := range bases {
		if info, err := fs.Stat(users, base); err == nil {
			id := folder.CopyNamed(path.Dir(path.Dir(base)), path.Base(base))
			copies = append(copies, folder.Copy{ID: id, MadeAt: info.ModTime()})
		}
	}
	return copies, err
}
