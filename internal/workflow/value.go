package workflow

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/json5"
)

// A Value is JSON that keeps the order of its keys. Nil is a missing value, which is not null.
type Value = *json5.Node

func str(text string) Value            { return &json5.Node{Kind: json5.String, Text: text} }
func num(n int) Value                  { return &json5.Node{Kind: json5.Number, Number: float64(n)} }
func boolean(b bool) Value             { return &json5.Node{Kind: json5.Bool, Bool: b} }
func list(vs []Value) Value            { return &json5.Node{Kind: json5.Array, Items: vs} }
func null() Value                      { return &json5.Node{Kind: json5.Null} }
func is(v Value, kind json5.Kind) bool { return v != nil && v.Kind == kind }
func absent(v Value) bool              { return v == nil || v.Kind == json5.Null }

type field = json5.Member

func named(key string, v Value) field { return field{Key: key, Value: v} }

// object leaves out missing values.
func object(fields ...field) Value {
	present := slices.DeleteFunc(fields, func(f field) bool { return f.Value == nil })
	return &json5.Node{Kind: json5.Object, Members: present}
}

// with returns a copy of an object in which key has this value.
func with(obj Value, key string, v Value) Value {
	fields := slices.Clone(obj.Members)
	if i := slices.IndexFunc(fields, func(f field) bool { return f.Key == key }); i >= 0 {
		fields[i].Value = v
		return object(fields...)
	}
	return object(append(fields, named(key, v))...)
}

// ParseJSON returns nil unless text is one value in strict JSON.
func ParseJSON(text string) Value {
	if !json.Valid([]byte(text)) {
		return nil
	}
	v, _ := json5.Parse("", []byte(text)) // nil if it nests too deep
	return v
}

// Encode writes a value as compact JSON.
func Encode(v Value) string {
	var b bytes.Buffer
	encode(&b, v)
	return b.String()
}

// EncodeList is Encode for a workflow's output.
func EncodeList(output []Value) string { return Encode(list(output)) }

func encode(b *bytes.Buffer, v Value) {
	switch {
	case absent(v) || math.IsInf(v.Number, 0) || math.IsNaN(v.Number):
		b.WriteString("null")
	case v.Kind == json5.Array:
		b.WriteByte('[')
		for i, item := range v.Items {
			if i > 0 {
				b.WriteByte(',')
			}
			encode(b, item)
		}
		b.WriteByte(']')
	case v.Kind == json5.Object:
		b.WriteByte('{')
		for i, f := range v.Members {
			if i > 0 {
				b.WriteByte(',')
			}
			encodeScalar(b, f.Key)
			b.WriteByte(':')
			encode(b, f.Value)
		}
		b.WriteByte('}')
	case v.Kind == json5.String:
		encodeScalar(b, v.Text)
	case v.Kind == json5.Bool:
		encodeScalar(b, v.Bool)
	case math.Abs(v.Number) >= 1<<53 && v.Text != "" && strings.Trim(v.Text, "-0123456789") == "":
		b.WriteString(v.Text) // an id, whose last digits a float would change
	default:
		encodeScalar(b, v.Number)
	}
}

func encodeScalar[T string | bool | float64](b *bytes.Buffer, scalar T) {
	encoder := json.NewEncoder(b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(scalar) // these types cannot fail
	b.Truncate(b.Len() - 1)
}

// text is a value as it stands in a template: a string as it is, nothing for nothing, and JSON for the rest.
func text(v Value) string {
	switch {
	case absent(v):
		return ""
	case v.Kind == json5.String:
		return v.Text
	default:
		return Encode(v)
	}
}

// at follows a dotted path of keys and indexes.
func at(v Value, path string) Value {
	for part := range strings.SplitSeq(path, ".") {
		if !is(v, json5.Array) {
			v = v.Get(part)
			continue
		}
		i, err := strconv.Atoi(part)
		if err != nil || i < 0 || i >= len(v.Items) {
			return nil
		}
		v = v.Items[i]
	}
	return v
}

// truthy follows JavaScript, where an empty list is true.
func truthy(v Value) bool {
	switch {
	case absent(v):
		return false
	case v.Kind == json5.String:
		return v.Text != ""
	default:
		return isCollection(v) || v.Bool || v.Number != 0
	}
}

func isCollection(v Value) bool { return is(v, json5.Array) || is(v, json5.Object) }

// equal is deep, and converts nothing.
func equal(a, b Value) bool {
	switch {
	case a == nil || b == nil || a.Kind != b.Kind:
		return a == b
	case a.Kind == json5.Array:
		return slices.EqualFunc(a.Items, b.Items, equal)
	case a.Kind == json5.Object:
		differs := func(f field) bool { return !equal(f.Value, b.Get(f.Key)) }
		return len(a.Members) == len(b.Members) && !slices.ContainsFunc(a.Members, differs)
	default:
		return Encode(a) == Encode(b)
	}
}

// numeric reads a number, or a string that holds one.
func numeric(v Value) (float64, bool) {
	if is(v, json5.String) {
		n, err := strconv.ParseFloat(strings.TrimSpace(v.Text), 64)
		return n, err == nil && !math.IsNaN(n)
	}
	if is(v, json5.Number) {
		return v.Number, true
	}
	return 0, false
}

// items is a value as a pipeline's input or a workflow's output.
func items(v Value) []Value {
	switch {
	case absent(v):
		return nil
	case v.Kind == json5.Array:
		return v.Items
	default:
		return []Value{v}
	}
}

// single is the only item, or else the list.
func single(vs []Value) Value {
	if len(vs) == 1 {
		return vs[0]
	}
	return list(vs)
}
