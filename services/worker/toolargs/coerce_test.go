package toolargs

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

const schema = `{"type":"object","$defs":{
	"point":{"type":"object","properties":{"x":{"type":"number"}}},
	"nest":{"type":"array","items":{"$ref":"#/$defs/nest"}},
	"loop":{"$ref":"#/$defs/loop"}},
"properties":{
	"count":{"type":"integer"}, "ratio":{"type":"number"}, "on":{"type":"boolean"}, "name":{"type":"string"},
	"names":{"type":"array","items":{"type":"string"}},
	"points":{"type":"array","items":{"$ref":"#/$defs/point"}},
	"env":{"type":"object","additionalProperties":{"type":"string"}},
	"maybe":{"anyOf":[{"type":"integer"},{"type":"null"}]},
	"either":{"type":["string","integer"]},
	"shape":{"oneOf":[{"$ref":"#/$defs/point"},{"type":"object","properties":{"x":{"type":"string"}}}]},
	"anything":{}, "nest":{"$ref":"#/$defs/nest"}, "loop":{"$ref":"#/$defs/loop"}}}`

func TestLooseTypesAreTaken(t *testing.T) {
	for written, want := range map[string]string{
		`{"count":" 12 ","ratio":"0.5","on":"True"}`: `{"count":12,"on":true,"ratio":0.5}`,
		`{"count":5.0,"on":0}`:                       `{"count":5,"on":false}`,
		`{"count":"9007199254740993"}`:               `{"count":9007199254740993}`,
		`{"name":12345678901234567890}`:              `{"name":"12345678901234567890"}`,
		`{"names":"read"}`:                           `{"names":["read"]}`,
		`{"names":"[draft] notes"}`:                  `{"names":["[draft] notes"]}`,
		`{"names":""}`:                               `{"names":[]}`,
		`{"names":"[\"a\", 2]"}`:                     `{"names":["a","2"]}`,
		`{"points":{"x":"1"}}`:                       `{"points":[{"x":1}]}`,
		`{"points":"{\"x\":\"1\"}"}`:                 `{"points":[{"x":1}]}`,
		`{"env":{"PORT":80,"DEBUG":true}}`:           `{"env":{"DEBUG":"true","PORT":"80"}}`,
		`{"maybe":"3","other":"3"}`:                  `{"maybe":3,"other":"3"}`,
		`{"maybe":"null"}`:                           `{"maybe":null}`,
	} {
		assert.Equal(t, want, Coerce(schema, written), written)
	}
}

func TestWhatFitsOrIsInDoubtIsLeftAsWritten(t *testing.T) {
	for _, written := range []string{
		`{ "name": "12", "count": 3, "names": ["[1]"], "either": "7", "anything": "true" }`,
		`{"name":"{\"a\": 1}","names":null}`,
		`{"count":"12 lines","ratio":"NaN","on":"maybe"}`,
		`{"count":1.5,"on":2,"name":["a","b"]}`,
		`{"names":"[\"cut", "points":"[{'x': 1}]"}`,
		`{"shape":{"x":"1"},"loop":"1"}`,
		`{"count":"1"} trailing`,
	} {
		assert.Equal(t, written, Coerce(schema, written))
	}
	assert.Equal(t, `{"count":"1"}`, Coerce(`not a schema`, `{"count":"1"}`))
}

func FuzzCoerceGivesJSON(f *testing.F) {
	f.Add(schema, `{"nest":1,"points":"[{\"x\":\"1e2\"}]"}`)
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		assert.Equal(t, json.Valid([]byte(arguments)), json.Valid([]byte(Coerce(schema, arguments))))
	})
}
