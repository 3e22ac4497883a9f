// Package plain keeps folders as plain directories on a disk, which all workers and routers share.
package plain

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/workspace"
)

// Files implements folder.Files. What package workspace hides from runs is hidden here too: it cannot be
// read, listed or changed.
type Files struct {
	Config  func() *config.Config
	Private []string // brood's own data
	// UserExists is asked before a user gets a folder, so that an erased one gets none.
	UserExists func(ctx context.Context, id string) (bool, error)
}

// Stat implements folder.Files.
func (f *Files) Stat(ctx context.Context, id folder.ID, path string) (folder.Entry, error) {
	dir, name, err := f.viewOf(ctx, id).openParent(path)
	if path == "." && errors.Is(err, fs.ErrNotExist) {
		return folder.Entry{Path: ".", Kind: folder.Directory, Mode: directoryMode}, nil
	}
	if err != nil {
		return folder.Entry{}, explain(path, err)
	}
	defer dir.Close()
	entry, err := entryAt(dir, name, path)
	return entry, explain(path, err)
}

// Open implements folder.Files.
func (f *Files) Open(ctx context.Context, id folder.ID, path string) (io.ReadSeekCloser, folder.Entry, error) {
	file, entry, err := f.viewOf(ctx, id).openFile(path)
	if err != nil {
		return nil, folder.Entry{}, explain(path, err)
	}
	return file, entry, nil
}

func (v *view) openFile(path string) (*os.File, folder.Entry, error) {
	dir, name, err := v.openParent(path)
	if err != nil {
		return nil, folder.Entry{}, err
	}
	defer dir.Close()
	notAFile := refusal.New(refusal.WrongState, "%q is not a file", path)
	entry, err := entryAt(dir, name, path) // opening a device can itself have an effect
	if err != nil {
		return nil, entry, err
	}
	if entry.Kind != folder.File {
		return nil, entry, notAFile
	}
	file, err := openAt(dir, name, unix.O_RDONLY)
	if err != nil {
		return nil, entry, err
	}
	entry, err = entryOf(file, path) // it may have been replaced since
	if err == nil && entry.Kind != folder.File {
		err = notAFile
	}
	if err != nil {
		file.Close()
		return nil, entry, err
	}
	return file, entry, nil
}

// Remove implements folder.Files.
func (f *Files) Remove(ctx context.Context, id folder.ID, path string) error {
	v := f.viewOf(ctx, id)
	if path == "." || v.holdsHidden(path) {
		return errHoldsHidden(path)
	}
	dir, name, err := v.openParent(path)
	if err != nil {
		return explain(path, err)
	}
	defer dir.Close()
	if err := removeAt(dir, name); err != nil {
		return explain(path, err)
	}
	return dir.Sync()
}

func removeAt(parent *os.File, name string) error {
	err := unix.Unlinkat(int(parent.Fd()), name, 0)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir, notADirectory := openAt(parent, name, directoryFlags)
	if notADirectory != nil {
		return err
	}
	defer dir.Close()
	_ = dir.Chmod(directoryMode) // Go's cache, for one, makes its directories read-only
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, inner := range names {
		if err := removeAt(dir, inner); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR)
}

// UserBytes implements folder.Files. It counts the HOME of the user's commands too.
func (f *Files) UserBytes(_ context.Context, userID string) (int64, error) {
	bytes, err := folder.CountedBytesBelow(f.Config().UserRoot(userID))
	return bytes, explain("a directory of this user's", err)
}

// A view is one folder, and what is hidden in it.
type view struct {
	// A command can plant links below base, so the way from there to the folder is walked with care.
	base, below string
	hidden      []string // from the folder, in which "." is all of it
	create      func() error
}

func (f *Files) viewOf(ctx context.Context, id folder.ID) *view {
	cfg := f.Config()
	if id.IsWorkspace() {
		return f.viewOfWorkspace(cfg, id)
	}
	create := func() error { return f.createInUserRoot(ctx, id, id.Name) }
	return &view{base: cfg.UserRoot(id.UserID), below: id.Name, create: create}
}

// createInUserRoot makes a directory in the root of a folder's user.
func (f *Files) createInUserRoot(ctx context.Context, id folder.ID, name string) error {
	cfg := f.Config()
	run := workspace.Run{Config: cfg, Agent: cfg.DefaultAgent, Rights: rightsOf(id)}
	run.CheckUser = func() error { return f.checkUser(ctx, id.UserID) }
	_, err := workspace.For(run).CreateInUserRoot(name)
	return err
}

func (f *Files) viewOfWorkspace(cfg *config.Config, id folder.ID) *view {
	agent := cfg.Agent(filepath.Base(id.Name))
	if agent == nil { // it has just left the config
		return &view{hidden: []string{"."}}
	}
	w := workspace.For(workspace.Run{Config: cfg, Agent: agent, Rights: rightsOf(id), Private: f.Private})
	reach := w.Reach()
	v := &view{base: reach.Dir, below: ".", create: w.Create}
	if len(reach.Write) == 0 { // it lies in brood's data
		v.hidden = []string{"."}
	}
	for _, path := range reach.Hidden {
		if path != reach.Dir && workspace.Within(reach.Dir, path) {
			v.hidden = append(v.hidden, path[len(reach.Dir)+1:])
		}
	}
	return v
}

func rightsOf(id folder.ID) *storev1.Rights { return &storev1.Rights{UserId: id.UserID} }

func (f *Files) checkUser(ctx context.Context, id string) error {
	exists, err := f.UserExists(ctx, id)
	if err == nil && !exists {
		return refusal.New(refusal.NotFound, "this user has been erased")
	}
	return err
}

// isHidden and holdsHidden ignore case, as some file systems do.
func (v *view) isHidden(path string) bool {
	return slices.ContainsFunc(v.hidden, func(hidden string) bool { return liesIn(hidden, path) })
}

func (v *view) holdsHidden(path string) bool {
	return slices.ContainsFunc(v.hidden, func(hidden string) bool { return liesIn(path, hidden) })
}

func liesIn(dir, path string) bool {
	return dir == "." || strings.HasPrefix(strings.ToLower(path)+"/", strings.ToLower(dir)+"/")
}

func errHidden(path string) error {
	return refusal.New(refusal.Forbidden, "%q belongs to brood, or to another agent or user", path)
}

func errHoldsHidden(path string) error {
	return refusal.New(refusal.Forbidden, "%q is or holds what belongs to brood, or to another agent or user", path)
}
