package model

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/config"
)

// effort is a level of thinking in the providers' words. Empty leaves it to the provider.
type effort string

const (
	effortNone   effort = "none"
	effortLow    effort = "low"
	effortMedium effort = "medium"
	effortHigh   effort = "high"
	effortXHigh  effort = "xhigh"
	effortMax    effort = "max"
)

type thinkingType string

const (
	thinkingEnabled  thinkingType = "enabled"
	thinkingDisabled thinkingType = "disabled"
	thinkingAdaptive thinkingType = "adaptive"
)

type thinking struct {
	Type         thinkingType `json:"type"`
	BudgetTokens int          `json:"budget_tokens,omitempty"`
	Binding      struct {
		OnMismatch string `json:"prefix_mismatch_behavior"`
	} `json:"block_binding,omitzero"`
}

// minBudget is the smallest thinking budget that Anthropic takes.
const minBudget = 1024

// effortOf maps a level to the three efforts that every reasoning model knows, and those above to top.
func effortOf(level config.Thinking, top effort) effort {
	switch level {
	case config.ThinkingMinimal, config.ThinkingLow:
		return effortLow
	case config.ThinkingMedium:
		return effortMedium
	case config.ThinkingHigh:
		return effortHigh
	case config.ThinkingXHigh, config.ThinkingMax, config.ThinkingUltra:
		return top
	}
	return ""
}

type reasoningEffort struct {
	Effort effort `json:"effort"`
}

// The generations of GPT at which the rules for reasoning changed.
const (
	gptOptional    = 501 // takes the effort "none", which may be its default
	gptXHigh       = 502 // takes that effort
	gptNoChatTools = 504 // on chat completions, refuses tools at any effort but "none"
	gptMax         = 506 // takes that effort, on Responses only
	gptAlways      = 600 // may refuse "none"
)

// gptGeneration is 0 for a model that is not one of the GPTs that reason.
func gptGeneration(id string) int {
	if !openAIReasoner(id) || strings.Contains(id, "-chat") {
		return 0
	}
	return version(id)
}

// responsesEffort keeps to what each generation takes. With no level, a model that might not reason is told to.
func responsesEffort(id string, level config.Thinking) effort {
	generation := gptGeneration(id)
	asked := effortOf(level, effortHigh)
	if generation >= gptMax {
		asked = fullEffort(level, effortXHigh)
	} else if generation >= gptXHigh {
		asked = effortOf(level, effortXHigh)
	}
	switch {
	case generation > 0 && strings.Contains(id, "-pro"):
		if asked == effortLow || asked == effortMedium {
			return "" // below the least that some of them take
		}
	case generation < gptOptional:
	case level == config.ThinkingOff && (generation >= gptAlways || strings.Contains(id, "-codex")):
		return effortLow
	case level == config.ThinkingOff:
		return effortNone
	case asked == "":
		return effortMedium
	}
	return asked
}

// chatEffort is responsesEffort within what OpenAI takes on chat completions.
func chatEffort(id string, level config.Thinking, tools bool) effort {
	generation := gptGeneration(id)
	if tools && generation >= gptNoChatTools && generation < gptAlways {
		return effortNone
	}
	asked := responsesEffort(id, level)
	if asked == effortMax {
		return effortXHigh
	}
	return asked
}

// CapFor returns the model with a cap on output that leaves room for thinking at this level. The cap
// is raised only within the model's OutputLimit and a quarter of its window, and is never lowered.
func CapFor(m *config.Model, level config.Thinking) *config.Model {
	wanted := 0
	switch fullEffort(level, effortXHigh) {
	case effortHigh:
		wanted = 32_768
	case effortXHigh:
		wanted = 64_000
	case effortMax:
		wanted = 128_000
	}
	wanted = min(wanted, m.OutputLimit, m.ContextWindow/4)
	if !m.Reasoning || wanted <= m.MaxTokens {
		return m
	}
	raised := *m
	raised.MaxTokens = wanted
	return &raised
}

// fullEffort is effortOf for a model that also takes "max". xhigh is what to send for that level.
func fullEffort(level config.Thinking, xhigh effort) effort {
	if level == config.ThinkingXHigh {
		return xhigh
	}
	return effortOf(level, effortMax)
}

// version reads 405 from "claude-sonnet-4-5-20250929", 307 from "claude-3-7-sonnet"
// and 502 from "gpt-5.2". It is 0 for a name with no number.
func version(id string) int {
	major := 0
	for word := range strings.FieldsFuncSeq(id, func(r rune) bool { return strings.ContainsRune("-.@:", r) }) {
		n, err := strconv.Atoi(word)
		switch number := err == nil && len(word) <= 2; {
		case major == 0 && number:
			major = n
		case number:
			return major*100 + n
		case major != 0:
			return major * 100
		}
	}
	return major * 100
}

// The versions of Claude at which the rules for thinking changed.
const (
	claudeAdaptive = 406 // chooses for itself how long to think
	claudeXHigh    = 407 // takes that effort, and refuses a budget or a temperature
	claudeAlways   = 500 // thinks unasked, and may refuse to be told not to
	claudeBound    = 501 // refuses its own thinking if anything before it has changed
)

// bindingBeta lets a request ask that stale thinking be dropped, not refused.
const bindingBeta = "thinking-binding-controls-2026-08-01"

// claudeVersion is 0 for another maker's model behind Anthropic's API.
func claudeVersion(id string) int {
	_, name, ok := strings.Cut(strings.ToLower(id), "claude")
	if !ok {
		return 0
	}
	return cmp.Or(version(name), claudeXHigh)
}

// think sets a request's thinking. A budget leaves half of max_tokens for the answer.
func (body *messagesRequest) think(req *Request) {
	level, claude := req.Thinking, claudeVersion(req.Model.ID)
	on := Thinks(req.Model, level)
	switch {
	case claude >= claudeAlways && level == config.ThinkingOff:
		body.Thinking.Type, body.OutputConfig.Effort = thinkingAdaptive, effortLow
	case claude >= claudeAlways, on && claude >= claudeXHigh:
		body.Thinking.Type, body.OutputConfig.Effort = thinkingAdaptive, fullEffort(level, effortXHigh)
	case on && claude >= claudeAdaptive:
		body.Thinking.Type, body.OutputConfig.Effort = thinkingAdaptive, fullEffort(level, effortHigh)
	case on && body.MaxTokens/2 >= minBudget && !body.midTurnWithoutThinking():
		body.Thinking = thinking{Type: thinkingEnabled, BudgetTokens: min(budgetOf(level), body.MaxTokens/2)}
	case claude < claudeXHigh:
		body.Temperature = req.Model.Temperature
	}
	if claude >= claudeBound { // or an edited prompt or tool list would break every session
		body.Thinking.Binding.OnMismatch = "drop_block"
	}
}

func budgetOf(level config.Thinking) int {
	switch level {
	case config.ThinkingMinimal:
		return minBudget
	case config.ThinkingLow:
		return 2048
	case config.ThinkingMedium, config.ThinkingAdaptive:
		return 8192
	case config.ThinkingHigh:
		return 16384
	}
	return 32768
}

// midTurnWithoutThinking reports whether the request goes on with a run of tool
// calls that does not open with signed thinking, as after a change of model or a
// compaction. A budget is refused there.
func (body *messagesRequest) midTurnWithoutThinking() bool {
	var opener blockType
	for i := len(body.Messages) - 1; i > 0 && body.Messages[i].Content[0].Type == typeToolResult; i -= 2 {
		opener = body.Messages[i-1].Content[0].Type
	}
	return opener == typeText || opener == typeToolUse
}
