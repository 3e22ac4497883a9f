package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// An Operation is something that a workflow needs done. One of its kinds is set.
type Operation struct {
	// Key is the same each time that the workflow is played, and says which step, item and attempt this is.
	Key string
	// RunsAfter counts agent runs that are sure to follow, if the steps before them succeed. Each
	// is counted by one pending operation, so the sum over all is what the workflow needs at the least.
	RunsAfter int

	Shell    *Shell
	Agent    *broodv1.SpawnRequest
	Approval *broodv1.Approval // without an id
	State    *State
	Lessons  *Lessons
	Timer    time.Duration
}

// Shell is a command to run. Its outcome's text is its standard output.
type Shell struct {
	Script, Stdin, Dir string
	Env                map[string]string
}

// State reads or writes a value that outlives the run. Its outcome's text is the value, as JSON.
type State struct {
	Key string
	Set string // empty to read
}

// An Outcome is what came of an operation.
type Outcome struct {
	Order  int // of the outcomes' arrival, from 1; it settles races the same way each time
	Text   string
	Failed bool // then Text says why

	parsed bool
	json   Value
}

func (o *Outcome) result() *result {
	if !o.parsed {
		o.json = ParseJSON(o.Text)
		o.parsed = true
	}
	return &result{stdout: str(o.Text), json: o.json}
}

// A Failure is a workflow's end in error.
type Failure struct {
	Message string
	Cause   string // the key of the operation that failed, if one did
	Denied  bool   // a person said no, which no on_error or retry overrides
}

func (f *Failure) Error() string { return f.Message }

var errPending = errors.New("an operation has no outcome yet")

func isPending(err error) bool { return errors.Is(err, errPending) }

// do returns the outcome of this frame's operation, or asks for it.
func (f *frame) do(describe func(*Operation) error) (*Outcome, error) {
	outcome := f.outcomes[f.key]
	if outcome == nil {
		op := Operation{Key: f.key}
		if err := describe(&op); err != nil {
			return nil, err
		}
		f.pending = append(f.pending, op)
		return nil, errPending
	}
	f.advanceClock(outcome.Order)
	if outcome.Failed {
		return nil, &Failure{Message: outcome.Text, Cause: f.key}
	}
	return outcome, nil
}

func (f *frame) sleep(length time.Duration) error {
	if length <= 0 {
		return nil
	}
	_, err := f.do(func(op *Operation) error {
		op.Timer = length
		return nil
	})
	return err
}

func (f *frame) shell(template string, stdin Value) (*Outcome, error) {
	return f.do(func(op *Operation) error {
		script, variables, err := bindShell(template, f.resolve)
		if err != nil {
			return err
		}
		env, dir, err := f.surroundings()
		if err != nil {
			return err
		}
		maps.Copy(env, variables)
		op.Shell = &Shell{Script: script, Stdin: text(stdin), Dir: dir, Env: env}
		return nil
	})
}

// script returns the command of an exec stage: its --shell, a lone word with spaces in it, or its words quoted.
func (s stage) script() string {
	if script := s.options["shell"]; script != "" {
		return script
	}
	if len(s.words) == 1 && strings.ContainsAny(s.words[0], " \t\n") {
		return s.words[0]
	}
	script := ""
	for _, word := range s.words {
		script += "'" + strings.ReplaceAll(word, "'", `'\''`) + "' "
	}
	return script
}

func execStage(f *frame, s stage, in []Value) ([]Value, error) {
	var stdin Value
	switch mode := strings.ToLower(s.options["stdin"]); mode {
	case "":
	case "json":
		stdin = list(in)
	case "jsonl":
		stdin = str(joinItems(in, "", func(v Value) string { return Encode(v) + "\n" }))
	case "raw":
		stdin = str(joinItems(in, "\n", text))
	default:
		return nil, fmt.Errorf("exec --stdin is %q, and must be raw, json or jsonl", mode)
	}
	outcome, err := f.shell(s.script(), stdin)
	if err != nil {
		return nil, err
	}
	if s.options["json"] != "" {
		parsed := ParseJSON(cmp.Or(strings.TrimSpace(outcome.Text), "null"))
		if parsed == nil {
			return nil, &Failure{Message: "exec --json: the command's output is not JSON", Cause: f.key}
		}
		return items(parsed), nil
	}
	var lines []Value
	for _, line := range strings.FieldsFunc(outcome.Text, func(c rune) bool { return c == '\n' || c == '\r' }) {
		lines = append(lines, str(line))
	}
	return lines, nil
}

func getState(f *frame, s stage, _ []Value) ([]Value, error) { return f.state(&State{Key: s.words[0]}) }

func setState(f *frame, s stage, in []Value) ([]Value, error) {
	return f.state(&State{Key: s.words[0], Set: Encode(single(in))})
}

func (f *frame) state(state *State) ([]Value, error) {
	outcome, err := f.do(func(op *Operation) error {
		op.State = state
		return nil
	})
	if err != nil {
		return nil, err
	}
	return []Value{cmp.Or(outcome.result().json, null())}, nil
}
