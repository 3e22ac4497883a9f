package workflow

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/brood-agents/brood/internal/json5"
)

// A result is what references see of a step.
type result struct {
	stdout, json, response, subject Value
	approved, skipped               bool
	errorMessage                    string
}

var resultFields = []string{
	"stdout", "json", "approved", "skipped", "response", "subject", "error", "errorMessage", "id",
}

// field returns nil for what the step lacks. A flag that is not set is missing, and not false.
func (r *result) field(name, id string) Value {
	switch {
	case name == "stdout":
		return r.stdout
	case name == "json":
		return r.json
	case name == "response":
		return r.response
	case name == "subject":
		return r.subject
	case name == "id":
		return str(id)
	case name == "approved" && r.approved, name == "skipped" && r.skipped, name == "error" && r.errorMessage != "":
		return boolean(true)
	case name == "errorMessage" && r.errorMessage != "":
		return str(r.errorMessage)
	default:
		return nil
	}
}

// value is the most telling thing that a step gave.
func (r *result) value() Value {
	if r == nil {
		return nil
	}
	return cmp.Or(r.json, r.response, r.stdout)
}

// output is a workflow's, if this is its last step.
func (r *result) output() []Value {
	v := r.value()
	switch {
	case is(v, json5.Null):
		return []Value{v}
	case r != nil && v == r.stdout && text(v) == "":
		return nil
	default:
		return items(v)
	}
}

func resultOf(v Value) *result {
	switch {
	case absent(v):
		return &result{}
	case v.Kind == json5.String:
		return &result{stdout: v, json: ParseJSON(v.Text)}
	default:
		return &result{stdout: str(Encode(v)), json: v}
	}
}

// A scope holds results by id, in front of those of the steps around it.
type scope struct {
	outer   *scope
	results map[string]*result
	last    *result // of the last step that ran and did not fail
}

func newScope(outer *scope) *scope { return &scope{outer: outer, results: map[string]*result{}} }

func (s *scope) find(id string) *result {
	for ; s != nil; s = s.outer {
		if r := s.results[id]; r != nil {
			return r
		}
	}
	return nil
}

func (s *scope) look(id, path string) Value {
	r := s.find(id)
	if r == nil {
		return nil
	}
	head, rest, deeper := strings.Cut(path, ".")
	if deeper {
		return at(r.field(head, id), rest)
	}
	return r.field(head, id)
}

// A setting is one level's env and cwd. They are filled in only when a command needs them.
type setting struct {
	outer *setting
	env   Value
	cwd   string
	// caller is set on the setting of a step that called another file, whose names its templates use.
	caller *frame
}

// A frame is one place in a workflow as it is played.
type frame struct {
	*Player
	*scope
	key      string
	declared Value // the file's args
	args     Value
	setting  *setting
	// clock is the Order of the latest outcome that this sequence of steps has used. It tells which of
	// several sequences ended first, in the same way on every play.
	clock *int
}

func (f *frame) advanceClock(order int) { *f.clock = max(*f.clock, order) }

// within returns a frame with a longer key, which shares this one's results and clock.
func (f *frame) within(suffix string) *frame {
	inner := *f
	inner.key += suffix
	return &inner
}

// apart returns a frame whose results and clock are its own.
func (f *frame) apart(suffix string) *frame {
	inner := f.within(suffix)
	inner.scope = newScope(f.scope)
	inner.clock = new(*f.clock)
	return inner
}

func (f *frame) resolve(ref reference) (string, bool, error) {
	if ref.path == "" {
		v := f.args.Get(ref.name)
		if v == nil && f.declared.Get(ref.name) != nil {
			return "", false, fmt.Errorf("the argument %s has no value and no default", ref.name)
		}
		return text(v), v != nil, nil
	}
	v := f.look(ref.name, ref.path)
	if v == nil && (ref.path == "approved" || ref.path == "skipped") {
		v = boolean(false)
	}
	return text(v), f.find(ref.name) != nil, nil
}

func (f *frame) fill(template string) (string, error) { return fill(template, f.resolve) }

// evaluate gives a stdin or a for_each: a lone reference's value, a filled template, or data as it is.
func (f *frame) evaluate(v Value) (Value, error) {
	if !is(v, json5.String) {
		return v, nil
	}
	if ref, lone := loneReference(v.Text); lone {
		return f.look(ref.name, ref.path), nil
	}
	filled, err := f.fill(v.Text)
	return str(filled), err
}

// surroundings returns a command's variables and folder. An inner setting beats an outer one.
func (f *frame) surroundings() (env map[string]string, dir string, err error) {
	env = map[string]string{}
	setOnce := func(name, value string) {
		if _, isSet := env[name]; !isSet {
			env[name] = value
		}
	}
	owner := f // whose names a setting's templates use
	for s := f.setting; s != nil; s = s.outer {
		owner = cmp.Or(s.caller, owner)
		for _, variable := range s.env.Members {
			value, err := owner.fill(text(variable.Value))
			if err != nil {
				return nil, "", err
			}
			setOnce(variable.Key, value)
		}
		if dir == "" {
			dir, err = owner.fill(s.cwd)
		}
		if err != nil {
			return nil, "", err
		}
	}
	// Arguments too large for a variable can still be passed as stdin.
	offer := func(name, value string) {
		if fitsVariable(value) {
			setOnce(name, value)
		}
	}
	offer("LOBSTER_ARGS_JSON", Encode(f.args))
	for _, arg := range f.args.Members {
		offer(argumentVariable(arg.Key), text(arg.Value))
	}
	return env, dir, nil
}

// argumentVariable names the variable that holds an argument, such as LOBSTER_ARG_MAX_ITEMS for max-items.
func argumentVariable(name string) string {
	isSeparator := func(c rune) bool { return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	return "LOBSTER_ARG_" + strings.Join(strings.FieldsFunc(strings.ToUpper(name), isSeparator), "_")
}
