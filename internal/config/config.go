// Package config reads brood.json5, which is in OpenClaw's format, into settings
// with every default applied. A Config never changes once it is loaded.
//
// The packages below it do the other work: document reads the files, models
// resolves the names of models, and reload follows changes.
package config

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/refusal"
)

// Config is one loaded file.
type Config struct {
	Path     string // absolute; empty with no file
	Dir      string // where relative paths start: the file's folder, or ~/.brood
	Warnings []string
	Findings []document.Finding // the warnings again, each with its weight
	// Notices name the defaults that differ from OpenClaw's, for a file that it wrote.
	Notices      []string
	Lanes        Lanes
	Agents       []*Agent // in the file's order; never empty
	DefaultAgent *Agent
	// UsersDir holds a folder for each user who has files, named by the user's id.
	UsersDir   string
	Workspaces Workspaces
	Gateway    Gateway
	// ArchiveAfter is how long an idle child session stays listed; 0 is for ever.
	ArchiveAfter time.Duration
	// Retention is how long ended trees and idle sessions are kept; 0 is for ever.
	Retention time.Duration
	// Patience is how long a run waits for a provider in trouble.
	Patience time.Duration

	Routing Routing
	Tools   Tools
	// ToolNames holds each entry of a list of tools with its place, for package policy to check.
	ToolNames     []document.Located[string]
	Chats         map[Chat]ChatTools
	Accounts      []*Account // those that are switched on, by platform
	Messages      Messages
	Web           Web
	Proxy         Proxy
	Visibility    Visibility
	AgentToAgent  AgentToAgent
	Skills        Skills
	MCP           []*MCPServer
	MCPNames      []string // of all servers in the file, those that are off too
	ACP           ACP
	Cron          Cron
	Hooks         Hooks
	Limits        Limits
	Webhooks      map[string]Webhook
	SessionMemory SessionMemory

	root            *json5.Node
	env             map[string]string
	files           []string
	secrets         []Secret
	agents          map[string]*Agent
	models          *models.Registry
	workspaceOwners map[string]*Agent // by ShippedWorkspace
	replacedFolders []string
	derived         *sync.Map // reflect.Type to the value that Derive built
}

// A Secret prints as a mask. string(s) gives its value.
type Secret = document.Secret

// Lanes are the widths of the three lanes, across the cluster.
type Lanes struct{ Main, Subagent, Cron int }

// Gateway configures the API's listener.
type Gateway struct {
	NoChatCompletions bool // the file switches OpenAI's endpoint off
	NoResponses       bool // likewise its responses, conversations and files
	Token             Secret
	CertFile, KeyFile string // both or neither
	// CORSOrigins are those whose pages may call the API. "*" is any.
	CORSOrigins []string
	A2A         ServedA2A
}

// Agent is one persona.
type Agent struct {
	ID, Name  string
	Workspace string // an absolute path
	// ShippedWorkspace is the path that the config gives. It differs from Workspace only after InCache.
	ShippedWorkspace string
	Users            UserMode
	Models           []string // the primary, then its fallbacks, each as provider/model
	Thinking         Thinking
	Timeout          time.Duration // of a root run; 0 is none
	Subagents        Subagents
	Budget           Budget
	// WrittenBudget holds only the limits that the file sets, without brood's defaults. No request can raise these.
	WrittenBudget Budget

	Description  string
	Dir          string // agentDir, which holds its own keys
	Identity     Identity
	UserTimezone *time.Location
	Tools        Tools
	// Off names the tools that are guarded by a restriction which brood cannot enforce.
	Off        []string
	Sandbox    Sandbox
	FS         FS
	Exec       Exec
	Prompt     Prompt
	Skills     []string // the skills it may use; nil is all
	Memory     Memory
	Compaction Compaction
	Pruning    Pruning
	Learning   Learning
	// KeepAlive lets a run that waits for its children pay to keep its prompt cached.
	KeepAlive bool
	Reach     Reach
	Heartbeat Heartbeat
	ACP       *ACPRuntime // set if an outside agent does its work
	Remote    *Remote     // set if an agent on another server does

	models   *models.Agent
	lent     lent
	forUsers *Agent // see AsSeenBy
}

