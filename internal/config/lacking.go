package config

import (
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/suggest"
)

// Of the keys that brood does not use, some ask for a part of OpenClaw's that somebody will miss, and some
// change nothing that an agent does. This file tells those two kinds from the rest.

// lackingParts says what is lost with each of these keys, unless it is switched off.
var lackingParts = map[string]string{
	"browser":        "brood has no browser tool; Playwright's MCP server gives agents one (see docs/mcp.md)",
	"hooks.gmail":    "brood does not watch Gmail",
	"hooks.mappings": "brood has no mappings; callers post to /hooks/agent or /hooks/wake",
}

// builtInPlugins are those whose work brood does itself, beside its providers.
var builtInPlugins = []string{
	"acpx", "lobster", "memory-core", "brave", "duckduckgo", "searxng", "discord", "feishu", "slack", "telegram",
}

// harmlessKeys are the ends of dotted paths. One that starts with a dot may stand at any depth.
var harmlessKeys = []string{
	"diagnostics", "discovery", "logging", "ui", "update", "wizard",
	"auth.cooldowns", "commands.native", "commands.nativeskills",
	"gateway.controlui", "gateway.mode", "gateway.reload",
	"skills.allowbundled", "skills.install", "skills.load.watch",
	".ackreaction", ".ackreactionscope", ".avatar", ".streaming", ".streammode", ".typingmode",
	".compaction.mode", ".subagents.announcetimeoutms", ".subagents.delegationmode",
	".sandbox.backend", ".sandbox.prune", ".sandbox.scope",
}

func isHarmless(key string) bool {
	key = strings.ToLower(key)
	top, _, _ := strings.Cut(key, ".")
	isListed := slices.ContainsFunc(harmlessKeys, func(listed string) bool {
		return key == listed || strings.HasPrefix(listed, ".") && strings.HasSuffix(key, listed)
	})
	// notePlugins has named the plugins that matter.
	return isListed || top == "plugins" || isRemark(key[strings.LastIndex(key, ".")+1:])
}

// weighUnusedKeys comes after every section, when it is known which keys none has read.
func (l *loader) weighUnusedKeys() {
	l.notePlugins()
	for _, key := range l.UnusedKeys() {
		if l.HasFailedEnough() {
			return
		}
		lost := lackingParts[strings.ToLower(key.Key)]
		if isChannel(key) {
			lost = "brood has no such channel" + suggest.DidYouMean(key.Name, key.Known)
		}
		isOff := !key.IsSet() || isFalse(key.Peek("enabled"))
		switch {
		case isHarmless(key.Key), lost != "" && isOff:
			l.Ignore(key.Value)
		case lost != "":
			l.MarkAllUsed(key.Value)
			l.WarnBroken(key.Value, "%s", lost)
		}
	}
}

// isChannel knows an entry under "channels" from a setting for all of them.
func isChannel(key document.UnusedKey) bool {
	return strings.EqualFold(key.Key, "channels."+key.Name) && !strings.EqualFold(key.Name, "modelByChannel")
}

func (l *loader) notePlugins() {
	plugins := l.Root.Peek("plugins")
	if isFalse(plugins.Peek("enabled")) {
		return
	}
	for name, entry := range plugins.Peek("entries").Members() {
		// A channel or a part with its own section is judged there.
		hasSection := l.Root.Peek("channels", name).IsSet() || lackingParts[name] != "" && l.Root.Peek(name).IsSet()
		isBuiltIn := slices.Contains(builtInPlugins, name) || models.IsBuiltIn(name)
		if !isFalse(entry.Peek("enabled")) && !hasSection && !isBuiltIn {
			l.MarkAllUsed(entry)
			l.WarnBroken(entry, "brood runs no plugins")
		}
	}
	if paths := plugins.Peek("load", "paths"); len(paths.Items()) > 0 {
		l.MarkAllUsed(plugins.Peek("load"))
		l.WarnBroken(paths, "brood runs no plugins")
	}
}
