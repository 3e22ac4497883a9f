package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/time/rate"

	"github.com/brood-agents/brood/internal/config"
)

// braveMargin keeps requests that the network bunches up within Brave's sliding second.
const braveMargin = 0.9

// brave starts at the pace of the smallest plan.
var brave = service{pace: braveMargin, ask: askBrave, heed: heedBrave, read: readBrave}

func askBrave(cfg config.Search, count int, params url.Values, header http.Header) string {
	params.Set("count", strconv.Itoa(count))
	params.Set("text_decorations", "false")
	header.Set("X-Subscription-Token", string(cfg.APIKey))
	return "/res/v1/web/search"
}

func heedBrave(resp *http.Response, pace *rate.Limiter) error {
	perSecond, perMonth := secondAndMonth(resp.Header.Get("X-RateLimit-Limit"))
	if perSecond > 0 {
		pace.SetLimit(rate.Limit(perSecond) * braveMargin)
	}
	_, leftThisMonth := secondAndMonth(resp.Header.Get("X-RateLimit-Remaining"))
	// A plan with no quota has a limit of 0, and none left.
	if resp.StatusCode == http.StatusTooManyRequests && perMonth > 0 && leftThisMonth == 0 {
		return errors.New("takes no more searches this month: the key's quota is spent")
	}
	return nil
}

// secondAndMonth reads one of Brave's headers, such as "1, 2000". What is missing is -1.
func secondAndMonth(header string) (second, month int) {
	number := func(text string) int {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return -1
		}
		return n
	}
	first, rest, _ := strings.Cut(header, ",")
	return number(first), number(rest)
}

func readBrave(body io.Reader) ([]Hit, error) {
	var answer struct {
		Web struct {
			Results []struct{ Title, URL, Description string }
		}
	}
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return nil, unreadable(err)
	}
	var hits []Hit
	for _, result := range answer.Web.Results {
		hits = append(hits, NewHit(result.Title, result.URL, result.Description))
	}
	return hits, nil
}
