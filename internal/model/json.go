package model

import (
	"bytes"
	"encoding/json"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object that keeps its order. Servers that constrain a
// model with a grammar make it write arguments in the order of the schema.
type object[T any] []member[T]

type member[T any] struct {
	name  string
	value T
}

// index returns the place of a name, or -1.
func (o object[T]) index(name string) int {
	return slices.IndexFunc(o, func(m member[T]) bool { return m.name == name })
}

// MarshalJSON writes nil as an empty object.
func (o object[T]) MarshalJSON() ([]byte, error) {
	text := []byte("{")
	for i, m := range o {
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, mustMarshal(m.name)...)
		text = append(text, ':')
		text = append(text, value...)
	}
	return append(text, '}'), nil
}

// UnmarshalJSON takes any value that is not an object for an empty one.
func (o *object[T]) UnmarshalJSON(data []byte) error {
	in := json.NewDecoder(bytes.NewReader(data))
	opening, err := in.Token()
	if err != nil || opening != json.Delim('{') {
		return err
	}
	for in.More() {
		key, err := in.Token()
		if err != nil {
			return err
		}
		var m member[T]
		m.name, _ = key.(string)
		err = in.Decode(&m.value)
		if err != nil {
			return err
		}
		*o = append(*o, m)
	}
	return nil
}

// mustMarshal encodes a value that cannot fail to encode: strings, whole numbers, and JSON that has been parsed.
func mustMarshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

// as decodes what it can of a value. What has another type than T expects stays zero.
func as[T any](value json.RawMessage) T {
	var decoded T
	if len(value) > 0 {
		_ = json.Unmarshal(value, &decoded)
	}
	return decoded
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

// lenient has the faster decoder take broken text and repeated names, as encoding/json does.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decodeEvent reads one event of a stream, or a part of one. It is most of what a call costs a worker.
func decodeEvent(data []byte, into any) error { return jsonv2.Unmarshal(data, into, lenient) }
