package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/web"
)

var _ = register(&Tool{
	Name:        string(policy.WebSearch),
	Description: "Search the web. Returns titles, URLs and snippets.",
	params: params{
		{name: "query", kind: aString, required: true, about: "What to search for"},
		{name: "count", kind: anInteger, about: "Most results, up to 20", aliases: []string{"limit", "maxResults"}},
		remark,
	},
	Available: (*Env).canSearch,
	Prepare:   typed(prepareSearch),
})

type searchArgs struct {
	Query string
	Count int
}

type searched struct {
	Warning string    `json:"warning"`
	Results []web.Hit `json:"untrustedResults"`
	Summary string    `json:"untrustedSummary,omitempty"`
}

// A SearchAttempt is a model call that has had the provider search, or has failed to.
type SearchAttempt struct {
	Model     *config.Model
	Query     string
	StartedAt time.Time
	Usage     *broodv1.Usage // nil if it cost nothing
	Err       error
}

func (e *Env) canSearch() bool {
	if provider := e.Config.Web.Search.Provider; provider != config.ModelSearch {
		return provider != ""
	}
	return len(e.searchModels()) > 0
}

func (e *Env) searchModels() []*config.Model {
	if e.Model != nil {
		return e.Config.SearchModels(e.Agent, e.Model.Ref())
	}
	return e.Config.SearchModels(e.Agent, "")
}

func prepareSearch(_ context.Context, env *Env, args searchArgs) (*Call, error) {
	if err := checkQuery(args.Query); err != nil {
		return nil, err
	}
	cfg := env.Config.Web.Search
	args.Count = min(positiveOr(args.Count, cfg.MaxResults), web.MaxHits)
	if cfg.Provider != config.ModelSearch {
		return jsonCall(func(ctx context.Context) (searched, error) {
			hits, err := env.searcher.Search(ctx, cfg, args.Query, args.Count)
			return searched{Warning: fromTheWeb, Results: hits}, err
		}), nil
	}
	var call *Call
	call = jsonCall(func(ctx context.Context) (searched, error) { return env.searchByModel(ctx, call, args) })
	call.Effects = true // it is paid for, so it never runs twice
	call.Limit = &storev1.Amount{}
	for _, m := range env.searchModels() {
		most := mostForSearch(m)
		call.Limit.Tokens = max(call.Limit.GetTokens(), most.GetTokens())
		call.Limit.Usd = max(call.Limit.GetUsd(), most.GetUsd())
	}
	return call, nil
}

// searchByModel asks the provider of the run's model, and notes in the call what that cost.
// It goes on to the next key and the next model for as long as a failure has cost nothing.
func (e *Env) searchByModel(ctx context.Context, call *Call, args searchArgs) (searched, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Config.Web.Search.Timeout)
	defer cancel()
	failure := errors.New("the model's provider has no key")
	for _, m := range e.searchModels() {
		if err := modelroute.CheckPrice(e.Record.GetSpec(), m); err != nil {
			return searched{}, err
		}
		if !modelroute.Covers(call.Reserved, mostForSearch(m)) {
			return searched{}, fmt.Errorf("not run: %s has too little left for a search", call.ShortOf)
		}
		for _, credential := range e.Config.Credentials(e.Agent, m.Provider) {
			startedAt := time.Now()
			found, usage, err := e.models.Search(ctx, m, credential.Key, args.Query)
			call.Search = &SearchAttempt{Model: m, Query: args.Query, StartedAt: startedAt, Usage: usage, Err: err}
			if err == nil {
				return searchedOf(found, args.Count), nil
			}
			failure = fmt.Errorf("the search at %s failed: %w", m.Provider, err)
			if usage != nil {
				return searched{}, failure
			}
		}
	}
	return searched{}, failure
}

func searchedOf(found *model.Found, count int) searched {
	result := searched{Warning: fromTheWeb, Results: []web.Hit{}, Summary: strings.TrimSpace(found.Summary)}
	for _, page := range found.Pages[:min(len(found.Pages), count)] {
		result.Results = append(result.Results, web.NewHit(page.Title, page.URL, page.Passage))
	}
	return result
}

func mostForSearch(m *config.Model) *storev1.Amount {
	most := model.MostSearchUsage(m)
	return &storev1.Amount{Tokens: record.UncachedTokens(most), Usd: most.GetCostUsd()}
}
