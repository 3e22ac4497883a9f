package tools

import (
	"context"
	"errors"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

const userCheckTimeout = 30 * time.Second

// Rights returns those of the run.
func (e *Env) Rights() *storev1.Rights { return e.Record.GetSpec().GetRights() }

// Folder names the folder that the run works in.
func (e *Env) Folder() folder.ID { return folder.OfRun(e.Config, e.Agent, e.Record.GetSpec()) }

// Workspace returns the run's view of the file system. It does not touch the disk.
func (e *Env) Workspace() *workspace.Workspace {
	run, place := e.workspaceRun(), e.Record.GetSpec().GetPlace()
	run.Copy = place.GetCopyId()
	run.Cwd = place.GetCwd()
	return workspace.For(run)
}

// UsersNotes is the view through which a user's own files are read for a prompt, even if the run has a scratch folder.
func (e *Env) UsersNotes() *workspace.Workspace {
	run := e.workspaceRun()
	run.NoScratch = true
	run.FolderOnly = true
	return workspace.For(run)
}

// Instructions is the view through which the agent's own files are read for a prompt, whoever the run's user is.
func (e *Env) Instructions() *workspace.Workspace { return e.operatorsView(e.Agent) }

// WorkspaceName is the path by which a prompt names the agent's workspace.
func (e *Env) WorkspaceName() string {
	if !e.Config.Workspaces.IsStored() {
		return e.Agent.Workspace
	}
	return e.Instructions().PathInHome()
}

// skillsView is Instructions with only the paths that serve the run's user, who must be able to read each skill.
func (e *Env) skillsView() *workspace.Workspace { return e.operatorsView(e.Agent.AsSeenBy(e.Rights())) }

func (e *Env) operatorsView(agent *config.Agent) *workspace.Workspace {
	run := e.workspaceRun()
	run.Agent = agent
	run.Rights = rights.Operator()
	run.NoScratch = true
	return workspace.For(run)
}

// workspaceRun is the run at the top of its agent's folder, where its instructions and notes are, wherever it works.
func (e *Env) workspaceRun() workspace.Run {
	return workspace.Run{
		Config:     e.Config,
		Agent:      e.Agent,
		Rights:     e.Rights(),
		SessionKey: e.Session.GetKey(),
		Sandboxed:  e.Sandboxed,
		Private:    e.Private,
		CheckUser:  e.checkUser,
	}
}

// checkUser fails if the run's user has been erased.
func (e *Env) checkUser() error {
	if e.DB == nil || rights.IsOperator(e.Rights()) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), userCheckTimeout)
	defer cancel()
	exists, err := e.DB.UserExists(ctx, e.Rights().GetUserId())
	if err != nil {
		return e.storeError(err)
	}
	if !exists {
		return errors.New("this user has been erased")
	}
	return nil
}

// reach is the workspace as read and exec see it: with the folders of the run's skills.
func (e *Env) reach() *workspace.Workspace {
	w := e.Workspace()
	w.AllowRead(e.Skills().Folders...)
	return w
}
