package tools

import "github.com/brood-agents/brood/services/worker/skills"

// Skills returns the run's skills as they are now.
func (e *Env) Skills() *skills.Set {
	reader := skills.Reader{AgentID: e.Agent.ID, Sandboxed: e.Sandboxed, Trusted: e.Agent.Trusts(e.Rights())}
	return e.skills.For(e.Config, e.Agent.AsSeenBy(e.Rights()), reader, e.FilesAsOf, e.skillsView, e.Log)
}
