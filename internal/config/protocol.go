package config

import "strings"

// API is a wire protocol for calling models.
type API string

// The protocols that brood speaks. Others in a file are mapped to one of these.
const (
	OpenAICompletions API = "openai-completions"
	AnthropicMessages API = "anthropic-messages"
)

// wire maps an api to the protocol and address that brood uses for it, if any.
func wire(api, base string) (API, string) {
	switch api {
	case "", "openai-completions", "openai-responses":
		return OpenAICompletions, base
	case "anthropic-messages":
		return AnthropicMessages, strings.TrimSuffix(base, "/v1")
	case "ollama":
		return OpenAICompletions, strings.TrimSuffix(strings.TrimSuffix(base, "/api"), "/v1") + "/v1"
	case "google-generative-ai":
		base = strings.TrimSuffix(base, "/openai")
		return OpenAICompletions, strings.TrimSuffix(strings.TrimSuffix(base, "/v1"), "/v1beta") + "/v1beta/openai"
	}
	return "", ""
}
