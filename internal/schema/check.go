package schema

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brood-agents/brood/internal/json5"
)

const (
	// checkTime bounds one check. An ordinary one takes some microseconds for each value.
	checkTime   = 2 * time.Second
	maxFaults   = 8
	maxNesting  = 2000 // of rules that are being applied
	maxLiteral  = 1000 // characters of a number
	stepsAtOnce = 1024 // between looks at the clock
)

var errTooSlow = errors.New("checking it against the schema takes too long")

// Check says why a JSON text does not fit: a few faults, each with its place.
func (s *Schema) Check(text string) error {
	value, err := parse(text)
	if err != nil {
		return err
	}
	if !inRange(value) {
		return errors.New("it has a number that is out of range")
	}
	c := &checker{deadline: time.Now().Add(checkTime), known: map[application][]fault{}}
	faults := c.check(s.root, value, "$")
	switch {
	case c.tooSlow:
		return errTooSlow
	case len(faults) > 0:
		return errors.New(describe(faults))
	default:
		return nil
	}
}

// A fault's place is a path such as $.items[2].name.
type fault struct{ at, what string }

func describe(faults []fault) string {
	texts := make([]string, len(faults))
	for i, f := range faults {
		texts[i] = fmt.Sprintf("%.200s %.400s", f.at, f.what)
	}
	return strings.Join(texts, "; ")
}

type application struct {
	rule  *rule
	value *json5.Node
}

type checker struct {
	// known holds what references have led to. Without it, nested unions take exponential time.
	known    map[application][]fault
	steps    int
	nesting  int
	deadline time.Time
	tooSlow  bool
}

// A visit applies one rule to one value.
type visit struct {
	*checker
	*rule
	value  *json5.Node
	at     string
	faults []fault
}

// check takes a nil rule for one that allows all.
func (c *checker) check(r *rule, value *json5.Node, at string) []fault {
	c.tooSlow = c.tooSlow || c.nesting > maxNesting
	if r == nil || c.spend(1) {
		return nil
	}
	c.nesting++
	defer func() { c.nesting-- }()
	v := &visit{checker: c, rule: r, value: value, at: at}
	switch {
	case r.never:
		v.fail("is not allowed")
	case r.types != nil && !slices.ContainsFunc(r.types, v.hasType):
		v.fail("must be of type %s, and is %s", strings.Join(r.types, " or "), value.Kind)
	case r.allowed != nil && !r.allowed[v.canonical(value)]:
		v.fail("must be one of %.400s", r.choices)
	case value.Kind == json5.Number:
		v.checkNumber()
	case value.Kind == json5.String:
		v.checkString()
	case value.Kind == json5.Array:
		v.checkList()
	case value.Kind == json5.Object:
		v.checkObject()
	}
	v.checkCombined()
	v.checkUnevaluated()
	return v.faults
}

// spend counts work, and reports whether the time is up.
func (c *checker) spend(steps int) bool {
	c.steps += steps
	if c.steps >= stepsAtOnce {
		c.steps = 0
		c.tooSlow = c.tooSlow || time.Now().After(c.deadline)
	}
	return c.tooSlow
}

func (c *checker) canonical(value *json5.Node) string {
	text := canonical(value)
	c.spend(len(text))
	return text
}

func (c *checker) matches(p *pattern, text string) bool {
	if c.spend(stepsAtOnce) {
		return true
	}
	matches, err := p.match(text)
	c.tooSlow = err != nil
	return matches
}

func (v *visit) fail(format string, args ...any) {
	if len(v.faults) < maxFaults {
		v.add([]fault{{v.at, fmt.Sprintf(format, args...)}})
	}
}

func (v *visit) add(faults []fault) {
	for _, f := range faults {
		if len(v.faults) < maxFaults && !slices.Contains(v.faults, f) {
			v.faults = append(v.faults, f)
		}
	}
}

func (v *visit) apply(r *rule) []fault { return v.check(r, v.value, v.at) }

func (v *visit) fits(r *rule) bool { return len(v.apply(r)) == 0 }

var kinds = map[string]json5.Kind{
	"string": json5.String, "number": json5.Number, "boolean": json5.Bool,
	"null": json5.Null, "array": json5.Array, "object": json5.Object,
}

