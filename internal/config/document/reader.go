// Package document reads a JSON5 file with all that it pulls in: includes, variables and secrets. It decodes values
// into tagged structs, and keeps every error and warning with its place. It knows nothing of brood's settings.
//
// A fault does not stop the reading, so that one run shows several. Any number of callers may decode
// the same object, each for its own keys. A key that none of them asked for becomes a warning.
package document

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/suggest"
)

// A Reader holds the state of one load.
type Reader struct {
	Path     string // absolute; empty with no file
	Dir      string // where relative paths start: the file's folder, or ~/.brood
	Root     Value
	Warnings []string
	Findings []Finding // one for each warning

	errs []error
	said map[Error]bool

	stamps        Stamps
	files         []string
	includedBytes int

	used      map[*json5.Node]bool
	known     map[*json5.Node][]string // the keys that were looked for in each object
	toolNames []Located[string]

	env             map[string]string
	secretProviders secretProviders
	secrets         map[Secret]bool
}

// NewReader returns a reader for the file at path, which may be empty for none. It reads nothing yet.
func NewReader(path string) *Reader {
	r := &Reader{
		said:    map[Error]bool{},
		stamps:  Stamps{},
		used:    map[*json5.Node]bool{},
		known:   map[*json5.Node][]string{},
		env:     map[string]string{},
		secrets: map[Secret]bool{},
	}
	r.Dir, _ = os.Getwd() // without one, paths stay relative and reading them says so
	if path == "" {
		r.Dir = r.AbsPath(Value{}, "~/.brood")
	} else {
		r.Path = r.AbsPath(Value{}, path)
		r.Dir = filepath.Dir(r.Path)
	}
	return r
}

// Open reads the file and sets Root. With no file that is an empty object.
func (r *Reader) Open() error {
	if r.Path == "" {
		return r.openTree(&json5.Node{Kind: json5.Object})
	}
	text, err := r.readFile(r.Path)
	if err != nil {
		return &Error{Message: "cannot read the config: " + err.Error()}
	}
	return r.OpenText(text)
}

// OpenText is Open for text that stands in for the file.
func (r *Reader) OpenText(text []byte) error { return r.openTree(r.parse(r.Path, text)) }

// openTree fails only if there is nothing to decode. Faults in variables and secrets wait for Finish.
func (r *Reader) openTree(root *json5.Node) error {
	if root != nil {
		r.Root = Value{Node: r.include(Value{Node: root}, []string{r.Path}, 0)}
		r.want(r.Root, json5.Object)
	}
	if r.errs != nil {
		return errors.Join(r.errs...)
	}
	r.readEnv()
	r.Decode(r.Get(r.Root, "secrets"), &r.secretProviders)
	return nil
}

// Finish returns the errors, joined. If there are none it warns of the keys that nobody asked for.
func (r *Reader) Finish() error {
	if r.errs != nil {
		return errors.Join(r.errs...)
	}
	for _, key := range r.UnusedKeys() {
		r.Warn(key.Value, "%s%s", notUsed, suggest.DidYouMean(key.Name, key.Known))
	}
	r.findSecrets(r.Root.Node)
	return nil
}

// ToolNames returns the entries of every list of tools that was decoded, some more than once.
func (r *Reader) ToolNames() []Located[string] { return r.toolNames }

// Files returns every file that was read.
func (r *Reader) Files() []string { return r.files }

// Stamps returns those of every file that was looked for, found or not.
func (r *Reader) Stamps() Stamps { return r.stamps }

// AbsPath makes a path absolute: ~ is the home folder, and a relative one starts at Dir. Empty stays empty.
func (r *Reader) AbsPath(v Value, path string) string {
	switch {
	case path == "":
		return ""
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			r.Fail(v, "cannot find %s: %v", path, err)
		}
		return filepath.Join(home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	default:
		return filepath.Join(r.Dir, path)
	}
}

// Within says whether path is dir or lies below it.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// Fold gives a word that people type its one spelling.
func Fold(word string) string { return strings.ToLower(strings.TrimSpace(word)) }
