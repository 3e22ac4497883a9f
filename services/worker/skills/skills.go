// Package skills finds the skills that an agent may use, and lists them for its prompt.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/disk"
	"github.com/brood-agents/brood/internal/workspace"
)

const (
	maxDepth = 6
	// maxFolders, for one source, also ends a loop of links.
	maxFolders = 2000
)

type skill struct{ name, description, path string }

// A Set is an agent's skills at one time. It never changes.
type Set struct {
	Folders []string // one for each skill
	List    string   // for the prompt; empty with no skills
	// Variables are those that the config gives these skills, for commands.
	Variables map[string]config.Secret

	cfg   *config.Config
	watch disk.Watch
	told  map[string]bool // the problems that have been logged
}

// A Library keeps each agent's Set until a file or the config changes. Its zero value is ready.
type Library struct {
	sets     sync.Map // by Reader
	scanning sync.Mutex
}

// A Reader is all that decides which skills a run gets, besides the config and the files.
type Reader struct {
	AgentID   string
	Sandboxed bool
	Trusted   bool // the agent trusts its user, so it has all the agent's variables and programs
}

// For returns an agent's skills. home, which is called only for a new scan, gives the view to read them through.
func (l *Library) For(
	cfg *config.Config, agent *config.Agent, reader Reader, asOf time.Time,
	home func() *workspace.Workspace, log *slog.Logger,
) *Set {
	kept := func() (*Set, bool) {
		value, _ := l.sets.Load(reader)
		set, ok := value.(*Set)
		return set, ok && set.cfg == cfg && set.watch.WasUnchangedAt(asOf)
	}
	if set, fresh := kept(); fresh {
		return set
	}
	l.scanning.Lock()
	defer l.scanning.Unlock()
	old, fresh := kept()
	if fresh {
		return old
	}
	s := &scan{
		Set:        &Set{Variables: map[string]config.Secret{}, cfg: cfg, told: map[string]bool{}},
		reader:     reader,
		agent:      agent,
		view:       home(),
		log:        log.With("agent", agent.ID),
		toldBefore: cmp.Or(old, &Set{}).told,
		taken:      map[string]bool{},
	}
	s.run()
	l.sets.Store(reader, s.Set)
	return s.Set
}

type scan struct {
	*Set
	reader     Reader
	agent      *config.Agent
	view       *workspace.Workspace
	log        *slog.Logger
	toldBefore map[string]bool
	path       []string // where programs are looked for
	taken      map[string]bool
	found      []skill

	folders, loaded int  // in the current source
	trusted         bool // whether the agent cannot have made its links
}

// run reads the sources, of which the first with a name wins.
func (s *scan) run() {
	sources := s.sources()
	s.view.AllowRead(sources...)
	for _, source := range sources {
		if exists := s.watch.Add(source); !exists {
			continue
		}
		s.folders = 0
		s.loaded = 0
		s.trusted = !s.view.Reach().Writable(source)
		s.walk(source, 0)
		if s.sourceIsTooLarge() {
			const format = "%s has more than %d skills (maxSkillsLoadedPerSource) or %d folders"
			s.problem(fmt.Errorf(format, source, s.cfg.Skills.Limits.MaxPerSource, maxFolders))
		}
	}
	s.List = list(s.found, s.cfg.Skills.Limits)
}

func (s *scan) sources() []string {
	sources := []string{
		filepath.Join(s.agent.Workspace, "skills"),
		filepath.Join(s.agent.Workspace, ".agents", "skills"),
	}
	if home, err := os.UserHomeDir(); err == nil {
		sources = append(sources, filepath.Join(home, ".agents", "skills"))
	}
	sources = append(sources, filepath.Join(s.cfg.Dir, "skills"))
	return append(sources, s.cfg.Skills.Load.ExtraDirs...)
}

func (s *scan) sourceIsTooLarge() bool {
	return s.folders > maxFolders || s.loaded > s.cfg.Skills.Limits.MaxPerSource
}

func (s *scan) walk(dir string, depth int) {
	s.folders++
	if s.sourceIsTooLarge() {
		return
	}
	entries, err := disk.List(s.view, dir)
	if err != nil {
		s.problem(err)
		return
	}
	if name := disk.Named(entries, "SKILL.md"); name != "" {
		s.loaded++
		if !s.sourceIsTooLarge() {
			s.load(filepath.Join(dir, name))
		}
		return
	}
	if depth == maxDepth {
		return
	}
	for _, entry := range entries {
		s.enter(filepath.Join(dir, entry.Name()), entry, depth+1)
	}
}

// enter walks an entry if it is a folder that may hold skills, or a link to one.
func (s *scan) enter(path string, entry fs.DirEntry, depth int) {
	isLink := entry.Type()&fs.ModeSymlink != 0
	if !entry.IsDir() && !isLink || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" {
		return
	}
	if exists := s.watch.Add(path); !exists {
		return
	}
	if isLink {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return
		}
		if s.trusted {
			s.view.AllowRead(path)
		}
	}
	s.walk(path, depth)
}

func (s *scan) load(path string) {
	s.watch.Add(path)
	text, err := disk.Text(s.view, path, s.cfg.Skills.Limits.MaxFileBytes)
	if err != nil {
		s.problem(err)
		return
	}
	front, err := parse(path, text)
	if err != nil {
		s.problem(err)
		return
	}
	front.name = cmp.Or(front.name, filepath.Base(filepath.Dir(path)))
	why := "an earlier skill has its name"
	if name := strings.ToLower(front.name); !s.taken[name] {
		s.taken[name] = true
		why = s.lacks(front)
	}
	if why != "" {
		s.log.Debug("a skill is not listed", "file", path, "why", why)
		return
	}
	s.found = append(s.found, skill{front.name, front.description, s.view.Shown(path)})
	s.Folders = append(s.Folders, filepath.Dir(path))
	for name, value := range s.variablesOf(front) {
		s.Variables[name] = cmp.Or(s.Variables[name], value)
	}
}

// problem logs an error, unless this scan or the one before it has.
func (s *scan) problem(err error) {
	s.watch.Failed(err)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	text := err.Error()
	if !s.told[text] && !s.toldBefore[text] {
		s.log.Warn("a skill is left out", "error", err)
	}
	s.told[text] = true
}
