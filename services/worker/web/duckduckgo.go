package web

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/time/rate"

	"github.com/brood-agents/brood/internal/config"
)

// DuckDuckGo has no API for results, so this reads its page for browsers without scripts.
var duckDuckGo = service{pace: 1, ask: askDuckDuckGo, heed: heedDuckDuckGo, read: readDuckDuckGo}

var errChallenge = errors.New("takes this search for a robot's and refuses it; try again later")

var safeSearchParams = map[config.SafeSearch]string{
	config.SafeSearchStrict: "1", config.SafeSearchModerate: "-1", config.SafeSearchOff: "-2",
}

func askDuckDuckGo(cfg config.Search, _ int, params url.Values, header http.Header) string {
	params.Set("kp", safeSearchParams[cmp.Or(cfg.SafeSearch, config.SafeSearchModerate)])
	if cfg.Region != "" {
		params.Set("kl", cfg.Region)
	}
	header.Set("Accept", "text/html")
	header.Set("User-Agent", userAgent)
	return "/html/"
}

func heedDuckDuckGo(resp *http.Response, _ *rate.Limiter) error {
	if resp.StatusCode == http.StatusAccepted {
		return errChallenge
	}
	return nil
}

func readDuckDuckGo(body io.Reader) ([]Hit, error) {
	page, err := html.Parse(body)
	if err != nil {
		return nil, unreadable(err)
	}
	var hits []Hit
	for result := range page.Descendants() {
		if !hasClass(result, "result") || hasClass(result, "result--ad") {
			continue
		}
		if link := firstOfClass(result, "result__a"); link != nil {
			snippet := firstOfClass(result, "result__snippet")
			hits = append(hits, NewHit(textIn(link), targetOf(attribute(link, "href")), textIn(snippet)))
		}
	}
	if len(hits) > 0 || firstOfClass(page, "no-results") != nil {
		return hits, nil
	}
	for node := range page.Descendants() {
		if attribute(node, "id") == "challenge-form" {
			return nil, errChallenge
		}
	}
	return nil, unreadable(errors.New("the page has no list of results"))
}

// targetOf takes DuckDuckGo's redirect off a link.
func targetOf(link string) string {
	parsed, err := url.Parse(link)
	if err != nil {
		return link
	}
	return cmp.Or(parsed.Query().Get("uddg"), link)
}

func attribute(node *html.Node, name string) string {
	for _, attr := range node.Attr {
		if attr.Key == name {
			return attr.Val
		}
	}
	return ""
}

func hasClass(node *html.Node, class string) bool {
	return slices.Contains(strings.Fields(attribute(node, "class")), class)
}

func firstOfClass(within *html.Node, class string) *html.Node {
	for node := range within.Descendants() {
		if hasClass(node, class) {
			return node
		}
	}
	return nil
}

func textIn(element *html.Node) string {
	if element == nil {
		return ""
	}
	var text strings.Builder
	for node := range element.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return text.String()
}
