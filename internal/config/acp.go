package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/document"
)

// ACP governs outside agents, which speak the Agent Client Protocol.
type ACP struct {
	Enabled         bool          `key:"enabled"`
	DefaultAgent    string        `key:"defaultAgent" as:"id"`
	Allowed         []string      `key:"allowedAgents" as:"id"` // empty allows all
	StartTimeout    time.Duration `key:"startTimeoutSeconds" unit:"1s" range:"0.001,1e9"`
	IdleTimeout     time.Duration `key:"idleTimeoutSeconds" unit:"1s" range:"0.001,1e9"`
	ApprovalTimeout time.Duration `key:"approvalTimeoutSeconds" unit:"1s" range:"0.001,1e9"`
	ACPPermissions
	Programs map[string]*ACPProgram
}

// ACPPermissions say how an outside agent's requests for permission are answered.
type ACPPermissions struct {
	Mode       PermissionMode `key:"permissionMode" enum:"approve-all,approve-reads,deny-all"`
	Unanswered Unanswered     `key:"nonInteractivePermissions" enum:"fail,deny"`
}

// PermissionMode says which requests need no person.
type PermissionMode string

// The permission modes.
const (
	ApproveAll   PermissionMode = "approve-all"
	ApproveReads PermissionMode = "approve-reads"
	DenyAll      PermissionMode = "deny-all"
)

// Unanswered is what comes of a request that nobody answers.
type Unanswered string

// The run fails, or the request is denied and the agent goes on.
const (
	UnansweredFails  Unanswered = "fail"
	UnansweredDenied Unanswered = "deny"
)

// An ACPProgram is how an outside agent is started.
type ACPProgram struct {
	Command string            `key:"command"`
	Args    []string          `key:"args"`
	Env     map[string]Secret `key:"env" as:"setting"`
	Users   Audience          `key:"users"`
	// AuthMethod is the id of one of the ways to authenticate that the program offers.
	AuthMethod string `key:"authMethod"`
}

// Serves reports whether an agent may hand the work of a run's user to the program, which is not confined.
func (p *ACPProgram) Serves(agent *Agent, r *storev1.Rights) bool {
	return !r.GetBelowAdmin() && (p.Users == ForAll || agent.Trusts(r))
}

