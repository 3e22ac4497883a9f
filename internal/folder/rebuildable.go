package folder

import (
	"path"
	"slices"
	"strings"
)

// cacheTag marks a directory as a cache: https://bford.info/cachedir/
const cacheTag = "CACHEDIR.TAG"

// IsRebuildable reports whether a directory, given by its path and the names in it, holds only what a command
// can make again.
func IsRebuildable(dir string, names []string) bool {
	if dir == "." || InGitDirectory(dir) { // where a branch may have any name
		return false
	}
	return HasRebuildableName(dir) || slices.Contains(names, cacheTag)
}

// HasRebuildableName is the part of IsRebuildable that the name alone decides.
func HasRebuildableName(dir string) bool {
	name := path.Base(dir)
	return name == "node_modules" || name == ".venv" || name == "__pycache__"
}

// InGitDirectory reports whether a path lies below one named .git.
func InGitDirectory(path string) bool {
	return strings.HasPrefix(path, ".git/") || strings.Contains(path, "/.git/")
}
