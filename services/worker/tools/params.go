package tools

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/brood-agents/brood/internal/schema"
	"github.com/brood-agents/brood/services/worker/toolargs"
)

// The types of a parameter, by shorter names.
const (
	aString   = toolargs.String
	anInteger = toolargs.Integer
	aNumber   = toolargs.Number
	aBoolean  = toolargs.Boolean
	aList     = toolargs.Array
	anObject  = toolargs.Object
)

// A param is one argument of a built-in tool. A tool's params give both the schema that
// a model is offered and the rules by which its calls are read, so the two cannot drift apart.
type param struct {
	name string
	// kind is empty for an argument that the tool does not act on. See harmless and refusal.
	kind toolargs.Type
	// about describes it to the model. Without it the param is understood, but not offered.
	about    string
	needs    Features // to be offered
	required bool
	enum     []string
	// aliases are other names that models use for it. Letter case, _ and - never matter.
	aliases []string
	// fields describe an object, or each item of a list. Without them, its members or items are strings.
	fields params
	// keepsEmpty marks a param for which "" is a value. For others it counts as absent.
	keepsEmpty bool
	// isSchema marks the text of a JSON Schema, which models also send as an object.
	isSchema bool

	// harmless lists the values that ask for no more than the tool does anyway. Others are refused.
	harmless []string
	// refusal says what to do instead, if there is something to say.
	refusal string
}

type params []param

// anyValue, as a harmless value, stands for all.
const anyValue = "*"

// ignored is an argument that models send, and that changes nothing whatever its value.
func ignored(name string, aliases ...string) param {
	return param{name: name, aliases: aliases, harmless: []string{anyValue}}
}

// only is an argument that the tool does not have, which is harmless with one of these values.
func only(name string, values ...string) param { return param{name: name, harmless: values} }

// remark is a model's note on why it makes a call.
var remark = ignored("description", "explanation", "reason", "title")

// demanded returns the param as one that is offered and required.
func (p param) demanded(about string) param {
	p.about = about
	p.required = true
	return p
}

func (p param) offered(features Features) bool { return p.about != "" && features&p.needs == p.needs }

// schema describes an object of those params that a run with these features is offered.
func (ps params) schema(features Features) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: string(anObject), Properties: map[string]*jsonschema.Schema{}}
	for _, p := range ps {
		if !p.offered(features) {
			continue
		}
		property := p.schema(features)
		property.Description = p.about
		schema.Properties[p.name] = property
		schema.PropertyOrder = append(schema.PropertyOrder, p.name)
		if p.required {
			schema.Required = append(schema.Required, p.name)
		}
	}
	return schema
}

func (p param) schema(features Features) *jsonschema.Schema {
	inner := &jsonschema.Schema{Type: string(aString)}
	if p.fields != nil {
		inner = p.fields.schema(features)
	}
	schema := &jsonschema.Schema{Type: string(p.kind)}
	switch {
	case p.kind == aList:
		schema.Items = inner
	case p.kind == anObject && p.fields != nil:
		schema = inner
	case p.kind == anObject:
		schema.AdditionalProperties = inner
	}
	for _, value := range p.enum {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

// normalise rewrites a call's arguments with each param's own name and type. It drops what is
// empty or harmless, since models over-fill calls, and refuses all else that it does not know.
func (ps params) normalise(arguments string, features Features) (string, error) {
	value, err := toolargs.Decode(arguments)
	if err != nil {
		return "", err
	}
	members, _ := value.(map[string]any) // a stored call's arguments are always an object
	members, err = ps.read(members, "", features)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(members)
	return string(encoded), err
}

// read normalises one object. Its path is empty, or ends in a dot.
func (ps params) read(members map[string]any, path string, features Features) (map[string]any, error) {
	taken := make(map[string]any, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		p, known := ps.named(name)
		switch {
		case p.keepsEmpty && value == "":
			if taken[p.name] == nil {
				taken[p.name] = value
			}
			continue
		case isEmpty(value), !known && isOff(value), p.ignores(value):
			continue
		case p.refusal != "":
			return nil, fmt.Errorf("%s%s is not supported: %s", path, name, p.refusal)
		case p.kind == "":
			return nil, fmt.Errorf("%s%.64s is not supported, so nothing was done. The arguments here are: %s",
				path, name, ps.offeredNames(features))
		}
		value, err := p.read(value, path+p.name, features)
		if err != nil {
			return nil, err
		}
		if other := taken[p.name]; !isEmpty(other) && !reflect.DeepEqual(other, value) {
			return nil, fmt.Errorf("%s%s is given twice, with different values; give only that one", path, p.name)
		}
		taken[p.name] = value
	}
	return taken, nil
}

func (p param) read(value any, path string, features Features) (any, error) {
	if members, isObject := value.(map[string]any); isObject && p.isSchema {
		return schema.TextOf(members), nil
	}
	if _, isText := value.(string); !isText || p.kind != aString { // the usual case needs no schema
		value = toolargs.CoerceValue(p.schema(features), value)
	}
	if !toolargs.Is(value, p.kind) && (p.kind != anInteger || !toolargs.Is(value, aNumber)) {
		return nil, fmt.Errorf("%s must be a JSON %s", path, p.kind)
	}
	if p.fields == nil {
		return value, nil
	}
	if members, ok := value.(map[string]any); ok {
		return p.fields.read(members, path+".", features)
	}
	items, _ := value.([]any)
	for i, item := range items {
		var err error
		items[i], err = param{kind: anObject, fields: p.fields}.read(item, fmt.Sprintf("%s[%d]", path, i), features)
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (ps params) named(name string) (p param, known bool) {
	name = withoutSeparators.Replace(name)
	same := func(other string) bool { return strings.EqualFold(name, other) }
	for _, p := range ps {
		if same(p.name) || slices.ContainsFunc(p.aliases, same) {
			return p, true
		}
	}
	return param{}, false
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

func (ps params) offeredNames(features Features) string {
	names := ps.schema(features).PropertyOrder
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

func (p param) ignores(value any) bool {
	return slices.ContainsFunc(p.harmless, func(harmless string) bool {
		return harmless == anyValue || strings.EqualFold(harmless, fmt.Sprint(value))
	})
}

// isEmpty reports whether a value says nothing: null, "", or a list or an object of nothing but these and zeros.
func isEmpty(value any) bool {
	saysSomething := func(inner any) bool { return !isEmpty(inner) && inner != json.Number("0") }
	switch value := value.(type) {
	case []any:
		return !slices.ContainsFunc(value, saysSomething)
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), saysSomething)
	default:
		return value == nil || value == ""
	}
}

// positiveOr returns a model's count, or the default if it gave none that makes sense.
func positiveOr(count, fallback int) int {
	if count > 0 {
		return count
	}
	return fallback
}

// isOff reports whether a value, given for an unknown option, leaves it off.
func isOff(value any) bool { return value == false || value == "false" || value == json.Number("0") }
