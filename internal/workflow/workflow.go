// Package workflow reads Lobster's workflow files, and works out what a
// workflow does next. It does no I/O: a worker carries out the operations that
// Advance asks for, and keeps their outcomes.
package workflow

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/schema"
)

// Limits on a workflow.
const (
	MaxSourceBytes = 1 << 20 // of all its files, and of its arguments
	maxFiles       = 100
	maxRounds      = 1000
	maxAttempts    = 100
	maxFaults      = 50 // that are reported
)

// A Workflow is a checked file with those that it calls. It never changes.
type Workflow struct {
	// Source holds the files, which is all that is needed to load it again.
	Source   *broodv1.WorkflowSource
	Warnings []string
	// Whether any step runs a command, or an agent or a model.
	RunsCommands, RunsAgents bool

	entry   *file
	choices []ModelChoice
}

type file struct {
	name    string
	args    Value // the declarations
	env     Value
	cwd     string
	maxCost float64
	steps   []*step
}

type errorPolicy string

const (
	stop     errorPolicy = "stop"
	goOn     errorPolicy = "continue"
	skipRest errorPolicy = "skip_rest"
)

type step struct {
	id         string
	when       condition
	stdin, env Value
	cwd        string
	timeout    time.Duration
	retry      retry
	onError    errorPolicy
	approval   *approval
	agentRuns  int // that it is sure to start; see runsOfStep

	// What the step does: at most one of these. With none it passes its stdin on.
	run      string
	pipeline []stage
	agent    *agentStep
	input    *inputStep
	call     *callStep
	parallel *parallelStep
	forEach  *forEachStep
	repeat   *repeatStep
}

type retry struct {
	attempts            int
	exponential, jitter bool
	delay, maxDelay     time.Duration
}

type approval struct{ prompt, items, preview Value }

type agentStep struct {
	id, prompt, model, thinking string
	schema                      Value
}

type inputStep struct {
	prompt   string
	schema   Value
	defaults Value
}

type callStep struct {
	file *file
	args Value
}

type parallelStep struct {
	waitAny  bool // the first branch to end decides
	timeout  time.Duration
	branches []*step
}

type forEachStep struct {
	over                   Value
	itemVar, indexVar      string
	concurrency, batchSize int
	pause                  time.Duration
	steps                  []*step
}

type repeatStep struct {
	rounds  int
	until   condition
	steps   []*step
	lessons *lessonRule
}

// Load reads and checks the file at entry and those that it calls. Its error lists the faults, each with its line.
func Load(entry string, read func(name string) ([]byte, error)) (*Workflow, error) {
	l := &loader{
		Workflow: &Workflow{Source: &broodv1.WorkflowSource{Entry: path.Clean(entry), Files: map[string][]byte{}}},
		read:     read, files: map[string]*file{},
	}
	file, err := l.load(l.Source.GetEntry())
	if err != nil {
		return nil, err
	}
	l.entry = file
	if len(l.faults) > 0 {
		return nil, errors.Join(l.faults[:min(len(l.faults), maxFaults)]...)
	}
	return l.Workflow, nil
}

// FromSource loads what Workflow.Source holds.
func FromSource(source *broodv1.WorkflowSource) (*Workflow, error) {
	return Load(source.GetEntry(), func(name string) ([]byte, error) {
		if data, there := source.GetFiles()[name]; there {
			return data, nil
		}
		return nil, fs.ErrNotExist
	})
}

// Name is the workflow's own, or else its file's.
func (w *Workflow) Name() string { return w.entry.name }

// MaxCostUSD is the file's cost_limit, unless that says only to warn.
func (w *Workflow) MaxCostUSD() float64 { return w.entry.maxCost }

// A ModelChoice is the agent and the model that a step names. Either may be empty.
type ModelChoice struct {
	Agent Value
	Model string
}

// ModelChoices lists those of all steps whose agent is known before the workflow runs.
func (w *Workflow) ModelChoices() []ModelChoice { return w.choices }

// CheckAgents reports each step whose agent fails check.
func (w *Workflow) CheckAgents(check func(id string) error) error {
	var faults []error
	for _, choice := range w.choices {
		if err := check(choice.Agent.Text); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", choice.Agent.Pos, err))
		}
	}
	return errors.Join(faults...)
}

type loader struct {
	*Workflow
	read   func(string) ([]byte, error)
	files  map[string]*file
	open   []string // the files being loaded, outermost first
	bytes  int
	faults []error
}

func (l *loader) load(name string) (*file, error) {
	if slices.Contains(l.open, name) {
		return nil, fmt.Errorf("%s calls itself", name)
	}
	if f := l.files[name]; f != nil {
		return f, nil
	}
	data, err := l.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the workflow file %s does not exist", name)
	}
	if err != nil {
		return nil, err
	}
	l.bytes += len(data)
	if l.bytes > MaxSourceBytes || len(l.Source.GetFiles()) == maxFiles {
		return nil, fmt.Errorf("%s: a workflow may have %d files, and 1 MiB in all", name, maxFiles)
	}
	l.Source.Files[name] = data
	root, err := parseFile(name, data)
	if err != nil {
		return nil, err
	}
	l.open = append(l.open, name)
	r := &reader{loader: l, name: name, ids: map[string]bool{}}
	l.files[name] = r.file(root)
	l.open = l.open[:len(l.open)-1]
	return l.files[name], nil
}

// CheckResponse validates the response to an input step. Both are JSON.
func CheckResponse(responseSchema, response string) error {
	s, err := schema.Compile(responseSchema)
	if err != nil {
		return err
	}
	return s.Check(response)
}
