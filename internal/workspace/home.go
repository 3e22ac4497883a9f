package workspace

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// homeName is where the HOME of the run's commands lies below the user's root. A sandboxed session has
// its own, since programs take settings from there, and so it could steer the commands of other sessions.
func (w *Workspace) homeName() string {
	if w.run.Sandboxed {
		return filepath.Join("sandbox-homes", w.sessionFolderName())
	}
	return filepath.Join("homes", w.run.Agent.ID)
}

// CreateHome makes Reach.CommandHome if it is missing.
//
// Where the agent's workspace lies in the real home folder, the same place in this one gets a link to Dir.
// So a path such as ~/.brood/workspace/notes means the same in the config, the file tools and commands.
func (w *Workspace) CreateHome() error {
	place, hasPlace := w.placeInHome()
	name := w.homeName()
	if _, err := w.CreateInUserRoot(name); err != nil || !hasPlace {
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

// placeInHome returns the path of the agent's workspace from the real home folder, if it lies below that.
func (w *Workspace) placeInHome() (place string, hasPlace bool) {
	realHome, err := os.UserHomeDir()
	if err != nil {
		return "", false
	}
	return strings.CutPrefix(w.run.Agent.Workspace, filepath.Clean(realHome)+"/")
}

// expandHome returns what a path that starts with ~/ means to a command.
func (w *Workspace) expandHome(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if !inHome {
		return path
	}
	rest = filepath.Clean(rest)
	if place, hasPlace := w.placeInHome(); hasPlace && Within(place, rest) {
		return filepath.Join(w.reach().Dir, strings.TrimPrefix(rest, place))
	}
	return filepath.Join(w.reach().CommandHome, rest)
}
