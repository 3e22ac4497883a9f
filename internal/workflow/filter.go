package workflow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brood-agents/brood/internal/json5"
)

// filterArgs are the words after a filter's name.
type filterArgs []string

func (args filterArgs) text(i int, fallback string) string {
	if i < len(args) {
		return args[i]
	}
	return fallback
}

// count reads the first argument. One that is not a number counts as zero.
func (args filterArgs) count(fallback string) int {
	n, _ := strconv.Atoi(args.text(0, fallback))
	return n
}

// filter applies one of the template stage's filters.
func filter(v Value, name string, args filterArgs) (Value, error) {
	switch name {
	case "string":
		return str(text(v)), nil
	case "upper":
		return str(strings.ToUpper(text(v))), nil
	case "lower":
		return str(strings.ToLower(text(v))), nil
	case "trim":
		return str(strings.TrimSpace(text(v))), nil
	case "truncate":
		return str(truncate(text(v), args.count("80"))), nil
	case "replace":
		return replace(text(v), args.text(0, ""), args.text(1, ""))
	case "default":
		if text(v) == "" {
			return str(args.text(0, "")), nil
		}
		return v, nil
	case "split":
		return split(text(v), args.text(0, ",")), nil
	case "join":
		return str(joinItems(items(v), args.text(0, ", "), text)), nil
	case "first":
		return itemAt(v, 0), nil
	case "last":
		return itemAt(v, len(items(v))-1), nil
	case "length":
		return num(lengthOf(v)), nil
	case "json":
		var indented bytes.Buffer
		err := json.Indent(&indented, []byte(Encode(v)), "", "  ")
		return str(indented.String()), err
	case "round":
		return round(v, args.count("0")), nil
	case "date":
		return str(formatDate(v, args.text(0, ""))), nil
	default:
		return nil, fmt.Errorf("there is no template filter %q", name)
	}
}

func truncate(s string, length int) string {
	runes := []rune(s)
	if len(runes) <= length {
		return s
	}
	return string(runes[:max(length, 0)]) + "..."
}

func replace(s, old, replacement string) (Value, error) {
	if strings.Count(s, old)*len(replacement) > maxTextBytes {
		return nil, errTooLong
	}
	return str(strings.ReplaceAll(s, old, replacement)), nil
}

func split(s, separator string) Value {
	var parts []Value
	for part := range strings.SplitSeq(s, separator) {
		parts = append(parts, str(part))
	}
	return list(parts)
}

// itemAt returns an item of a list. Any other value stands for itself.
func itemAt(v Value, index int) Value {
	if !is(v, json5.Array) {
		return v
	}
	return at(v, strconv.Itoa(index))
}

func lengthOf(v Value) int {
	switch {
	case is(v, json5.String):
		return utf8.RuneCountInString(v.Text)
	case is(v, json5.Array):
		return len(v.Items)
	default:
		return 0
	}
}

func round(v Value, digits int) Value {
	x, isNumber := numeric(v)
	if !isNumber {
		return str(text(v))
	}
	return &json5.Node{Kind: json5.Number, Number: math.Round(x*math.Pow10(digits)) / math.Pow10(digits)}
}

// formatDate writes milliseconds, or a date in ISO form, in UTC. Anything else stays as it is.
func formatDate(v Value, format string) string {
	t, err := time.Parse(time.RFC3339, text(v))
	if err != nil {
		t, err = time.Parse(time.DateOnly, text(v))
	}
	if millis, isNumber := numeric(v); isNumber {
		t, err = time.UnixMilli(int64(millis)), nil
	}
	if err != nil {
		return text(v)
	}
	t = t.UTC()
	if format == "" {
		return t.Format("2006-01-02T15:04:05.000Z")
	}
	return strings.NewReplacer("YYYY", t.Format("2006"), "MM", t.Format("01"), "DD", t.Format("02"),
		"HH", t.Format("15"), "mm", t.Format("04"), "ss", t.Format("05")).Replace(format)
}
