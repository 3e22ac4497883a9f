package config

import (
	"cmp"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/config/models"
)

// Search configures web_search.
type Search struct {
	Provider SearchProvider // empty if search is off
	SearchService
	MaxResults int
	Timeout    time.Duration
}

// SearchService holds the settings that belong to one provider.
type SearchService struct {
	APIKey     Secret
	BaseURL    string // no trailing slash
	Region     string
	SafeSearch SafeSearch
}

// SearchProvider is a search service.
type SearchProvider string

// The services that brood can ask.
const (
	Brave      SearchProvider = "brave"
	SearXNG    SearchProvider = "searxng"
	DuckDuckGo SearchProvider = "duckduckgo"
	// ModelSearch is the hosted search of the provider whose model a run uses. See SearchModels.
	ModelSearch SearchProvider = "model"
)

// SafeSearch is how much adult content DuckDuckGo leaves out.
type SafeSearch string

// The levels.
const (
	SafeSearchStrict   SafeSearch = "strict"
	SafeSearchModerate SafeSearch = "moderate"
	SafeSearchOff      SafeSearch = "off"
)

const (
	searchTimeout = 30 * time.Second
	// modelSearchTimeout is longer, since a model reads the results first.
	modelSearchTimeout = 90 * time.Second
)

type searchAccess struct {
	APIKey  Secret       `key:"apiKey"`
	BaseURL document.URL `key:"baseUrl"`
}

func (l *loader) readSearch() Search {
	var file struct {
		searchAccess
		Enabled    bool                     `key:"enabled"`
		Provider   document.Located[string] `key:"provider"`
		MaxResults int                      `key:"maxResults" range:"1,100"`
		Timeout    time.Duration            `key:"timeoutSeconds" unit:"1s" range:"1,1e9"`
	}
	file.Enabled = true
	file.MaxResults = 5
	l.Decode(l.Get(l.Root, "tools", "web", "search"), &file)
	if !file.Enabled {
		return Search{}
	}
	candidates := []SearchProvider{Brave, SearXNG, ModelSearch}
	if wanted := SearchProvider(fold(file.Provider.V)); wanted != "" {
		candidates = []SearchProvider{wanted}
	}
	lack := ""
	for _, provider := range candidates {
		search := Search{Provider: provider, MaxResults: file.MaxResults, Timeout: cmp.Or(file.Timeout, searchTimeout)}
		if provider == ModelSearch {
			search.Timeout = cmp.Or(file.Timeout, modelSearchTimeout)
			return search
		}
		search.SearchService, lack = l.readSearchService(provider, file.searchAccess)
		if lack == "" {
			return search
		}
	}
	l.WarnBroken(file.Provider.At, "web_search is off: %s", lack)
	return Search{}
}

// readSearchService returns a provider's settings, or else what it lacks.
func (l *loader) readSearchService(provider SearchProvider, access searchAccess) (_ SearchService, lack string) {
	if provider != Brave && provider != SearXNG && provider != DuckDuckGo {
		const choices = `"brave", "searxng", "duckduckgo", and "model" for Anthropic's or OpenAI's own`
		return SearchService{}, "brood has " + choices
	}
	// Later OpenClaw releases keep the settings in the provider's plugin.
	var plugin document.Value
	if path := []string{"plugins", "entries", string(provider), "config", "webSearch"}; l.Root.Peek(path...).IsSet() {
		plugin = l.Get(l.Root, path...)
	}
	l.Decode(plugin, &access)
	service := SearchService{BaseURL: string(access.BaseURL)}
	switch provider {
	case Brave:
		service.APIKey = cmp.Or(access.APIKey, Secret(strings.TrimSpace(l.Getenv("BRAVE_API_KEY"))))
		service.BaseURL = cmp.Or(service.BaseURL, "https://api.search.brave.com")
		if service.APIKey == "" {
			return service, "it needs an apiKey, or BRAVE_API_KEY"
		}
	case SearXNG:
		service.BaseURL = cmp.Or(service.BaseURL, strings.TrimRight(l.Getenv("SEARXNG_BASE_URL"), "/"))
	default:
		var file struct {
			Region     string     `key:"region" as:"id"`
			SafeSearch SafeSearch `key:"safeSearch" enum:"strict,moderate,off"`
		}
		l.Decode(plugin, &file)
		service.BaseURL = cmp.Or(service.BaseURL, "https://html.duckduckgo.com")
		service.Region = file.Region
		service.SafeSearch = file.SafeSearch
	}
	if !document.URL(service.BaseURL).Valid() {
		return service, "it needs a baseUrl, or SEARXNG_BASE_URL"
	}
	return service, ""
}

// SearchModels returns the models that can search for a run on this one, to be tried in order: its provider's
// small model, and then itself. There are none unless that provider is Anthropic or OpenAI.
func (c *Config) SearchModels(agent *Agent, ref string) []*Model {
	own, err := c.Model(agent, ref)
	if err != nil || !hasSearch(own) {
		return nil
	}
	small, err := c.Model(agent, models.SmallModel(own.Provider))
	if err != nil || !hasSearch(small) || small.ID == own.ID {
		return []*Model{own}
	}
	return []*Model{small, own}
}

// hasSearch goes by the provider's name too, since others speak these protocols without the hosted tool.
func hasSearch(m *Model) bool {
	return m.Provider == "anthropic" && m.API == AnthropicMessages || m.Provider == "openai" && m.API == OpenAIResponses
}
