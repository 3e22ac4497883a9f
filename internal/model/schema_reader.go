package model

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxSchemaDepth is how deep schemas may nest. Below it, any value is allowed.
	maxSchemaDepth = 16
	// maxInlined is how many bytes of referenced schemas one tool's may take in.
	maxInlined = 64 << 10
)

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
	case len(variants) > 0 && (len(s.Properties) > 0 || isObject(s.Others)):
		s.allowAnyOf(variants)
	case len(variants) > 0 && s.Items == nil && s.Enum == nil: // which would be copied into every variant
		s.becomeUnion(variants)
	case len(types) > 1:
		variants = nil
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
		var types []jsonType
		for _, item := range tuple {
			types = append(types, cmp.Or(item.Type, "any"))
		}
		s.note("items in order", mustMarshal(types))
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
			if !slices.Contains(types, each) {
				types = append(types, each)
			}
		}
	}
	return types
}
