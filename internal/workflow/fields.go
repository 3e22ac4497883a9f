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
	node  Value
	known []string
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

// get returns the value under the first of a key's spellings that is set.
func (f *fields) get(spellings ...string) Value {
	f.known = append(f.known, spellings...)
	var found Value
	for _, key := range spellings {
		switch v := f.node.Get(key); {
		case absent(v):
		case found == nil:
			found = v
		default:
			f.fault(v.Pos, "%s say the same; keep one", strings.Join(spellings, " and "))
		}
	}
	return found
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

// done complains of each key that was not asked for. A misspelt approval must not pass unseen.
func (f *fields) done(complain func(json5.Pos, string, ...any)) {
	for _, member := range f.node.Members {
		if !slices.Contains(f.known, member.Key) && member.Key != "description" && member.Key != "name" {
			advice := suggest.DidYouMean(member.Key, f.known)
			complain(member.Pos, "the key %q has no meaning here%s", member.Key, advice)
		} else if member.Repeated {
			f.fault(member.Pos, "the key %q is there twice", member.Key)
		}
	}
}
