package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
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

const (
	// maxSchemaDepth is how deep schemas may nest. Below it, any value is allowed.
	maxSchemaDepth = 16
	// maxInlined is how many bytes of referenced schemas one tool's may take in.
	maxInlined = 64 << 10
)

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

// describedKeywords go into the description. Some providers refuse them, and llama.cpp's grammars fail on large bounds.
var describedKeywords = []string{
	"pattern", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties",
	"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "not", "dependentRequired", "patternProperties", "examples",
}

// keywords is a schema as a tool gave it.
type keywords map[string]json.RawMessage

// A schemaReader rebuilds one tool's schema. It fails on nothing: what it cannot read allows any value.
type schemaReader struct {
	root      json.RawMessage
	expanding []string // the references being inlined, outermost first
	inlined   int
	// objects holds the objects that references have led through, by reference, so that each is parsed once.
	objects map[string]keywords
}

// portableSchema returns a tool's schema as a plain object with properties.
func portableSchema(source json.RawMessage) *schema {
	reader := schemaReader{root: source}
	root := reader.read(source, 0)
	if len(root.AnyOf) > 0 {
		variants := root.AnyOf
		root = &schema{Description: root.Description}
		root.allowAnyOf(variants)
	}
	plain := &schema{
		Type: typeObject, Description: root.Description,
		Properties: root.Properties, Required: root.Required, Others: root.Others,
	}
	if plain.Properties == nil {
		plain.Properties = object[*schema]{}
	}
	return plain
}

func (r *schemaReader) read(source json.RawMessage, depth int) *schema {
	if depth > maxSchemaDepth {
		return &schema{}
	}
	given := as[keywords](source)
	s := r.readOwn(given, depth)
	if ref := as[string](given["$ref"]); ref != "" {
		s.include(r.inline(ref, depth))
	}
	for _, part := range r.readList(given["allOf"], depth) {
		s.include(part)
	}
	variants := append(r.readList(given["anyOf"], depth), r.readList(given["oneOf"], depth)...)
	types := typesOf(given["type"])
	switch {
	case len(variants) > 0 && len(s.Properties) > 0:
		s.allowAnyOf(variants)
	case len(variants) > 0:
		s.becomeUnion(variants)
	case len(types) > 1:
		for _, each := range types {
			variants = append(variants, &schema{Type: each})
		}
		s.Type = ""
		s.becomeUnion(variants)
	}
	s.tidy()
	return s
}

// readOwn reads the keywords that do not combine a schema with others.
func (r *schemaReader) readOwn(given keywords, depth int) *schema {
	s := &schema{
		Description: as[string](given["description"]),
		Enum:        as[[]json.RawMessage](given["enum"]),
		Format:      as[string](given["format"]),
		Minimum:     as[json.Number](given["minimum"]),
		Maximum:     as[json.Number](given["maximum"]),
		Required:    as[[]string](given["required"]),
	}
	if types := typesOf(given["type"]); len(types) > 0 {
		s.Type = types[0]
	}
	if present(given["const"]) {
		s.Enum = []json.RawMessage{given["const"]}
	}
	if present(given["default"]) {
		s.Default = given["default"]
	}
	for _, keyword := range describedKeywords {
		if present(given[keyword]) {
			s.note(keyword, given[keyword])
		}
	}
	listed := map[string]bool{}
	for _, property := range as[object[json.RawMessage]](given["properties"]) {
		if !listed[property.name] && string(property.value) != "false" {
			s.Properties = append(s.Properties, member[*schema]{property.name, r.read(property.value, depth+1)})
		}
		listed[property.name] = true
	}
	others := given["additionalProperties"]
	if isObject(others) {
		s.Others = mustMarshal(r.read(others, depth+1))
	} else if string(others) == "true" || string(others) == "false" {
		s.Others = others
	}
	tuple := append(r.readList(given["prefixItems"], depth), r.readList(given["items"], depth)...)
	if len(tuple) > 0 {
		s.note("items in order", mustMarshal(tuple))
		s.Items = &schema{}
		s.Items.becomeUnion(tuple)
	} else if isObject(given["items"]) {
		s.Items = r.read(given["items"], depth+1)
	}
	return s
}

func (r *schemaReader) readList(list json.RawMessage, depth int) []*schema {
	var schemas []*schema
	for _, source := range as[[]json.RawMessage](list) {
		schemas = append(schemas, r.read(source, depth+1))
	}
	return schemas
}

// inline reads the schema that a reference names. One that refers to itself, or comes too late, keeps only its type.
func (r *schemaReader) inline(ref string, depth int) *schema {
	target := r.resolve(ref)
	if slices.Contains(r.expanding, ref) || r.inlined+len(target) > maxInlined {
		shallow := &schema{}
		if types := typesOf(r.objectAt(ref, target)["type"]); len(types) > 0 {
			shallow.Type = types[0]
		}
		return shallow
	}
	r.inlined += len(target)
	r.expanding = append(r.expanding, ref)
	s := r.read(target, depth+1)
	r.expanding = r.expanding[:len(r.expanding)-1]
	return s
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a JSON pointer such as #/$defs/Name. It returns nil for any other reference.
func (r *schemaReader) resolve(ref string) json.RawMessage {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	target := r.root
	for i, step := range steps[1:] {
		name, _ := url.PathUnescape(step)
		target = r.objectAt(strings.Join(steps[:i+1], "/"), target)[pointerEscapes.Replace(name)]
		if target == nil {
			return nil
		}
	}
	return target
}

// objectAt returns the members of the value that a reference names. A list's are named by their places.
func (r *schemaReader) objectAt(ref string, value json.RawMessage) keywords {
	if members, parsed := r.objects[ref]; parsed {
		return members
	}
	members := as[keywords](value)
	if members == nil {
		members = keywords{}
		for i, item := range as[[]json.RawMessage](value) {
			members[strconv.Itoa(i)] = item
		}
	}
	if r.objects == nil {
		r.objects = map[string]keywords{}
	}
	r.objects[ref] = members
	return members
}

// typesOf reads a type or a list of them, and leaves out what is no type.
func typesOf(value json.RawMessage) []jsonType {
	var types []jsonType
	for _, name := range append(as[[]string](value), as[string](value)) {
		switch each := jsonType(strings.ToLower(name)); each {
		case typeString, typeNumber, typeInteger, typeBoolean, typeArray, typeObject, typeNull:
			types = append(types, each)
		}
	}
	return types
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
	known := slices.ContainsFunc(s.AnyOf, func(other *schema) bool { return reflect.DeepEqual(other, variant) })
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
	for _, name := range s.Required {
		if !slices.Contains(required, name) {
			required = append(required, name)
		}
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
