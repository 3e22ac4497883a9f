package workspace

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
)

// These lie in a user's root.
const (
	copyHomesFolder   = "copy-homes"
	tempFolder        = "tmp" // has the TMPDIR for each HOME, under that one's own path
	gitDefaultsFolder = "git"
)

// storedPlace is where a stored workspace appears in HOME, if the config does not put it below the real one.
const storedPlace = "workspace"

// homeName is where the HOME of the run's commands lies below the user's root. A sandboxed session has its own,
// since programs take settings from there, and so it could steer the commands of other sessions. A copy has its
// own, since the workspace's place in it must lead to the copy.
func (w *Workspace) homeName() string {
	switch {
	case w.run.Sandboxed:
		return filepath.Join("sandbox-homes", w.sessionFolderName())
	case w.run.Copy != "":
		return filepath.Join(copyHomesFolder, w.run.Copy)
	default:
		return filepath.Join("homes", w.run.Agent.ID)
	}
}

// CreateHome makes Reach.CommandHome and Reach.Temp if they are missing.
//
// The place that PathInHome names gets a link to Dir. So a path such as ~/.brood/workspace/notes
// means the same in the config, the file tools and commands.
func (w *Workspace) CreateHome() error {
	if _, err := w.CreateInUserRoot(filepath.Join(tempFolder, w.homeName())); err != nil {
		return err
	}
	place := w.placeInHome()
	if _, err := w.CreateInUserRoot(w.homeName()); err != nil || place == "" {
		return err
	}
	home := w.reach().CommandHome
	dir, err := descend(home, filepath.Join(home, filepath.Dir(place)), true)
	if err != nil {
		return nil //nolint:nilerr // a command has put something else there, which is left alone
	}
	defer dir.Close()
	link := filepath.Base(place)
	old, err := os.Readlink(filepath.Join(home, place))
	if err == nil && old != w.reach().Dir {
		_ = unix.Unlinkat(int(dir.Fd()), link, 0)
	}
	_ = unix.Symlinkat(w.reach().Dir, int(dir.Fd()), link) // as a rule it is there already
	return nil
}

// WriteGitDefaults gives Reach.GitDefaults its content.
func (w *Workspace) WriteGitDefaults(content string) error {
	path := w.reach().GitDefaults
	if old, err := os.ReadFile(path); err == nil && string(old) == content {
		return nil
	}
	if _, err := w.CreateInUserRoot(gitDefaultsFolder); err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	if err := os.WriteFile(draft, []byte(content), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// PathInHome returns the path from ~ by which commands and file tools reach the run's folder on any worker,
// such as ~/workspace. It is empty for a plain folder whose agent's workspace is not below the real home folder.
func (w *Workspace) PathInHome() string {
	if place := w.placeInHome(); place != "" {
		return "~/" + place
	}
	return ""
}

func (w *Workspace) placeInHome() string {
	realHome, err := os.UserHomeDir()
	place, isBelow := strings.CutPrefix(w.run.Agent.ShippedWorkspace, filepath.Clean(realHome)+"/")
	switch {
	case err == nil && isBelow:
		return place
	case w.run.Config.Workspaces.IsStored():
		return storedPlace
	default:
		return ""
	}
}

// Shown returns a real path in a form that holds on every worker.
func (w *Workspace) Shown(path string) string {
	r := w.reach()
	switch {
	case !w.run.Config.Workspaces.IsStored():
		return path
	case Within(r.Dir, path):
		return w.PathInHome() + strings.TrimPrefix(path, r.Dir)
	case r.CommandHome != "" && Within(r.CommandHome, path):
		return "~" + strings.TrimPrefix(path, r.CommandHome)
	default:
		return path
	}
}

// InFolder returns the path from Dir for one that names the run's folder by another name: by its place in HOME or,
// where the run does not work in the agent's workspace as the config gives it, by that.
func (w *Workspace) InFolder(path string) (_ string, isInFolder bool) {
	path = filepath.Clean(path)
	names := []string{w.PathInHome()}
	if w.run.Config.Workspaces.IsStored() || w.run.Copy != "" {
		names = append(names, w.run.Agent.ShippedWorkspace)
	}
	for _, name := range names {
		if name != "" && Within(name, path) {
			return filepath.Join(".", path[len(name):]), true
		}
	}
	return "", false
}

// absolute returns what a path means to a command that has just started.
func (w *Workspace) absolute(path string) string {
	r := w.reach()
	inFolder, isInFolder := w.InFolder(path)
	inWorkspace := filepath.Join(w.run.Agent.Workspace, inFolder)
	switch {
	case isInFolder && (w.scratch() || w.run.Copy != "") && folderAround(w.readable, inWorkspace) != "":
		return inWorkspace // a skill, which the run's folder may lack
	case isInFolder:
		return filepath.Join(r.Dir, inFolder)
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(r.CommandHome, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	default:
		return filepath.Join(r.Dir, w.run.Cwd, path)
	}
}

// RemoveHomeOfCopy removes the HOME and the TMPDIR of the commands that ran in a copy.
func RemoveHomeOfCopy(cfg *config.Config, id folder.ID) error {
	root, name := cfg.UserRoot(id.UserID), filepath.Join(copyHomesFolder, filepath.Base(id.Name))
	return errors.Join(RemoveAll(filepath.Join(root, name)), RemoveAll(filepath.Join(root, tempFolder, name)))
}

// RemoveOldTemporaryFiles removes from each TMPDIR the entries that have not changed since a time.
func RemoveOldTemporaryFiles(cfg *config.Config, since time.Time) {
	for _, temp := range inEachUserRoot(cfg, tempFolder+"/*/*") {
		entries, _ := os.ReadDir(temp) // what cannot be removed now is tried again
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.ModTime().Before(since) {
				_ = RemoveAll(filepath.Join(temp, entry.Name()))
			}
		}
	}
}

// inEachUserRoot returns the paths that match a pattern below any user's root.
func inEachUserRoot(cfg *config.Config, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(cfg.UsersDir), "*/"+pattern) // the patterns are constants
	for i, path := range paths {
		paths[i] = filepath.Join(cfg.UsersDir, path)
	}
	return paths
}
