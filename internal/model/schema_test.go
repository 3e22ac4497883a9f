package model

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

const noParameters = `{"type":"object","properties":{}}`

var rootSchemas = []struct{ source, want string }{
	{``, noParameters},
	{`true`, noParameters},
	{`{"type":"object"}`, noParameters},
	{`{"type":"string","properties":[]}`, noParameters},
	{`{"$ref":"#"}`, noParameters},
	{
		`{"$schema":"x","properties":{"z":{},"a":{},"z":{},"no":false},` +
			`"required":["z","z"],"additionalProperties":false}`,
		`{"type":"object","properties":{"z":{},"a":{}},"required":["z"],"additionalProperties":false}`,
	},
	{
		`{"properties":{"id":{},"name":{}},"anyOf":[{"required":["id"]},{"required":["name"]}]}`,
		`{"type":"object","description":"(give all the properties of one of these lists: [[\"id\"],[\"name\"]])",` +
			`"properties":{"id":{},"name":{}}}`,
	},
	{
		`{"oneOf":[{"properties":{"do":{"const":"a"},"x":{}}},{"properties":{"do":{"const":"b"},"x":{}}}]}`,
		`{"type":"object","properties":{"do":{"anyOf":[{"type":"string","enum":["a"]},` +
			`{"type":"string","enum":["b"]}]},"x":{}}}`,
	},
	{
		`{"allOf":[{"$ref":"#/$defs/a~1b"},{"properties":{"y":{}},"required":["y"]}],` +
			`"$defs":{"a/b":{"properties":{"x":{}},"required":["x"]}}}`,
		`{"type":"object","properties":{"x":{},"y":{}},"required":["x","y"]}`,
	},
	{
		`{"$ref":"#/definitions/node","definitions":{"node":{"type":"object",` +
			`"properties":{"next":{"$ref":"#/definitions/node"}}}}}`,
		`{"type":"object","properties":{"next":{"type":"object"}}}`,
	},
}

func TestRootBecomesAPlainObject(t *testing.T) {
	for _, tc := range rootSchemas {
		assert.Equal(t, tc.want, string(mustMarshal(portableSchema([]byte(tc.source)))), tc.source)
	}
}

// propertySchemas gives a property's schema, its portable form, and Gemini's. Empty means the same as the one before.
var propertySchemas = [][3]string{
	{`{"type":"integer","description":"d","default":2,"minimum":1,"maximum":9007199254740993}`},
	{`true`, `{}`, `{"type":"string"}`},
	{`{"$ref":"https://example.com/a"}`, `{}`, `{"type":"string"}`},
	{`{"type":"array"}`, `{"type":"array","items":{}}`, `{"type":"array","items":{"type":"string"}}`},
	{`{"type":"STRING","required":true,"enum":[],"minimum":"x","description":7,"x-own":1}`, `{"type":"string"}`},
	{
		`{"type":"string","pattern":"\\d+","maxLength":99999}`,
		`{"type":"string","description":"(pattern: \\d+) (maxLength: 99999)"}`,
	},
	{`{"type":"string","format":"uri"}`, ``, `{"type":"string","description":"(format: uri)"}`},
	{`{"type":"integer","enum":[1,2]}`, ``, `{"type":"integer","description":"(one of: [1,2])"}`},
	{
		`{"type":["array","null"],"description":"d","items":{"type":"number"}}`,
		`{"description":"d","anyOf":[{"type":"array","items":{"type":"number"}},{"type":"null"}]}`,
		`{"type":"array","description":"d","items":{"type":"number"},"nullable":true}`,
	},
	{
		`{"type":"number","oneOf":[{"minimum":5},{"maximum":1}]}`,
		`{"anyOf":[{"type":"number","minimum":5},{"type":"number","maximum":1}]}`,
	},
	{
		`{"type":"object","required":["a"],"additionalProperties":{"type":"string"}}`, ``, `{"type":"object"}`,
	},
	{
		`{"items":[{"type":"number"},{"type":"number"}]}`,
		`{"type":"array","description":"(items in order: [\"number\",\"number\"])",` +
			`"items":{"type":"number"}}`,
	},
}

