package config

import (
	"cmp"
	"time"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/egress"
	"github.com/brood-agents/brood/internal/glob"
)

// A ToolRule is one allow and deny list, as written. A nil list is an absent one.
type ToolRule struct {
	Allow     []string `key:"allow" as:"tool"`
	AlsoAllow []string `key:"alsoAllow" as:"tool"`
	Deny      []string `key:"deny" as:"tool"`
}

// Profile is a named set of tools. Empty is ProfileFull.
type Profile string

// The profiles.
const (
	ProfileMinimal   Profile = "minimal"
	ProfileMessaging Profile = "messaging"
	ProfileCoding    Profile = "coding"
	ProfileFull      Profile = "full"
)

// A ProfileRule is a rule that can also choose a profile.
type ProfileRule struct {
	ToolRule
	Profile Profile `key:"profile" enum:"minimal,messaging,coding,full"`
}

// A NestedRule is a rule under a key "tools".
type NestedRule struct {
	Tools ToolRule `key:"tools"`
}

// Tools is the policy in the global "tools" or in an agent's, not merged. Package policy applies it.
type Tools struct {
	ProfileRule
	ByProvider map[string]ProfileRule `key:"byProvider"` // by provider or provider/model, in lower case
	BySender   map[string]ToolRule    `key:"toolsBySender"`
	Sandbox    NestedRule             `key:"sandbox"`
	Subagents  NestedRule             `key:"subagents"`
	Approve    []string               `key:"approve" as:"tool"` // the tools whose calls wait for a person
}

// Sandbox says which of an agent's sessions are confined further.
type Sandbox struct {
	Mode            SandboxMode     `key:"mode" enum:"off,non-main,all"`
	WorkspaceAccess WorkspaceAccess `key:"workspaceAccess" enum:"none,ro,rw"`
}

// SandboxMode picks the sessions that are sandboxed.
type SandboxMode string

// The modes.
const (
	SandboxOff     SandboxMode = "off"
	SandboxNonMain SandboxMode = "non-main"
	SandboxAll     SandboxMode = "all"
)

// WorkspaceAccess is what a sandboxed session may do in its agent's workspace.
type WorkspaceAccess string

// The kinds of access.
const (
	AccessNone      WorkspaceAccess = "none"
	AccessReadOnly  WorkspaceAccess = "ro"
	AccessReadWrite WorkspaceAccess = "rw"
)

// FS says where files and commands may reach.
type FS struct {
	WorkspaceOnly bool `key:"workspaceOnly"`
	ReadPaths     []string
	WritePaths    []string
}

// Exec governs commands.
type Exec struct {
	Security  ExecSecurity  `key:"security" enum:"deny,allowlist,full"`
	Ask       ExecAsk       `key:"ask" enum:"off,on-miss,always"`
	Allowlist []string      `key:"allowlist"` // globs of a program's name or path
	SafeBins  []string      `key:"safeBins"`
	Timeout   time.Duration `key:"timeoutSeconds,timeoutSec" unit:"1s" range:"1,1e9"`
	// PathPrepend comes first in a command's PATH.
	PathPrepend []string
	// PassEnv names the variables that a command gets beyond the few that all get.
	PassEnv []string
	Network ExecNetwork `key:"network"`
	Limits  ExecLimits  `key:"limits"`
}

// ExecSecurity says which commands may run.
type ExecSecurity string

// ExecAsk says when a person must approve a command.
type ExecAsk string

// The values of Exec.Security and Exec.Ask.
const (
	ExecDeny      ExecSecurity = "deny"
	ExecAllowlist ExecSecurity = "allowlist"
	ExecFull      ExecSecurity = "full"

	AskOff    ExecAsk = "off"
	AskOnMiss ExecAsk = "on-miss"
	AskAlways ExecAsk = "always"
)

// Decode lets "mode" set security and ask, and either of those beside it have the last word.
func (e *Exec) Decode(r *document.Reader, v document.Value) {
	var file struct {
		Mode document.Located[string] `key:"mode" enum:"deny,allowlist,ask,auto,full"`
	}
	r.Decode(v, &file)
	switch file.Mode.V {
	case "auto":
		r.Warn(file.Mode.At, `brood has no automatic review, so "auto" acts as "ask"`)
		fallthrough
	case "ask":
		e.Security, e.Ask = ExecAllowlist, AskOnMiss
	case "deny", "allowlist", "full":
		e.Security, e.Ask = ExecSecurity(file.Mode.V), AskOff
	}
	type fields Exec
	r.Decode(v, (*fields)(e))
}

