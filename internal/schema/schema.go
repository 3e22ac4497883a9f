// Package schema checks JSON against a JSON Schema that refers to nothing outside itself.
//
// It takes what clients send, which often mixes drafts 4 to 2020-12 whatever $schema says. Schemas come from
// callers and models, so a check must end soon for any of them. The validators at hand have no such bound, and
// either refuse the lookahead in zod's patterns or compile their metaschemas whenever the program starts.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/brood-agents/brood/internal/json5"
)

// A Schema is safe for concurrent use.
type Schema struct{ root *rule }

// A rule is one schema or subschema.
type rule struct {
	never   bool // it is the schema false
	types   []string
	allowed map[string]bool // by enum and const, as canonical text; nil allows all
	choices string          // those values, for a message

	ref                 *rule
	allOf, anyOf, oneOf []*rule
	not                 *rule
	when, then, orElse  *rule

	minimum, maximum, above, below, multipleOf *big.Rat

	length  span
	pattern *pattern
	format  string

	items                                  span
	prefixItems                            []*rule
	otherItems, contains, unevaluatedItems *rule
	contained                              span
	uniqueItems                            bool

	members                                   span
	required                                  []string
	properties                                map[string]*rule
	patternProperties                         []patternRule
	otherProperties, names, unevaluatedFields *rule
	dependents                                []dependent
}

// A span bounds a count.
type span struct{ min, max int }

type patternRule struct {
	pattern *pattern
	rule    *rule
}

// A dependent applies to an object that has a property.
type dependent struct {
	property string
	rule     *rule
}

// Compile reads a schema from its JSON text.
func Compile(text string) (*Schema, error) {
	source, err := parse(text)
	if err != nil {
		return nil, err
	}
	if source.Kind != json5.Object {
		return nil, errors.New("it must be an object")
	}
	c := &compiler{source: source, rules: map[*json5.Node]*rule{}, named: map[string]*rule{}}
	root := c.read(source, "#")
	for i := 0; i < len(c.references); i++ { // reading a target may add more
		c.link(c.references[i])
	}
	if c.err != nil {
		return nil, c.err
	}
	return &Schema{root}, c.checkLoops()
}

// parse takes only JSON that every reader will understand alike: valid text, and no key twice.
func parse(text string) (*json5.Node, error) {
	strict := jsontext.Value(text)
	if err := strict.Format(); err != nil {
		return nil, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	value, err := json5.Parse("", []byte(text))
	if fault, ok := errors.AsType[*json5.Error](err); ok {
		return nil, errors.New(fault.Message)
	}
	return value, err
}

// A compiler keeps its first error.
type compiler struct {
	source     *json5.Node
	rules      map[*json5.Node]*rule
	named      map[string]*rule // by $id, or by # and $anchor
	references []reference
	err        error
}

type reference struct {
	from       *rule
	at, target string
}

func (c *compiler) fail(at, format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %s", at, fmt.Sprintf(format, args...))
	}
}

func (c *compiler) link(ref reference) {
	ref.from.ref = c.named[ref.target]
	if ref.from.ref != nil {
		return
	}
	base, pointer, _ := strings.Cut(ref.target, "#")
	target := follow(c.source, pointer)
	if target == nil || base != "" && c.named[base] != c.rules[c.source] {
		c.fail(ref.at, "%q is not in this schema", ref.target)
		return
	}
	ref.from.ref = c.read(target, ref.target)
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// follow returns the value at a JSON pointer, or nil.
func follow(value *json5.Node, pointer string) *json5.Node {
	steps := strings.Split(pointer, "/")
	if steps[0] != "" {
		return nil
	}
	for _, step := range steps[1:] {
		if unescaped, err := url.PathUnescape(step); err == nil {
			step = unescaped
		}
		index, err := strconv.Atoi(step)
		if err == nil && value != nil && index >= 0 && index < len(value.Items) {
			value = value.Items[index]
		} else {
			value = value.Get(pointerEscapes.Replace(step))
		}
	}
	return value
}

// inPlace lists the rules that apply to the same value as r. Some are nil.
func (r *rule) inPlace() []*rule {
	rules := append([]*rule{r.ref, r.not, r.when, r.then, r.orElse}, r.allOf...)
	rules = append(append(rules, r.anyOf...), r.oneOf...)
	for _, d := range r.dependents {
		rules = append(rules, d.rule)
	}
	return rules
}

// checkLoops refuses references that come back to where they began without going into the value.
func (c *compiler) checkLoops() error {
	cleared := map[*rule]bool{} // false while the rules below one are being searched
	var loops func(*rule) bool
	loops = func(r *rule) bool {
		if isClear, seen := cleared[r]; seen || r == nil {
			return seen && !isClear
		}
		cleared[r] = false
		for _, next := range r.inPlace() {
			if loops(next) {
				return true
			}
		}
		cleared[r] = true
		return false
	}
	for _, ref := range c.references {
		if loops(ref.from) {
			return fmt.Errorf("%s: %q leads into a loop of references", ref.at, ref.target)
		}
	}
	return nil
}

// Unfence returns a reply's JSON. Models like to put it in a code block, with words around that.
func Unfence(reply string) string {
	_, rest, fenced := strings.Cut(reply, "```")
	if fenced && !json.Valid([]byte(reply)) {
		rest = strings.TrimPrefix(strings.TrimPrefix(rest, "json"), "JSON")
		reply = rest[:max(strings.LastIndex(rest, "```"), 0)]
	}
	return strings.TrimSpace(reply)
}
