package files

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/router/auth"
)

// A request is that of any call of FileService.
type request interface {
	GetAgentId() string
	GetUser() string
	GetProject() string
	GetPath() string
}

// A place is a path in a folder that the caller may see.
type place struct {
	folder           folder.ID
	path             string
	project, agentID string
}

// locate finds the place that a request names. With create, a user that the caller's project lacks is made.
func (s *Server) locate(ctx context.Context, req request, create bool) (place, error) {
	cfg, caller := s.Config.Current(), auth.From(ctx)
	at := place{path: cmp.Or(strings.TrimSuffix(req.GetPath(), "/"), ".")}
	if at.path != "." {
		if err := folder.CheckPath(at.path); err != nil {
			return at, err
		}
	}
	agentID := cmp.Or(strings.TrimSpace(req.GetAgentId()), caller.DefaultAgentID(cfg))
	if !create && caller.CheckAgent(config.NormalizeID(agentID)) != nil { // as for its runs and sessions
		return at, refusal.New(refusal.NotFound, "this key has no agent %.64q", agentID)
	}
	agent, err := caller.Agent(cfg, agentID)
	if err != nil {
		return at, err
	}
	owner, err := caller.Owner(ctx, s.DB, req.GetProject(), req.GetUser(), create)
	if err != nil {
		return at, err
	}
	if owner == nil {
		return at, refusal.New(refusal.NotFound, "there is no such user, or they have no files yet")
	}
	at.folder = folder.Of(cfg, agent, owner)
	at.project = owner.GetProject()
	at.agentID = agent.ID
	// An app key gets to a workspace only if the agent shares that with its users, whose runs work there too.
	if at.folder.IsWorkspace() && caller.Role != auth.App {
		return at, caller.RequireAdmin("an agent's workspace")
	}
	return at, nil
}

// find is locate for something that must exist.
func (s *Server) find(ctx context.Context, req request) (place, folder.Entry, error) {
	at, err := s.locate(ctx, req, false)
	if err != nil {
		return at, folder.Entry{}, err
	}
	if at.isLent(at.path) {
		return at, folder.Entry{}, errLent(at.path)
	}
	entry, err := s.Folders.Stat(ctx, at.folder, at.path)
	return at, entry, err
}

func firstName(path string) string {
	name, _, _ := strings.Cut(path, "/")
	return name
}

// isLent reports whether a run would find the agent's own file under this path, and not the user's.
func (p place) isLent(path string) bool {
	return !p.folder.IsWorkspace() && workspace.IsLentName(firstName(path))
}

func errLent(path string) error {
	return refusal.New(refusal.Forbidden,
		"in a user's folder, %q stands for the agent's own, which lies in its workspace", firstName(path))
}

// isInstructions reports whether the place steers the agent for all its users.
func (p place) isInstructions() bool {
	name := strings.ToLower(firstName(p.path))
	isOnlyInWorkspace := slices.Contains([]string{"bootstrap.md", "heartbeat.md"}, name)
	return p.folder.IsWorkspace() && (isOnlyInWorkspace || name != "shared" && workspace.IsLentName(name))
}

func (p place) checkChange(caller *auth.Caller) error {
	switch {
	case p.path == ".":
		return refusal.New(refusal.Invalid, "this call needs a path within the folder")
	case p.isLent(p.path):
		return errLent(p.path)
	case p.isInstructions() && !caller.IsAdmin():
		return refusal.New(refusal.Forbidden, "only an admin can change the agent's instructions and skills")
	default:
		return nil
	}
}

func (p place) checkPut(caller *auth.Caller, entry folder.Entry) error {
	if err := p.checkChange(caller); err != nil || caller.IsAdmin() {
		return err
	}
	switch {
	case entry.Kind == folder.Link:
		return refusal.New(refusal.Forbidden, "only an admin can put a link")
	case p.couldSteerGit(entry):
		return refusal.New(refusal.Forbidden, "only an admin can put %q, since git might run a program on its "+
			"word. To hand over a repository, put a bundle of it and have the agent clone that", p.path)
	default:
		return nil
	}
}

// couldSteerGit goes by the path alone, so that no order of requests and commands gets around it.
// Git takes a directory of any name for a repository, and the operator runs git with no confinement.
func (p place) couldSteerGit(entry folder.Entry) bool {
	lower := strings.ToLower(entry.Path)
	if slices.Contains(strings.Split(lower, "/"), ".git") {
		return true
	}
	if entry.Kind != folder.File {
		return false
	}
	settings := []string{"head", "config", "config.worktree", "commondir", "git-rebase-todo"}
	// In a workspace, the operator's settings may name any directory as that of the hooks.
	mayHoldHooks := p.folder.IsWorkspace() || strings.Contains(path.Dir(lower), "hooks")
	return slices.Contains(settings, path.Base(lower)) || mayHoldHooks && entry.Mode&0o111 != 0
}
