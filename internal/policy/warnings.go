package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/suggest"
)

// Names that OpenClaw has and brood lacks. A config may hold them, though they look like slips.
var (
	openClawGroups = []string{"group:ui", "group:nodes", "group:media"}
	openClawTools  = []string{"x_search", "sessions_search", "agents_wait"}
)

// Warnings points out entries that match nothing and look like slips. Other
// unknown names pass, since they may be OpenClaw's tools or a server's.
func Warnings(cfg *config.Config) []string {
	warnings := warningsOf("tools", rulesOf(cfg.Tools)...)
	for _, agent := range cfg.Agents {
		warnings = append(warnings, warningsOf("the tools of "+agent.ID, rulesOf(agent.Tools)...)...)
	}
	for _, chat := range cfg.Chats {
		warnings = append(warnings, warningsOf("channels", chat.Always...)...)
		if chat.Tools != nil {
			warnings = append(warnings, warningsOf("channels", *chat.Tools)...)
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func rulesOf(tools config.Tools) []config.ToolRule {
	rules := []config.ToolRule{tools.ToolRule, tools.Sandbox.Tools, tools.Subagents.Tools}
	for _, rule := range tools.ByProvider {
		rules = append(rules, rule.ToolRule)
	}
	return rules
}

func warningsOf(where string, rules ...config.ToolRule) []string {
	var warnings []string
	for _, rule := range rules {
		for _, written := range slices.Concat(rule.Allow, rule.AlsoAllow, rule.Deny) {
			if problem := problemWith(fold(written)); problem != "" {
				warnings = append(warnings, fmt.Sprintf("%s: %.64q %s", where, written, problem))
			}
		}
	}
	return warnings
}

// problemWith says what is wrong with an entry of a list, or returns "".
func problemWith(entry string) string {
	if _, builtin := declared[entry]; builtin || strings.Contains(entry, "*") || slices.Contains(openClawTools, entry) {
		return ""
	}
	var names []string
	groups := append([]string{string(groupOpenClaw)}, openClawGroups...)
	for _, tool := range Builtin() {
		names = append(names, string(tool))
		groups = append(groups, string(declared[string(tool)].group))
	}
	switch {
	case slices.Contains(groups, entry):
		return ""
	case strings.HasPrefix(entry, "group:"):
		return "is not a group of tools" + suggest.DidYouMean(entry, groups)
	case strings.ContainsAny(entry, ", "):
		return "is not a tool; give each name its own quotes"
	case suggest.DidYouMean(entry, names) != "":
		return "is not a tool" + suggest.DidYouMean(entry, names)
	default:
		return ""
	}
}
