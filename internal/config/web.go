package config

import (
	"cmp"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/config/document"
)

// Web configures web_fetch and web_search.
type Web struct {
	Fetch  Fetch
	Search Search
}

// Fetch configures web_fetch.
type Fetch struct {
	Enabled          bool          `key:"enabled"`
	MaxChars         int           `key:"maxChars" range:"1,1e9"`    // what a call gets unless it asks
	MaxCharsCap      int           `key:"maxCharsCap" range:"1,1e9"` // the most that it can ask for
	MaxResponseBytes int           `key:"maxResponseBytes" range:"1,1e9"`
	MaxRedirects     int           `key:"maxRedirects" range:"0,20"`
	Timeout          time.Duration `key:"timeoutSeconds" unit:"1s" range:"1,1e9"`
	UserAgent        string        `key:"userAgent"`
	// PrivateHosts lists each host or host:port that may be fetched although its address is private.
	PrivateHosts []string `key:"privateHosts" as:"id"`
}

// Search configures web_search.
type Search struct {
	Provider   SearchProvider // empty if search is off or not set up
	APIKey     Secret
	BaseURL    string // no trailing slash
	MaxResults int
	Timeout    time.Duration
}

// SearchProvider is a search service.
type SearchProvider string

// The services that brood can ask.
const (
	Brave   SearchProvider = "brave"
	SearXNG SearchProvider = "searxng"
)

func (l *loader) readWeb() {
	fetch := Fetch{Enabled: true, MaxResponseBytes: 750_000, MaxRedirects: 3, Timeout: 30 * time.Second}
	l.Decode(l.Get(l.Root, "tools", "web", "fetch"), &fetch)
	fetch.MaxCharsCap = cmp.Or(fetch.MaxCharsCap, max(fetch.MaxChars, 20_000))
	fetch.MaxChars = min(cmp.Or(fetch.MaxChars, 20_000), fetch.MaxCharsCap)
	l.cfg.Web = Web{fetch, l.readSearch()}
}

func (l *loader) readSearch() Search {
	type access struct {
		APIKey  Secret       `key:"apiKey"`
		BaseURL document.URL `key:"baseUrl"`
	}
	var file struct {
		access
		Enabled    bool                     `key:"enabled"`
		Provider   document.Located[string] `key:"provider"`
		MaxResults int                      `key:"maxResults" range:"1,100"`
		Timeout    time.Duration            `key:"timeoutSeconds" unit:"1s" range:"1,1e9"`
	}
	file.Enabled = true
	file.MaxResults = 5
	file.Timeout = 30 * time.Second
	l.Decode(l.Get(l.Root, "tools", "web", "search"), &file)
	if !file.Enabled {
		return Search{}
	}
	wanted := SearchProvider(fold(file.Provider.V))
	for _, provider := range []SearchProvider{Brave, SearXNG} {
		if wanted != "" && wanted != provider {
			continue
		}
		own := file.access
		// Later OpenClaw releases keep these in the provider's plugin.
		plugin := []string{"plugins", "entries", string(provider), "config", "webSearch"}
		if l.Root.Peek(plugin...).IsSet() {
			l.Decode(l.Get(l.Root, plugin...), &own)
		}
		search := Search{provider, own.APIKey, string(own.BaseURL), file.MaxResults, file.Timeout}
		if provider == Brave {
			search.APIKey = cmp.Or(search.APIKey, Secret(strings.TrimSpace(l.Getenv("BRAVE_API_KEY"))))
			search.BaseURL = cmp.Or(search.BaseURL, "https://api.search.brave.com")
		} else {
			search.BaseURL = cmp.Or(search.BaseURL, strings.TrimRight(l.Getenv("SEARXNG_BASE_URL"), "/"))
		}
		if document.URL(search.BaseURL).Valid() && (provider == SearXNG || search.APIKey != "") {
			return search
		}
	}
	if wanted != "" {
		l.Warn(file.Provider.At, `web_search is off: it needs "brave" with an apiKey, or "searxng" with a baseUrl`)
	}
	return Search{}
}
