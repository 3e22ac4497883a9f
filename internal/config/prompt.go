package config

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"
	_ "time/tzdata" // zones must resolve in an image that has none

	"github.com/brood-agents/brood/internal/config/document"
)

// Prompt shapes an agent's system prompt.
type Prompt struct {
	// Mode is that of a root run. A child's is PromptMinimal, unless this is PromptNone.
	Mode                   PromptMode       `key:"promptMode" enum:"full,minimal,none"`
	ContextInjection       ContextInjection `key:"contextInjection" enum:"always,continuation-skip,never"`
	BootstrapMaxChars      int              `key:"bootstrapMaxChars" range:"1,1e9"`
	BootstrapTotalMaxChars int              `key:"bootstrapTotalMaxChars" range:"1,1e9"`
}

// PromptMode is how much the system prompt says.
type PromptMode string

// ContextInjection is when the workspace's files go into the prompt.
type ContextInjection string

// The values of Prompt.Mode and Prompt.ContextInjection.
const (
	PromptFull    PromptMode = "full"
	PromptMinimal PromptMode = "minimal"
	PromptNone    PromptMode = "none"

	InjectAlways           ContextInjection = "always"
	InjectContinuationSkip ContextInjection = "continuation-skip"
	InjectNever            ContextInjection = "never"
)

// Memory configures the memory tools.
type Memory struct {
	Enabled bool `key:"enabled"`
	// ExtraPaths are absolute. In the file, relative ones start at the agent's workspace.
	ExtraPaths []string
}

// Compaction governs how a long conversation is summarised.
type Compaction struct {
	Enabled          bool        `key:"enabled"`
	KeepRecentTokens int         `key:"keepRecentTokens"`
	ReserveTokens    int         `key:"reserveTokens"` // to be cut to a quarter of the model's window
	Model            string      // provider/model; empty is the run's own
	Flush            MemoryFlush `key:"memoryFlush"`
}

// MemoryFlush gives a model a turn to save notes before a summary.
type MemoryFlush struct {
	Enabled *bool `key:"enabled"` // nil is on for a message from a chat
	// SoftThresholdTokens is how much earlier than the summary that is.
	SoftThresholdTokens int `key:"softThresholdTokens" range:"0,1e7"`
}

// A zone is an IANA time zone.
type zone struct{ *time.Location }

// Decode implements document.Decoder.
func (z *zone) Decode(r *document.Reader, v document.Value) {
	var name string
	r.Decode(v, &name)
	location, err := time.LoadLocation(cmp.Or(strings.TrimSpace(name), "Local"))
	if err != nil {
		r.Fail(v, `%.64q is not a time zone such as "Europe/Paris"`, name)
		return
	}
	z.Location = location
}

func (l *loader) readPrompts() {
	l.readSkills()
	for _, agent := range l.cfg.Agents {
		var file struct {
			Prompt
			Zone       zone     `key:"userTimezone"`
			Skills     []string `key:"skills" as:"id"`
			Compaction struct {
				Compaction
				Mode  document.Value           `key:"mode"` // or it would pass for a misspelt "model"
				Floor int                      `key:"reserveTokensFloor"`
				Ref   document.Located[string] `key:"model" as:"id"`
			} `key:"compaction"`
		}
		file.Prompt = Prompt{
			Mode: PromptFull, ContextInjection: InjectAlways, BootstrapMaxChars: 20_000, BootstrapTotalMaxChars: 60_000,
		}
		file.Zone = zone{time.Local}
		compaction := &file.Compaction
		compaction.Compaction = Compaction{Enabled: true, KeepRecentTokens: 20_000, ReserveTokens: 20_000}
		compaction.Flush.SoftThresholdTokens = 4000
		l.decodeAgent(agent, &file)
		if compaction.Mode.IsSet() {
			l.Ignore(compaction.Mode)
		}
		compaction.ReserveTokens = max(compaction.ReserveTokens, compaction.Floor)
		compaction.Model = l.cfg.models.FullRef(agent.models, compaction.Ref.V)
		if compaction.Model != "" {
			l.cfg.models.Check(l.Reader, compaction.Ref.At, agent.models, compaction.Model)
		}
		agent.Prompt = file.Prompt
		agent.UserTimezone = file.Zone.Location
		agent.Skills = file.Skills
		agent.Compaction = compaction.Compaction
		agent.Memory = l.readMemory(agent)
		l.readCaching(agent)
		l.readLearning(agent)
	}
}

func (l *loader) readMemory(agent *Agent) Memory {
	memory := Memory{Enabled: true}
	entry := l.entries[agent]
	for _, v := range []document.Value{
		l.Get(l.defaults, "memorySearch"), l.Get(l.Root, "memory", "search"),
		l.Get(entry, "memorySearch"), l.Get(entry, "memory", "search"),
	} {
		var file struct {
			Paths []document.Value `key:"extraPaths"`
			Users Audience         `key:"users"`
		}
		l.Decode(v, &memory)
		l.Decode(v, &file)
		for _, item := range file.Paths {
			if item.Peek("pattern").IsSet() {
				l.Warn(item, "left out, as brood cannot limit a folder by a pattern")
				continue
			}
			var path string
			users := file.Users
			l.Decode(cmp.Or(item.Peek("path"), item), &path)
			l.Decode(item.Peek("users"), &users)
			if path == "" {
				continue
			}
			if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
				path = filepath.Join(agent.Workspace, path)
			}
			path = l.AbsPath(item, path)
			memory.ExtraPaths = append(memory.ExtraPaths, path)
			if users == ForAll {
				agent.lent.notes = append(agent.lent.notes, path)
			}
		}
	}
	return memory
}

// DisplayName is what the agent calls itself.
func (a *Agent) DisplayName() string { return cmp.Or(a.Identity.Name, a.Name, a.ID) }
