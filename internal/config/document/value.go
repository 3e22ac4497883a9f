package document

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/json5"
)

// A Value is a node with the key that leads to it. As a struct's field it
// keeps the node undecoded. The zero Value is an absent one.
type Value struct {
	Node *json5.Node
	Key  string            // dotted, from the top of the file
	Tag  reflect.StructTag // of the field that it is decoded into
}

// IsSet is false for an absent key and for null.
func (v Value) IsSet() bool { return v.Node != nil && v.Node.Kind != json5.Null }

// Decode implements Decoder.
func (v *Value) Decode(_ *Reader, from Value) { *v = from }

func (v Value) child(key string, node *json5.Node) Value {
	if v.Key != "" {
		key = v.Key + "." + key
	}
	return Value{node, key, v.Tag}
}

// Items returns those of a list, and none for any other value.
func (v Value) Items() []Value {
	if v.Node == nil {
		return nil
	}
	items := make([]Value, len(v.Node.Items))
	for i, item := range v.Node.Items {
		items[i] = Value{item, fmt.Sprintf("%s[%d]", v.Key, i), v.Tag}
	}
	return items
}

// Members goes through an object without counting its keys as used.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.Node == nil {
			return
		}
		for _, member := range v.Node.Members {
			if !yield(member.Key, v.child(member.Key, member.Value)) {
				return
			}
		}
	}
}

// Peek follows keys without counting them as used.
func (v Value) Peek(keys ...string) Value {
	if len(keys) == 0 {
		return v
	}
	for key, member := range v.Members() {
		if strings.EqualFold(key, keys[0]) {
			return member.Peek(keys[1:]...)
		}
	}
	return Value{}
}

// Get follows keys and counts them as used.
func (r *Reader) Get(v Value, keys ...string) Value {
	for _, key := range keys {
		if !v.IsSet() || !r.want(v, json5.Object) {
			return Value{}
		}
		r.Know(v, key)
		r.wantOnce(v, key)
		v = v.Peek(key)
		r.used[v.Node] = true
	}
	return v
}

// MarkUsed counts a value that was found with Peek as used.
func (r *Reader) MarkUsed(v Value) { r.used[v.Node] = true }

// MarkAllUsed is MarkUsed for a value and all that it holds.
func (r *Reader) MarkAllUsed(v Value) {
	r.MarkUsed(v)
	for _, item := range v.Items() {
		r.MarkAllUsed(item)
	}
	for _, member := range v.Members() {
		r.MarkAllUsed(member)
	}
}

// IsUsed reports whether anyone has asked for a value.
func (r *Reader) IsUsed(v Value) bool { return r.used[v.Node] }

// Know notes keys that an object may have. Get and Decode do so by themselves, and Peek does not.
func (r *Reader) Know(v Value, keys ...string) {
	for _, key := range keys {
		if !slices.Contains(r.known[v.Node], key) {
			r.known[v.Node] = append(r.known[v.Node], key)
		}
	}
}

// wantOnce records an error if an object has a key in two letter cases, since one of them would be lost.
func (r *Reader) wantOnce(v Value, key string) {
	first := ""
	for _, member := range v.Node.Members {
		if !strings.EqualFold(member.Key, key) {
			continue
		}
		if first != "" {
			r.Fail(v.child(member.Key, member.Value), sameSetting, first)
		}
		first = member.Key
	}
}

const sameSetting = "is the same setting as %s; keep one"

// Each goes through an object whose keys are the user's own names, in the file's order.
func (r *Reader) Each(v Value) iter.Seq2[string, Value] {
	if v.IsSet() && r.want(v, json5.Object) {
		for _, member := range v.Node.Members {
			r.used[member.Value] = true
		}
	}
	return v.Members()
}

// want records an error unless v is of this kind.
func (r *Reader) want(v Value, kind json5.Kind) bool {
	if v.Node.Kind != kind {
		r.Fail(v, "must be %s, not %s", kind, v.Node.Kind)
	}
	return v.Node.Kind == kind
}

// An UnusedKey is one that no section read, in an object that some section looked into.
type UnusedKey struct {
	Value
	Name  string
	Known []string // the keys that were looked for in that object
}

// UnusedKeys lists them in the file's order. Call it once every section has been read.
func (r *Reader) UnusedKeys() []UnusedKey { return r.appendUnused(nil, r.Root) }

func (r *Reader) appendUnused(unused []UnusedKey, v Value) []UnusedKey {
	for _, item := range v.Items() {
		unused = r.appendUnused(unused, item)
	}
	known := r.known[v.Node]
	for name, member := range v.Members() {
		if known == nil || r.used[member.Node] {
			unused = r.appendUnused(unused, member)
		} else {
			unused = append(unused, UnusedKey{member, name, known})
		}
	}
	return unused
}