func withProperty(source string) []byte { return []byte(`{"properties":{"p":` + source + `}}`) }

func TestPropertiesKeepWhatProvidersTake(t *testing.T) {
	for _, forms := range propertySchemas {
		for i := 1; i < len(forms); i++ {
			if forms[i] == "" {
				forms[i] = forms[i-1]
			}
		}
		portable := portableSchema(withProperty(forms[0]))
		assert.Equal(t, forms[2], string(mustMarshal(portable.forGemini().Properties[0].value)), forms[0])
		assert.Equal(t, forms[1], string(mustMarshal(portable.Properties[0].value)), forms[0])
	}
}

func TestEveryProtocolTakesEverySchema(t *testing.T) {
	var tools []Tool
	for i, tc := range rootSchemas {
		tools = append(tools, Tool{Name: fmt.Sprint("root", i), Schema: []byte(tc.source)})
	}
	for i, forms := range propertySchemas {
		tools = append(tools, Tool{Name: fmt.Sprint("property", i), Schema: withProperty(forms[0])})
	}
	preamble := NewPreamble("", tools)
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Say("ok"))
		r.Preamble = preamble
		assert.Contains(t, string(r.sent().Body), "additionalProperties")
		r.Model.ID = "google/gemini-4-pro"
		assert.NotContains(t, string(r.sent().Body), "additionalProperties")
	})
}

func TestParameterWithAnOddNameIsRenamedAndRestored(t *testing.T) {
	r := answering(t, messages, scripted.Use(scripted.Tool("list", `{"_top2":1,"_top":2,"ids__":[3]}`)))
	source := `{"properties":{"$top":{},"_top":{},"ids[]":{}},"required":["$top"]}`
	r.Preamble = NewPreamble("", []Tool{{Name: "list", Schema: []byte(source)}})
	assert.Equal(t, []string{`list{"$top":1,"_top":2,"ids[]":[3]}`}, outline(r.ask()))
	assert.Contains(t, string(r.sent().Body), `"required":["_top2"]`)
}

func TestReferencesCannotBlowASchemaUp(t *testing.T) {
	var definitions []string
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1)
		fields := strings.ReplaceAll(`"a":N,"b":N,"c":N,"d":N,"e":N,"f":N,"g":N,"h":N`, "N", next)
		definitions = append(definitions, fmt.Sprintf(`"%d":{"properties":{%s}}`, i, fields))
	}
	source := `{"$ref":"#/$defs/0","$defs":{` + strings.Join(definitions, ",") + `}}`
	assert.Less(t, NewPreamble("", []Tool{{Schema: []byte(source)}}).Size(), 2*maxInlined)
}

func TestNestedUnionsAndTuplesCannotBlowASchemaUp(t *testing.T) {
	for _, level := range []string{
		`{"type":"array","anyOf":[{"maximum":1},{"maximum":2},{"maximum":3}],"items":INNER}`,
		`{"anyOf":[{"maximum":1},{"maximum":2},{"maximum":3}],"additionalProperties":INNER}`,
		`{"prefixItems":[INNER,{"type":"string"}]}`,
	} {
		source := `{}`
		for range 8 {
			source = strings.Replace(level, "INNER", source, 1)
		}
		assert.Less(t, NewPreamble("", []Tool{{Schema: withProperty(source)}}).Size(), 5*len(source), level)
	}
}

func FuzzSchema(f *testing.F) {
	for _, tc := range rootSchemas {
		f.Add(tc.source)
	}
	for _, forms := range propertySchemas {
		f.Add(string(withProperty(forms[0])))
	}
	f.Fuzz(func(t *testing.T, source string) {
		portable := NewPreamble("", []Tool{{Schema: []byte(source)}}).tools[0].schema
		for _, form := range []*schema{portable, portable.forGemini()} {
			require.True(t, isObject(mustMarshal(form)))
			require.True(t, form.Type == typeObject && form.Properties != nil && form.AnyOf == nil)
		}
	})
}
