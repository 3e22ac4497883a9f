package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/rights"
)

// lentNames are the entries of an agent's workspace that every user finds under the same name in their own folder.
var lentNames = []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "TOOLS.md", "shared", "skills", ".agents"}

// Of the skills in these, a run may read only those that AllowRead names.
var skillsFolders = []string{"skills", ".agents"}

// IsLentName reports whether a name in a user's own folder stands for the entry of the agent's workspace.
func IsLentName(name string) bool {
	return slices.ContainsFunc(lentNames, func(lent string) bool { return strings.EqualFold(lent, name) })
}

// IsUsersOwn reports whether the run works in a folder of its user's own, and not in the agent's workspace.
func (w *Workspace) IsUsersOwn() bool { return !w.run.Agent.Trusts(w.run.Rights) }

// UserRoot returns the folder that holds all files of the run's user, and goes when that user is erased. The
// operator has one too. Its entries "agents" and "copies" are taken. It may not exist before CreateInUserRoot.
func (w *Workspace) UserRoot() string { return w.run.Config.UserRoot(w.run.Rights.GetUserId()) }

// CreateInUserRoot makes a folder below UserRoot, following no link there, and returns its real path.
// It fails for a user who has been erased.
func (w *Workspace) CreateInUserRoot(name string) (string, error) {
	if err := w.createUserRoot(); err != nil {
		return "", err
	}
	root := resolve(w.UserRoot())
	path := filepath.Join(root, name)
	dir, err := descend(root, path, true)
	if err != nil {
		return "", fmt.Errorf("making the user's folder: %w", err)
	}
	return path, dir.Close()
}

// createUserRoot is the only place that makes a user's root, so nothing else can bring an erased one back.
func (w *Workspace) createUserRoot() error {
	if err := checkUserID(w.run.Rights.GetUserId()); err != nil {
		return err
	}
	if _, err := os.Stat(w.UserRoot()); err == nil {
		return nil
	}
	if w.run.CheckUser != nil {
		if err := w.run.CheckUser(); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(w.UserRoot(), 0o700); err != nil {
		return fmt.Errorf("making the user's folder under workspaces.usersDir: %w", err)
	}
	// The folder often lies beside the config in a repository, and users' files must not be committed there.
	createFile(filepath.Join(w.run.Config.UsersDir, ".gitignore"), "*\n")
	return nil
}

// checkUserID keeps anything but an id from naming a folder.
func checkUserID(id string) error {
	parsed, err := uuid.Parse(id)
	if err != nil || parsed.String() != id {
		return fmt.Errorf("%.64q is not the id of a user", id)
	}
	return nil
}

// LentEntries lists those of the agent's workspace that the run finds in its user's own folder.
func (w *Workspace) LentEntries() []fs.DirEntry {
	if !w.IsUsersOwn() || w.scratch() {
		return nil
	}
	entries, _ := os.ReadDir(w.run.Agent.Workspace) // what cannot be listed is not lent
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !IsLentName(entry.Name()) })
}

// lentPaths lists what the run may read of the agent's workspace, besides skills.
func (w *Workspace) lentPaths() []string {
	var paths []string
	for _, entry := range w.LentEntries() {
		if !slices.Contains(skillsFolders, strings.ToLower(entry.Name())) {
			paths = append(paths, filepath.Join(w.run.Agent.Workspace, entry.Name()))
		}
	}
	return paths
}

// redirectLent returns the place in the agent's workspace for a clean path in the user's own folder that
// starts with a lent name. So `shared/prices.csv` in the instructions means the same for every user.
func (w *Workspace) redirectLent(path string) (_ string, isLent bool) {
	if !w.IsUsersOwn() || w.scratch() {
		return path, false
	}
	rest, inFolder := strings.CutPrefix(path, w.reach().Dir+"/")
	first, _, _ := strings.Cut(rest, "/")
	if !inFolder || !IsLentName(first) {
		return path, false
	}
	return filepath.Join(w.run.Agent.Workspace, rest), true
}

// linkLent does for commands what redirectLent does for the file tools. A link gives no access by itself, and
// whatever else a command has put under its name is left alone.
func (w *Workspace) linkLent() {
	for _, entry := range w.LentEntries() {
		link := filepath.Join(w.reach().Dir, entry.Name())
		target := filepath.Join(w.run.Agent.Workspace, entry.Name())
		old, err := os.Readlink(link)
		if err == nil && old != target { // the workspace has moved
			_ = unix.Unlink(link)
		}
		_ = os.Symlink(target, link) // as a rule it is there already
	}
}

// RemoveUser removes all of a user's files.
func RemoveUser(cfg *config.Config, userID string) error {
	if err := checkUserID(userID); err != nil {
		return err
	}
	if userID == rights.OperatorID {
		return errors.New("the operator cannot be erased")
	}
	return RemoveAll(cfg.UserRoot(userID))
}

// RemoveAll is os.RemoveAll for a folder in which a command may have made subfolders read-only, as Go's cache does.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = os.Chmod(dir, 0o700) // what cannot be mended here and below is reported by the second attempt
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
