package model

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
)

// A Format is a JSON Schema for a reply, in the strict subsets to which providers can hold a model.
// Those lack most limits on values, so the reply must still be checked against the real schema.
type Format struct {
	// strict is nil if the schema has no such form.
	strict json.RawMessage
	// hasOptional says that some property is not required, which only Anthropic's and the grammars' subsets allow.
	hasOptional bool
}

// NewFormat takes a valid schema.
func NewFormat(source string) *Format {
	f := &Format{}
	given := json.RawMessage(source)
	if as[jsonType](as[keywords](given)["type"]) == typeObject {
		f.strict = f.rewrite(given)
	}
	return f
}

var (
	// shapingKeywords decide which shapes a value may have, in ways that the subsets cannot say.
	shapingKeywords = []string{
		"allOf", "not", "if", "prefixItems", "patternProperties", "dependencies", "dependentSchemas", "nullable",
	}
	commonFormats = []string{"date", "date-time", "uuid"}
)

// rewrite returns a schema's strict form, or nil. It closes objects, and drops the limits on values.
func (f *Format) rewrite(source json.RawMessage) json.RawMessage {
	given := as[keywords](source)
	if !hasStrictForm(given) {
		return nil
	}
	var strict object[json.RawMessage]
	for _, keyword := range as[object[json.RawMessage]](source) {
		switch keyword.name {
		case "type", "enum", "const", "required", "description":
		case "$ref":
			if given["$defs"] == nil && given["definitions"] == nil { // nothing else may stand beside it
				return mustMarshal(object[json.RawMessage]{keyword})
			}
		case "format":
			if !slices.Contains(commonFormats, as[string](keyword.value)) {
				continue
			}
		case "items":
			keyword.value = f.rewrite(keyword.value)
		case "properties", "$defs", "definitions":
			keyword.value = f.rewriteEach(keyword.value)
		case "anyOf", "oneOf":
			keyword = member[json.RawMessage]{"anyOf", f.rewriteList(keyword.value)}
		default:
			continue
		}
		if keyword.value == nil {
			return nil
		}
		strict = append(strict, keyword)
	}
	if slices.Contains(typesOf(given["type"]), typeObject) {
		strict = append(strict, member[json.RawMessage]{"additionalProperties", mustMarshal(false)})
		f.hasOptional = f.hasOptional || len(as[[]string](given["required"])) < len(as[keywords](given["properties"]))
	}
	return mustMarshal(strict)
}

// hasStrictForm looks at a schema's own keywords, and not at those below.
func hasStrictForm(given keywords) bool {
	has := func(keyword string) bool { return present(given[keyword]) }
	types := typesOf(given["type"])
	switch ref := as[string](given["$ref"]); {
	case slices.ContainsFunc(shapingKeywords, has):
		return false
	case ref != "":
		isDefinition := strings.HasPrefix(ref, "#/$defs/") || strings.HasPrefix(ref, "#/definitions/")
		return ref == "#" || isDefinition && strings.Count(ref, "/") == 2
	case has("anyOf") || has("oneOf"):
		return has("anyOf") != has("oneOf") && len(types) == 0
	case slices.Contains(types, typeObject):
		properties := as[keywords](given["properties"])
		isUnlisted := func(name string) bool { return properties[name] == nil }
		isClosed := string(given["additionalProperties"]) == "false"
		isRecord := !has("additionalProperties") && len(properties) > 0
		return (isClosed || isRecord) && !slices.ContainsFunc(as[[]string](given["required"]), isUnlisted)
	case slices.Contains(types, typeArray):
		return isObject(given["items"])
	default:
		return len(types) > 0 || has("enum") || has("const")
	}
}

func (f *Format) rewriteEach(sources json.RawMessage) json.RawMessage {
	schemas := as[object[json.RawMessage]](sources)
	for i := range schemas {
		schemas[i].value = f.rewrite(schemas[i].value)
		if schemas[i].value == nil {
			return nil
		}
	}
	return mustMarshal(schemas)
}

func (f *Format) rewriteList(sources json.RawMessage) json.RawMessage {
	schemas := as[[]json.RawMessage](sources)
	for i := range schemas {
		schemas[i] = f.rewrite(schemas[i])
		if schemas[i] == nil {
			return nil
		}
	}
	return mustMarshal(schemas)
}

// strictFor returns the schema to send for a model, or nil.
func (f *Format) strictFor(m *config.Model) json.RawMessage {
	if f == nil || f.hasOptional && m.API != config.AnthropicMessages && isOpenAIs(m) {
		return nil
	}
	return f.strict
}

func isOpenAIs(m *config.Model) bool { return isClaudeOrOpenAI(m.ID) && claudeVersion(m.ID) == 0 }

// callsToolsUnderFormat reports whether a model that is held to a format can still call tools. Servers that
// apply a grammar accept both, and then never call one. So do proxies that turn the format into a forced tool.
func callsToolsUnderFormat(m *config.Model) bool {
	if m.API == config.AnthropicMessages {
		return claudeVersion(m.ID) > 0
	}
	return m.API != config.Ollama && isOpenAIs(m)
}

// A namedSchema is a format as OpenAI's protocols have it.
type namedSchema struct {
	Type   string          `json:"type,omitempty"`
	Name   string          `json:"name,omitempty"`
	Strict bool            `json:"strict,omitempty"`
	Schema json.RawMessage `json:"schema"`
}

const (
	formatType = "json_schema"
	formatName = "reply"
)
