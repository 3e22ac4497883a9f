package policy

import (
	"slices"
)

// Tool is the name of a tool.
type Tool string

// The built-in tools. Each has a row in declarations.
const (
	Read            Tool = "read"
	Write           Tool = "write"
	Edit            Tool = "edit"
	Grep            Tool = "grep"
	Exec            Tool = "exec"
	Process         Tool = "process"
	WebFetch        Tool = "web_fetch"
	WebSearch       Tool = "web_search"
	MemorySearch    Tool = "memory_search"
	MemoryGet       Tool = "memory_get"
	Cron            Tool = "cron"
	SessionsSpawn   Tool = "sessions_spawn"
	SessionsMap     Tool = "sessions_map"
	SessionsYield   Tool = "sessions_yield"
	Subagents       Tool = "subagents"
	Lobster         Tool = "lobster"
	SessionsList    Tool = "sessions_list"
	SessionsHistory Tool = "sessions_history"
	SessionsSend    Tool = "sessions_send"
	SessionStatus   Tool = "session_status"
	AgentsList      Tool = "agents_list"
	Message         Tool = "message"
	AskUser         Tool = "ask_user"
	ProposeLesson   Tool = "propose_lesson"
)

// declarations hold all that the policy knows of the built-in tools, in the order in which a model is offered
// them. What a tool does, and how it is described to a model, is in its own file in services/worker/tools.
var declarations = []declaration{
	{name: Read, group: groupFS, profiles: coding},
	{name: Write, group: groupFS, profiles: coding},
	{name: Edit, group: groupFS, profiles: coding},
	{name: Grep, group: groupFS, profiles: coding},
	{name: Exec, group: groupRuntime, profiles: coding, alias: "bash"},
	{name: Process, group: groupRuntime, profiles: coding},
	{name: WebFetch, group: groupWeb, profiles: coding},
	{name: WebSearch, group: groupWeb, profiles: coding},
	{name: MemorySearch, group: groupMemory, profiles: coding},
	{name: MemoryGet, group: groupMemory, profiles: coding},
	{name: Cron, group: groupAutomation, profiles: coding, lostBy: anySubagent, alias: "automations"},
	{name: SessionsSpawn, group: groupSessions, profiles: messaging | coding, lostBy: leafSubagent},
	{name: SessionsMap, group: groupSessions, profiles: coding, lostBy: leafSubagent},
	{name: SessionsYield, group: groupSessions, profiles: messaging | coding},
	{name: Subagents, group: groupSessions, profiles: messaging | coding, lostBy: leafSubagent},
	{name: Lobster, group: groupPlugins, lostBy: anySubagent},
	{name: SessionsList, group: groupSessions, profiles: messaging | coding, lostBy: leafSubagent},
	{name: SessionsHistory, group: groupSessions, profiles: messaging | coding, lostBy: leafSubagent},
	{name: SessionsSend, group: groupSessions, profiles: messaging | coding, lostBy: anySubagent},
	{name: SessionStatus, group: groupSessions, profiles: minimal | messaging | coding, lostBy: anySubagent},
	{name: AgentsList, group: groupAgents, lostBy: anySubagent},
	{name: Message, group: groupMessaging, profiles: messaging, lostBy: anySubagent},
	{name: AskUser, group: groupAgents, profiles: messaging | coding},
	{name: ProposeLesson, group: groupAgents, profiles: messaging | coding},
}

type declaration struct {
	name     Tool
	alias    string // another name for it in a config's lists
	group    group
	profiles profileSet // besides "full", which has every tool
	lostBy   subagentKind
}

// A group is a name for several tools in a config's lists.
type group string

const (
	groupFS         group = "group:fs"
	groupRuntime    group = "group:runtime"
	groupWeb        group = "group:web"
	groupMemory     group = "group:memory"
	groupAutomation group = "group:automation"
	groupSessions   group = "group:sessions"
	groupAgents     group = "group:agents"
	groupMessaging  group = "group:messaging"
	// groupPlugins also holds every tool that is not built in.
	groupPlugins group = "group:plugins"
	// groupOpenClaw holds all groups but fs, runtime and plugins.
	groupOpenClaw group = "group:openclaw"
)

type profileSet uint8

const (
	minimal profileSet = 1 << iota
	messaging
	coding
)

// A subagentKind says which sub-agents lose a tool, unless the config gives it back by its exact name.
type subagentKind uint8

const (
	noSubagent   subagentKind = iota
	leafSubagent              // one at the depth limit
	anySubagent
)

// declared finds a declaration by its name or its alias.
var declared = func() map[string]declaration {
	byName := map[string]declaration{}
	for _, d := range declarations {
		byName[string(d.name)] = d
		if d.alias != "" {
			byName[d.alias] = d
		}
	}
	return byName
}()

// InOfferOrder lists the built-in tools in the order in which a model is offered them.
func InOfferOrder() []Tool {
	names := make([]Tool, len(declarations))
	for i, d := range declarations {
		names[i] = d.name
	}
	return names
}

// Builtin lists the built-in tools by name.
func Builtin() []Tool { return slices.Sorted(slices.Values(InOfferOrder())) }
