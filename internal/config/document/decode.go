package document

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/suggest"
)

// A Decoder is a type that reads itself. It is given only a value that is set.
type Decoder interface{ Decode(*Reader, Value) }

// Located is a field that remembers its place, for a later error or warning.
type Located[T any] struct {
	V  T
	At Value
}

// Decode implements Decoder.
func (f *Located[T]) Decode(r *Reader, v Value) {
	f.At = v
	r.Decode(v, &f.V)
}

// Decode stores v over what target holds, so fill in the defaults first.
// Structs and maps merge; a list replaces. Nothing that target points to is
// changed, so a copy of a struct can take a second layer. Fields have tags:
//
//	key:"name,oldName"  its keys, in any letter case; embedded structs need none
//	enum:"a,b,old=a"    the strings allowed
//	range:"1,5"         the numbers allowed; by default 0 to a billion
//	unit:"1s"           what 1 means in a time.Duration
//	as:"path"           a string that is made an absolute path
//	as:"id"             a string, trimmed, that may be written as a whole number
//	as:"tool"           a string that ToolNames lists
func (r *Reader) Decode(v Value, target any) { r.decodeInto(v, reflect.ValueOf(target).Elem()) }

func (r *Reader) decodeInto(v Value, to reflect.Value) {
	if !v.IsSet() {
		return
	}
	if custom, ok := to.Addr().Interface().(Decoder); ok {
		custom.Decode(r, v)
		return
	}
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(r.decodeOver(v, to.Type().Elem(), to.Elem()).Addr())
	case reflect.Struct:
		r.decodeStruct(v, to)
	case reflect.Map:
		r.decodeMap(v, to)
	case reflect.Slice:
		r.decodeSlice(v, to)
	case reflect.Bool:
		if r.want(v, json5.Bool) {
			to.SetBool(v.Node.Bool)
		}
	case reflect.String:
		to.SetString(r.DecodeString(v))
	default:
		r.decodeNumber(v, to)
	}
}

func (r *Reader) decodeMap(v Value, to reflect.Value) {
	merged := reflect.MakeMap(to.Type())
	for key, old := range to.Seq2() {
		merged.SetMapIndex(key, old)
	}
	for name, member := range r.Each(v) {
		key := reflect.ValueOf(name)
		merged.SetMapIndex(key, r.decodeOver(member, to.Type().Elem(), merged.MapIndex(key)))
	}
	to.Set(merged)
}

func (r *Reader) decodeSlice(v Value, to reflect.Value) {
	if !r.want(v, json5.Array) {
		return
	}
	items := v.Items()
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		if !item.IsSet() {
			r.Fail(item, "a list cannot hold null")
		}
		r.decodeInto(item, to.Index(i))
	}
}

// decodeOver decodes into a copy of old, which may be absent.
func (r *Reader) decodeOver(v Value, t reflect.Type, old reflect.Value) reflect.Value {
	fresh := reflect.New(t).Elem()
	if old.IsValid() {
		fresh.Set(old)
	}
	r.decodeInto(v, fresh)
	return fresh
}

// A shape is the keys of a struct type.
type shape struct {
	names  []string
	fields map[string]reflect.StructField // by lower-case key
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{fields: map[string]reflect.StructField{}}
	for _, field := range reflect.VisibleFields(t) {
		if keys, ok := field.Tag.Lookup("key"); ok {
			for key := range strings.SplitSeq(keys, ",") {
				s.names = append(s.names, key)
				s.fields[strings.ToLower(key)] = field
			}
		}
	}
	shapes.Store(t, s)
	return s
}

func (r *Reader) decodeStruct(v Value, to reflect.Value) {
	if !r.want(v, json5.Object) {
		return
	}
	shape := shapeOf(to.Type())
	r.Know(v, shape.names...)
	seen := map[string]string{}
	for key, member := range v.Members() {
		field, ok := shape.fields[strings.ToLower(key)]
		if !ok {
			continue
		}
		if other, ok := seen[field.Name]; ok {
			r.Fail(member, sameSetting, other)
		}
		seen[field.Name] = key
		r.used[member.Node] = true
		member.Tag = field.Tag
		r.decodeInto(member, to.FieldByIndex(field.Index))
	}
}

// DecodeString returns a value that is set as a string, as its Tag says.
func (r *Reader) DecodeString(v Value) string {
	as := v.Tag.Get("as")
	if as == "id" && v.Node.Kind == json5.Number && strings.Trim(v.Node.Text, "+-0123456789") == "" {
		return v.Node.Text // as written: a long id does not fit a float
	}
	if !r.want(v, json5.String) {
		return ""
	}
	text, _ := r.expand(v)
	switch as {
	case "id":
		return strings.TrimSpace(text)
	case "tool":
		r.toolNames = append(r.toolNames, Located[string]{text, v})
	case "path":
		return r.AbsPath(v, strings.TrimSpace(text))
	}
	if options, ok := v.Tag.Lookup("enum"); ok {
		chosen, err := Choose(options, text)
		if err != nil {
			r.Fail(v, "%v", err)
		}
		return chosen
	}
	return text
}

// Choose finds text among options, written as in an enum tag.
func Choose(options, text string) (string, error) {
	var names []string
	for option := range strings.SplitSeq(options, ",") {
		name, means, isAlias := strings.Cut(option, "=")
		if name == Fold(text) {
			return cmp.Or(means, name), nil
		}
		if !isAlias {
			names = append(names, name)
		}
	}
	advice := suggest.DidYouMean(text, names)
	return "", fmt.Errorf("%.64q is not one of %s%s", text, strings.Join(names, ", "), advice)
}

func (r *Reader) decodeNumber(v Value, to reflect.Value) {
	if !r.want(v, json5.Number) {
		return
	}
	// Tags are fixed in the source, so they parse.
	from, until, _ := strings.Cut(cmp.Or(v.Tag.Get("range"), "0,1e9"), ",")
	low, _ := strconv.ParseFloat(from, 64)
	high, _ := strconv.ParseFloat(until, 64)
	unit, _ := time.ParseDuration(v.Tag.Get("unit"))
	if unit > 0 {
		high = min(high, float64(math.MaxInt64/2/unit))
	}
	switch n := v.Node.Number; {
	case n < low || n > high || math.IsNaN(n):
		r.Fail(v, "must be from %.0f to %.0f, not %.32s", low, high, v.Node.Text)
	case to.CanFloat():
		to.SetFloat(n)
	case unit > 0:
		to.SetInt(int64(math.Ceil(n * float64(unit))))
	case n != math.Trunc(n):
		r.Fail(v, "must be a whole number, not %.32s", v.Node.Text)
	default:
		to.SetInt(int64(n))
	}
}
