package search

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMatches(t *testing.T) {
	const text = "Réf. ＡＢＣ-7: the  Invoices\nwere sent 👍. 请把发票寄给客户Acme。コーヒーを 청구서를 보냈다 ใบแจ้งหนี้"
	for typed, want := range map[string]bool{
		"": true, "invoice": true, "INV": true, "in": false, "voice": false, "sent invoices": true,
		`"invoices were"`: true, `“were invoices”`: false, `"the invoices`: true, "abc-7": true, "abc-70": false,
		"re\u0301f": true, "👍": true, "👎": false, "发票": true, "票": true, "发客": false, "客户acme": true, "acme": true,
		"コーヒー": true, "ｺｰﾋｰ": true, "청구서": true, "แจ้ง": true, "(sent),": true, "sent lost": false,
	} {
		query, err := Parse(typed)
		require.NoError(t, err, typed)
		assert.Equal(t, want, query.Matches("a label", text), typed)
	}
}

func TestParseRefusesWhatCannotBeSearchedFor(t *testing.T) {
	_, err := Parse(`"" -- ?`)
	assert.ErrorContains(t, err, "no letter or digit")
	_, err = Parse(strings.Repeat("word ", 300))
	assert.ErrorContains(t, err, "can have 1024")
}

func TestTheIndexOffersEveryTextThatMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aaaabbbB11éｂ \n-\"发票ー👍\u0301\ufe0f")
	matches := 0
	for range 20_000 {
		text := make([]rune, 1+random.IntN(40))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		from := random.IntN(len(text))
		typed := string(text[from : from+1+random.IntN(len(text)-from)])
		query, err := Parse(typed)
		if err == nil && query.Matches(string(text)) {
			matches++
			require.Subset(t, TextTerms(string(text)), query.Terms(), "%q in %q", typed, string(text))
		}
	}
	assert.Greater(t, matches, 5000)
}

// Terms are stored. If these change, old runs are no longer found.
func TestTermsStayAsTheyAre(t *testing.T) {
	metadata := MetadataTerms(map[string]string{"a": "b"})
	terms := slices.Concat(TextTerms("Invoices 发票"), []Term{Agent.Is("main")}, metadata)
	want := []Term{1657305240, -92327106, -711547404, -735893625, -1822063333, 1987328579, -1404326867, -360906307}
	assert.Equal(t, want, terms)
}
