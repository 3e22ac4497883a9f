package models

import (
	"cmp"
	"os"

	"github.com/brood-agents/brood/internal/config/document"
)

// A builtin is a provider that works with no config.
type builtin struct {
	api         string
	baseURL     string
	urlVariable string   // if it is set in the process's environment, it replaces baseURL
	variables   []string // where its key usually is
	catalogID   string   // its id at models.dev, if that is not its name

	keyIsOptional bool

	defaultModel string // for an agent that names none
	smallModel   string // for heartbeats
}

// builtinProvider returns what is known of a provider. baseURL is the one that the config gives it, if any.
func builtinProvider(name string, baseURL document.URL) (builtin, bool) {
	known, ok := localServers[name]
	if !ok {
		known, ok = hostedProviders[name]
	}
	if !ok {
		return openClawProvider(name, baseURL)
	}
	known.baseURL = cmp.Or(os.Getenv(known.urlVariable), known.baseURL)
	return known, true
}

// IsBuiltIn reports whether brood knows a provider with no word in the config.
func IsBuiltIn(name string) bool {
	_, ok := builtinProvider(NormalizeProvider(name), "")
	return ok
}

// known is builtinProvider for the provider as the config has it.
func (g *Registry) known(name string) (builtin, bool) {
	if p := g.providers[name]; p != nil {
		return builtinProvider(name, p.BaseURL)
	}
	return builtinProvider(name, "")
}

// noteVariables marks as secrets the keys that brood takes from the environment with no word in the config.
func noteVariables(r *document.Reader) {
	for _, providers := range []map[string]builtin{localServers, hostedProviders, openClawProviders} {
		for _, known := range providers {
			for _, variable := range known.variables {
				r.AddSecret(r.Env()[variable])
			}
		}
	}
}

// NormalizeProvider gives a provider's name its one spelling.
func NormalizeProvider(name string) string {
	name = document.Fold(name)
	switch name {
	case "z.ai", "z-ai":
		return "zai"
	case "gemini":
		return "google"
	case "moonshotai":
		return "moonshot"
	}
	return name
}

// SmallModel returns the ref of a provider's cheap model, or "" if none is known.
func SmallModel(provider string) string {
	if id := hostedProviders[provider].smallModel; id != "" {
		return provider + "/" + id
	}
	return ""
}

// catalogID returns the id under which the catalogue would list a provider.
func (g *Registry) catalogID(name string) string {
	known, _ := g.known(name)
	return cmp.Or(known.catalogID, clouds[name], name)
}

// clouds have a price list, but no address that is the same for everyone.
var clouds = map[string]string{
	"bedrock":        "amazon-bedrock",
	"bedrock-europe": "amazon-bedrock",
	"vertexai":       "google-vertex",
}

var localServers = map[string]builtin{
	"ollama":   {api: "ollama", baseURL: "http://127.0.0.1:11434"},
	"vllm":     {baseURL: "http://127.0.0.1:8000/v1", variables: []string{"VLLM_API_KEY"}, keyIsOptional: true},
	"lmstudio": {baseURL: "http://127.0.0.1:1234/v1", variables: []string{"LM_API_TOKEN"}, keyIsOptional: true},
	"sglang":   {baseURL: "http://127.0.0.1:30000/v1", variables: []string{"SGLANG_API_KEY"}, keyIsOptional: true},
}

