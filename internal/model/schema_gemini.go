package model

import (
	"encoding/json"
	"slices"
	"strings"
)

// forGemini returns a copy of a schema in the subset of OpenAPI that Gemini takes. Every value has
// a type, null is a flag, only strings are enumerated, and nothing stands beside anyOf.
func (s *schema) forGemini() *schema {
	if len(s.AnyOf) > 0 {
		return s.unionForGemini()
	}
	fitted := *s
	fitted.Others = nil
	if s.Type == "" || s.Type == typeNull {
		fitted.Type = typeString
		fitted.Nullable = s.Type == typeNull
	}
	if len(s.Enum) > 0 && (s.Type != typeString || !allStrings(s.Enum) || slices.ContainsFunc(s.Enum, isEmptyString)) {
		fitted.note("one of", mustMarshal(s.Enum))
		fitted.Enum = nil
	}
	if s.Format != "" && s.Format != "date-time" {
		fitted.note("format", mustMarshal(s.Format))
		fitted.Format = ""
	}
	if s.Items != nil {
		fitted.Items = s.Items.forGemini()
	}
	fitted.Properties = slices.Clone(s.Properties)
	for i, property := range s.Properties {
		fitted.Properties[i].value = property.value.forGemini()
	}
	unlisted := func(name string) bool { return s.Properties.index(name) < 0 }
	fitted.Required = slices.DeleteFunc(slices.Clone(s.Required), unlisted)
	return &fitted
}

func (s *schema) unionForGemini() *schema {
	isNull := func(variant *schema) bool { return variant.Type == typeNull }
	union := &schema{}
	for _, variant := range slices.DeleteFunc(slices.Clone(s.AnyOf), isNull) {
		union.AnyOf = append(union.AnyOf, variant.forGemini())
	}
	if len(union.AnyOf) == 0 {
		return (&schema{Type: typeNull, Description: s.Description}).forGemini()
	}
	first := union.AnyOf[0]
	first.Description = strings.TrimSpace(s.Description + " " + first.Description)
	first.Nullable = slices.ContainsFunc(s.AnyOf, isNull)
	if len(union.AnyOf) == 1 {
		return first
	}
	return union
}

func isEmptyString(value json.RawMessage) bool { return string(value) == `""` }
