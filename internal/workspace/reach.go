package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// ErrOutOfReach is wrapped by the error for a path that a run may not use.
var ErrOutOfReach = errors.New("out of reach")

// Reach is what a run may touch, as paths with no symbolic link on the way.
type Reach struct {
	Dir         string
	Home        string   // the agent's workspace, which is Dir unless that is a user's own or a scratch folder
	CommandHome string   // the HOME of commands, which is private to the user and the agent
	Temp        string   // their TMPDIR
	GitDefaults string   // a file with the settings of git that they start from
	Read, Write []string // what may be written may be read
	// Hidden beats Read and Write, but for Dir itself where it lies inside
	// a hidden folder, and for what a user is lent of a hidden Home.
	Hidden []string

	folder   string   // Home or the user's own folder, whichever is or holds Dir
	lent     []string // those of Read and Write that lie in a hidden Home
	borrowed []string // copies that may be read
}

// Reach returns the run's bounds.
func (w *Workspace) Reach() *Reach { return w.reach() }

// AllowRead adds folders that may be read, such as those of skills. What is hidden stays so.
func (w *Workspace) AllowRead(dirs ...string) {
	w.readable = append(w.readable, dirs...)
	w.reach = sync.OnceValue(w.measure)
}

// AllowReadOfCopy adds a copy of the run's user, which is otherwise hidden, to what may be read.
func (w *Workspace) AllowReadOfCopy(dir string) (realPath string) {
	realPath = resolve(dir)
	w.borrowed = append(w.borrowed, realPath)
	w.AllowRead()
	return realPath
}

// measure works out the reach from the config and the links that are on the disk now.
func (w *Workspace) measure() *Reach {
	cfg, agent := w.run.Config, w.run.Agent
	r := w.places()
	if w.run.FolderOnly && w.IsUsersOwn() { // where nothing hidden lies
		r.Read = []string{r.Dir}
		return r
	}
	r.borrowed = w.borrowed
	userRoot := filepath.Join(resolve(cfg.UsersDir), w.run.Rights.GetUserId())
	r.CommandHome = filepath.Join(userRoot, w.homeName())
	r.Temp = filepath.Join(userRoot, tempFolder, w.homeName())
	r.GitDefaults = filepath.Join(userRoot, gitDefaultsFolder, agent.ID)

	r.hideSecrets(cfg, w.run.Private)
	if folderAround(r.Hidden, r.Home) != "" && !cfg.Workspaces.IsStored() {
		return r // with nothing granted
	}
	r.hideOthersFolders(cfg)
	w.grantAll(r)
	if w.isInUserRoot() {
		r.hide(agent.Workspace)
	}
	if w.isInUserRoot() || cfg.Workspaces.IsStored() { // where the workspace lies in the hidden cache
		r.lent = slices.DeleteFunc(slices.Concat(r.Read, r.Write), func(path string) bool {
			return path == r.Home || !Within(r.Home, path)
		})
	}
	if w.isInUserRoot() && cfg.Workspaces.IsStored() { // only the run's own folder is saved
		r.Write = slices.DeleteFunc(r.Write, func(path string) bool { return Within(r.Home, path) })
	}
	r.Hidden = slices.Compact(r.Hidden)
	r.Read = slices.DeleteFunc(r.Read, r.barred)
	r.Write = slices.DeleteFunc(r.Write, r.barred)
	return r
}

// places returns a reach that says where the run works, and grants nothing.
// It follows no link below a workspace or the users' root, where a command may have planted it.
func (w *Workspace) places() *Reach {
	cfg, agent := w.run.Config, w.run.Agent
	home := resolve(agent.Workspace)
	if !w.isInUserRoot() {
		return &Reach{Home: home, folder: home, Dir: filepath.Join(home, strings.TrimPrefix(w.Dir, agent.Workspace))}
	}
	users := resolve(cfg.UsersDir)
	return &Reach{
		Home:   home,
		folder: filepath.Join(users, strings.TrimPrefix(w.folderDir(), cfg.UsersDir)),
		Dir:    filepath.Join(users, strings.TrimPrefix(w.Dir, cfg.UsersDir)),
	}
}

// grantAll fills in all that the config lets the run read and write, hidden or not.
func (w *Workspace) grantAll(r *Reach) {
	agent := w.run.Agent
	grant := func(list *[]string, paths []string) {
		for _, path := range paths {
			// An agent can plant links in its workspace, so a path there grants nothing outside.
			target := resolve(path)
			planted := Within(agent.Workspace, path) || Within(r.Home, path)
			if !planted || Within(r.Home, target) {
				*list = append(*list, target)
			}
		}
	}
	if w.readOnly() {
		r.Read = []string{r.Dir}
	} else {
		r.Write = []string{r.Dir}
	}
	r.Write = append(r.Write, r.CommandHome, r.Temp)
	r.Read = append(r.Read, r.GitDefaults)
	r.Read = append(r.Read, r.borrowed...)
	grant(&r.Read, w.readable)
	grant(&r.Read, w.lentPaths())
	grant(&r.Read, agent.Exec.PathPrepend)
	if !w.run.Sandboxed {
		grant(&r.Read, agent.FS.ReadPaths)
		grant(&r.Write, agent.FS.WritePaths)
		if !agent.FS.WorkspaceOnly {
			r.Write = append(r.Write, "/")
		}
	}
}

