// Package gitguard undoes what a run has put into git repositories that would run a program later.
//
// Git trusts a repository's hooks and settings, and the operator runs git with no confinement. The kernel cannot
// keep a command from them: `git init` and `git remote add` write the same files, and Landlock has no exceptions
// within a folder. So the risks that exist are noted before a command, and any other is disarmed after it.
package gitguard

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/workspace"
)

// A Scope says where a run can write. Its paths have no link on the way.
type Scope struct {
	Folders []string // are searched for repositories
	Hidden  []string // are cut out of those
	// Private folders can be written too, but nobody else works there. No repository may lead into them.
	Private      []string
	OperatorHome string // what ~ means in a setting
}

func (s Scope) folderOf(path string) string {
	for _, folder := range s.Folders {
		// A hidden folder does not bar one that lies within it.
		cutsOut := func(hidden string) bool {
			return workspace.Within(folder, hidden) && workspace.Within(hidden, path)
		}
		if workspace.Within(folder, path) && !slices.ContainsFunc(s.Hidden, cutsOut) {
			return folder
		}
	}
	return ""
}

func (s Scope) covers(path string) bool { return s.folderOf(path) != "" }

// A Baseline is the state of a scope before a run changes it.
type Baseline struct {
	Scope
	Repositories []string        // git folders, and what is named .git
	Trusted      map[string]bool // by the ids of risks
}

// running holds the baselines of this process's commands.
var running = struct {
	sync.Mutex
	baselines map[*Baseline]bool
}{baselines: map[*Baseline]bool{}}

func runningBaselines() []*Baseline {
	running.Lock()
	defer running.Unlock()
	return slices.Collect(maps.Keys(running.baselines))
}

// Begin takes the baseline for a command. Call end once the command's risks have been disarmed.
func Begin(scope Scope) (b *Baseline, end func()) {
	// There can be two hidden paths for each agent, and the search asks about them for each folder.
	scope.Hidden = slices.DeleteFunc(slices.Clone(scope.Hidden), func(hidden string) bool {
		return !slices.ContainsFunc(scope.Folders, func(folder string) bool { return workspace.Within(folder, hidden) })
	})
	b = &Baseline{Scope: scope, Repositories: scope.search()}
	b.trustPresent()
	running.Lock()
	defer running.Unlock()
	running.baselines[b] = true
	return b, func() {
		running.Lock()
		defer running.Unlock()
		delete(running.baselines, b)
	}
}

// trustPresent trusts the risks that exist now, but for those that a command which still runs may have made.
func (b *Baseline) trustPresent() {
	others := runningBaselines()
	risks := b.risksOf(b.Repositories, func(risk) bool { return true })
	others = append(others, runningBaselines()...)
	b.Trusted = map[string]bool{}
	for _, r := range risks {
		id := r.id()
		distrusts := func(other *Baseline) bool { return other.covers(r.path) && !other.Trusted[id] }
		if !slices.ContainsFunc(others, distrusts) {
			b.Trusted[id] = true
		}
	}
}

// GuardFile runs change, which writes one file, and disarms what that has done to the repositories around the file.
// It returns a note that says so, or "".
func GuardFile(scope Scope, path string, change func()) string {
	b := &Baseline{Scope: scope, Repositories: repositoriesAround(path)}
	b.trustPresent()
	change()
	return note(b.disarm(repositoriesAround(path)))
}

const patrolEvery = 250 * time.Millisecond

// Patrol keeps disarming the known repositories while a command runs, since an editor may run git at any time.
// Call finish when none of the command's processes is left. It is then as Enforce. A nil baseline does nothing.
func (b *Baseline) Patrol() (finish func() string) {
	if b == nil {
		return func() string { return "" }
	}
	stop := make(chan struct{})
	reports := make(chan []string)
	go func() {
		var disarmed []string
		for {
			select {
			case <-time.After(patrolEvery):
				disarmed = append(disarmed, b.disarm(b.Repositories)...)
			case <-stop:
				reports <- disarmed
				return
			}
		}
	}()
	return func() string {
		close(stop)
		return note(append(<-reports, b.disarm(b.search())...))
	}
}

// Enforce disarms every risk that is not trusted. It returns a note that says so, or "".
func (b *Baseline) Enforce() string { return note(b.disarm(b.search())) }

func note(disarmed []string) string {
	const mostNamed = 10
	if len(disarmed) == 0 {
		return ""
	}
	slices.Sort(disarmed)
	disarmed = slices.Compact(disarmed)
	list := strings.Join(disarmed[:min(len(disarmed), mostNamed)], "; ")
	if len(disarmed) > mostNamed {
		list += fmt.Sprintf("; and %d more", len(disarmed)-mostNamed)
	}
	return "\n[Git hooks, and settings that could run a program, may not be added or changed here, so brood has " +
		"undone these: " + list + ". For one call, use `git -c name=value`.]\n"
}

// A risk is something in a repository that can make git run a program.
type risk struct {
	kind    riskKind
	path    string // with no link on the way to its last name
	content string // tells it from another at the same path
	setting string // its name, for a riskySetting
}

type riskKind int

const (
	riskySetting riskKind = iota // is taken out of its file
	riskyRebase                  // is a line that is taken out of the steps of a rebase
	riskyHook                    // loses its permission to run
	riskyFile                    // or link, which is renamed
)

func (r risk) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q", r.kind, r.path, r.content))
	return fmt.Sprintf("%x", sum[:12])
}
