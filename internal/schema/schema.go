// Package schema checks JSON against a JSON Schema that refers to nothing outside itself.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/protobuf/types/known/structpb"
)

// A Schema is safe for concurrent use.
type Schema struct{ resolved *jsonschema.Resolved }

// Compile reads a schema from its JSON text.
func Compile(text string) (*Schema, error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return nil, errors.New("it must be an object")
	}
	var parsed jsonschema.Schema
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, err
	}
	resolved, err := parsed.Resolve(nil)
	return &Schema{resolved}, err
}

// Check says why a JSON text does not fit.
func (s *Schema) Check(text string) error {
	var instance any // what the validator takes
	if err := json.Unmarshal([]byte(text), &instance); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	return s.resolved.Validate(instance)
}

// Text returns the JSON text of a schema that came through the API, or "" for none.
func Text(fields *structpb.Struct) string {
	if fields == nil {
		return ""
	}
	text, _ := json.Marshal(fields.AsMap()) // which holds only what JSON can
	return string(text)
}
