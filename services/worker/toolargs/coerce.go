// Package toolargs gives a tool call's arguments the types that its JSON Schema
// asks for. Models often write a number as a string, a list as JSON inside a
// string, or one value where a list is wanted.
//
// A value is changed only if the schema does not take it as it is, and its
// meaning is beyond doubt. Nothing is validated: what cannot be made to fit is
// left for the tool to refuse.
package toolargs

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Type is one of JSON Schema's types.
type Type string

// The types.
const (
	String  Type = "string"
	Integer Type = "integer"
	Number  Type = "number"
	Boolean Type = "boolean"
	Array   Type = "array"
	Object  Type = "object"
	Null    Type = "null"
)

// maxSteps bounds the references and unions that are followed for one value, and the
// lists that are put around one. A schema may refer to itself.
const maxSteps = 32

// Coerce fits arguments, a JSON object, to schema. It returns the very same text
// if they need no change, or if either cannot be read.
func Coerce(schema, arguments string) string {
	var root jsonschema.Schema
	if json.Unmarshal([]byte(schema), &root) != nil {
		return arguments
	}
	value, err := Decode(arguments)
	if err != nil {
		return arguments
	}
	fitted := CoerceValue(&root, value)
	if reflect.DeepEqual(fitted, value) {
		return arguments
	}
	encoded, err := json.Marshal(fitted)
	if err != nil {
		return arguments
	}
	return string(encoded)
}

// CoerceValue is Coerce for a value from Decode, which it does not modify.
func CoerceValue(schema *jsonschema.Schema, value any) any {
	return coercer{root: schema}.fit(schema, value)
}

// Decode reads one JSON value. Numbers become json.Number, so that none loses a digit.
func Decode(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the JSON value")
	}
	return value, nil
}

// Is reports whether a value from Decode has a type.
func Is(value any, kind Type) bool {
	switch value := value.(type) {
	case string:
		return kind == String
	case json.Number:
		return kind == Number || kind == Integer && !strings.ContainsAny(value.String(), ".eE")
	case bool:
		return kind == Boolean
	case []any:
		return kind == Array
	case map[string]any:
		return kind == Object
	default:
		return kind == Null
	}
}

type coercer struct {
	root  *jsonschema.Schema // what references start from
	wraps int                // lists that have been put around the value in hand
}

// A choice is one type that a schema takes, with the schema that describes its insides.
type choice struct {
	kind   Type
	schema *jsonschema.Schema
}

func (c coercer) fit(schema *jsonschema.Schema, value any) any {
	choices := c.choices(schema)
	matching := slices.DeleteFunc(slices.Clone(choices), func(ch choice) bool { return !Is(value, ch.kind) })
	if len(matching) == 1 {
		return c.fitInsides(matching[0].schema, value)
	}
	// Of several objects or lists, there is no telling which is meant.
	if len(matching) > 1 || value == nil {
		return value
	}
	for _, ch := range choices {
		if converted, ok := convert(value, ch.kind); ok {
			return c.fitInsides(ch.schema, converted)
		}
	}
	list := slices.IndexFunc(choices, func(ch choice) bool { return ch.kind == Array })
	if list < 0 || c.wraps == maxSteps || looksLikeList(value) {
		return value
	}
	if value == "" {
		return []any{}
	}
	c.wraps++
	return []any{c.fit(choices[list].schema.Items, value)}
}

// looksLikeList tells a list that is broken JSON from one item.
func looksLikeList(value any) bool {
	text, _ := value.(string)
	text = strings.Join(strings.Fields(text), "")
	return strings.HasPrefix(text, `["`) || strings.HasPrefix(text, `['`) || strings.HasPrefix(text, `[{`)
}

// choices lists the types that a schema takes. It returns none if the schema takes anything, or is not understood.
func (c coercer) choices(schema *jsonschema.Schema) []choice {
	var choices []choice
	pending := []*jsonschema.Schema{schema}
	for step := 0; len(pending) > 0; step++ {
		next := pending[0]
		pending = pending[1:]
		switch {
		case next == nil || step == maxSteps:
			return nil
		case next.Ref != "":
			pending = append(pending, c.resolve(next.Ref))
		case next.Type != "":
			choices = append(choices, choice{Type(next.Type), next})
		case len(next.Types) > 0:
			for _, kind := range next.Types {
				choices = append(choices, choice{Type(kind), next})
			}
		case next.Properties != nil:
			choices = append(choices, choice{Object, next})
		case len(next.AnyOf)+len(next.OneOf) > 0:
			pending = slices.Concat(pending, next.AnyOf, next.OneOf)
		case len(next.AllOf) == 1:
			pending = append(pending, next.AllOf[0])
		default:
			return nil
		}
	}
	return choices
}

func (c coercer) resolve(ref string) *jsonschema.Schema {
	if name, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
		return c.root.Defs[name]
	}
	if name, ok := strings.CutPrefix(ref, "#/definitions/"); ok {
		return c.root.Definitions[name]
	}
	if ref == "#" {
		return c.root
	}
	return nil
}

func (c coercer) fitInsides(schema *jsonschema.Schema, value any) any {
	c.wraps = 0
	switch value := value.(type) {
	case []any:
		if schema.PrefixItems != nil {
			return value
		}
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = c.fit(schema.Items, item)
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(value))
		for name, member := range value {
			inner := schema.Properties[name]
			if inner == nil && schema.PatternProperties == nil {
				inner = schema.AdditionalProperties
			}
			members[name] = c.fit(inner, member)
		}
		return members
	default:
		return value
	}
}

// convert writes a value as another type, if that keeps its meaning.
func convert(value any, kind Type) (any, bool) {
	switch value := value.(type) {
	case string:
		if kind == Boolean {
			value = strings.ToLower(value)
		}
		inner, err := Decode(value)
		if number, ok := inner.(json.Number); ok && kind == Integer {
			return wholeNumber(number)
		}
		return inner, err == nil && Is(inner, kind)
	case json.Number:
		switch kind {
		case String:
			return value.String(), true
		case Integer:
			return wholeNumber(value)
		case Boolean:
			return value == "1", value == "0" || value == "1"
		default:
			return nil, false
		}
	case bool:
		return strconv.FormatBool(value), kind == String
	default:
		return nil, false
	}
}

// wholeNumber writes 5.0 or 1e3 as an integer.
func wholeNumber(number json.Number) (any, bool) {
	if Is(number, Integer) {
		return number, true
	}
	const largestExact = 1 << 53
	float, err := number.Float64()
	if err != nil || float != math.Trunc(float) || math.Abs(float) > largestExact {
		return nil, false
	}
	return json.Number(strconv.FormatInt(int64(float), 10)), true
}
