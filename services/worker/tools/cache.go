package tools

import (
	"context"
	"path/filepath"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
)

// A FolderCache brings stored folders to the disk for one turn. Its errors are fit for a model.
type FolderCache interface {
	// Enter makes the run's folder ready for a call. If it is not, the step must be committed
	// without that call, and Enter may have said in it what comes next. mayWait allows a long fetch.
	Enter(env *Env, step *busv1.Step, mayWait bool) (ready bool, err error)
	// Borrow brings another folder up to date, to be read.
	Borrow(cfg *config.Config, id folder.ID) (release func(), err error)
	// Note is what a session has yet to be told of its folder. As a rule it is empty.
	Note(sessionKey string) string
}

// EnterFolder is FolderCache.Enter. A plain folder is always ready, but for a copy that must be made again.
func (e *Env) EnterFolder(ctx context.Context, step *busv1.Step, mayWait bool) (ready bool, err error) {
	if e.Cache == nil {
		err = e.makeCopy(ctx, e.Record.GetSpec())
		return err == nil, err
	}
	return e.Cache.Enter(e, step, mayWait)
}

// Borrow makes another folder of the run's user ready to be read at dir, until release is called.
func (e *Env) Borrow(_ context.Context, id folder.ID) (dir string, release func(), err error) {
	release = func() {}
	if e.Cache != nil {
		release, err = e.Cache.Borrow(e.Config, id)
	}
	return folder.Dir(e.Config, id), release, err
}

// fileName names a file in the same way on every worker.
func (e *Env) fileName(realPath string) string {
	if e.Cache == nil {
		return realPath
	}
	return strings.TrimPrefix(realPath, filepath.Dir(e.Config.UsersDir))
}

// addFolderNote has a call's result end with what the session has yet to be told of its folder.
func (e *Env) addFolderNote(call *Call) {
	run := call.Run
	if e.Cache == nil || run == nil {
		return
	}
	call.Run = func(ctx context.Context) (string, error) {
		text, err := run(ctx)
		if note := e.Cache.Note(e.Session.GetKey()); note != "" {
			text = strings.TrimRight(text, "\n") + "\n" + note
		}
		return text, err
	}
}
