package model

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
)

func TestTheStrictFormOfASchema(t *testing.T) {
	format := NewFormat(`{"$schema":"x","type":"object","title":"T","properties":{
		"z":{"type":"integer","minimum":1},"a":{"oneOf":[{"$ref":"#/$defs/A","description":"d"},{"type":"null"}]}},
		"required":["z","a"],"$defs":{"A":{"type":"array","items":{"type":"string","format":"x"},"maxItems":2}}}`)
	const want = `{"type":"object","properties":{"z":{"type":"integer"},"a":{"anyOf":[{"$ref":"#/$defs/A"},` +
		`{"type":"null"}]}},"required":["z","a"],"$defs":{"A":{"type":"array","items":{"type":"string"}}},` +
		`"additionalProperties":false}`
	gpt := &config.Model{ID: "gpt-5", API: config.OpenAIResponses}
	assert.Equal(t, want, string(format.strictFor(gpt))) //nolint:testifylint // the order of keys counts

	optional := NewFormat(`{"type":"object","properties":{"a":{"type":"string"}}}`)
	assert.Nil(t, optional.strictFor(gpt))
	assert.NotNil(t, optional.strictFor(&config.Model{ID: "claude-opus-5", API: config.AnthropicMessages}))

	for _, outside := range []string{
		`{"type":"array","items":{"type":"string"}}`,
		`{"type":"object"}`,
		`{"type":"object","properties":{"a":{}}}`,
		`{"type":"object","properties":{"a":{"type":"object","additionalProperties":{"type":"string"}}}}`,
		`{"type":"object","properties":{"a":{"allOf":[{"type":"string"}]}}}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`,
	} {
		assert.Nil(t, NewFormat(outside).strict, outside)
	}
}
