package models

import (
	"cmp"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/refusal"
)

// openClawProviders are the further ids that OpenClaw 2026.9.6 knows, with its addresses, protocols and variables.
// People also give these names to servers of their own, so the protocol holds only at the provider's own host.
var openClawProviders = map[string]builtin{
	"arcee":             chatAt("https://api.arcee.ai/api/v1", "ARCEEAI_API_KEY"),
	"byteplus":          chatAt("https://ark.ap-southeast.bytepluses.com/api/v3", "BYTEPLUS_API_KEY"),
	"byteplus-plan":     chatAt("https://ark.ap-southeast.bytepluses.com/api/coding/v3", "BYTEPLUS_API_KEY"),
	"cohere":            chatAt("https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY"),
	"copilot-proxy":     chatAt("http://localhost:3000/v1"),
	"deepinfra":         chatAt("https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"),
	"featherless":       chatAt("https://api.featherless.ai/v1", "FEATHERLESS_API_KEY"),
	"gmi":               chatAt("https://api.gmi-serving.com/v1", "GMI_API_KEY"),
	"kilocode":          chatAt("https://api.kilo.ai/api/gateway", "KILOCODE_API_KEY"),
	"litellm":           chatAt("http://localhost:4000", "LITELLM_API_KEY"),
	"longcat":           chatAt("https://api.longcat.chat/openai", "LONGCAT_API_KEY"),
	"novita":            chatAt("https://api.novita.ai/openai/v1", "NOVITA_API_KEY"),
	"nvidia":            chatAt("https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
	"qianfan":           chatAt("https://qianfan.baidubce.com/v2", "QIANFAN_API_KEY"),
	"stepfun":           chatAt("https://api.stepfun.ai/v1", "STEPFUN_API_KEY"),
	"stepfun-plan":      chatAt("https://api.stepfun.ai/step_plan/v1", "STEPFUN_API_KEY"),
	"tencent-tokenhub":  chatAt("https://tokenhub.tencentmaas.com/v1", "TOKENHUB_API_KEY"),
	"tencent-tokenplan": chatAt("https://api.lkeap.cloud.tencent.com/plan/v3", "TOKENPLAN_API_KEY"),
	"volcengine":        chatAt("https://ark.cn-beijing.volces.com/api/v3", "VOLCANO_ENGINE_API_KEY"),
	"volcengine-plan":   chatAt("https://ark.cn-beijing.volces.com/api/coding/v3", "VOLCANO_ENGINE_API_KEY"),
	"xiaomi":            chatAt("https://api.xiaomimimo.com/v1", "XIAOMI_API_KEY"),
	"xiaomi-token-plan": chatAt("https://token-plan-sgp.xiaomimimo.com/v1", "XIAOMI_TOKEN_PLAN_API_KEY"),
	"qwen": chatAt(
		"https://coding-intl.dashscope.aliyuncs.com/v1", "QWEN_API_KEY", "MODELSTUDIO_API_KEY", "DASHSCOPE_API_KEY",
	),
	"qwen-token-plan": chatAt(
		"https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1", "QWEN_TOKEN_PLAN_API_KEY",
	),
	"meta":         {api: "openai-responses", baseURL: "https://api.meta.ai/v1", variables: []string{"MODEL_API_KEY"}},
	"ollama-cloud": {api: "ollama", baseURL: "https://ollama.com", variables: []string{"OLLAMA_API_KEY"}},
	"vercel-ai-gateway": {
		api:       "anthropic-messages",
		baseURL:   "https://ai-gateway.vercel.sh",
		variables: []string{"AI_GATEWAY_API_KEY"},
		catalogID: "vercel",
	},

	// These have no address that is the same for everyone.
	"amazon-bedrock":         {variables: []string{"AWS_BEARER_TOKEN_BEDROCK"}},
	"amazon-bedrock-mantle":  {variables: []string{"AWS_BEARER_TOKEN_BEDROCK"}},
	"azure-openai-responses": {variables: []string{"AZURE_OPENAI_API_KEY"}},
	"cloudflare-ai-gateway":  {variables: []string{"CLOUDFLARE_AI_GATEWAY_API_KEY"}},
	"microsoft-foundry":      {variables: []string{"AZURE_OPENAI_API_KEY"}},
}

// chatAt is a provider that speaks OpenAI's chat completions.
func chatAt(baseURL string, variables ...string) builtin {
	return builtin{baseURL: baseURL, variables: variables}
}

// openClawAliases are other ids for the providers in the tables. A model keeps the id that it was named by,
// since a config may have an entry under each.
var openClawAliases = map[string]string{
	"dashscope":       "qwen",
	"fireworks-ai":    "fireworks",
	"gmi-cloud":       "gmi",
	"gmicloud":        "gmi",
	"kimi":            "kimi-coding",
	"meituan-longcat": "longcat",
	"minimax-cn":      "minimax-china",
	"modelstudio":     "qwen",
	"moonshot-ai":     "moonshot",
	"novita-ai":       "novita",
	"novitaai":        "novita",
	"opencode":        "opencode-zen",
	"qwencloud":       "qwen",
	"x-ai":            "xai",
}

// openClawProvider returns what OpenClaw means by an id, as far as that holds for a config's baseUrl, if it has one.
func openClawProvider(name string, baseURL document.URL) (builtin, bool) {
	known, ok := openClawProviders[name]
	if other, isAlias := openClawAliases[name]; isAlias {
		known, ok = builtinProvider(other, "")
		known.catalogID = cmp.Or(known.catalogID, other)
	}
	if ok && baseURL != "" && baseURL.Host() != document.URL(known.baseURL).Host() {
		return builtin{variables: known.variables, keyIsOptional: true}, true
	}
	return known, ok
}

// signInProviders take no API key, but a sign-in by OAuth. Each has the provider to use in its place.
var signInProviders = map[string]string{
	"anthropic-vertex":   "anthropic",
	"claude-cli":         "anthropic",
	"codex":              "openai",
	"github-copilot":     "openai",
	"google-antigravity": "google",
	"google-gemini-cli":  "google",
	"google-vertex":      "google",
	"minimax-portal":     "minimax",
	"minimax-portal-cn":  "minimax-cn",
	"openai-codex":       "openai",
	"qwen-portal":        "qwen",
}

// refuseSignIn fails for one of those, unless the config has made it a proxy, or has given it a credential.
func (g *Registry) refuseSignIn(name string) error {
	other, signsIn := signInProviders[name]
	if !signsIn {
		return nil
	}
	if p := g.providers[name]; p != nil && p.BaseURL != "" {
		// OpenClaw writes a stand-in such as "qwen-oauth" where the key would be.
		hasKey := p.APIKey.At.IsSet() && !strings.HasSuffix(string(p.APIKey.V), "-oauth")
		if hasKey || len(p.Headers) > 0 || p.BaseURL.IsLoopback() {
			return nil
		}
	}
	instead, _ := builtinProvider(other, "")
	const format = "the provider %q needs a sign-in by OAuth, which brood cannot do; name a model of %s, and set %s"
	return refusal.New(refusal.Invalid, format, name, other, instead.variables[0])
}
