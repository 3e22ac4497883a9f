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

// vendorOf goes by the provider's name or address. Behind a proxy, OpenAI's
// reasoning models are known by their ids, since they refuse max_tokens.
func vendorOf(m *config.Model) vendor {
	is := func(name, host string) bool { return m.Provider == name || strings.Contains(m.BaseURL, host) }
	switch {
	case is("openrouter", "openrouter.ai"):
		return openRouter
	case is("google", "generativelanguage.googleapis.com"):
		return gemini
	case is("deepseek", "api.deepseek.com"):
		return deepSeek
	case is("moonshot", "api.moonshot."):
		return moonshot
	case is("mistral", "api.mistral.ai"):
		return mistral
	case is("groq", "api.groq.com"):
		return groq
	case is("azure", ".openai.azure.com"), strings.Contains(m.BaseURL, "api.openai.com"), openAIReasoner(m.ID):
		return openAIProper
	}
	return compatible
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
