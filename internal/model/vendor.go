package model

import (
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
)

// A vendor is a server of chat completions that departs from the common form.
type vendor int

const (
	compatible vendor = iota // vLLM, llama-server and any other
	openAIProper
	openRouter
	gemini
	deepSeek
	moonshot
	mistral
	groq
)

// vendorSigns has the name that a vendor's provider has, and a part of its address. The first that fits counts.
var vendorSigns = []struct {
	vendor     vendor
	name, host string
}{
	{openRouter, "openrouter", "openrouter.ai"},
	{gemini, "google", "generativelanguage.googleapis.com"},
	{deepSeek, "deepseek", "api.deepseek.com"},
	{moonshot, "moonshot", "api.moonshot."},
	{mistral, "mistral", "api.mistral.ai"},
	{groq, "groq", "api.groq.com"},
	{openAIProper, "azure", ".openai.azure.com"},
	{openAIProper, "azure", "api.openai.com"},
}

// vendorOf goes by the provider's name or address. Behind a proxy, OpenAI's
// reasoning models are known by their ids, since they refuse max_tokens.
func vendorOf(m *config.Model) vendor {
	for _, sign := range vendorSigns {
		if m.Provider == sign.name || strings.Contains(m.BaseURL, sign.host) {
			return sign.vendor
		}
	}
	if openAIReasoner(m.ID) {
		return openAIProper
	}
	return compatible
}

// vendorHostOf returns all that vendorOf sees of an address, the rest of which may be secret.
func vendorHostOf(m *config.Model) string {
	for _, sign := range vendorSigns {
		if strings.Contains(m.BaseURL, sign.host) {
			return sign.host
		}
	}
	return ""
}

// atAzure goes by the address alone, since a proxy in front of Azure wants its own key in the usual header.
func atAzure(m *config.Model) bool {
	signs := []string{".openai.azure.", ".cognitiveservices.azure.", ".services.ai.azure.", "api-version="}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(m.BaseURL, sign) })
}

func isGemini(m *config.Model) bool { return vendorOf(m) == gemini || strings.Contains(m.ID, "gemini") }

// isClaudeOrOpenAI reports whether a model is one that only its maker's own software serves, with no chat template.
func isClaudeOrOpenAI(id string) bool {
	id = strings.TrimPrefix(id, "openai/")
	return claudeVersion(id) > 0 || openAIReasoner(id) || strings.HasPrefix(id, "gpt-4")
}

// openAIReasoner matches o1, o3 and so on, and gpt-5 and later, also under Bedrock's names.
func openAIReasoner(id string) bool {
	id = strings.TrimPrefix(id, "openai.")
	if rest, ok := strings.CutPrefix(id, "gpt-"); ok {
		return rest >= "5" && rest < ":"
	}
	return id >= "o1" && id < "o:"
}

// tune sets the fields whose names or values differ from one vendor to the next.
func (v vendor) tune(body *chatRequest, req *Request) {
	m := req.Model
	body.MaxTokens, body.Temperature = req.MaxTokens, m.Temperature
	body.StreamOptions.IncludeUsage = v != mistral // it refuses the field, and sends usage unasked
	level := req.Thinking
	if !m.Reasoning {
		level = ""
	}
	switch v {
	case openAIProper:
		body.MaxTokens, body.MaxCompletionTokens = 0, req.MaxTokens
		if m.Reasoning || openAIReasoner(m.ID) {
			body.ReasoningEffort = chatEffort(m.ID, level, len(req.Preamble.tools) > 0)
		}
		if m.Reasoning && body.ReasoningEffort != effortNone {
			body.Temperature = nil
		}
	case openRouter:
		body.Reasoning.Effort = effortOf(level, effortXHigh)
		if strings.HasPrefix(m.ID, "anthropic/") {
			body.CacheControl = cacheFor(m.Cache)
		}
	case deepSeek:
		body.ReasoningEffort = fullEffort(level, effortHigh)
		fallthrough
	case moonshot:
		if level == config.ThinkingOff {
			body.Thinking.Type = thinkingDisabled
		} else if level != "" {
			body.Thinking.Type = thinkingEnabled
		}
	case gemini, groq, compatible:
		body.ReasoningEffort = effortOf(level, effortHigh)
	case mistral:
	}
}
