package tools

import (
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/worker/skills"
	"github.com/brood-agents/brood/services/worker/workspace"
)

// Home is the view through which an agent's instructions and skills are read.
// A sandboxed run gets them too, even if it works in a scratch folder.
func (e *Env) Home() *workspace.Workspace {
	agent := *e.Agent
	if agent.Sandbox.WorkspaceAccess == config.AccessNone {
		agent.Sandbox.WorkspaceAccess = config.AccessReadOnly
	}
	home := *e
	home.Agent = &agent
	return home.Workspace()
}

// Skills returns the run's skills as they are now.
func (e *Env) Skills() *skills.Set {
	return e.skills.For(e.Config, e.Agent, e.Sandboxed, e.Home, e.Log)
}
