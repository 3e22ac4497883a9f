package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/record"
)

// A refusedField is one of OpenAI's that brood cannot honour.
type refusedField struct {
	// harmless lists, as compact JSON, the values that ask for nothing. Many clients send those unasked.
	harmless []string
	why      string
}

const (
	noSampling  = "of the settings for sampling, brood passes on only temperature"
	onlyText    = "an agent gives one reply, as text"
	noFunctions = "tools and tool_choice have taken its place"
	noPadding   = "brood does not pad its streams"
)

// refusedFields are named by their paths, with no index.
var refusedFields = map[string]refusedField{
	"top_p":                              {[]string{"1"}, noSampling},
	"frequency_penalty":                  {[]string{"0"}, noSampling},
	"presence_penalty":                   {[]string{"0"}, noSampling},
	"logit_bias":                         {[]string{"{}"}, noSampling},
	"seed":                               {nil, noSampling},
	"stop":                               {[]string{"[]", `""`}, noSampling},
	"verbosity":                          {[]string{`"medium"`}, noSampling},
	"text.verbosity":                     {[]string{`"medium"`}, noSampling},
	"functions":                          {[]string{"[]"}, noFunctions},
	"function_call":                      {[]string{`"auto"`, `"none"`}, noFunctions},
	"n":                                  {[]string{"1"}, onlyText},
	"logprobs":                           {[]string{"false"}, onlyText},
	"top_logprobs":                       {[]string{"0"}, onlyText},
	"modalities":                         {[]string{`["text"]`}, onlyText},
	"service_tier":                       {[]string{`"auto"`, `"default"`}, "brood has no tiers"},
	"max_tool_calls":                     {nil, "the agent's budget limits a tree"},
	"stream_options.include_obfuscation": {[]string{"false"}, noPadding},
	"tools.defer_loading":                {[]string{"false"}, "every function is offered from the start"},
	"store":                              {[]string{"false"}, "completions cannot be fetched later, but responses can"},
	"truncation": {
		[]string{`"auto"`, `"disabled"`}, "brood summarises a conversation that outgrows its model's window",
	},
	// A client asks for this in order to send it back, which brood does not need.
	"include": {[]string{"[]", `["reasoning.encrypted_content"]`}, "a response has nothing more to include"},
}

// readBody decodes a request's JSON, as decodeObject does. No body is an empty object.
func readBody(req *http.Request, into any) error {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return invalid("the body is cut short, or longer than the limit of 8 MiB")
	}
	return decodeObject("", body, into)
}

// decodeObject fills a struct from the object at a path. The struct's tags name the fields that are honoured.
// Any other is refused, unless it is null or asks for nothing.
func decodeObject(path string, data []byte, into any) error {
	if len(data) == 0 {
		return nil
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(data, &fields)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return explainDecoding(path, err)
	}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(into).Elem()) {
		if !field.Anonymous {
			delete(fields, field.Tag.Get("json"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		err = refuseField(below(path, name), compact(fields[name]))
		if err != nil {
			return err
		}
	}
	return nil
}

func below(path, name string) string { return strings.Trim(path+"."+name, ".") }

// embeddedNames takes Go's names for embedded structs out of a field's path.
var embeddedNames = strings.NewReplacer("sharedFields.", "", "namedSchema.", "", "inputFile.", "")

func explainDecoding(path string, err error) error {
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	if !isMismatch {
		return invalid("the body is not JSON: %v", err)
	}
	field := strings.ToLower(embeddedNames.Replace(mismatch.Field))
	return invalid("%s cannot be this %s", cmp.Or(below(path, field), "the body"), mismatch.Value)
}

func refuseField(path, value string) error {
	list, afterIndex, isInList := strings.Cut(path, "[")
	general := path
	if isInList {
		general = list + strings.TrimLeft(afterIndex, "0123456789]")
	}
	field, known := refusedFields[general]
	switch {
	case value == "null" || slices.Contains(field.harmless, value):
		return nil
	case known:
		return invalid("%s cannot be honoured: %s. Leave it out", path, field.why)
	default:
		return invalid("the field %.100q cannot be honoured. Leave it out", path)
	}
}

// compact writes a valid JSON value with no spaces, and a number in its shortest form.
func compact(value json.RawMessage) string {
	number, err := strconv.ParseFloat(string(value), 64)
	if err == nil {
		return strconv.FormatFloat(number, 'g', -1, 64)
	}
	var out bytes.Buffer
	_ = json.Compact(&out, value) // it has been parsed before
	return record.Clean(out.String())
}

// given is compact for a value that may be absent or null, for which it returns "".
func given(value json.RawMessage) string {
	text := compact(value)
	if text == "null" {
		return ""
	}
	return text
}

func isString(value []byte) bool { return bytes.HasPrefix(value, []byte(`"`)) }

// textOf returns a JSON string's text.
func textOf(value []byte) (text string) {
	_ = json.Unmarshal(value, &text) // it has been parsed before
	return text
}