var hostedProviders = map[string]builtin{
	"aihubmix": {
		baseURL:    "https://aihubmix.com/v1",
		variables:  []string{"AIHUBMIX_API_KEY"},
		smallModel: "gpt-5-nano",
	},
	"alibaba-singapore": {
		baseURL:    "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
		variables:  []string{"ALIBABA_SINGAPORE_API_KEY"},
		catalogID:  "alibaba",
		smallModel: "qwen3.8-flash",
	},
	"alibaba-us": {
		baseURL:    "https://dashscope-us.aliyuncs.com/compatible-mode/v1",
		variables:  []string{"ALIBABA_US_API_KEY"},
		smallModel: "qwen3.8-flash",
	},
	"anthropic": {
		api:          "anthropic-messages",
		baseURL:      "https://api.anthropic.com",
		urlVariable:  "ANTHROPIC_BASE_URL",
		variables:    []string{"ANTHROPIC_API_KEY"},
		defaultModel: "claude-sonnet-5-6",
		smallModel:   "claude-haiku-5-5",
	},
	"atlascloud": {
		baseURL:    "https://api.atlascloud.ai/v1",
		variables:  []string{"ATLASCLOUD_API_KEY"},
		smallModel: "deepseek-ai/deepseek-v4-flash",
	},
	"avian": {
		baseURL:    "https://api.avian.io/v1",
		variables:  []string{"AVIAN_API_KEY"},
		smallModel: "deepseek/deepseek-v3.2",
	},
	"baseten": {
		baseURL:    "https://inference.baseten.co/v1",
		variables:  []string{"BASETEN_API_KEY"},
		smallModel: "deepseek-ai/DeepSeek-V4.1-Flash",
	},
	"cerebras": {
		baseURL:    "https://api.cerebras.ai/v1",
		variables:  []string{"CEREBRAS_API_KEY"},
		smallModel: "qwen-3.8-27b",
	},
	"chutes": {
		baseURL:    "https://llm.chutes.ai/v1",
		variables:  []string{"CHUTES_API_KEY"},
		smallModel: "google/gemma-4-31B-turbo-TEE",
	},
	"cortecs": {
		baseURL:    "https://api.cortecs.ai/v1",
		variables:  []string{"CORTECS_API_KEY"},
		smallModel: "glm-4.7-flash",
	},
	"deepseek": {
		baseURL:    "https://api.deepseek.com/v1",
		variables:  []string{"DEEPSEEK_API_KEY"},
		smallModel: "deepseek-flash",
	},
	"fireworks": {
		baseURL:    "https://api.fireworks.ai/inference/v1",
		variables:  []string{"FIREWORKS_API_KEY"},
		catalogID:  "fireworks-ai",
		smallModel: "accounts/fireworks/models/deepseek-v4p1-flash",
	},
	"google": {
		api:        "google-generative-ai",
		baseURL:    "https://generativelanguage.googleapis.com",
		variables:  []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		smallModel: "gemini-3.5-flash-lite",
	},
	"groq": {
		baseURL:    "https://api.groq.com/openai/v1",
		variables:  []string{"GROQ_API_KEY"},
		smallModel: "qwen/qwen3-32b",
	},
	"huggingface": {
		baseURL:    "https://router.huggingface.co/v1",
		variables:  []string{"HF_TOKEN", "HUGGINGFACE_HUB_TOKEN"},
		smallModel: "Qwen/Qwen3.8-27B:cerebras",
	},
	"ionet": {
		baseURL:    "https://api.intelligence.io.solutions/api/v1",
		variables:  []string{"IONET_API_KEY"},
		catalogID:  "io-net",
		smallModel: "zai-org/GLM-4.7-Flash",
	},
	"kimi-coding": {
		api:        "anthropic-messages",
		baseURL:    "https://api.kimi.com/coding",
		variables:  []string{"KIMI_CODING_API_KEY", "KIMI_API_KEY", "KIMICODE_API_KEY"},
		catalogID:  "kimi-for-coding",
		smallModel: "kimi-for-coding",
	},
	"minimax": {
		api:        "anthropic-messages",
		baseURL:    "https://api.minimax.io/anthropic",
		variables:  []string{"MINIMAX_API_KEY", "MINIMAX_CODE_PLAN_KEY", "MINIMAX_CODING_API_KEY"},
		smallModel: "MiniMax-M2.7",
	},
	"minimax-china": {
		api:        "anthropic-messages",
		baseURL:    "https://api.minimaxi.com/anthropic",
		variables:  []string{"MINIMAX_API_KEY", "MINIMAX_CODE_PLAN_KEY", "MINIMAX_CODING_API_KEY"},
		catalogID:  "minimax-cn",
		smallModel: "MiniMax-M2.7",
	},
	"mistral": {
		baseURL:   "https://api.mistral.ai/v1",
		variables: []string{"MISTRAL_API_KEY"},
	},
	"moonshot": {
		baseURL:    "https://api.moonshot.ai/v1",
		variables:  []string{"MOONSHOT_API_KEY", "KIMI_API_KEY"},
		catalogID:  "moonshotai",
		smallModel: "kimi-k2.7-code",
	},
	"nebius": {
		baseURL:    "https://api.tokenfactory.nebius.com/v1",
		variables:  []string{"NEBIUS_API_KEY"},
		smallModel: "nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B",
	},
	"neuralwatt": {
		baseURL:    "https://api.neuralwatt.com/v1",
		variables:  []string{"NEURALWATT_API_KEY"},
		smallModel: "glm-5.3-flash",
	},
	"openai": {
		baseURL:      "https://api.openai.com/v1",
		urlVariable:  "OPENAI_BASE_URL",
		variables:    []string{"OPENAI_API_KEY"},
		defaultModel: "gpt-6.2-sol",
		smallModel:   "gpt-6-luna",
	},
	"opencode-go": {
		baseURL:    "https://opencode.ai/zen/go/v1",
		variables:  []string{"OPENCODE_API_KEY", "OPENCODE_ZEN_API_KEY"},
		smallModel: "minimax-m2.7",
	},
	"opencode-zen": {
		baseURL:    "https://opencode.ai/zen/v1",
		variables:  []string{"OPENCODE_API_KEY", "OPENCODE_ZEN_API_KEY"},
		catalogID:  "opencode",
		smallModel: "mimo-v2.6-flash-free",
	},
	"openrouter": {
		baseURL:    "https://openrouter.ai/api/v1",
		variables:  []string{"OPENROUTER_API_KEY"},
		smallModel: "anthropic/claude-haiku-5.5",
	},
	"pioneer": {
		baseURL:    "https://api.pioneer.ai/v1",
		variables:  []string{"PIONEER_API_KEY"},
		smallModel: "deepseek-ai/DeepSeek-V4-Flash",
	},
	"qiniucloud": {
		baseURL:    "https://api.qnaigc.com/v1",
		variables:  []string{"QINIUCLOUD_API_KEY"},
		catalogID:  "qiniu-ai",
		smallModel: "glm-4.5",
	},
	"scaleway": {
		baseURL:    "https://api.scaleway.ai/v1",
		variables:  []string{"SCW_SECRET_KEY"},
		smallModel: "gemma-4-26b-a4b-it",
	},
	"synthetic": {
		baseURL:    "https://api.synthetic.new/openai/v1",
		variables:  []string{"SYNTHETIC_API_KEY"},
		smallModel: "syn:small:text",
	},
	"together": {
		baseURL:   "https://api.together.xyz/v1",
		variables: []string{"TOGETHER_API_KEY"},
		catalogID: "togetherai",
	},
	"venice": {
		baseURL:    "https://api.venice.ai/api/v1",
		variables:  []string{"VENICE_API_KEY"},
		smallModel: "deepseek-v4-flash-0731",
	},
	"vercel": {
		baseURL:    "https://ai-gateway.vercel.sh/v1",
		variables:  []string{"VERCEL_API_KEY"},
		smallModel: "anthropic/claude-haiku-5.5",
	},
	"xai": {
		baseURL:    "https://api.x.ai/v1",
		variables:  []string{"XAI_API_KEY"},
		smallModel: "grok-4.5",
	},
	"zai": {
		baseURL:    "https://api.z.ai/api/paas/v4",
		variables:  []string{"ZAI_API_KEY", "Z_AI_API_KEY"},
		smallModel: "glm-5.3-flash",
	},
	"zhipu": {
		baseURL:    "https://open.bigmodel.cn/api/paas/v4",
		variables:  []string{"ZHIPU_API_KEY"},
		catalogID:  "zhipuai",
		smallModel: "glm-4.7-flash",
	},
	"zhipu-coding": {
		baseURL:    "https://open.bigmodel.cn/api/coding/paas/v4",
		variables:  []string{"ZHIPU_API_KEY"},
		catalogID:  "zhipuai-coding-plan",
		smallModel: "glm-5-turbo",
	},
}
