package workflow

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/suggest"
)

// fields reads one object of a file, and remembers which keys were asked for.
type fields struct {
	*loader
	node    Value
	known   []string
	doubled []json5.Pos // of the keys that have been reported as saying the same as another
}

func (l *loader) fault(where json5.Pos, format string, args ...any) {
	l.faults = append(l.faults, fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...)))
}

func (l *loader) warn(where json5.Pos, format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf("%s: %s", where, fmt.Sprintf(format, args...)))
}

func (l *loader) fieldsOf(what string, node Value) *fields {
	if node.Kind != json5.Object {
		l.fault(node.Pos, "%s must be an object, and is %s", what, node.Kind)
	}
	return &fields{loader: l, node: node}
}

// get returns the value under whichever of a key's names is set. Letter case, _ and - do not matter.
func (f *fields) get(names ...string) Value {
	f.known = append(f.known, names...)
	var found *json5.Member
	for i := range f.node.Members {
		member := &f.node.Members[i]
		named := slices.IndexFunc(names, func(name string) bool { return isSpelling(member.Key, name) })
		switch {
		case named < 0:
		case absent(member.Value):
			member.Key = names[named]
		case found == nil:
			member.Key = names[named]
			found = member
		case !slices.Contains(f.doubled, member.Pos):
			f.doubled = append(f.doubled, member.Pos)
			f.fault(member.Pos, "%s and %s say the same; keep one", found.Key, member.Key)
		}
	}
	if found == nil {
		return nil
	}
	return found.Value
}

func isSpelling(key, name string) bool {
	return key == name || suggest.Squash(key) == suggest.Squash(name)
}

// peek is get for an object whose turn has not come yet.
func peek(node Value, name string) Value {
	for _, member := range node.Members {
		if isSpelling(member.Key, name) {
			return member.Value
		}
	}
	return nil
}

func (f *fields) typed(kind json5.Kind, spellings ...string) Value {
	v := f.get(spellings...)
	if v != nil && v.Kind != kind {
		f.fault(v.Pos, "%s must be %s, and is %s", spellings[0], kind, v.Kind)
		return nil
	}
	return v
}

// string also takes what YAML reads as a number or as true, as it was typed.
func (f *fields) string(spellings ...string) Value {
	switch v := f.get(spellings...); {
	case v == nil || v.Kind == json5.String:
		return v
	case v.Kind == json5.Number || v.Kind == json5.Bool:
		return &json5.Node{Kind: json5.String, Text: cmp.Or(v.Text, Encode(v)), Pos: v.Pos}
	default:
		f.fault(v.Pos, "%s must be a string, and is %s", spellings[0], v.Kind)
		return nil
	}
}

func (f *fields) count(key string, fallback, least, most int) int {
	v := f.get(key)
	if v == nil {
		return fallback
	}
	n, ok := numeric(v)
	if !ok || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		f.fault(v.Pos, "%s must be a whole number from %d to %d", key, least, most)
		return fallback
	}
	return int(n)
}

func (f *fields) millis(key string, fallback int) time.Duration {
	return time.Duration(f.count(key, fallback, 0, math.MaxInt32)) * time.Millisecond
}

// choice returns one of the options, of which the first is the default.
func choice[T ~string](f *fields, key string, options ...T) T {
	v := f.string(key)
	if v == nil {
		return options[0]
	}
	chosen := T(strings.ToLower(strings.TrimSpace(v.Text)))
	if !slices.Contains(options, chosen) {
		f.fault(v.Pos, "%s is %q, and must be one of %v", key, v.Text, options)
	}
	return chosen
}

// restraints are the keys that hold a workflow back. A slip in one must not pass with a mere warning.
var restraints = []string{
	"approval", "when", "condition", "until", "cost_limit", "max_usd",
	"required_approver", "require_different_approver",
}

// done warns of each key that was not asked for, as Lobster ignores those.
func (f *fields) done() {
	for _, member := range f.node.Members {
		key := member.Key
		meant := f.meantRestraint(key)
		switch {
		case slices.Contains(f.known, key) || isSpelling(key, "description") || isSpelling(key, "name"):
			if member.Repeated {
				f.fault(member.Pos, "the key %q is there twice", key)
			}
		case slices.Contains(f.doubled, member.Pos):
		case meant != "":
			f.fault(member.Pos, "the key %q would hold nothing back%s", key, suggest.Clause(meant))
		default:
			f.warn(member.Pos, "the key %q has no meaning here%s", key, suggest.DidYouMean(key, f.known))
		}
	}
}

// meantRestraint returns the restraint of this object that an unknown key seems to stand for, or "".
func (f *fields) meantRestraint(key string) string {
	for _, name := range restraints {
		isOtherWord := name == "approval" && strings.Contains(suggest.Squash(key), "approv") ||
			name == "when" && isSpelling(key, "if")
		if slices.Contains(f.known, name) && (isOtherWord || suggest.IsSlipFor(key, name)) {
			return name
		}
	}
	return ""
}
