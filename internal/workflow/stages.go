package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/brood-agents/brood/internal/json5"
)

// each changes every item. A missing result becomes null.
func each(in []Value, change func(Value) (Value, error)) ([]Value, error) {
	out := make([]Value, len(in))
	size := 0
	for i, item := range in {
		changed, err := change(item)
		if err != nil {
			return nil, err
		}
		if is(changed, json5.String) {
			size += len(changed.Text)
		}
		if size > maxTextBytes {
			return nil, errTooLong
		}
		out[i] = cmp.Or(changed, null())
	}
	return out, nil
}

var predicate = lazyRegexp(`(?s)^([\w.]+)\s*(==|=|!=|<=|>=|<|>)\s*(.+)$`)

// where keeps the items that pass a test such as field=value.
func where(_ *frame, s stage, in []Value) ([]Value, error) {
	test := strings.Join(s.words, " ")
	m := predicate().FindStringSubmatch(test)
	if m == nil {
		return nil, fmt.Errorf("where needs a test such as field=value, and got %q", test)
	}
	path, op := m[1], m[2]
	want := ParseJSON(m[3])
	if want == nil || is(want, json5.String) || isCollection(want) {
		want = str(m[3])
	}
	var kept []Value
	for _, item := range in {
		if looselyFits(at(item, path), op, want) {
			kept = append(kept, item)
		}
	}
	return kept, nil
}

// looselyFits compares as JavaScript does: "3" equals 3, true equals 1, and null equals a missing value.
func looselyFits(got Value, op string, want Value) bool {
	order, isComparable := looseOrder(got, want)
	isEqual := isComparable && order == 0 || absent(got) && absent(want)
	switch op {
	case "=", "==":
		return isEqual
	case "!=":
		return !isEqual
	default:
		return isComparable && ordered(op, order)
	}
}

func looseOrder(a, b Value) (order int, isComparable bool) {
	x, xIsNumber := looseNumber(a)
	y, yIsNumber := looseNumber(b)
	switch {
	case xIsNumber && yIsNumber:
		return cmp.Compare(x, y), true
	case is(a, json5.String) && is(b, json5.String):
		return strings.Compare(a.Text, b.Text), true
	default:
		return 0, false
	}
}

func looseNumber(v Value) (float64, bool) {
	switch {
	case !is(v, json5.Bool):
		return numeric(v)
	case v.Bool:
		return 1, true
	default:
		return 0, true
	}
}

func pick(_ *frame, s stage, in []Value) ([]Value, error) {
	return each(in, func(item Value) (Value, error) {
		if !is(item, json5.Object) {
			return item, nil
		}
		picked := object()
		for key := range strings.SplitSeq(strings.Join(s.words, ","), ",") {
			picked = with(picked, strings.TrimSpace(key), item.Get(strings.TrimSpace(key)))
		}
		return picked, nil
	})
}

func head(_ *frame, s stage, in []Value) ([]Value, error) {
	n, err := strconv.Atoi(strings.TrimSpace(cmp.Or(s.options["n"], "10")))
	if err != nil || n < 0 {
		return nil, fmt.Errorf("head --n must be a count, and is %q", s.options["n"])
	}
	return in[:min(n, len(in))], nil
}

func (s stage) keyOf(item Value) Value {
	if key := s.options["key"]; key != "" {
		return at(item, key)
	}
	return item
}

func sortItems(_ *frame, s stage, in []Value) ([]Value, error) {
	return slices.SortedStableFunc(slices.Values(in), func(a, b Value) int {
		a, b = s.keyOf(a), s.keyOf(b)
		if s.options["desc"] != "" {
			a, b = b, a
		}
		switch {
		case absent(a) && absent(b):
			return 0
		case absent(a):
			return 1
		case absent(b):
			return -1
		case a.Kind == json5.Number && b.Kind == json5.Number:
			return cmp.Compare(a.Number, b.Number)
		default:
			return strings.Compare(text(a), text(b))
		}
	}), nil
}

