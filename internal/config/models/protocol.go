package models

import (
	"net/netip"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/suggest"
)

// API is a wire protocol for calling models.
type API string

// The protocols that brood speaks. Others in a file are mapped to one of these.
const (
	OpenAICompletions API = "openai-completions"
	OpenAIResponses   API = "openai-responses"
	AnthropicMessages API = "anthropic-messages"
	Ollama            API = "ollama"
)

// APIs lists the protocols that brood speaks.
var APIs = []API{OpenAICompletions, OpenAIResponses, AnthropicMessages, Ollama}

// defaultOllamaWindow is the largest window that Ollama is asked for unless someone has chosen one.
// Ollama sets memory aside for the whole window, and a model's full 256k would not fit a laptop.
const defaultOllamaWindow = 32_768

// quietStallTimeout is the default for protocols that are silent in the middle of a good reply:
// Responses while the model reasons, and Ollama while it writes a tool call.
const quietStallTimeout = 10 * time.Minute

// Path is what follows a base URL in the address of a call.
func (a API) Path() string {
	switch a {
	case OpenAIResponses:
		return "/responses"
	case AnthropicMessages:
		return "/v1/messages"
	case Ollama:
		return "/api/chat"
	}
	return "/chat/completions"
}

// URL returns the address of a path at the model's provider. A query in BaseURL stays at the end.
func (m *Model) URL(path string) string {
	base, query, hasQuery := strings.Cut(m.BaseURL, "?")
	if !hasQuery {
		return base + path
	}
	return base + path + "?" + query
}

// setProtocol gives a model the protocol that api names, with the address and the defaults that go with it.
func (g *Registry) setProtocol(m *Model, p *provider, api string, base document.URL) error {
	address, query, hasQuery := strings.Cut(string(base), "?")
	address = strings.TrimRight(address, "/")
	host := base.Host()
	if api == "" {
		api = string(defaultAPI(host, address))
	}
	m.API, m.BaseURL = wire(api, address)
	if m.API == "" {
		return unknownAPI(m.Provider, api)
	}
	if hasQuery {
		m.BaseURL += "?" + query
	}
	if isBedrock(host) {
		m.BearerAuth = true
	}
	if m.API == Ollama {
		m.setOllamaWindow()
	}
	if p.Timeout > 0 {
		return nil
	}
	if m.API == OpenAIResponses || m.API == Ollama {
		m.StallTimeout = quietStallTimeout
	}
	if isLocal(host) {
		m.QueueTimeout = g.patience
	}
	return nil
}

func (m *Model) setOllamaWindow() {
	if !m.WindowStated && m.ContextWindow > defaultOllamaWindow {
		*m = *m.WithWindow(defaultOllamaWindow)
		m.windowSource = &broodv1.Provenance{Kind: broodv1.ProvenanceKind_PROVENANCE_KIND_DEFAULT}
	}
	m.OllamaWindow = m.ContextWindow
}

func defaultAPI(host, address string) API {
	// OpenAI's regions are hosts such as eu.api.openai.com.
	if strings.HasSuffix("."+host, ".api.openai.com") || strings.HasSuffix(address, OpenAIResponses.Path()) {
		return OpenAIResponses
	}
	return OpenAICompletions
}

// wire maps an api to the protocol and address that brood uses for it, if any.
// The address may be that of the call itself, which is what Azure's portal shows.
func wire(api, address string) (API, string) {
	without := func(suffixes ...string) string {
		for _, suffix := range suffixes {
			address = strings.TrimSuffix(address, suffix)
		}
		return address
	}
	switch API(api) {
	case OpenAICompletions:
		return OpenAICompletions, without(OpenAICompletions.Path())
	case OpenAIResponses, "azure-openai-responses":
		return OpenAIResponses, without(OpenAIResponses.Path())
	case AnthropicMessages:
		return AnthropicMessages, without(AnthropicMessages.Path(), "/v1")
	case Ollama:
		return Ollama, without(Ollama.Path(), "/api", "/v1")
	case "google-generative-ai":
		return OpenAICompletions, without("/openai", "/v1", "/v1beta") + "/v1beta/openai"
	}
	return "", ""
}

func unknownAPI(provider, api string) error {
	var names []string
	for _, known := range APIs {
		names = append(names, string(known))
	}
	advice := suggest.DidYouMean(api, names)
	if strings.HasPrefix(api, "bedrock") {
		advice = "; Bedrock works with an API key and anthropic-messages or openai-responses (see docs/models.md)"
	}
	const format = "the provider %q has the api %q, which brood does not speak%s"
	return refusal.New(refusal.Invalid, format, provider, api, advice)
}

func isBedrock(host string) bool {
	atAmazon := strings.HasSuffix(host, ".api.aws") || strings.HasSuffix(host, ".amazonaws.com")
	return atAmazon && strings.HasPrefix(host, "bedrock")
}

// carrierNAT holds the addresses that Tailscale and its like give out.
var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

// isLocal reports whether a host is this machine or one on a private network, going by its name alone.
func isLocal(host string) bool {
	addr, err := netip.ParseAddr(host)
	if err == nil {
		return addr.IsLoopback() || addr.IsPrivate() || addr.IsUnspecified() || carrierNAT.Contains(addr)
	}
	for _, suffix := range []string{".local", ".localhost", ".internal", ".lan", ".home.arpa", ".svc", ".ts.net"} {
		if strings.HasSuffix(host, suffix) {
			return true
		}
	}
	return !strings.Contains(host, ".")
}
