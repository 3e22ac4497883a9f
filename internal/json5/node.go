// Package json5 parses JSON5 (https://spec.json5.org) into a tree that keeps
// the order of keys and the place of every value.
package json5

import (
	"encoding/json"
	"fmt"
)

// Kind is the type of a value, worded for messages.
type Kind string

// The kinds.
const (
	Null   Kind = "null"
	Bool   Kind = "true or false"
	Number Kind = "a number"
	String Kind = "a string"
	Array  Kind = "a list"
	Object Kind = "an object"
)

// Pos is a place in a file. Lines and columns count from 1, columns in characters.
type Pos struct {
	File         string
	Line, Column int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Error is a syntax error.
type Error struct {
	Pos     Pos
	Message string
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Message }

// Node is one value.
type Node struct {
	Kind    Kind
	Pos     Pos
	Bool    bool
	Number  float64
	Text    string // a string's value, or a number as it was written
	Items   []*Node
	Members []Member // in the file's order, each key once
}

// Member is one key of an object.
type Member struct {
	Key   string
	Pos   Pos
	Value *Node
	// Repeated says that the key came more than once. As in JavaScript, the last value counts.
	Repeated bool
}

// Get follows keys through nested objects. It returns nil if one is missing or n is nil.
func (n *Node) Get(keys ...string) *Node {
	if n == nil || len(keys) == 0 {
		return n
	}
	for _, member := range n.Members {
		if member.Key == keys[0] {
			return member.Value.Get(keys[1:]...)
		}
	}
	return nil
}

// MarshalJSON writes plain JSON, which has no NaN or Infinity: those are errors.
func (n *Node) MarshalJSON() ([]byte, error) { return n.appendJSON(nil) }

// Unmarshal parses JSON5 and stores it in target as encoding/json would.
func Unmarshal(file string, data []byte, target any) error {
	node, err := Parse(file, data)
	if err != nil {
		return err
	}
	plain, err := node.MarshalJSON()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(plain, target); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (n *Node) appendJSON(out []byte) (_ []byte, err error) {
	switch n.Kind {
	case Array:
		out = append(out, '[')
		for i, item := range n.Items {
			if i > 0 {
				out = append(out, ',')
			}
			out, err = item.appendJSON(out)
			if err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case Object:
		out = append(out, '{')
		for i, member := range n.Members {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(appendString(out, member.Key), ':')
			out, err = member.Value.appendJSON(out)
			if err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case String:
		return appendString(out, n.Text), nil
	case Number:
		if json.Valid([]byte(n.Text)) { // keeps every digit of a long id
			return append(out, n.Text...), nil
		}
		number, err := json.Marshal(n.Number)
		if err != nil {
			return nil, &Error{n.Pos, n.Text + " is not a finite number"}
		}
		return append(out, number...), nil
	case Bool:
		return fmt.Append(out, n.Bool), nil
	default:
		return append(out, "null"...), nil
	}
}

func appendString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string cannot fail
	return append(out, quoted...)
}
