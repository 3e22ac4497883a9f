package gitguard

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const dotGit = ".git"

// IsGitsOwn reports whether a path is, or lies in, something named .git.
func IsGitsOwn(path string) bool {
	return slices.Contains(strings.Split(strings.ToLower(path), "/"), dotGit)
}

// search returns every repository in the scope, and those in which its folders lie.
func (s Scope) search() []string {
	var found []string
	for _, folder := range s.Folders {
		found = append(found, repositoriesAround(folder)...)
		found = s.searchBelow(folder, found)
	}
	return found
}

// searchBelow takes any folder with a HEAD and objects for a repository, as git does, whatever it is called.
func (s Scope) searchBelow(dir string, found []string) []string {
	var hasHead, hasObjects bool
	for _, entry := range s.list(dir) {
		name := entry.Name()
		hasHead = hasHead || strings.EqualFold(name, "HEAD")
		hasObjects = hasObjects || strings.EqualFold(name, "objects") || strings.EqualFold(name, "commondir")
		switch {
		case entry.IsDir() && s.covers(dir+"/"+name):
			found = s.searchBelow(dir+"/"+name, found)
		case !entry.IsDir() && strings.EqualFold(name, dotGit):
			found = append(found, dir+"/"+name)
		}
	}
	if hasHead && hasObjects {
		found = append(found, dir)
	}
	return found
}

// list opens up a folder that cannot be listed, since git finds files in it by name all the same.
func (s Scope) list(dir string) []fs.DirEntry {
	const flags = os.O_RDONLY | unix.O_DIRECTORY
	folder, err := os.OpenFile(dir, flags, 0)
	if os.IsPermission(err) && s.within(dir, openUp) == nil {
		folder, err = os.OpenFile(dir, flags, 0)
	}
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1) // a folder that has just been removed holds nothing
	return entries
}

// repositoriesAround returns those that git would find from the folders above a path.
func repositoriesAround(path string) []string {
	var found []string
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if exists(dir+"/HEAD") && (exists(dir+"/objects") || exists(dir+"/commondir")) {
			found = append(found, dir)
		}
		if exists(filepath.Join(dir, dotGit)) {
			found = append(found, filepath.Join(dir, dotGit))
		}
		if dir == filepath.Dir(dir) {
			return found
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// plainPath returns where a path leads from a folder. It fails if a link is on the way, which may be changed later.
func plainPath(from, path string) (_ string, isPlain bool) {
	if filepath.IsAbs(path) {
		from = "/"
	}
	for name := range strings.SplitSeq(path, "/") {
		from = filepath.Join(from, name)
		if info, err := os.Lstat(from); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return "", false
		}
	}
	return from, true
}