// OutsideAgentsFor names, in order, the programs that an agent may hand the work of a run's user to.
func (a *ACP) OutsideAgentsFor(agent *Agent, r *storev1.Rights) []string {
	if !a.Enabled {
		return nil
	}
	var names []string
	for name, program := range a.Programs {
		if a.Allows(name) && program.Serves(agent, r) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Allows reports whether allowedAgents lets a program be used.
func (a *ACP) Allows(name string) bool {
	return len(a.Allowed) == 0 || slices.Contains(a.Allowed, name) || slices.Contains(a.Allowed, "*")
}

// An ACPRuntime hands an agent's or a conversation's work to an outside agent.
type ACPRuntime struct {
	Agent string `key:"agent" as:"id"`
	Dir   string `key:"cwd" as:"path"`
	Mode  string `key:"mode" enum:"persistent,oneshot"`
}

// Oneshot says whether each run gets a session of its own.
func (r *ACPRuntime) Oneshot() bool { return r.Mode == "oneshot" }

func (l *loader) readACP() {
	acp := &l.cfg.ACP
	*acp = ACP{
		StartTimeout:    time.Minute,
		IdleTimeout:     time.Hour,
		ApprovalTimeout: 30 * time.Minute,
		ACPPermissions:  ACPPermissions{ApproveReads, UnansweredFails},
		Programs: map[string]*ACPProgram{
			"claude": {Command: "claude-agent-acp"},
			"codex":  {Command: "codex-acp"},
			"gemini": {Command: "gemini", Args: []string{"--acp"}},
		},
	}
	own := l.Get(l.Root, "acp")
	plugin := l.Get(l.Root, "plugins", "entries", "acpx", "config")
	l.Decode(plugin, &acp.ACPPermissions)
	l.Decode(own, acp)
	dispatch := struct {
		Enabled bool `key:"enabled"`
	}{true}
	l.Decode(l.Get(own, "dispatch"), &dispatch)
	acp.Enabled = acp.Enabled && dispatch.Enabled
	acp.DefaultAgent = slug(acp.DefaultAgent, "")
	for i, name := range acp.Allowed {
		acp.Allowed[i] = slug(name, name)
	}
	for _, programs := range []document.Value{l.Get(plugin, "agents"), l.Get(own, "agents")} {
		for name, entry := range l.Each(programs) {
			l.readACPProgram(NormalizeID(name), entry)
		}
	}
	for _, agent := range l.cfg.Agents {
		var runtime struct {
			Type string     `key:"type" enum:"embedded,acp,a2a"`
			ACP  ACPRuntime `key:"acp"`
		}
		l.Decode(l.Get(l.entries[agent], "runtime"), &runtime)
		if runtime.Type == "acp" {
			agent.ACP = l.completeACP(l.entries[agent], agent, runtime.ACP)
		}
		if runtime.Type == "a2a" {
			agent.Remote = l.readRemote(l.Get(l.entries[agent], "runtime"))
			agent.Models = nil
		}
	}
}

func (l *loader) readACPProgram(name string, entry document.Value) {
	var program ACPProgram
	l.Decode(entry, &program)
	known := l.cfg.ACP.Programs[name]
	switch words := strings.Fields(program.Command); {
	case len(words) == 0 && known == nil:
		l.Fail(entry, "an outside agent needs a command")
	case len(words) == 0:
		program.Command = known.Command
		program.Args = slices.Concat(known.Args, program.Args)
	case len(words) > 1 && !exists(program.Command): // OpenClaw's files hold a whole command line
		if strings.ContainsAny(program.Command, `"'\`) {
			l.Fail(entry, "the command has quotes; put its arguments in args")
		}
		program.Command = words[0]
		program.Args = slices.Concat(words[1:], program.Args)
	}
	if strings.Contains(program.Command, "/") {
		program.Command = l.AbsPath(entry, program.Command)
	}
	l.cfg.ACP.Programs[name] = &program
}

// completeACP chooses the outside agent where a runtime names none.
func (l *loader) completeACP(at document.Value, agent *Agent, runtime ACPRuntime) *ACPRuntime {
	acp := l.cfg.ACP
	if runtime.Agent == "" && acp.Programs[agent.ID] == nil {
		runtime.Agent = acp.DefaultAgent
	}
	runtime.Agent = NormalizeID(cmp.Or(runtime.Agent, agent.ID))
	if !acp.Enabled {
		l.WarnBroken(at, "its runs will fail, as acp.enabled is not true")
	} else if acp.Programs[runtime.Agent] == nil {
		l.WarnBroken(at, "its runs will fail, as acp.agents has no %q", runtime.Agent)
	}
	return &runtime
}

// addACPBinding puts a binding ahead of the ordinary ones, and gives its conversation a session of its own.
func (l *loader) addACPBinding(v document.Value, binding Binding) {
	if !l.cfg.ACP.Enabled {
		l.WarnBroken(v, "is off, as acp.enabled is not true")
		return
	}
	if binding.PeerID == "" || binding.PeerID == "*" {
		l.WarnBroken(v, "is off: a binding of type acp needs one conversation in match.peer")
		return
	}
	runtime := *cmp.Or(binding.Agent.ACP, &ACPRuntime{})
	l.Decode(l.Get(v, "acp"), &runtime)
	binding.ACP = l.completeACP(v, binding.Agent, runtime)
	binding.Scopes = Scopes{ScopePerAccountChannelPeer, ScopePerGroup}
	bindings, ahead := l.cfg.Routing.Bindings, 0
	for ahead < len(bindings) && bindings[ahead].ACP != nil {
		ahead++
	}
	l.cfg.Routing.Bindings = slices.Insert(bindings, ahead, binding)
}
