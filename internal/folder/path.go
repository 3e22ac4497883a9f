package folder

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brood-agents/brood/internal/refusal"
)

const (
	// MaxPathBytes leaves room for the folder's own path within what Linux takes.
	MaxPathBytes = 2048
	// MaxNameBytes is what file systems take for one part of a path.
	MaxNameBytes = 255
)

// CheckPath refuses a path from outside unless it has the form of Entry.Path. It does not clean the path, since
// the result could name another file than its sender meant. The folder itself is not among these paths.
func CheckPath(path string) error {
	if fault := faultOfPath(path); fault != "" {
		return refusal.New(refusal.Invalid, "the path %.200q %s", path, fault)
	}
	return nil
}

func faultOfPath(path string) string {
	names := strings.Split(path, "/")
	switch {
	case len(path) > MaxPathBytes:
		return "is longer than 2,048 bytes"
	case !utf8.ValidString(path) || strings.ContainsRune(path, 0):
		return "must be UTF-8, with no NUL"
	case strings.HasPrefix(path, "/"):
		return "must start at the folder, and not with /"
	case slices.ContainsFunc(names, func(name string) bool { return name == "" || name == "." || name == ".." }):
		return `has a part that is empty, "." or ".."`
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > MaxNameBytes }):
		return "has a name of more than 255 bytes"
	default:
		return ""
	}
}
