package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/time/rate"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/retryafter"
)

const (
	// MaxHits is Brave's limit.
	MaxHits        = 20
	maxAnswerBytes = 4 << 20
	maxHitBytes    = 600
	maxAttempts    = 4
	// searchPatience bounds a search with all its waits: for its turn, and between attempts.
	searchPatience = 2 * time.Minute
	firstRetry     = 500 * time.Millisecond
)

// A Hit is one result of a search.
type Hit struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
}

// NewHit makes a hit of texts that may be long, and may hold HTML's entities.
func NewHit(title, address, snippet string) Hit {
	plain := func(text string) string {
		return record.Clip(strings.Join(strings.Fields(html.UnescapeString(text)), " "), maxHitBytes)
	}
	return Hit{plain(title), record.Clip(address, maxURLBytes), plain(snippet)}
}

// A service is the part of a search that differs between providers.
type service struct {
	// pace is the searches a second that it is sent until it states a limit.
	pace rate.Limit
	// ask adds to a request's parameters and headers, and returns its path.
	ask func(cfg config.Search, count int, params url.Values, header http.Header) (path string)
	// heed looks at an answer's head first. It may change the pace, or end the search with an error.
	heed func(resp *http.Response, pace *rate.Limiter) error
	read func(body io.Reader) ([]Hit, error)
}

var services = map[config.SearchProvider]service{
	config.Brave: brave, config.SearXNG: searxng, config.DuckDuckGo: duckDuckGo,
}

// A Searcher spaces out one worker's searches. Its zero value is ready.
type Searcher struct {
	paces sync.Map // from account to *rate.Limiter
}

type account struct {
	baseURL string
	key     config.Secret
}

// A passingError may not come again.
type passingError struct {
	error
	retryAfter time.Duration
}

// Search asks the configured service. Its address is the operator's choice, so it may be private.
func (s *Searcher) Search(ctx context.Context, cfg config.Search, query string, count int) ([]Hit, error) {
	ctx, cancel := context.WithTimeout(ctx, max(searchPatience, cfg.Timeout))
	defer cancel()
	service := services[cfg.Provider]
	kept, _ := s.paces.LoadOrStore(account{cfg.BaseURL, cfg.APIKey}, rate.NewLimiter(service.pace, 1))
	pace := kept.(*rate.Limiter)
	count = min(count, MaxHits)
	for attempt := 1; ; attempt++ {
		if err := pace.Wait(ctx); err != nil {
			return nil, fmt.Errorf("too many searches are waiting for %s; try again later", cfg.Provider)
		}
		hits, err := service.attempt(ctx, cfg, pace, query, count)
		if err == nil {
			return append([]Hit{}, hits[:min(len(hits), count)]...), nil
		}
		passing, mayPass := errors.AsType[passingError](err)
		wait := max(passing.retryAfter, firstRetry<<(attempt-1))
		if !mayPass || attempt == maxAttempts || !waitWithin(ctx, wait) {
			return nil, fmt.Errorf("%s %w", cfg.Provider, err)
		}
	}
}

// waitWithin waits, unless ctx would end first, and reports whether it has.
func waitWithin(ctx context.Context, wait time.Duration) bool {
	if deadline, _ := ctx.Deadline(); time.Until(deadline) < wait {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// attempt makes one request. Its error goes on from the service's name.
func (s service) attempt(
	ctx context.Context, cfg config.Search, pace *rate.Limiter, query string, count int,
) ([]Hit, error) {
	params := url.Values{"q": {query}}
	header := http.Header{"Accept": {"application/json"}}
	path := s.ask(cfg, count, params, header)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, cfg.BaseURL+path+"?"+params.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("cannot be asked: %w", errors.Unwrap(err))
	}
	req.Header = header
	client := http.Client{
		Timeout: cfg.Timeout,
		// A redirect would take the key along.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("did not answer: %w", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if err := s.heed(resp, pace); err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return s.read(io.LimitReader(resp.Body, maxAnswerBytes))
	}
	err = fmt.Errorf("answered with status %d", resp.StatusCode)
	if retryafter.Passing(resp.StatusCode) {
		return nil, passingError{err, retryafter.From(resp.Header)}
	}
	return nil, err
}

func unreadable(err error) error { return fmt.Errorf("gave an answer that cannot be read: %w", err) }
