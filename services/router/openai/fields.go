package openai

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// honouredFields are those of a request that take effect, whatever their values.
var honouredFields = []string{
	"model", "messages", "user", "safety_identifier", "stream", "stream_options", "temperature", "reasoning_effort",
}

// A refusedField is one of OpenAI's that brood cannot honour.
type refusedField struct {
	// harmless lists, as compact JSON, the values that ask for nothing. Many clients send those unasked.
	harmless []string
	why      string
}

const (
	noSampling    = "of the settings for sampling, brood passes on only temperature"
	noCallerTools = "an agent uses its own tools, not the caller's"
	noReplyLimit  = "the agent's params.maxTokens limits each of its calls, and its budget limits the whole"
	onlyText      = "an agent gives one reply, in plain text"
)

var refusedFields = map[string]refusedField{
	"top_p":                 {[]string{"1"}, noSampling},
	"frequency_penalty":     {[]string{"0"}, noSampling},
	"presence_penalty":      {[]string{"0"}, noSampling},
	"logit_bias":            {[]string{"{}"}, noSampling},
	"seed":                  {nil, noSampling},
	"stop":                  {[]string{"[]", `""`}, noSampling},
	"verbosity":             {[]string{`"medium"`}, noSampling},
	"max_tokens":            {nil, noReplyLimit},
	"max_completion_tokens": {nil, noReplyLimit},
	"tools":                 {[]string{"[]"}, noCallerTools},
	"functions":             {[]string{"[]"}, noCallerTools},
	"tool_choice":           {[]string{`"auto"`, `"none"`}, noCallerTools},
	"function_call":         {[]string{`"auto"`, `"none"`}, noCallerTools},
	"parallel_tool_calls":   {[]string{"true", "false"}, noCallerTools},
	"n":                     {[]string{"1"}, onlyText},
	"logprobs":              {[]string{"false"}, onlyText},
	"top_logprobs":          {[]string{"0"}, onlyText},
	"modalities":            {[]string{`["text"]`}, onlyText},
	"response_format":       {[]string{`{"type":"text"}`}, onlyText},
	"service_tier":          {[]string{`"auto"`, `"default"`}, "brood has no tiers"},
	"store":                 {[]string{"false"}, "completions cannot be fetched later, but their runs can"},
	"metadata":              {[]string{"{}"}, "brood keeps none"},
}

// checkFields refuses each field of a request that would otherwise have no effect. A null is no field.
func checkFields(fields map[string]json.RawMessage) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if slices.Contains(honouredFields, name) {
			continue
		}
		value := compact(fields[name])
		field, known := refusedFields[name]
		switch {
		case value == "null" || slices.Contains(field.harmless, value):
		case known:
			return invalid("%s cannot be honoured: %s. Leave it out", name, field.why)
		default:
			return invalid("the field %.64q cannot be honoured. Leave it out", name)
		}
	}
	return nil
}

// compact writes a valid JSON value with no spaces, and a number in its shortest form.
func compact(value json.RawMessage) string {
	number, err := strconv.ParseFloat(string(value), 64)
	if err == nil {
		return strconv.FormatFloat(number, 'g', -1, 64)
	}
	var out bytes.Buffer
	_ = json.Compact(&out, value) // it has been parsed before
	return out.String()
}
