package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

const (
	maxHits        = 20 // Brave's limit
	maxAnswerBytes = 4 << 20
	maxHitBytes    = 600
)

// A Hit is one result of a search.
type Hit struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
}

// Search asks the configured service. Its address is the operator's choice, so it may be private.
func Search(ctx context.Context, cfg config.Search, query string, count int) ([]Hit, error) {
	count = min(count, maxHits)
	path := "/search"
	params := url.Values{"q": {query}}
	header := http.Header{"Accept": {"application/json"}}
	if cfg.Provider == config.Brave {
		path = "/res/v1/web/search"
		params.Set("count", strconv.Itoa(count))
		params.Set("text_decorations", "false")
		header.Set("X-Subscription-Token", string(cfg.APIKey))
	} else {
		params.Set("format", "json")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, cfg.BaseURL+path+"?"+params.Encode(), nil)
	if err != nil {
		return nil, err
	}
	req.Header = header
	client := http.Client{
		Timeout: cfg.Timeout,
		// A redirect would take the key along.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%s did not answer: %w", cfg.Provider, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusForbidden && cfg.Provider == config.SearXNG:
		return nil, errors.New("searxng answered with status 403: its settings.yml must list json under search.formats")
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered with status %d", cfg.Provider, resp.StatusCode)
	}
	type results struct {
		Results []struct{ Title, URL, Description, Content string }
	}
	var answer struct {
		results         // SearXNG's, with content
		Web     results // Brave's, with description
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes)).Decode(&answer); err != nil {
		return nil, fmt.Errorf("reading the answer of %s: %w", cfg.Provider, err)
	}
	plain := func(text string) string {
		return record.Clip(strings.Join(strings.Fields(html.UnescapeString(text)), " "), maxHitBytes)
	}
	hits := []Hit{}
	for _, r := range append(answer.Web.Results, answer.Results...) {
		if len(hits) < count {
			hits = append(hits, Hit{plain(r.Title), record.Clip(r.URL, maxURLBytes), plain(r.Description + r.Content)})
		}
	}
	return hits, nil
}
