package config

import (
	"time"

	"github.com/brood-agents/brood/internal/glob"
)

// PruningMode says whether old results are cleared. All but PruningOff mean the same.
type PruningMode string

// PruningOff is the default where an agent has no contextPruning.
const PruningOff PruningMode = "off"

// Pruning governs the clearing of old tool results from a model's context.
type Pruning struct {
	Mode PruningMode `key:"mode" enum:"off,on,cache-ttl,adaptive,aggressive"`
	// TTL is the pause after which nothing is cached, so that clearing is free.
	TTL             time.Duration
	KeepLastReplies int `key:"keepLastAssistants" range:"1,1000"`
	BatchBytes      int `key:"minPrunableToolChars"`
	Tools           struct {
		Allow []string `key:"allow"`
		Deny  []string `key:"deny"`
	} `key:"tools"`
}

// IsOn reports whether anything is cleared.
func (p Pruning) IsOn() bool { return p.Mode != "" && p.Mode != PruningOff }

// Covers reports whether a tool's results may be cleared.
func (p Pruning) Covers(tool string) bool {
	isAllowed := len(p.Tools.Allow) == 0 || glob.MatchAny(p.Tools.Allow, tool)
	return isAllowed && !glob.MatchAny(p.Tools.Deny, tool)
}

func (l *loader) readCaching(agent *Agent) {
	var file struct {
		KeepAlive bool `key:"cacheKeepAlive"`
		Pruning   struct {
			Pruning
			Pause interval `key:"ttl"`
		} `key:"contextPruning"`
	}
	file.KeepAlive = true
	file.Pruning.Pause = interval(5 * time.Minute)
	file.Pruning.Pruning = Pruning{KeepLastReplies: 3, BatchBytes: 100_000}
	if l.defaults.Peek("contextPruning").IsSet() || l.entries[agent].Peek("contextPruning").IsSet() {
		file.Pruning.Mode = "on"
	}
	l.decodeAgent(agent, &file)
	agent.KeepAlive = file.KeepAlive
	agent.Pruning = file.Pruning.Pruning
	agent.Pruning.TTL = time.Duration(file.Pruning.Pause)
}
