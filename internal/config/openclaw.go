package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/json5"
)

// readUnenforceable turns off the tools that are guarded by a restriction which brood cannot enforce.
func (l *loader) readUnenforceable() {
	proxy := l.Root.Peek("proxy")
	if session := l.Root.Peek("session"); session.IsSet() {
		l.Know(session, "sendPolicy")
	}
	sends := l.Root.Peek("session", "sendPolicy")
	denies := func(rule document.Value) bool { return says(rule.Peek("action"), "deny") }
	deniesSends := says(sends.Peek("default"), "deny") || slices.ContainsFunc(sends.Peek("rules").Items(), denies)

	for _, agent := range l.cfg.Agents {
		if l.wantsProxy() {
			l.turnOff(agent, proxy, "web_fetch", "web_search")
		}
		if deniesSends {
			l.turnOff(agent, sends, "message", "sessions_send")
		}
		l.readUnenforceableTools(agent)
	}
}

func (l *loader) readUnenforceableTools(agent *Agent) {
	setting := func(keys ...string) document.Value {
		return cmp.Or(l.entries[agent].Peek("tools").Peek(keys...), l.Root.Peek("tools").Peek(keys...))
	}
	host := setting("exec", "host")
	if says(host, "node") || says(host, "sandbox") && agent.Sandbox.Mode == SandboxOff {
		l.turnOff(agent, host, "exec")
	}
	message := setting("message")
	if message.Peek("actions", "allow").IsSet() || isFalse(message.Peek("allowCrossContextSend")) {
		l.turnOff(agent, message, "message")
	}
	ssrf := setting("web", "fetch", "ssrfPolicy")
	if ssrf.Peek("blockedHostnames").IsSet() || ssrf.Peek("hostnameAllowlist").IsSet() {
		l.turnOff(agent, ssrf, "web_fetch")
	}
	if profiles := setting("exec", "safeBinProfiles"); profiles.IsSet() {
		l.MarkUsed(profiles)
		l.Warn(profiles, "brood cannot enforce this, so these programs do not count as safeBins")
		hasProfile := func(program string) bool { return profiles.Peek(program).IsSet() }
		agent.Exec.SafeBins = slices.DeleteFunc(slices.Clone(agent.Exec.SafeBins), hasProfile)
	}
	if senders := setting("toolsBySender"); senders.IsSet() {
		l.Warn(senders, "%s", sendersWarning)
	}
}

func (l *loader) turnOff(agent *Agent, restriction document.Value, tools ...string) {
	l.MarkUsed(restriction)
	l.WarnBroken(restriction, "brood cannot enforce this, so it turns off %s", strings.Join(tools, " and "))
	agent.Off = append(agent.Off, tools...)
}

func isFalse(v document.Value) bool { return v.IsSet() && v.Node.Kind == json5.Bool && !v.Node.Bool }

func says(v document.Value, word string) bool { return v.IsSet() && fold(v.Node.Text) == word }

// readExecApprovals applies the file in which OpenClaw keeps its limits on
// commands, if it lies beside the config. The stricter of the two wins.
func (l *loader) readExecApprovals() {
	type limits struct {
		Security  ExecSecurity `key:"security" enum:"deny,allowlist,full"`
		Ask       ExecAsk      `key:"ask" enum:"off,on-miss,always"`
		Allowlist []struct {
			Pattern string                   `key:"pattern"`
			Args    document.Located[string] `key:"argPattern"`
		} `key:"allowlist"`
	}
	var file struct {
		Defaults limits            `key:"defaults"`
		Agents   map[string]limits `key:"agents"`
	}
	l.Decode(l.ReadOptional(filepath.Join(l.cfg.Dir, "exec-approvals.json")), &file)
	for _, agent := range l.cfg.Agents {
		own, all := file.Agents[agent.ID], file.Agents["*"]
		exec := &agent.Exec
		security := cmp.Or(own.Security, all.Security, file.Defaults.Security)
		exec.Security = stricter(exec.Security, security, ExecDeny, ExecAllowlist)
		exec.Ask = stricter(exec.Ask, cmp.Or(own.Ask, all.Ask, file.Defaults.Ask), AskAlways, AskOnMiss)
		for _, entry := range slices.Concat(all.Allowlist, own.Allowlist) {
			if entry.Args.V != "" {
				l.Warn(entry.Args.At, "brood cannot enforce this, so the entry allows nothing")
			} else if entry.Pattern != "" {
				exec.Allowlist = append(slices.Clip(exec.Allowlist), entry.Pattern)
			}
		}
	}
}

// stricter returns whichever of a and b comes first in order, else a.
func stricter[T comparable](a, b T, order ...T) T {
	for _, level := range order {
		if a == level || b == level {
			return level
		}
	}
	return a
}

// noteDefaults tells the owner of a file that OpenClaw wrote which unset keys act differently here.
func (l *loader) noteDefaults() {
	hasOpenClawsKeys := l.Get(l.Root, "meta").IsSet() || l.Root.Peek("wizard").IsSet()
	if !hasOpenClawsKeys && filepath.Base(l.cfg.Path) != "openclaw.json" {
		return
	}
	for _, difference := range []struct{ key, usual string }{
		{"agents.defaults.maxConcurrent", "4 across the cluster (OpenClaw: 8 or more)"},
		{"agents.defaults.subagents.maxSpawnDepth", "1 (OpenClaw: 5)"},
		{
			"agents.defaults.budget",
			"200 model calls a run, and 200 runs, 10,000,000 tokens and $20 a tree (OpenClaw: no limit)",
		},
		{"agents.defaults.heartbeat", "no heartbeat without a HEARTBEAT.md (OpenClaw: every 30 minutes)"},
		{"cron.maxConcurrentRuns", "1 (OpenClaw: 8)"},
		{"messages.queue.mode", "collect (OpenClaw: steer)"},
		{"session.dmScope", "per-channel-peer, a history for each person (OpenClaw: main, one for all)"},
		{"tools.agentToAgent.enabled", "false (OpenClaw: true)"},
		{"tools.sessions.visibility", "tree (OpenClaw: all)"},
		{"tools.fs.workspaceOnly", "true, for commands as well (OpenClaw: false)"},
	} {
		if !l.Root.Peek(strings.Split(difference.key, ".")...).IsSet() {
			notice := difference.key + " is not set, and brood's default is " + difference.usual
			l.cfg.Notices = append(l.cfg.Notices, notice)
		}
	}
}
