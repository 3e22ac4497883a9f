package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

const braveAnswer = `{"web":{"results":[{"title":"Cod","url":"https://example.com/","description":"Fried"}]}}`

// searchAt returns a way to search at a server that plays a provider.
func searchAt(t *testing.T, provider config.SearchProvider, handler http.HandlerFunc) func() ([]Hit, error) {
	t.Parallel()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cfg := config.Search{Provider: provider, Timeout: time.Minute}
	cfg.BaseURL = server.URL
	cfg.Region = "de-de"
	searcher := &Searcher{}
	return func() ([]Hit, error) { return searcher.Search(t.Context(), cfg, "fish & chips", 5) }
}

func TestSearchesAtBraveTakeTurns(t *testing.T) {
	var requests atomic.Int32
	search := searchAt(t, config.Brave, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("X-RateLimit-Limit", "1, 2000")
		fmt.Fprint(w, braveAnswer)
	})
	start := time.Now()
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			hits, err := search()
			assert.NoError(t, err)
			assert.Len(t, hits, 1)
		})
	}
	all.Wait()
	assert.EqualValues(t, 3, requests.Load())
	assert.Greater(t, time.Since(start), 2*time.Second)
}

func TestBraveIsAskedAgainUnlessTheMonthIsSpent(t *testing.T) {
	answers := make(chan int, 10)
	var leftThisMonth atomic.Int32
	search := searchAt(t, config.Brave, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "50, 2000")
		w.Header().Set("X-RateLimit-Remaining", fmt.Sprint("0, ", leftThisMonth.Load()))
		w.WriteHeader(<-answers)
		fmt.Fprint(w, braveAnswer)
	})
	after := func(statuses ...int) error {
		for _, status := range statuses {
			answers <- status
		}
		_, err := search()
		require.Empty(t, answers, "attempts were left out")
		return err
	}
	leftThisMonth.Store(100)
	assert.NoError(t, after(429, 503, 200))
	assert.EqualError(t, after(429, 429, 429, 429), "brave answered with status 429")
	assert.EqualError(t, after(401), "brave answered with status 401")
	leftThisMonth.Store(0)
	assert.ErrorContains(t, after(429), "quota is spent")
}

func TestBlockedEnginesAreNotTakenForNoResults(t *testing.T) {
	answers := make(chan string, 1)
	search := searchAt(t, config.SearXNG, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, <-answers) })
	const blocked = `"unresponsive_engines": [["google", "CAPTCHA"], ["bing", "timeout"]]`

	answers <- `{"results": [], ` + blocked + `}`
	_, err := search()
	assert.ErrorContains(t, err, "google: CAPTCHA; bing: timeout")

	answers <- `{"results": [{"title": "Cod"}], ` + blocked + `}`
	hits, err := search()
	assert.NoError(t, err)
	assert.Len(t, hits, 1)

	answers <- `{"results": [], "unresponsive_engines": []}`
	hits, err = search()
	assert.NoError(t, err)
	assert.Equal(t, []Hit{}, hits)
}

func TestDuckDuckGosPageIsReadAndItsChallengeIsAnError(t *testing.T) {
	pages := make(chan string, 1)
	search := searchAt(t, config.DuckDuckGo, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/html/?kl=de-de&kp=-1&q=fish+%26+chips", r.URL.String())
		fmt.Fprint(w, <-pages)
	})
	pages <- `<div class="results">
		<div class="result results_links result--ad"><a class="result__a" href="https://ad.example/">Buy</a></div>
		<div class="result results_links web-result"><h2 class="result__title">
			<a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fexample.com%2F%3Fa%3D1&amp;rut=f">
				<b>Fish</b>es &amp; chips</a></h2>
			<a class="result__snippet" href="#">It&#x27;s <b>fried</b></a></div>
		<div class="result"><a class="result__a" href="https://example.org/">Bare</a></div></div>`
	hits, err := search()
	assert.NoError(t, err)
	assert.Equal(t,
		[]Hit{{"Fishes & chips", "https://example.com/?a=1", "It's fried"}, {"Bare", "https://example.org/", ""}}, hits)

	pages <- `<div class="result result--no-result"><div class="no-results">No results.</div></div>`
	hits, err = search()
	assert.NoError(t, err)
	assert.Empty(t, hits)

	pages <- `<form id="challenge-form"></form>`
	_, err = search()
	assert.ErrorIs(t, err, errChallenge)

	pages <- `<p>A new design</p>`
	_, err = search()
	assert.ErrorContains(t, err, "no list of results")
}
