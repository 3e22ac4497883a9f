package tools

import "github.com/brood-agents/brood/services/worker/workspace"

// Workspace returns the run's view of the file system. It does not touch the disk.
func (e *Env) Workspace() *workspace.Workspace {
	return workspace.For(workspace.Run{
		Config:     e.Config,
		Agent:      e.Agent,
		SessionKey: e.Session.GetKey(),
		Sandboxed:  e.Sandboxed,
		Private:    e.Private,
	})
}

// reach is the workspace as read and exec see it: with the folders of the run's skills.
func (e *Env) reach() *workspace.Workspace {
	w := e.Workspace()
	w.AllowRead(e.Skills().Folders...)
	return w
}
