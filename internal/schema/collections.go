package schema

import (
	"slices"
	"strconv"

	"github.com/brood-agents/brood/internal/json5"
)

func (v *visit) checkItem(r *rule, index int) []fault {
	return v.check(r, v.value.Items[index], v.at+"["+strconv.Itoa(index)+"]")
}

func (v *visit) checkMember(r *rule, member json5.Member) []fault {
	return v.check(r, member.Value, v.at+"."+member.Key)
}

func (r *rule) forItem(index int) *rule {
	if index < len(r.prefixItems) {
		return r.prefixItems[index]
	}
	return r.otherItems
}

func (v *visit) checkList() {
	v.checkCount(v.items, len(v.value.Items), "items")
	seen := map[string]bool{}
	contained := 0
	for i, item := range v.value.Items {
		if v.spend(1) {
			return
		}
		v.add(v.checkItem(v.forItem(i), i))
		if v.contains != nil && len(v.checkItem(v.contains, i)) == 0 {
			contained++
		}
		if v.uniqueItems {
			seen[v.canonical(item)] = true
		}
	}
	if v.uniqueItems && len(seen) < len(v.value.Items) {
		v.fail("must have no item twice")
	}
	if v.contains != nil {
		v.checkCount(v.contained, contained, `items that fit "contains"`)
	}
}

// forProperty returns those of r's rules that apply to a property.
func (c *checker) forProperty(r *rule, name string) (rules []*rule) {
	if listed := r.properties[name]; listed != nil {
		rules = append(rules, listed)
	}
	for _, each := range r.patternProperties {
		if c.matches(each.pattern, name) {
			rules = append(rules, each.rule)
		}
	}
	if rules == nil && r.otherProperties != nil {
		return []*rule{r.otherProperties}
	}
	return rules
}

func (v *visit) checkObject() {
	v.checkCount(v.members, len(v.value.Members), "properties")
	has := map[string]bool{}
	for _, member := range v.value.Members {
		if v.spend(1) {
			return
		}
		has[member.Key] = true
		for _, r := range v.forProperty(v.rule, member.Key) {
			v.add(v.checkMember(r, member))
		}
		if v.names != nil {
			v.add(v.check(v.names, &json5.Node{Kind: json5.String, Text: member.Key}, "the name "+v.at+"."+member.Key))
		}
	}
	v.spend(len(v.required) + len(v.dependents))
	for _, name := range v.required {
		if !has[name] {
			v.fail("lacks the required property %q", name)
		}
	}
	for _, d := range v.dependents {
		if has[d.property] {
			v.add(v.apply(d.rule))
		}
	}
}

// checkUnevaluated holds to their rule the items or properties to which no other has applied.
func (v *visit) checkUnevaluated() {
	if v.unevaluatedItems == nil && v.unevaluatedFields == nil {
		return
	}
	others := v.appliedInPlace(v.rule, map[*rule]bool{})
	for i := range v.value.Items {
		evaluates := func(r *rule) bool {
			takesRest := r != v.rule && r.unevaluatedItems != nil
			contains := r.contains != nil && v.checkItem(r.contains, i) == nil
			return v.spend(1) || takesRest || contains || r.forItem(i) != nil
		}
		if !slices.ContainsFunc(others, evaluates) {
			v.add(v.checkItem(v.unevaluatedItems, i))
		}
	}
	for _, member := range v.value.Members {
		evaluates := func(r *rule) bool {
			takesRest := r != v.rule && r.unevaluatedFields != nil
			return v.spend(1) || takesRest || v.forProperty(r, member.Key) != nil
		}
		if !slices.ContainsFunc(others, evaluates) {
			v.add(v.checkMember(v.unevaluatedFields, member))
		}
	}
}

// appliedInPlace returns r, and the rules below it that apply to the value itself and that it fits.
func (v *visit) appliedInPlace(r *rule, seen map[*rule]bool) []*rule {
	seen[r] = true
	candidates := slices.Concat([]*rule{r.ref}, r.allOf, r.anyOf, r.oneOf)
	switch {
	case r.when == nil:
	case v.fits(r.when):
		candidates = append(candidates, r.when, r.then)
	default:
		candidates = append(candidates, r.orElse)
	}
	for _, d := range r.dependents {
		if v.value.Get(d.property) != nil {
			candidates = append(candidates, d.rule)
		}
	}
	applied := []*rule{r}
	for _, next := range candidates {
		if next != nil && !seen[next] && v.fits(next) {
			applied = append(applied, v.appliedInPlace(next, seen)...)
		}
	}
	return applied
}
