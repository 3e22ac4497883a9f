package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/time/rate"

	"github.com/brood-agents/brood/internal/config"
)

var searxng = service{pace: rate.Inf, ask: askSearXNG, heed: heedSearXNG, read: readSearXNG}

func askSearXNG(_ config.Search, _ int, params url.Values, _ http.Header) string {
	params.Set("format", "json")
	return "/search"
}

func heedSearXNG(resp *http.Response, _ *rate.Limiter) error {
	if resp.StatusCode == http.StatusForbidden {
		return errors.New("answered with status 403: its settings.yml must list json under search.formats")
	}
	return nil
}

// readSearXNG takes no results beside failed engines for a failure, since the answer does not list those that worked.
func readSearXNG(body io.Reader) ([]Hit, error) {
	var answer struct {
		Results []struct{ Title, URL, Content string }
		// Each is an engine's name and its fault.
		Failed [][]string `json:"unresponsive_engines"`
	}
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return nil, unreadable(err)
	}
	if len(answer.Results) == 0 && len(answer.Failed) > 0 {
		var faults []string
		for _, engine := range answer.Failed {
			faults = append(faults, strings.Join(engine, ": "))
		}
		const format = "got nothing, as engines failed, so there may well be results: %.500s"
		return nil, fmt.Errorf(format, strings.Join(faults, "; "))
	}
	var hits []Hit
	for _, result := range answer.Results {
		hits = append(hits, NewHit(result.Title, result.URL, result.Content))
	}
	return hits, nil
}
