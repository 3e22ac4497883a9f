package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A name is a model's id taken apart: "openai/gpt-6.2-sol" has the words gpt and sol, and the version 6, 2.
type name struct {
	words   []string
	version []int
}

var (
	// hostPrefix is what a host puts before the maker's own id, as in "anthropic/" or "us.anthropic.".
	hostPrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.*/)?([a-z]+\.)*`) })
	namePart   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[a-z]+|[0-9]+`) })
)

func parseName(id string) name {
	var n name
	id = withoutDate(hostPrefix().ReplaceAllString(strings.ToLower(id), ""))
	for _, part := range namePart().FindAllString(id, -1) {
		number, err := strconv.Atoi(part)
		if err == nil {
			n.version = append(n.version, number)
		} else {
			n.words = append(n.words, part)
		}
	}
	return n
}

func (n name) sharedWords(other name) int {
	shared := 0
	for shared < min(len(n.words), len(other.words)) && n.words[shared] == other.words[shared] {
		shared++
	}
	return shared
}

// Maker returns the provider that makes a model whose weights are not public, or "". Such a model is the same
// wherever it is served, and is paid for. An open model is not: its host chooses its window and its price.
func Maker(id string) string {
	words := parseName(id).words
	if len(words) == 0 || slices.Contains(words, "oss") {
		return ""
	}
	return map[string]string{"claude": "anthropic", "gpt": "openai", "gemini": "google"}[words[0]]
}

// A Family is the listed models that stand in for one that is not listed.
type Family struct {
	// Nearest is the member with the same or the next lower version, or else the oldest.
	Nearest *Model
	// Dearest is the member with the highest price. It is nil if no member is charged for.
	Dearest *Model
}

// Family finds the provider's models whose ids share the most leading words with id, version numbers apart.
// So claude-opus-9 belongs with every claude-opus, and claude-nova-1 with every claude. Deprecated members
// count only if there are no others. The result is empty if not even the first word is shared.
func (c *Catalog) Family(provider, id string) Family {
	own := parseName(id)
	most := 1
	var members []*Model
	for _, model := range c.Models(provider) {
		shared := own.sharedWords(parseName(model.ID))
		if model.NoTools || shared < most {
			continue
		}
		if shared > most {
			most, members = shared, nil
		}
		members = append(members, model)
	}
	if len(members) == 0 {
		return Family{}
	}
	family := Family{Nearest: nearest(own, members)}
	if paid := byPrice(members); len(paid) > 0 {
		family.Dearest = paid[0]
	}
	return family
}

func nearest(own name, members []*Model) *Model {
	// Among equal versions the shortest id, which is the plain model, ends up last.
	slices.SortStableFunc(members, func(a, b *Model) int {
		return cmp.Or(slices.Compare(parseName(a.ID).version, parseName(b.ID).version), len(b.ID)-len(a.ID))
	})
	if len(own.version) == 0 {
		return members[len(members)-1]
	}
	found := members[0]
	for _, model := range members {
		if slices.Compare(parseName(model.ID).version, own.version) <= 0 {
			found = model
		}
	}
	return found
}

// Dearest returns the model whose price stands in for one with no family, or nil if the provider charges
// for none. It passes over one model in twenty: a gateway lists a few at a hundred times the usual
// price, and at theirs no ordinary budget could reserve a single call.
func (c *Catalog) Dearest(provider string) *Model {
	paid := byPrice(c.Models(provider))
	if len(paid) == 0 {
		return nil
	}
	return paid[len(paid)/20]
}

// byPrice returns the models that are charged for, the dearest first, and without deprecated ones if it can.
func byPrice(all []*Model) []*Model {
	paid := slices.DeleteFunc(slices.Clone(all), func(m *Model) bool { return m.Cost == nil || m.Cost.Free() })
	current := slices.DeleteFunc(slices.Clone(paid), func(m *Model) bool { return m.Deprecated })
	if len(current) > 0 {
		paid = current
	}
	slices.SortStableFunc(paid, func(a, b *Model) int {
		x, y := a.Cost.Price, b.Cost.Price
		return cmp.Or(
			cmp.Compare(y.Input+y.Output, x.Input+x.Output),
			cmp.Compare(y.CacheRead, x.CacheRead),
			cmp.Compare(b.ID, a.ID),
		)
	})
	return paid
}
