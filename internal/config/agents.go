package config

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/suggest"
)

// Identity is how an agent presents itself.
type Identity struct {
	Name  string `key:"name"`
	Emoji string `key:"emoji"`
	Theme string `key:"theme"`
}

func (l *loader) readAgents() {
	var roster struct {
		List      []document.Value `key:"list"`
		Entries   document.Value   `key:"entries"`
		Ownership string           `key:"ownership"`
	}
	l.Decode(l.Get(l.Root, "agents"), &roster)
	l.cfg.agents = map[string]*Agent{}
	for _, entry := range roster.List {
		l.addAgent("", entry)
	}
	for id, entry := range l.Each(roster.Entries) {
		l.addAgent(id, entry)
	}
	if l.cfg.Agents == nil {
		l.addAgent("main", document.Value{})
	}

	var system struct {
		Agent document.Located[string] `key:"agentId" as:"id"`
	}
	if fold(roster.Ownership) == "explicit" || l.cfg.DefaultAgent == nil {
		l.Decode(l.Get(l.defaults, "systemAgent"), &system)
	}
	l.cfg.DefaultAgent = cmp.Or(l.cfg.DefaultAgent, l.cfg.Agents[0])
	if system.Agent.V != "" {
		l.cfg.DefaultAgent = l.namedAgent(system.Agent)
	}
}

// namedAgent finds the agent that a setting names. "main" stands for the default one if there is no other.
func (l *loader) namedAgent(id document.Located[string]) *Agent {
	if agent := l.cfg.Agent(slug(id.V, "")); agent != nil {
		return agent
	}
	if fold(id.V) != "main" && !l.HasFailedEnough() {
		l.Fail(id.At, "there is no agent %.64q%s", id.V, suggest.DidYouMean(id.V, l.cfg.AgentIDs()))
	}
	return l.cfg.DefaultAgent
}

// AgentIDs lists the agents in the file's order.
func (c *Config) AgentIDs() []string {
	ids := make([]string, len(c.Agents))
	for i, agent := range c.Agents {
		ids[i] = agent.ID
	}
	return ids
}

func (l *loader) addAgent(id string, v document.Value) {
	var entry struct {
		ID          string   `key:"id" as:"id"`
		Default     bool     `key:"default"`
		Name        string   `key:"name"`
		Description string   `key:"description"`
		Dir         string   `key:"agentDir" as:"path"`
		Identity    Identity `key:"identity"`
	}
	l.Decode(v, &entry)
	written := cmp.Or(strings.TrimSpace(id), entry.ID)
	id = slug(written, "")
	switch {
	case id == "":
		l.Fail(v, "an agent needs an id made of a-z, 0-9, _ and -; put any other name in \"name\"")
		return
	case l.cfg.agents[id] != nil:
		l.Fail(v, "there is already an agent %q", id)
		return
	case id != fold(written):
		l.Warn(v, "this agent's id is %q", id)
	}
	agent := &Agent{
		ID:          id,
		Name:        cmp.Or(entry.Name, entry.Identity.Name),
		Description: entry.Description,
		Identity:    entry.Identity,
		Dir:         cmp.Or(entry.Dir, filepath.Join(l.cfg.Dir, "agents", id, "agent")),
	}
	l.cfg.Agents = append(l.cfg.Agents, agent)
	l.cfg.agents[id] = agent
	l.entries[agent] = v
	switch {
	case !entry.Default:
	case l.cfg.DefaultAgent == nil:
		l.cfg.DefaultAgent = agent
	default:
		l.Warn(v, "%q is the default agent, as it is marked first", l.cfg.DefaultAgent.ID)
	}
	l.readLimits(agent)
}

func (l *loader) readLimits(agent *Agent) {
	var file struct {
		Thinking  Thinking      `key:"thinkingDefault"`
		Timeout   time.Duration `key:"timeoutSeconds" unit:"1s"`
		Budget    Budget        `key:"budget"`
		Subagents struct {
			MaxDepth       int           `key:"maxSpawnDepth" range:"1,5"`
			MaxChildren    int           `key:"maxChildrenPerAgent" range:"1,1000"`
			Timeout        time.Duration `key:"runTimeoutSeconds" unit:"1s"`
			AllowAgents    []string      `key:"allowAgents" as:"id"`
			RequireAgentID bool          `key:"requireAgentId"`
			Thinking       Thinking      `key:"thinking"`
		} `key:"subagents"`
	}
	file.Timeout = 48 * time.Hour
	file.Budget = Budget{MaxSteps: 200, MaxRuns: 200, MaxTokens: 10_000_000, MaxCostUSD: 20}
	sub := &file.Subagents
	sub.MaxDepth = 1
	sub.MaxChildren = 5
	l.decodeAgent(agent, &file)
	agent.Thinking = file.Thinking
	agent.Timeout = file.Timeout
	agent.Budget = file.Budget
	var written struct {
		Budget Budget `key:"budget"`
	}
	l.decodeAgent(agent, &written)
	agent.WrittenBudget = written.Budget
	agent.Subagents = Subagents{
		MaxDepth:       sub.MaxDepth,
		MaxChildren:    sub.MaxChildren,
		Timeout:        sub.Timeout,
		RequireAgentID: sub.RequireAgentID,
		Thinking:       sub.Thinking,
	}
	for _, id := range sub.AllowAgents {
		if id != "*" {
			id = slug(id, id)
		}
		agent.Subagents.AllowAgents = append(agent.Subagents.AllowAgents, id)
	}
}

// readWorkspaces gives each agent without a workspace one that is apart from all others.
// That is BASE/ID, or BASE-ID where an agent works in BASE itself or in another folder in it.
func (l *loader) readWorkspaces() {
	type setting struct {
		Workspace document.Located[string] `key:"workspace" as:"path"`
	}
	var shared setting
	l.Decode(l.defaults, &shared)
	base := cmp.Or(shared.Workspace.V, filepath.Join(l.cfg.Dir, "workspace"))
	baseIsTaken := false
	for _, agent := range l.cfg.Agents {
		var own setting
		l.Decode(l.entries[agent], &own)
		agent.Workspace = own.Workspace.V
		if document.Within(base, agent.Workspace) && agent.Workspace != filepath.Join(base, agent.ID) {
			baseIsTaken = true
		}
		if named := cmp.Or(own.Workspace, shared.Workspace); named.V != "" && !exists(named.V) {
			l.Warn(named.At, "%s does not exist yet", named.V)
		}
	}
	// Where base is already the default agent's workspace, more agents must not move it.
	first := l.cfg.DefaultAgent
	worksInBase := !baseIsTaken && exists(filepath.Join(base, "AGENTS.md")) && !exists(filepath.Join(base, first.ID))
	if first.Workspace == "" && (len(l.cfg.Agents) == 1 || worksInBase) {
		first.Workspace = base
		baseIsTaken = true
	}
	separator := string(filepath.Separator)
	if baseIsTaken {
		separator = "-"
	}
	owners := map[string]*Agent{}
	for _, agent := range l.cfg.Agents {
		agent.Workspace = cmp.Or(agent.Workspace, base+separator+agent.ID)
		agent.ShippedWorkspace = agent.Workspace
		if owner := owners[agent.Workspace]; owner != nil {
			l.Warn(l.entries[agent], "this agent shares its workspace with the agent %q", owner.ID)
		} else {
			owners[agent.Workspace] = agent
		}
	}
	l.cfg.workspaceOwners = owners
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