// Subagents governs what an agent spawns.
type Subagents struct {
	MaxDepth, MaxChildren int
	Timeout               time.Duration // 0 is none
	AllowAgents           []string      // nil allows only the agent itself; "*" allows any
	RequireAgentID        bool
	Models                []string // as Agent.Models; empty means that a child inherits
	Thinking              Thinking
}

// Budget holds an agent's limits on spending. Zero lifts one.
type Budget struct {
	MaxSteps     int     `key:"maxSteps"`
	MaxRuns      int     `key:"maxRuns"`
	MaxTokens    int64   `key:"maxTokens" range:"0,1e15"`
	MaxCostUSD   float64 `key:"maxCostUsd"`
	DailyCostUSD float64 `key:"dailyCostUsd"`
}

// Thinking is how hard a model is asked to reason. Empty leaves it to the model.
type Thinking string

// The levels of thinking.
const (
	ThinkingOff      Thinking = "off"
	ThinkingMinimal  Thinking = "minimal"
	ThinkingLow      Thinking = "low"
	ThinkingMedium   Thinking = "medium"
	ThinkingHigh     Thinking = "high"
	ThinkingXHigh    Thinking = "xhigh"
	ThinkingAdaptive Thinking = "adaptive"
	ThinkingMax      Thinking = "max"
	ThinkingUltra    Thinking = "ultra"
)

// ParseThinking reads a level as people type it. Empty stays empty.
func ParseThinking(text string) (Thinking, error) {
	const levels = "off,minimal,low,medium,high,xhigh,adaptive,max,ultra,none=off,on=low,x-high=xhigh,auto=adaptive"
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	level, err := document.Choose(levels, text)
	if err != nil {
		return "", refusal.New(refusal.Invalid, "thinking: %v", err)
	}
	return Thinking(level), nil
}

// Decode implements document.Decoder.
func (t *Thinking) Decode(r *document.Reader, v document.Value) {
	var text string
	r.Decode(v, &text)
	level, err := ParseThinking(text)
	if err != nil {
		r.Fail(v, "%s", strings.TrimPrefix(err.Error(), "thinking: "))
	}
	*t = level
}

// Agent returns the agent with this id, or nil.
func (c *Config) Agent(id string) *Agent { return c.agents[id] }

// Files returns every file that was read. They can hold secrets.
func (c *Config) Files() []string { return slices.Clone(c.files) }

// Secrets returns every secret value known, longest first, for masking.
func (c *Config) Secrets() []Secret { return slices.Clone(c.secrets) }

// Mask replaces each known secret in a text.
func (c *Config) Mask(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, string(secret), secret.String())
	}
	return text
}

// Getenv looks in the process's environment as it was at load, then .env files, then env.vars.
func (c *Config) Getenv(name string) string { return c.env[name] }

// Truthy says whether the file sets a dotted path to anything but null, false, 0 or a blank string.
func (c *Config) Truthy(path string) bool {
	node := c.root.Get(strings.Split(path, ".")...)
	switch {
	case node == nil:
		return false
	case node.Kind == json5.String:
		return strings.TrimSpace(node.Text) != ""
	default:
		return node.Kind == json5.Object || node.Kind == json5.Array || node.Bool || node.Number != 0
	}
}

// Derive returns the one T that belongs to c, building it on first use.
// It lets a package keep an index for as long as the config is in force.
func Derive[T any](c *Config, build func(*Config) *T) *T {
	key := reflect.TypeFor[T]()
	built, ok := c.derived.Load(key)
	if !ok {
		built, _ = c.derived.LoadOrStore(key, build(c))
	}
	return built.(*T)
}

// NormalizeID gives an agent id its one spelling. What is left empty is "main".
func NormalizeID(id string) string { return slug(id, "main") }

// NormalizeAccount does the same for the id of a channel's account, where empty is "default".
func NormalizeAccount(id string) string { return slug(id, "default") }

func slug(id, fallback string) string {
	words := strings.FieldsFunc(strings.ToLower(id), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
	id = strings.Trim(strings.Join(words, "-"), "-")
	if id == "" {
		return fallback
	}
	return strings.TrimRight(id[:min(len(id), 64)], "-")
}

func fold(s string) string { return document.Fold(s) }
