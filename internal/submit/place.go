package submit

import (
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/workspace"
)

var errCwdOutside = refusal.New(refusal.Forbidden, "cwd must lie in the workspace")

// choosePlace says in the child's spec where it works. It starts where its parent works,
// unless it shares a folder and its agent has another one than the parent's agent has.
func (s *spawn) choosePlace(spec *storev1.Spec, runID string) error {
	if err := validate.Key("cwd", s.GetCwd()); err != nil {
		return err
	}
	cwd, held := strings.TrimSpace(s.GetCwd()), spec.GetRights()
	above := s.parent.Record.GetSpec()
	owner := s.agent // of the folder that the child shares or copies
	place := &storev1.Place{}
	if s.spawner != nil && (s.ownCopy || folder.Of(s.cfg, s.spawner, held) == folder.Of(s.cfg, s.agent, held)) {
		owner = s.spawner
		proto.Merge(place, above.GetPlace())
	}
	hasScratch := func(agent *config.Agent) bool {
		return held.GetSandboxed() && agent.Sandbox.WorkspaceAccess == config.AccessNone
	}
	if (s.ownCopy || cwd != "") && (hasScratch(s.agent) || hasScratch(owner)) {
		return refusal.New(refusal.Invalid, `a session whose sandbox has workspaceAccess "none" works in an empty `+
			`folder of its own, so cwd and workspace "copy" cannot apply`)
	}
	view := workspace.For(workspace.Run{Config: s.cfg, Agent: owner, Rights: held})
	if s.outside != nil {
		if err := s.placeOutside(view, place, cwd); err != nil {
			return err
		}
	} else {
		place.Cwd = fromTop(view, place.GetCwd(), cwd)
		if place.GetCwd() != "" && !filepath.IsLocal(place.GetCwd()) {
			return errCwdOutside
		}
	}
	if s.ownCopy {
		source := folder.OfRun(s.cfg, owner, &storev1.Spec{Rights: held, Place: place})
		place.CopyId = runID
		place.SourceUserId = source.UserID
		place.SourceName = source.Name
	}
	if place.GetCwd() != "" || place.GetCopyId() != "" {
		spec.Place = place
	}
	return nil
}

// placeOutside gives an outside agent its cwd. The config and a caller of the API may name one outside the folder.
func (s *spawn) placeOutside(view *workspace.Workspace, place *storev1.Place, cwd string) error {
	if cwd == "" && s.outside.GetCwd() != "" {
		s.outside.Cwd = fromTop(view, "", s.outside.GetCwd())
	} else {
		s.outside.Cwd = fromTop(view, place.GetCwd(), cwd)
	}
	dir := s.outside.GetCwd()
	switch {
	case dir == "" || filepath.IsLocal(dir):
		return nil
	case s.byModel() && cwd != "":
		return errCwdOutside
	case s.ownCopy:
		return refusal.New(refusal.Invalid, `workspace "copy" cannot apply, since the outside agent's cwd is elsewhere`)
	default:
		return nil
	}
}

// fromTop returns the way from the top of a folder to dir, which if it is relative starts at start.
// It is empty for the top itself, and absolute if dir is absolute and lies elsewhere.
func fromTop(view *workspace.Workspace, start, dir string) string {
	inFolder, isInFolder := view.InFolder(dir)
	switch {
	case isInFolder:
		dir = inFolder
	case workspace.Within(view.Dir, filepath.Clean(dir)):
		dir = filepath.Join(".", filepath.Clean(dir)[len(view.Dir):])
	case dir == "~" || strings.HasPrefix(dir, "~/"):
		return "/" + dir // no folder of a run lies there
	case !filepath.IsAbs(dir):
		dir = filepath.Join(start, dir)
	}
	if dir = filepath.Clean(dir); dir == "." {
		return ""
	}
	return dir
}
