package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

// The JSON Schema organisation's test suite comes with a module that brood depends on.
func TestTheOfficialSuite(t *testing.T) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/google/jsonschema-go").Output()
	require.NoError(t, err)
	files, err := filepath.Glob(strings.TrimSpace(string(module)) + "/jsonschema/testdata/draft*/*.json")
	require.NoError(t, err)
	// Other documents and bases, dynamic references, and draft 7's rule that $ref hides its siblings.
	leftOut := regexp.MustCompile(`"\$id"|"\$ref": "http|dynamicRef|localhost|ref overrides any sibling`)
	checked := 0
	for _, file := range files {
		var groups []struct {
			Description string
			Schema      json.RawMessage
			Tests       []struct {
				Description string
				Data        json.RawMessage
				Valid       bool
			}
		}
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &groups))
		for _, group := range groups {
			if group.Schema[0] != '{' || leftOut.MatchString(group.Description+string(group.Schema)) {
				continue
			}
			name := filepath.Base(file) + ": " + group.Description
			compiled, err := Compile(string(group.Schema))
			if !assert.NoError(t, err, name) {
				continue
			}
			for _, test := range group.Tests {
				misfit := compiled.Check(string(test.Data))
				assert.Equal(t, test.Valid, misfit == nil, "%s: %s: %v", name, test.Description, misfit)
				checked++
			}
		}
	}
	assert.Greater(t, checked, 1500)
}

func TestWhatClientsSend(t *testing.T) {
	const zodEmail = `^(?!\\.)(?!.*\\.\\.)([A-Za-z0-9_'+\\-\\.]*)[A-Za-z0-9_+-]@` +
		`([A-Za-z0-9][A-Za-z0-9\\-]*\\.)+[A-Za-z]{2,}$`
	for _, test := range []struct{ schema, fits, misfits, fault string }{
		{`{"format":"email","pattern":"` + zodEmail + `"}`, `"a@b.org"`, `"a..b@b.org"`, "$ must match the pattern"},
		{`{"pattern":"^[\\u4e00-\\u9fa5]+$"}`, `"中文"`, `"abc"`, "must match"},
		{`{"pattern":"^\\p{L}{2,900}$"}`, `"Zoë"`, `"Z0e"`, "must match"},
		{`{"type":"string","format":"date"}`, `"2027-01-02"`, `"2 January"`, "must have the format date"},
		{`{"format":"date-time"}`, `"2027-01-02T10:00:00.5"`, `"2027-13-02T10:00:00Z"`, "format date-time"},
		{`{"multipleOf":0.01}`, `19.99`, `19.991`, "must be a multiple of 0.01"},
		{`{"minimum":0,"exclusiveMinimum":true}`, `1`, `0`, "must be above 0"},
		{`{"maximum":9007199254740992}`, `9007199254740992`, `9007199254740993`, "at most 9007199254740992"},
		{`{"type":"integer","nullable":true,"description":null}`, `null`, `1.5`, "integer or null"},
		{
			`{"$schema":"http://json-schema.org/draft-07/schema#","items":{"$ref":"#/$defs/A"},` +
				`"$defs":{"A":{"properties":{"n":{"type":"integer"}},"required":["n"]}}}`,
			`[{"n":1}]`, `[{"n":"1"},{}]`,
			`$[0].n must be of type integer, and is a string; $[1] lacks the required property "n"`,
		},
		{`{"$id":"Node","type":"array","items":{"$ref":"Node"}}`, `[[]]`, `[[1]]`, "$[0][0] must be of type array"},
		{`{"properties":{"a":{"enum":[1]},"b":{"$ref":"#/properties/a"}}}`, `{"b":1.0}`, `{"b":2}`, "one of 1"},
		{`{}`, `{"a":1}`, `{"a":1,"a":2}`, "duplicate"},
		{`{}`, `1e300`, `[1e999]`, "out of range"},
		{`{}`, `[]`, `[1,]`, "it is not JSON"},
	} {
		compiled, err := Compile(test.schema)
		require.NoError(t, err, test.schema)
		assert.NoError(t, compiled.Check(test.fits), test.schema)
		assert.ErrorContains(t, compiled.Check(test.misfits), test.fault, test.schema)
	}
}

func TestBadSchemasAreRefusedWithTheirPlace(t *testing.T) {
	for source, fault := range map[string]string{
		`[]`:                                  "must be an object",
		`{"properties":{"a":{"type":"str"}}}`: `#/properties/a/type: "str" is none of`,
		`{"properties":{"a":"string"}}`:       "#/properties/a: it must be an object",
		`{"$ref":"https://example.com/a"}`:    "is not in this schema",
		`{"$ref":"#/$defs/gone"}`:             "is not in this schema",
		`{"anyOf":[{"$ref":"#"}]}`:            "loop",
		`{"pattern":"("}`:                     "#/pattern",
		`{"required":true}`:                   "must be a list",
		`{"multipleOf":0}`:                    "above 0",
		`{"minimum":1e999999999}`:             "out of range",
	} {
		_, err := Compile(source)
		assert.ErrorContains(t, err, fault, source)
	}
}

func TestACheckEnds(t *testing.T) {
	definitions := `"d60":{"type":"string"}`
	for i := range 60 {
		definitions += fmt.Sprintf(`,"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	doubling, err := Compile(`{"$ref":"#/$defs/d0","$defs":{` + definitions + `}}`)
	require.NoError(t, err)
	assert.ErrorContains(t, doubling.Check(`1`), "fits none")

	backtracking, err := Compile(`{"pattern":"^(?=a)(a+)+$"}`)
	require.NoError(t, err)
	assert.ErrorIs(t, backtracking.Check(`"`+strings.Repeat("a", 80)+`!"`), errTooSlow)
}

func TestTextPutsPropertiesInTheOrderOfRequired(t *testing.T) {
	fields := &structpb.Struct{}
	const source = `{"properties":{"why":{},"answer":{},"note":{}},"required":["why","answer"]}`
	require.NoError(t, fields.UnmarshalJSON([]byte(source)))
	assert.Contains(t, Text(fields), `{"why":{},"answer":{},"note":{}}`)
}

func TestUnfence(t *testing.T) {
	for reply, want := range map[string]string{
		" [1]\n": "[1]", "Here:\n```json\n[1]\n```\nDone.": "[1]", "```[1]```": "[1]", "```null```": "null",
		"\"a ``` b\"": "\"a ``` b\"", "```json\n\"a ``` b\"\n```": "\"a ``` b\"",
	} {
		assert.Equal(t, want, Unfence(reply))
	}
}