// Visibility is which sessions the session tools can see.
type Visibility string

// The visibilities, narrowest first.
const (
	VisibleSelf  Visibility = "self"
	VisibleTree  Visibility = "tree"
	VisibleAgent Visibility = "agent"
	VisibleAll   Visibility = "all"
)

// AgentToAgent governs messages from one agent to another.
type AgentToAgent struct {
	Enabled          bool     `key:"enabled"`
	Allow            []string `key:"allow" as:"id"` // lower-case globs that both agents must fit; empty fits all
	MaxPingPongTurns int      `key:"maxPingPongTurns" range:"0,20"`
}

// Allows reports whether the rule lets one agent's runs reach another agent's sessions.
func (a AgentToAgent) Allows(from, to string) bool {
	listed := func(id string) bool {
		return len(a.Allow) == 0 || glob.MatchAny(a.Allow, id)
	}
	return a.Enabled && listed(from) && listed(to)
}

func (l *loader) readTools() {
	type confinement struct {
		FS   FS   `key:"fs"`
		Exec Exec `key:"exec"`
	}
	var file struct {
		confinement
		AgentToAgent AgentToAgent `key:"agentToAgent"`
		Sessions     struct {
			Visibility Visibility `key:"visibility" enum:"self,tree,agent,all"`
		} `key:"sessions"`
	}
	file.FS.WorkspaceOnly = true
	file.Exec = Exec{
		Security: ExecFull,
		Ask:      AskOff,
		Timeout:  30 * time.Minute,
		Network:  ExecNetwork{egress.Rules{Public: true}},
		SafeBins: []string{"cut", "uniq", "head", "tail", "tr", "wc"},
	}
	old := struct {
		Turns int `key:"maxPingPongTurns" range:"0,20"`
	}{5}
	l.Decode(l.Get(l.Root, "session", "agentToAgent"), &old)
	file.AgentToAgent.MaxPingPongTurns = old.Turns
	global := l.Get(l.Root, "tools")
	l.Decode(global, &file)
	for i, pattern := range file.AgentToAgent.Allow {
		file.AgentToAgent.Allow[i] = fold(pattern)
	}
	l.cfg.Tools = l.readPolicy(global)
	l.cfg.AgentToAgent = file.AgentToAgent
	l.cfg.Visibility = cmp.Or(file.Sessions.Visibility, VisibleTree)
	if file.AgentToAgent.Enabled && l.cfg.Visibility != VisibleAll {
		l.Warn(global.Peek("agentToAgent"), `has no effect unless tools.sessions.visibility is "all"`)
	}

	if misplaced := l.defaults.Peek("tools"); misplaced.IsSet() {
		l.Fail(misplaced, `belongs at the top of the file, or in an agent`)
	}
	for _, agent := range l.cfg.Agents {
		tools := l.Get(l.entries[agent], "tools")
		own := file.confinement
		l.Decode(tools, &own)
		agent.Tools = l.readPolicy(tools)
		agent.FS = own.FS
		agent.Exec = own.Exec
		l.readGrants(agent)
		sandbox := struct {
			Sandbox Sandbox `key:"sandbox"`
		}{Sandbox{SandboxOff, AccessNone}}
		l.decodeAgent(agent, &sandbox)
		agent.Sandbox = sandbox.Sandbox
	}
}

func (l *loader) readPolicy(v document.Value) Tools {
	var tools Tools
	l.Decode(v, &tools)
	written := tools.ByProvider
	tools.ByProvider = map[string]ProfileRule{}
	for key, entry := range v.Peek("byProvider").Members() {
		name := models.NormalizeProvider(key)
		if provider, model, ok := models.CutRef(key); ok {
			name = provider + "/" + fold(model)
		}
		if _, ok := tools.ByProvider[name]; ok {
			l.Fail(entry, "there is already an entry for %s", name)
		}
		tools.ByProvider[name] = written[key]
	}
	return tools
}
