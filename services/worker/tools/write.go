package tools

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/gitguard"
	"github.com/brood-agents/brood/services/worker/shell"
)

// maxChangedFile bounds what write and edit hold in memory.
const maxChangedFile = 32 << 20

var _ = register(&Tool{
	Name:        string(policy.Write),
	Description: "Create a file, with its folders, or replace one that you have read.",
	params: params{
		pathParam,
		{
			name: "content", kind: aString, required: true, about: "The whole file",
			aliases: []string{"contents", "text"}, keepsEmpty: true,
		},
		{name: "append", harmless: []string{"false"}, refusal: "add to a file with edit"},
		only("overwrite", "true"), only("encoding", "utf-8", "utf8"), remark,
	},
	UsesFolder: true,
	Prepare:    typed(prepareWrite),
})

type writeArgs struct {
	fileArg
	Content *string
}

func prepareWrite(_ context.Context, env *Env, args writeArgs) (*Call, error) {
	if args.Content == nil {
		return nil, errors.New("content is required")
	}
	content := []byte(*args.Content)
	done := fmt.Sprintf("Wrote %d bytes to %s.", len(content), args.Path)
	return env.changeCall(args.fileArg, done, func(old fileState) (fileState, error) {
		if !old.seen && len(old.content) > 0 && !bytes.Equal(old.content, content) {
			return old, fmt.Errorf("%s exists, and you have not seen it as it is now: "+
				"read it first, then write or edit it", args.Path)
		}
		return fileState{content: content, seen: true}, nil
	})
}

// replaceFile writes a file, which is no way to have git run a program either.
func replaceFile(w *workspace.Workspace, path string, content []byte) (err error) {
	undone := gitguard.GuardFile(shell.GitScope(w), path, func() { err = w.Replace(path, content) })
	if undone != "" {
		return errors.New("the file was written, but git would have run something from it" + undone)
	}
	return err
}

type fileState struct {
	content []byte
	missing error
	seen    bool // by this session, with just this content
}

// changeCall makes a call that reads, changes and writes a file, with no other worker's write in between.
func (e *Env) changeCall(file fileArg, done string, change func(fileState) (fileState, error)) (*Call, error) {
	if err := file.check(); err != nil {
		return nil, err
	}
	w := e.reach()
	path, err := w.Locate(file.Path, true)
	if err != nil {
		return nil, err
	}
	if gitguard.IsGitsOwn(path) {
		return nil, fmt.Errorf("%s is one of git's own files, which only git may change; run it with exec", file.Path)
	}
	var size int
	// apply takes and returns the digest of the file as the session knows it. It is nil if the session does not.
	apply := func(seen []byte) (nowSeen []byte, err error) {
		var state fileState
		state.content, state.missing = w.ReadFile(path, maxChangedFile)
		if state.missing != nil && !errors.Is(state.missing, fs.ErrNotExist) {
			return nil, state.missing
		}
		before := sha256.Sum256(state.content)
		state.seen = bytes.Equal(seen, before[:])
		old := string(state.content)
		state.content = []byte(e.HideSecrets(old)) // as the model knows it
		state, err = change(state)
		if err != nil {
			return nil, err
		}
		changed, err := e.restoreInFile(old, string(state.content))
		if err != nil {
			return nil, err
		}
		state.content = []byte(changed)
		size = len(changed)
		if err := replaceFile(w, path, state.content); err != nil || !state.seen {
			return nil, err
		}
		after := sha256.Sum256(state.content)
		return after[:], nil
	}
	call := &Call{Effects: true, changesKnown: true}
	call.Run = func(ctx context.Context) (string, error) {
		var applied bool
		var failure error
		err := e.DB.ChangeFile(ctx, e.SessionName(), e.fileName(path), func(seen []byte) []byte {
			seen, failure = apply(seen)
			applied = true
			return seen
		})
		switch {
		case !applied:
			return "", e.storeError(err)
		case failure != nil:
			return "", failure
		default: // if the store failed now, the worst is that the file must be read again
			call.FileChanges = e.fileWritten(ctx, w, path, size)
			return done, nil
		}
	}
	return call, nil
}
