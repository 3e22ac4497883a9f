package schema

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/json5"
)

var (
	typeNames = []string{"string", "number", "integer", "boolean", "null", "array", "object"}
	anyCount  = span{0, math.MaxInt}
)

// read compiles the schema at a place, once.
func (c *compiler) read(source *json5.Node, at string) *rule {
	if r := c.rules[source]; r != nil {
		return r
	}
	r := &rule{length: anyCount, items: anyCount, members: anyCount, contained: span{1, math.MaxInt}}
	c.rules[source] = r
	if source.Kind == json5.Bool {
		r.never = !source.Bool
		return r
	}
	for _, member := range (keyword{c, "", source, at}).as(json5.Object).Members {
		k := keyword{c, member.Key, member.Value, at + "/" + member.Key}
		// Generators write null for a keyword that is not set.
		if k.value.Kind != json5.Null || k.name == "const" {
			k.readGeneral(r)
			k.readForScalars(r)
			k.readForLists(r, source)
			k.readForObjects(r)
		}
	}
	if isTrue(source.Get("nullable")) && r.types != nil { // OpenAPI's
		r.types = append(r.types, "null")
	}
	if isTrue(source.Get("exclusiveMinimum")) { // draft 4's
		r.above = r.minimum
	}
	if isTrue(source.Get("exclusiveMaximum")) {
		r.below = r.maximum
	}
	return r
}

func isTrue(value *json5.Node) bool { return value != nil && value.Bool }

// A keyword is one member of a schema. Those that no method knows are annotations.
type keyword struct {
	*compiler
	name  string
	value *json5.Node
	at    string
}

func (k keyword) readGeneral(r *rule) {
	switch k.name {
	case "type":
		r.types = k.types()
	case "enum":
		r.allowOnly(k.as(json5.Array).Items)
	case "const":
		r.allowOnly([]*json5.Node{k.value})
	case "$ref":
		k.references = append(k.references, reference{r, k.at, k.as(json5.String).Text})
	case "$dynamicRef", "$recursiveRef":
		k.fail(k.at, "this is not supported; use $ref")
	case "$id":
		k.named[strings.TrimSuffix(k.as(json5.String).Text, "#")] = r
		delete(k.named, "")
	case "$anchor":
		k.named["#"+k.as(json5.String).Text] = r
	case "$defs", "definitions":
		for _, member := range k.members() {
			member.rule()
		}
	case "allOf":
		r.allOf = k.ruleList()
	case "anyOf":
		r.anyOf = k.ruleList()
	case "oneOf":
		r.oneOf = k.ruleList()
	case "not":
		r.not = k.rule()
	case "if":
		r.when = k.rule()
	case "then":
		r.then = k.rule()
	case "else":
		r.orElse = k.rule()
	}
}

func (k keyword) readForScalars(r *rule) {
	switch k.name {
	case "minimum":
		r.minimum = k.number()
	case "maximum":
		r.maximum = k.number()
	case "exclusiveMinimum":
		r.above = k.exclusiveBound()
	case "exclusiveMaximum":
		r.below = k.exclusiveBound()
	case "multipleOf":
		r.multipleOf = k.number()
		if r.multipleOf != nil && r.multipleOf.Sign() <= 0 {
			k.fail(k.at, "it must be above 0")
		}
	case "minLength":
		r.length.min = k.count()
	case "maxLength":
		r.length.max = k.count()
	case "pattern":
		r.pattern = k.pattern(k.as(json5.String).Text)
	case "format":
		r.format = k.as(json5.String).Text
	}
}

func (k keyword) readForLists(r *rule, source *json5.Node) {
	switch k.name {
	case "prefixItems":
		r.prefixItems = k.ruleList()
	case "items":
		if k.value.Kind == json5.Array { // a tuple, before draft 2020-12
			r.prefixItems = k.ruleList()
		} else {
			r.otherItems = k.rule()
		}
	case "additionalItems":
		if items := source.Get("items"); items != nil && items.Kind == json5.Array {
			r.otherItems = k.rule()
		}
	case "unevaluatedItems":
		r.unevaluatedItems = k.rule()
	case "contains":
		r.contains = k.rule()
	case "minContains":
		r.contained.min = k.count()
	case "maxContains":
		r.contained.max = k.count()
	case "minItems":
		r.items.min = k.count()
	case "maxItems":
		r.items.max = k.count()
	case "uniqueItems":
		r.uniqueItems = k.as(json5.Bool).Bool
	}
}

