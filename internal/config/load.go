package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/json5"
)

// sections lists the steps of a load, in order. A section declares a tagged
// struct (see loader.decode), decodes it from l.root or, for each agent, with
// l.decodeAgent, and stores the result in l.cfg. Any number of sections may
// read the same object; a key that none of them read becomes a warning.
func (l *loader) sections() []func() {
	return []func(){
		l.readEnv,
		l.readSecretProviders,
		l.readService,
		l.readAgents,
		l.readWorkspaces,
		l.readProviders,
		l.readAuth,
		l.readModels,
		l.readACP,
		l.readRouting,
		l.readTools,
		l.readExecApprovals,
		l.readChats,
		l.readChannels,
		l.readMessages,
		l.readWeb,
		l.readMCP,
		l.readPrompts,
		l.readCron,
		l.readHeartbeats,
		l.readHooks,
		l.readWebhooks,
		l.readUnenforceable,
		l.noteDefaults,
	}
}

// Error is a fault in the config. Load joins all that it finds, up to a limit.
type Error struct {
	Pos     json5.Pos
	Key     string // empty for a fault of syntax or of the whole file
	Message string
}

func (e *Error) Error() string {
	var parts []string
	for _, part := range []string{e.Pos.String(), e.Key, e.Message} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return printable(strings.Join(parts, ": "))
}

// printable keeps a key's control characters from acting on a terminal.
func printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

const maxErrors = 20

// Load reads the file at path and all that it pulls in. With an empty path it gives the defaults.
func Load(path string) (*Config, error) { return newLoader(path).load() }

// Parse is Load for text that stands in for the file at path.
func Parse(path string, text []byte) (*Config, error) {
	l := newLoader(path)
	return l.resolve(l.parse(l.cfg.Path, text))
}

// A loader holds the state of one load.
type loader struct {
	cfg      *Config
	root     value
	defaults value            // agents.defaults
	entries  map[*Agent]value // each agent's entry in the roster
	errs     []error
	said     map[Error]bool

	stamps   map[string]stamp // every file looked for, found or not
	included int              // bytes so far

	used  map[*json5.Node]bool
	known map[*json5.Node][]string // the keys that were looked for in each object

	secretProviders secretProviders
	secrets         map[Secret]bool
}

func newLoader(path string) *loader {
	l := &loader{
		cfg:     &Config{catalog: catalog.BuiltIn(), derived: &sync.Map{}},
		entries: map[*Agent]value{},
		said:    map[Error]bool{},
		stamps:  map[string]stamp{},
		used:    map[*json5.Node]bool{},
		known:   map[*json5.Node][]string{},
		secrets: map[Secret]bool{},
	}
	l.cfg.Dir, _ = os.Getwd() // without one, paths stay relative and reading them says so
	if path == "" {
		l.cfg.Dir = l.path(value{}, "~/.brood")
	} else {
		l.cfg.Path = l.path(value{}, path)
		l.cfg.Dir = filepath.Dir(l.cfg.Path)
	}
	return l
}

func (l *loader) load() (*Config, error) {
	if l.cfg.Path == "" {
		return l.resolve(&json5.Node{Kind: json5.Object})
	}
	text, err := l.readFile(l.cfg.Path)
	if err != nil {
		return nil, &Error{Message: "cannot read the config: " + err.Error()}
	}
	return l.resolve(l.parse(l.cfg.Path, text))
}

func (l *loader) resolve(root *json5.Node) (*Config, error) {
	if root != nil {
		l.root = value{node: l.include(value{node: root}, []string{l.cfg.Path}, 0)}
		l.cfg.root = l.root.node
		l.want(l.root, json5.Object)
	}
	if l.errs != nil {
		return nil, errors.Join(l.errs...)
	}
	l.defaults = l.get(l.root, "agents", "defaults")
	for _, section := range l.sections() {
		section()
	}
	if l.errs != nil {
		return nil, errors.Join(l.errs...)
	}
	l.warnUnused(l.root)
	l.collectSecrets()
	return l.cfg, nil
}

// fail records an error at v. The load goes on, so that one run shows several.
func (l *loader) fail(v value, format string, args ...any) {
	if err := l.fresh(v, format, args); err != nil && len(l.errs) < maxErrors {
		l.errs = append(l.errs, err)
	}
}

// warn records a warning at v.
func (l *loader) warn(v value, format string, args ...any) {
	if err := l.fresh(v, format, args); err != nil {
		if short, ok := strings.CutPrefix(err.Pos.File, l.cfg.Dir+string(filepath.Separator)); ok {
			err.Pos.File = short
		}
		l.cfg.Warnings = append(l.cfg.Warnings, err.Error())
	}
}

// fresh returns nil for what has been said already, as happens when each agent reads the defaults.
func (l *loader) fresh(v value, format string, args []any) *Error {
	err := Error{Key: v.key, Message: fmt.Sprintf(format, args...)}
	if v.node != nil {
		err.Pos = v.node.Pos
	}
	if l.said[err] {
		return nil
	}
	l.said[err] = true
	return &err
}

// path makes a path absolute: ~ is the home folder, and a relative one starts at the config's.
func (l *loader) path(v value, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			l.fail(v, "cannot find %s: %v", path, err)
		}
		return filepath.Join(home, path[1:])
	}
	if path == "" {
		return ""
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(l.cfg.Dir, path)
}

// within says whether path is dir or lies below it.
func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
