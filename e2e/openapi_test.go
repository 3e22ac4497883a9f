package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

// An apiDescription is /openapi.json, as far as it says what is answered. The walk of all routes is held to it.
type apiDescription struct {
	Paths map[string]map[string]struct {
		Parameters []struct{ Name, In, Style string }
		Responses  map[string]struct {
			Content map[string]struct{ Schema *jsonschema.Schema }
		}
	}
	Components struct{ Schemas map[string]*jsonschema.Schema }

	resolved map[string]*jsonschema.Resolved // by reference
}

func readAPIDescription(c *rig.Cluster) *apiDescription {
	code, text := c.HTTPAs("", http.MethodGet, c.URL+"/openapi.json", "")
	require.Equal(c.T, http.StatusOK, code)
	d := &apiDescription{resolved: map[string]*jsonschema.Resolved{}}
	require.NoError(c.T, json.Unmarshal([]byte(strings.ReplaceAll(text, "#/components/schemas/", "#/$defs/")), d))
	// The document leaves room for later fields. Today's router may send none that it lacks.
	for _, described := range d.Components.Schemas {
		if described.Properties != nil {
			described.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
		}
	}
	return d
}

// check takes a route's path as the protos or the mux write it. An answer may be in lines.
func (d *apiDescription) check(t *testing.T, verb, route string, code int, answer string) {
	t.Helper()
	route = pathField.ReplaceAllString(route, "{$1}")
	operation, isDescribed := d.Paths[route][strings.ToLower(verb)]
	require.True(t, isDescribed, "/openapi.json lacks %s %s", verb, route)
	response, hasStatus := operation.Responses[fmt.Sprint(code)]
	if !hasStatus {
		response = operation.Responses["default"]
	}
	if _, isRaw := response.Content["application/octet-stream"]; isRaw && !json.Valid([]byte(answer)) {
		return
	}
	form, isJSON := response.Content["application/json"]
	if !isJSON {
		form = response.Content["application/x-ndjson"]
	}
	reference := form.Schema.Ref
	if d.resolved[reference] == nil {
		var err error
		d.resolved[reference], err = (&jsonschema.Schema{Ref: reference, Defs: d.Components.Schemas}).Resolve(nil)
		require.NoError(t, err)
	}
	for line := range strings.Lines(answer) {
		var value any
		require.NoError(t, json.Unmarshal([]byte(line), &value), "%s %s", verb, route)
		assert.NoError(t, d.resolved[reference].Validate(value), "%s %s", verb, route)
	}
}

func TestTheRouterTakesEveryDescribedQueryParameter(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	d := readAPIDescription(c)
	require.NotEmpty(t, d.Paths)
	for route, operations := range d.Paths {
		path := pathField.ReplaceAllString(route, "main")
		for verb, operation := range operations {
			verb = strings.ToUpper(verb)
			for _, parameter := range operation.Parameters {
				if parameter.Style == "deepObject" {
					parameter.Name += "[key]"
				}
				if parameter.In == "query" {
					code, answer := c.HTTP(verb, path+"?"+parameter.Name+"=", "")
					assert.NotContains(t, answer, "has no query parameter", "%s %s", verb, route)
					d.check(t, verb, route, code, answer)
				}
			}
		}
	}
}