// hide covers a path and, if it is a link, what it leads to.
func (r *Reach) hide(path string) {
	path, _ = filepath.Abs(path) // it fails only with no working directory, where nothing relative exists
	r.Hidden = append(r.Hidden, resolve(path), filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path)))
}

// barred says whether a path is hidden. A hidden folder does not bar the run's own, if that lies
// in it. Nor does the agent's workspace, or a folder around that, bar what the run is lent there.
func (r *Reach) barred(path string) bool {
	return slices.ContainsFunc(r.Hidden, func(hidden string) bool {
		if !Within(hidden, path) {
			return false
		}
		liesIn := func(own string) bool { return Within(hidden, own) && Within(own, path) }
		isOwn := liesIn(r.Dir) || liesIn(r.CommandHome) || liesIn(r.Temp) || liesIn(r.GitDefaults) ||
			slices.ContainsFunc(r.borrowed, liesIn)
		isLent := Within(hidden, r.Home) && folderAround(r.lent, path) != ""
		return !isOwn && !isLent
	})
}

// Writable says whether the agent could change what is at a path.
func (r *Reach) Writable(path string) bool { return slices.Contains(r.Write, "/") || r.Owns(path) }

// Owns says whether a path leads through a folder that the agent keeps its files in.
func (r *Reach) Owns(path string) bool {
	own := slices.DeleteFunc(slices.Clone(r.Write), func(folder string) bool { return folder == "/" })
	own = append(own, r.Home, r.folder)
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if folderAround(own, resolve(path)) != "" {
			return true
		}
	}
	return false
}

// Reserve creates, empty, each hidden path that is missing from a writable
// folder. Only what exists can be covered by a mount.
func (r *Reach) Reserve() {
	for _, path := range r.Hidden {
		granted := folderAround(r.Write, path)
		if _, err := os.Lstat(path); err == nil || granted == "" {
			continue
		}
		// Where this fails, the path's folder takes no new files from a command.
		switch {
		case filepath.Base(path) == ".env":
			createFile(path, "")
		case filepath.Ext(path) == ".json":
			createFile(path, "{}\n")
		default:
			createFolder(granted, path)
		}
	}
}

func createFile(path, content string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, _ = file.WriteString(content)
		file.Close()
	}
}

func createFolder(root, path string) {
	dir, err := descend(root, path, true)
	if err == nil {
		dir.Close()
	}
}

// folderAround returns the first of the folders in which a path lies, or "".
func folderAround(folders []string, path string) string {
	for _, folder := range folders {
		if Within(folder, path) {
			return folder
		}
	}
	return ""
}

// Locate returns the real path of a name that the run may read, or write. It need not exist.
func (w *Workspace) Locate(name string, write bool) (string, error) {
	_, path, err := w.locate(name, write)
	return path, err
}

func (w *Workspace) locate(name string, write bool) (granted, path string, err error) {
	const maxPath = 4096
	if name == "" || len(name) > maxPath || strings.ContainsRune(name, 0) {
		return "", "", fmt.Errorf("a path must have 1 to %d bytes, and no NUL", maxPath)
	}
	r := w.reach()
	path, isLent := w.redirectLent(w.absolute(name))
	path = resolve(path)
	writable, readable := folderAround(r.Write, path), folderAround(r.Read, path)
	// A wider grant, such as one of the folder around the workspace, does not make what is lent writable.
	if Within(r.Home, path) && !Within(r.Dir, path) && w.IsUsersOwn() && !Within(r.Home, writable) {
		writable = ""
	}
	switch {
	case isLent && write && writable == "":
		return "", "", fmt.Errorf("%s is %w for writing: only the operator changes the agent's instructions, "+
			"skills and shared/ folder. Keep what concerns this user in USER.md or MEMORY.md", name, ErrOutOfReach)
	// Through /proc a file tool would see the worker's own environment and open files.
	case r.barred(path) || Within("/proc", path):
		return "", "", fmt.Errorf("%s is %w: it belongs to brood, or to another agent or user", name, ErrOutOfReach)
	case len(r.Read)+len(r.Write) == 0:
		return "", "", fmt.Errorf("the workspace %s is %w: it lies in brood's data folder", w.Dir, ErrOutOfReach)
	case writable != "":
		return writable, path, nil
	case readable == "":
		return "", "", fmt.Errorf("%s is %w: it is outside the workspace, %s", name, ErrOutOfReach, w.Shown(r.Dir))
	case write:
		return "", "", fmt.Errorf("%s is %w for writing: it is read-only", name, ErrOutOfReach)
	default:
		return readable, path, nil
	}
}

// Within says whether path is dir or lies beneath it. Both are clean and absolute.
func Within(dir, path string) bool {
	if runtime.GOOS == "darwin" { // whose file systems ignore case
		dir, path = strings.ToLower(dir), strings.ToLower(path)
	}
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	const maxLinks = 8
	missing := "" // the end of the path that does not exist
	for links := 0; ; {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(target, missing)
		}
		parent := filepath.Dir(path)
		target, err := os.Readlink(path)
		switch {
		case err == nil && links < maxLinks: // it dangles, or loops
			links++
			if !filepath.IsAbs(target) {
				parent, _ = filepath.EvalSymlinks(parent) // Readlink has just passed through it
				target = filepath.Join(parent, target)
			}
			path = filepath.Clean(target)
		case parent == path:
			return filepath.Join(path, missing)
		default:
			missing = filepath.Join(filepath.Base(path), missing)
			path = parent
		}
	}
}