func (k keyword) readForObjects(r *rule) {
	switch k.name {
	case "required":
		r.required = k.strings()
	case "properties":
		r.properties = map[string]*rule{}
		for _, member := range k.members() {
			r.properties[member.name] = member.rule()
		}
	case "patternProperties":
		for _, member := range k.members() {
			r.patternProperties = append(r.patternProperties, patternRule{k.pattern(member.name), member.rule()})
		}
	case "additionalProperties":
		r.otherProperties = k.rule()
	case "unevaluatedProperties":
		r.unevaluatedFields = k.rule()
	case "propertyNames":
		r.names = k.rule()
	case "minProperties":
		r.members.min = k.count()
	case "maxProperties":
		r.members.max = k.count()
	case "dependencies", "dependentRequired", "dependentSchemas":
		for _, member := range k.members() {
			if member.value.Kind == json5.Array {
				required := json5.Member{Key: "required", Value: member.value}
				member.value = &json5.Node{Kind: json5.Object, Members: []json5.Member{required}}
			}
			r.dependents = append(r.dependents, dependent{member.name, member.rule()})
		}
	}
}

func (r *rule) allowOnly(values []*json5.Node) {
	allowed := map[string]bool{}
	var texts []string
	for _, value := range values {
		if text := canonical(value); r.allowed == nil || r.allowed[text] {
			allowed[text] = true
			texts = append(texts, text)
		}
	}
	r.allowed = allowed
	r.choices = strings.Join(texts, ", ")
}

// as returns the value, which must be of a kind.
func (k keyword) as(kind json5.Kind) *json5.Node {
	if k.value.Kind != kind {
		k.fail(k.at, "it must be %s", kind)
	}
	return k.value
}

func (k keyword) rule() *rule { return k.read(k.value, k.at) }

func (k keyword) members() (members []keyword) {
	for _, member := range k.as(json5.Object).Members {
		members = append(members, keyword{k.compiler, member.Key, member.Value, k.at + "/" + member.Key})
	}
	return members
}

func (k keyword) ruleList() (rules []*rule) {
	for i, item := range k.as(json5.Array).Items {
		rules = append(rules, k.read(item, k.at+"/"+strconv.Itoa(i)))
	}
	return rules
}

func (k keyword) strings() (texts []string) {
	for _, item := range k.as(json5.Array).Items {
		if item.Kind != json5.String {
			k.fail(k.at, "it must be a list of strings")
		}
		texts = append(texts, item.Text)
	}
	return texts
}

func (k keyword) types() []string {
	names := []string{k.value.Text}
	if k.value.Kind != json5.String {
		names = k.strings()
	}
	for _, name := range names {
		if !slices.Contains(typeNames, name) {
			k.fail(k.at, "%q is none of %s", name, strings.Join(typeNames, ", "))
		}
	}
	return names
}

func (k keyword) number() *big.Rat {
	number := exact(k.as(json5.Number))
	if number == nil {
		k.fail(k.at, "the number is out of range")
	}
	return number
}

// exclusiveBound is nil for draft 4's flag.
func (k keyword) exclusiveBound() *big.Rat {
	if k.value.Kind == json5.Bool {
		return nil
	}
	return k.number()
}

func (k keyword) count() int {
	count := k.as(json5.Number).Number
	if count < 0 || count != math.Trunc(count) {
		k.fail(k.at, "it must be a whole number, and not negative")
	}
	return int(min(count, math.MaxInt32))
}

func (k keyword) pattern(source string) *pattern {
	compiled, err := compilePattern(source)
	if err != nil {
		k.fail(k.at, "%v", err)
	}
	return compiled
}
