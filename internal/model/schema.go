package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/record"
)

// Providers refuse a whole request for one tool's schema, and each refuses other things: a union at
// the top, an object without properties, an array without items, a reference, a list of types, a
// pattern that is not anchored. So a schema is rebuilt from the few keywords that all of them take.
// A constraint that has no place among those is written into the description, for the model to read.

// maxCompared is how many of a union's variants are searched for a twin of the next.
const maxCompared = 32

type jsonType string

const (
	typeString  jsonType = "string"
	typeNumber  jsonType = "number"
	typeInteger jsonType = "integer"
	typeBoolean jsonType = "boolean"
	typeArray   jsonType = "array"
	typeObject  jsonType = "object"
	typeNull    jsonType = "null"
)

// A schema is a JSON Schema in the form that providers take. It has a Type or AnyOf, never both.
type schema struct {
	Type        jsonType          `json:"type,omitempty"`
	Description string            `json:"description,omitempty"`
	AnyOf       []*schema         `json:"anyOf,omitempty"`
	Enum        []json.RawMessage `json:"enum,omitempty"`
	Default     json.RawMessage   `json:"default,omitempty"`
	Format      string            `json:"format,omitempty"`
	Minimum     json.Number       `json:"minimum,omitempty"`
	Maximum     json.Number       `json:"maximum,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  object[*schema]   `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
	// Others is a boolean, or the schema of the properties that are not listed.
	Others json.RawMessage `json:"additionalProperties,omitempty"`
	// Nullable is Gemini's way to allow null.
	Nullable bool `json:"nullable,omitempty"`
}

// note adds a constraint to the description.
func (s *schema) note(name string, value json.RawMessage) {
	var text bytes.Buffer
	if value[0] == '"' {
		text.WriteString(as[string](value))
	} else {
		_ = json.Compact(&text, value) // it has been parsed
	}
	s.Description = strings.TrimSpace(s.Description + " (" + name + ": " + text.String() + ")")
}

// include adds what another schema demands. Where both speak, s stands.
func (s *schema) include(other *schema) {
	if !strings.Contains(s.Description, other.Description) {
		s.Description = strings.TrimSpace(s.Description + " " + other.Description)
	}
	s.Type = cmp.Or(s.Type, other.Type)
	s.Format = cmp.Or(s.Format, other.Format)
	s.Minimum = cmp.Or(s.Minimum, other.Minimum)
	s.Maximum = cmp.Or(s.Maximum, other.Maximum)
	s.Items = cmp.Or(s.Items, other.Items)
	s.Required = append(s.Required, other.Required...)
	if s.AnyOf == nil {
		s.AnyOf = other.AnyOf
	}
	if s.Enum == nil {
		s.Enum = other.Enum
	}
	if s.Default == nil {
		s.Default = other.Default
	}
	if s.Others == nil {
		s.Others = other.Others
	}
	for _, property := range other.Properties {
		if s.Properties.index(property.name) < 0 {
			s.Properties = append(s.Properties, property)
		}
	}
}

// becomeUnion makes s a choice of variants, each of which takes over what s demanded of its type.
func (s *schema) becomeUnion(variants []*schema) {
	common := *s
	common.Description = ""
	common.Default = nil
	common.AnyOf = nil
	*s = schema{Description: s.Description, Default: s.Default}
	for _, variant := range variants {
		if variant.Type != typeNull {
			variant.include(&common)
			variant.tidy()
		}
		s.addVariant(variant)
	}
	if len(s.AnyOf) == 1 {
		only := s.AnyOf[0]
		s.AnyOf = nil
		s.include(only)
	}
}

// addVariant adds to a union, which stays flat and has no variant twice.
func (s *schema) addVariant(variant *schema) {
	for _, inner := range variant.AnyOf {
		s.addVariant(inner)
	}
	isTwin := func(other *schema) bool { return reflect.DeepEqual(other, variant) }
	known := slices.ContainsFunc(s.AnyOf[:min(len(s.AnyOf), maxCompared)], isTwin)
	if len(variant.AnyOf) == 0 && !known {
		s.AnyOf = append(s.AnyOf, variant)
	}
}

// allowAnyOf widens an object to hold the properties of all its variants, and notes which each of them needs.
func (s *schema) allowAnyOf(variants []*schema) {
	var needs [][]string
	for _, variant := range variants {
		if len(variant.Required) > 0 {
			needs = append(needs, variant.Required)
		}
		for _, property := range variant.Properties {
			i := s.Properties.index(property.name)
			if i < 0 {
				s.Properties = append(s.Properties, property)
				continue
			}
			either := &schema{}
			either.becomeUnion([]*schema{s.Properties[i].value, property.value})
			s.Properties[i].value = either
		}
	}
	if len(needs) == len(variants) {
		s.note("give all the properties of one of these lists", mustMarshal(needs))
	}
}

// tidy gives a schema the type that its keywords imply, and only the keywords of that type.
func (s *schema) tidy() {
	if len(s.AnyOf) > 0 && len(s.Properties) > 0 {
		s.allowAnyOf(s.AnyOf)
		s.AnyOf = nil
	}
	switch {
	case len(s.AnyOf) > 0:
		*s = schema{Description: s.Description, Default: s.Default, AnyOf: s.AnyOf}
		return
	case s.Type != "":
	case len(s.Properties) > 0:
		s.Type = typeObject
	case s.Items != nil:
		s.Type = typeArray
	case len(s.Enum) > 0 && allStrings(s.Enum):
		s.Type = typeString
	}
	if s.Type != typeArray {
		s.Items = nil
	} else if s.Items == nil {
		s.Items = &schema{}
	}
	if s.Type != typeObject && s.Type != "" {
		s.Properties = nil
		s.Required = nil
		s.Others = nil
	}
	var required []string
	listed := map[string]bool{}
	for _, name := range s.Required {
		if !listed[name] {
			required = append(required, name)
		}
		listed[name] = true
	}
	s.Required = required
}

func allStrings(values []json.RawMessage) bool {
	return !slices.ContainsFunc(values, func(value json.RawMessage) bool { return value[0] != '"' })
}

var parameterName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// renameParameters gives a tool's parameters names that Anthropic takes, which "$filter"
// and "ids[]" are not. It returns the real name for each new one.
func (s *schema) renameParameters() map[string]string {
	realNames := map[string]string{}
	for i, property := range s.Properties {
		if parameterName.MatchString(property.name) {
			continue
		}
		name := safeName(property.name)
		for n := 2; s.Properties.index(name) >= 0; n++ {
			suffix := strconv.Itoa(n)
			name = record.Clip(safeName(property.name), maxName-len(suffix)) + suffix
		}
		realNames[name] = property.name
		s.Properties[i].name = name
		property.value.note("also known as", mustMarshal(property.name))
		if required := slices.Index(s.Required, property.name); required >= 0 {
			s.Required[required] = name
		}
	}
	return realNames
}