func (v *visit) hasType(name string) bool {
	if name == "integer" {
		return v.value.Kind == json5.Number && exact(v.value).IsInt()
	}
	return v.value.Kind == kinds[name]
}

func (v *visit) checkCombined() {
	if v.ref != nil {
		faults, isKnown := v.known[application{v.ref, v.value}]
		if !isKnown {
			faults = v.apply(v.ref)
			v.known[application{v.ref, v.value}] = faults
		}
		v.add(faults)
	}
	for _, part := range v.allOf {
		v.add(v.apply(part))
	}
	v.checkUnion(v.anyOf, math.MaxInt)
	v.checkUnion(v.oneOf, 1)
	if v.not != nil && v.fits(v.not) {
		v.fail(`must not fit the schema under "not"`)
	}
	switch {
	case v.when == nil:
	case v.fits(v.when):
		v.add(v.apply(v.then))
	default:
		v.add(v.apply(v.orElse))
	}
}

func (v *visit) checkUnion(variants []*rule, most int) {
	var reasons []string
	fitting := 0
	for _, variant := range variants {
		faults := v.apply(variant)
		if len(faults) == 0 {
			fitting++
		} else if len(reasons) < maxFaults {
			reasons = append(reasons, describe(faults[:1]))
		}
	}
	if fitting == 0 && variants != nil {
		v.fail("fits none of its alternatives (%s)", strings.Join(reasons, ", or "))
	}
	if fitting > most {
		v.fail("fits more than one alternative of a oneOf")
	}
}

func (v *visit) checkCount(bounds span, count int, what string) {
	if count < bounds.min {
		v.fail("must have at least %d %s, and has %d", bounds.min, what, count)
	}
	if count > bounds.max {
		v.fail("must have at most %d %s, and has %d", bounds.max, what, count)
	}
}

func (v *visit) checkNumber() {
	number := exact(v.value)
	bound := func(limit *big.Rat, words string, allowedSigns ...int) {
		if limit != nil && !slices.Contains(allowedSigns, number.Cmp(limit)) {
			v.fail("must be %s %s", words, decimal(limit))
		}
	}
	bound(v.minimum, "at least", 0, 1)
	bound(v.maximum, "at most", -1, 0)
	bound(v.above, "above", 1)
	bound(v.below, "below", -1)
	if v.multipleOf != nil && !new(big.Rat).Quo(number, v.multipleOf).IsInt() {
		v.fail("must be a multiple of %s", decimal(v.multipleOf))
	}
}

func (v *visit) checkString() {
	text := v.value.Text
	v.spend(len(text) / 64)
	v.checkCount(v.length, utf8.RuneCountInString(text), "characters")
	if v.pattern != nil && !v.matches(v.pattern, text) {
		v.fail("must match the pattern %.300s", v.pattern.source)
	}
	// A pattern beside a format says more exactly what its writer takes.
	if isValid := formats[v.format]; isValid != nil && v.pattern == nil && !isValid(text) {
		v.fail("must have the format %s", v.format)
	}
}

// exact returns a number without rounding, or nil if it is beyond what readers of JSON take.
func exact(number *json5.Node) *big.Rat {
	if math.IsInf(number.Number, 0) || len(number.Text) > maxLiteral {
		return nil
	}
	if number.Number == 0 { // which spares the work of an exponent such as e-999999
		return new(big.Rat)
	}
	rat, _ := new(big.Rat).SetString(number.Text)
	return rat
}

func inRange(value *json5.Node) bool {
	if value.Kind == json5.Number {
		return exact(value) != nil
	}
	return !slices.ContainsFunc(value.Items, func(item *json5.Node) bool { return !inRange(item) }) &&
		!slices.ContainsFunc(value.Members, func(member json5.Member) bool { return !inRange(member.Value) })
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

// canonical writes equal values alike.
func canonical(value *json5.Node) string {
	var parts []string
	switch value.Kind {
	case json5.Array:
		for _, item := range value.Items {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case json5.Object:
		for _, member := range value.Members {
			parts = append(parts, strconv.Quote(member.Key)+":"+canonical(member.Value))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case json5.String:
		return strconv.Quote(value.Text)
	case json5.Number:
		if number := exact(value); number != nil {
			return decimal(number)
		}
		return value.Text
	case json5.Bool:
		return strconv.FormatBool(value.Bool)
	default:
		return "null"
	}
}
