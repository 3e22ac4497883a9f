// Package workspace says which folder a run works in and what else it may
// reach, and opens files within those bounds.
package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
)

// ScratchFolder is inside the agent's workspace or the user's own folder, since those are what all workers share.
const ScratchFolder = ".sandboxes"

// Run is what decides a run's reach.
type Run struct {
	Config     *config.Config
	Agent      *config.Agent
	Rights     *storev1.Rights // they name the user
	SessionKey string
	Sandboxed  bool
	// Copy names the user's copy of a folder, if the run works in one.
	Copy string
	// Cwd is where relative paths start, from Dir.
	Cwd string
	// NoScratch makes a sandboxed session that has a scratch folder read the folder around that instead.
	NoScratch bool
	// FolderOnly grants nothing but reading Dir, which is much cheaper to work out. It is for a user's own folder.
	FolderOnly bool
	Private    []string // paths that stay out of reach, whatever the config says
	// CheckUser, if set, is asked before a user gets a folder. It fails for one who has been erased.
	CheckUser func() error
}

// A Workspace is one run's view of the file system. It is safe for concurrent use once AllowRead has been called.
type Workspace struct {
	// Dir is the run's folder: the agent's workspace, the user's own folder, a copy of either, or a
	// sandboxed session's scratch folder. It may not exist before Create or Replace.
	Dir string

	run      Run
	readable []string
	borrowed []string
	reach    func() *Reach
}

// For returns a run's workspace. It does not touch the disk.
func For(run Run) *Workspace {
	run.Agent = run.Agent.AsSeenBy(run.Rights)
	w := &Workspace{run: run}
	w.Dir = w.folderDir()
	if w.scratch() {
		w.Dir = filepath.Join(w.Dir, ScratchFolder, w.sessionFolderName())
		w.run.Cwd = ""
	}
	w.AllowRead()
	return w
}

// folderDir is Dir, or for a scratch folder the one around that.
func (w *Workspace) folderDir() string {
	if w.run.Copy != "" {
		return folder.Dir(w.run.Config, folder.CopyNamed(w.run.Rights.GetUserId(), w.run.Copy))
	}
	return w.run.Config.FolderOf(w.run.Agent, w.run.Rights)
}

func (w *Workspace) isInUserRoot() bool { return w.IsUsersOwn() || w.run.Copy != "" }

func (w *Workspace) sessionFolderName() string {
	sum := sha256.Sum256([]byte(w.run.SessionKey))
	return hex.EncodeToString(sum[:12])
}

func (w *Workspace) scratch() bool {
	return w.run.Sandboxed && !w.run.NoScratch && w.run.Agent.Sandbox.WorkspaceAccess == config.AccessNone
}

func (w *Workspace) readOnly() bool {
	return w.run.Sandboxed && !w.scratch() && w.run.Agent.Sandbox.WorkspaceAccess != config.AccessReadWrite
}

// CreateCwd makes the folder in which relative paths start, if it is missing and the run may.
func (w *Workspace) CreateCwd() error {
	if err := w.Create(); err != nil || w.run.Cwd == "" {
		return err
	}
	if granted, path, err := w.locate(".", true); err == nil {
		createFolder(granted, path)
	}
	return nil
}

// Create makes Dir if it is missing.
func (w *Workspace) Create() error {
	if w.isInUserRoot() {
		_, err := w.CreateInUserRoot(strings.TrimPrefix(w.Dir, w.UserRoot()))
		if err == nil {
			w.linkLent()
		}
		return err
	}
	if !w.scratch() {
		return os.MkdirAll(w.Dir, 0o700)
	}
	if err := os.MkdirAll(w.run.Agent.Workspace, 0o700); err != nil {
		return err
	}
	reach := w.reach()
	dir, err := descend(resolve(w.run.Agent.Workspace), reach.Dir, true)
	if err != nil {
		return fmt.Errorf("making the scratch folder: %w", err)
	}
	return dir.Close()
}