// groups returns the items that share each key, in the order in which keys first come.
func (s stage) groups(in []Value) (groups [][]Value) {
	index := map[string]int{}
	for _, item := range in {
		key := ""
		if v := s.keyOf(item); v != nil {
			key = Encode(v)
		}
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}

func dedupe(_ *frame, s stage, in []Value) (out []Value, _ error) {
	for _, group := range s.groups(in) {
		out = append(out, group[0])
	}
	return out, nil
}

func groupBy(_ *frame, s stage, in []Value) (out []Value, _ error) {
	for _, group := range s.groups(in) {
		out = append(out, object(
			named("key", s.keyOf(group[0])),
			named("items", list(group)),
			named("count", num(len(group))),
		))
	}
	return out, nil
}

func mapItems(_ *frame, s stage, in []Value) ([]Value, error) {
	return each(in, func(item Value) (Value, error) {
		if key := s.options["unwrap"]; key != "" {
			return item.Get(key), nil
		}
		out := item
		if key := s.options["wrap"]; key != "" {
			out = object(named(key, item))
		}
		for _, word := range s.words {
			key, template, _ := strings.Cut(word, "=")
			value, err := render(template, item)
			if err != nil {
				return nil, err
			}
			if !is(out, json5.Object) {
				out = object(named("value", out))
			}
			out = with(out, strings.TrimSpace(key), value)
		}
		return out, nil
	})
}

func renderItems(_ *frame, s stage, in []Value) ([]Value, error) {
	return each(in, func(item Value) (Value, error) {
		return render(cmp.Or(s.options["text"], strings.Join(s.words, " ")), item)
	})
}

var mustache = lazyRegexp(`\{\{[^}]+\}\}`)

// render fills each {{path | filter ...}} from an item.
func render(template string, item Value) (Value, error) {
	var filled strings.Builder
	from := 0
	for _, hole := range mustache().FindAllStringIndex(template, -1) {
		value, err := holeValue(template[hole[0]+len("{{"):hole[1]-len("}}")], item)
		if err != nil {
			return nil, err
		}
		filled.WriteString(template[from:hole[0]])
		filled.WriteString(text(value))
		if filled.Len() > maxTextBytes {
			return nil, errTooLong
		}
		from = hole[1]
	}
	return str(filled.String() + template[from:]), nil
}

// holeValue follows a path into an item, and passes what it finds through filters.
func holeValue(expression string, item Value) (Value, error) {
	chain, err := splitPipeline(expression)
	if err != nil {
		return nil, err
	}
	v := item
	if path := chain[0][0]; path != "." && path != "this" {
		v = at(item, path)
	}
	for _, words := range chain[1:] {
		v, err = filter(v, words[0], words[1:])
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

// table lays objects out in columns, which the first twenty name.
func table(in []Value) string {
	sample := in[:min(len(in), 20)]
	if len(in) == 0 {
		return "(no results)\n"
	}
	if slices.ContainsFunc(sample, func(v Value) bool { return !is(v, json5.Object) }) {
		return joinItems(in, "\n", text) + "\n"
	}
	columns := object()
	for _, item := range sample {
		for _, f := range item.Members {
			columns = with(columns, f.Key, str(f.Key))
		}
	}
	lines := make([]string, len(in)+2)
	for c, column := range columns.Members {
		cells := []string{column.Key, ""} // the second becomes the rule below the title
		width := max(3, utf8.RuneCountInString(column.Key))
		for _, item := range in {
			cells = append(cells, strings.ReplaceAll(text(item.Get(column.Key)), "\n", " "))
			width = max(width, min(utf8.RuneCountInString(cells[len(cells)-1]), 1000))
		}
		cells[1] = strings.Repeat("-", width)
		for i, cell := range cells {
			if c > 0 {
				lines[i] += "  "
			}
			lines[i] += fmt.Sprintf("%-*s", width, cell)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
