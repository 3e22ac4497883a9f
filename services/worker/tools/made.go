package tools

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/workspace"
)

// A FileWatch finds what is made in a run's folder from some time on, for Run.files.
//
// It goes by the files' times, as the system does not say which process wrote one.
// So it also finds what others write in that folder meanwhile.
type FileWatch struct{ since time.Time }

// WatchFiles begins a watch. That costs nothing.
func WatchFiles() FileWatch { return FileWatch{since: fileClock()} }

// watchCall has a call look through the folder once it has run.
func (e *Env) watchCall(call *Call) {
	run := call.Run
	if run == nil || !call.Effects || call.changesKnown {
		return
	}
	call.Run = func(ctx context.Context) (string, error) {
		call.watch = WatchFiles()
		text, err := run(ctx)
		call.FileChanges = call.watch.Changes(ctx, e)
		return text, err
	}
}

// rootInSameFolder returns the root of the run's tree, or nil if the run does not work in that one's folder.
func (e *Env) rootInSameFolder(ctx context.Context) *broodv1.Run {
	root := e.Record
	if id := root.GetRun().GetRootRunId(); id != root.GetRun().GetId() {
		var err error
		root, err = e.DB.Run(ctx, id)
		if err != nil {
			e.Log.Warn("a call's files are not listed on its tree", "run_id", e.Record.GetRun().GetId(), "error", err)
			return nil
		}
	}
	agent := e.Config.Agent(root.GetRun().GetAgentId())
	if agent == nil || folder.Of(e.Config, agent, root.GetSpec().GetRights()) != e.Folder() {
		return nil
	}
	return root.GetRun()
}

// fileWritten tells of one file, given by its real path.
func (e *Env) fileWritten(ctx context.Context, w *workspace.Workspace, realPath string, size int) *busv1.FileChanges {
	name, isInDir := w.PathInFolder(realPath)
	if !isInDir || folder.CheckPath(name) != nil || e.rootInSameFolder(ctx) == nil {
		return nil
	}
	return &busv1.FileChanges{Made: []*broodv1.MadeFile{{Path: name, Size: int64(size)}}}
}

// Changes looks at every file's times. It returns nil if the tree's list stays as it is.
func (f FileWatch) Changes(ctx context.Context, env *Env) *busv1.FileChanges {
	root := env.rootInSameFolder(ctx)
	if root == nil {
		return nil
	}
	w := env.Workspace()
	scan := &fileScan{workspace: w, since: f.since.UnixNano(), moved: map[string]bool{}, changes: &busv1.FileChanges{}}
	// What a fault of the disk keeps from it is left out.
	_ = folder.Scanner{Visit: scan.visit, Enter: scan.enter}.Scan(w.Reach().Dir)
	for _, file := range root.GetFiles() {
		inDir, err := filepath.Rel(w.PathOfDir(), file.GetPath())
		if err != nil || !filepath.IsLocal(inDir) {
			continue
		}
		info, err := os.Lstat(filepath.Join(w.Reach().Dir, inDir))
		if err != nil || !info.Mode().IsRegular() {
			scan.changes.Removed = append(scan.changes.Removed, file.GetPath())
		}
	}
	if scan.changes.SizeVT() == 0 {
		return nil
	}
	return scan.changes
}

type fileScan struct {
	workspace *workspace.Workspace
	since     int64
	moved     map[string]bool // directories, whose files are new at their paths though their times are old
	room      record.FileRoom
	changes   *busv1.FileChanges
}

func (s *fileScan) enter(dir string, names []string) bool {
	return !s.changes.GetCut() && workspace.HoldsWork(dir, names)
}

func (s *fileScan) visit(name string, stamp folder.Stamp) {
	wasMoved := len(s.moved) > 0 && s.moved[path.Dir(name)]
	if stamp.Changed < s.since && !wasMoved {
		return
	}
	entry := stamp.Entry(name)
	if entry.Kind == folder.Directory && (wasMoved || stamp.Modified < s.since) {
		s.moved[name] = true
	}
	name, isInDir := s.workspace.PathInFolder(filepath.Join(s.workspace.Reach().Dir, name))
	switch {
	case entry.Kind != folder.File || !isInDir || folder.CheckPath(name) != nil:
	case s.room.Take(name):
		s.changes.Made = append(s.changes.Made, &broodv1.MadeFile{Path: name, Size: entry.Size})
	default:
		s.changes.Cut = true
	}
}
