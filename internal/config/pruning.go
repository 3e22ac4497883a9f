package config

import (
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/glob"
)

// PruningMode says whether old results are cleared. All but PruningOff mean the same.
type PruningMode string

// PruningOff is the default where an agent has no contextPruning.
const (
	PruningOff PruningMode = "off"
	PruningOn  PruningMode = "on"
)

// Pruning governs the clearing of old tool results from a model's context.
type Pruning struct {
	Mode PruningMode `key:"mode" enum:"off,on,cache-ttl,adaptive,aggressive"`
	// TTL is the pause after which nothing is cached, so that clearing is free.
	TTL             time.Duration
	KeepLastReplies int `key:"keepLastAssistants"`
	BatchBytes      int `key:"minPrunableToolChars"`
	// Tools has globs in lower case.
	Tools struct{ Allow, Deny []string }
}

// IsOn reports whether anything is cleared.
func (p Pruning) IsOn() bool { return p.Mode != "" && p.Mode != PruningOff }

// Covers reports whether a tool's results may be cleared.
func (p Pruning) Covers(tool string) bool {
	name := fold(tool)
	isAllowed := len(p.Tools.Allow) == 0 || glob.MatchAny(p.Tools.Allow, name)
	return isAllowed && !glob.MatchAny(p.Tools.Deny, name)
}

type pruningFile struct {
	Pruning
	Pause interval `key:"ttl"`
	Lists struct {
		Allow []document.Located[string] `key:"allow" as:"tool"`
		Deny  []document.Located[string] `key:"deny" as:"tool"`
	} `key:"tools"`
	HardClear struct {
		Enabled document.Located[bool] `key:"enabled"`
	} `key:"hardClear"`
}

func (l *loader) readCaching(agent *Agent) {
	var file struct {
		KeepAlive bool        `key:"cacheKeepAlive"`
		Pruning   pruningFile `key:"contextPruning"`
	}
	file.KeepAlive = true
	file.Pruning.Pause = interval(5 * time.Minute)
	file.Pruning.Pruning = Pruning{KeepLastReplies: 3, BatchBytes: 100_000}
	if l.defaults.Peek("contextPruning").IsSet() || l.entries[agent].Peek("contextPruning").IsSet() {
		file.Pruning.Mode = "on"
	}
	l.decodeAgent(agent, &file)
	agent.KeepAlive = file.KeepAlive
	agent.Pruning = l.pruningOf(file.Pruning)
}

func (l *loader) pruningOf(file pruningFile) Pruning {
	pruning := file.Pruning
	pruning.TTL = time.Duration(file.Pause)
	pruning.KeepLastReplies = max(pruning.KeepLastReplies, 1) // or the model would never see a result
	pruning.BatchBytes = max(pruning.BatchBytes, 1)
	pruning.Tools.Allow = l.prunedTools(file.Lists.Allow)
	pruning.Tools.Deny = l.prunedTools(file.Lists.Deny)
	if clears := file.HardClear.Enabled; clears.At.IsSet() && !clears.V && pruning.IsOn() {
		l.Warn(clears.At, "brood only clears results whole, so this turns contextPruning off")
		pruning.Mode = PruningOff
	}
	return pruning
}

func (l *loader) prunedTools(list []document.Located[string]) (patterns []string) {
	for _, entry := range list {
		pattern := fold(entry.V)
		if strings.HasPrefix(pattern, "group:") {
			l.Warn(entry.At, "a group matches nothing here; name its tools")
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}
