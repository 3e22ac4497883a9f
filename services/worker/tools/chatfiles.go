package tools

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

const storeRetryPause = 250 * time.Millisecond

// KeepChatFiles stores the files that a text for a chat names, so that its delivery needs neither this worker nor the
// folder. It must come before the step that sends the text. It returns, as refused, the first that cannot be sent.
// It waits for a store that is away, as that step would.
func (e *Env) KeepChatFiles(ctx context.Context, text string) (refused, err error) {
	_, paths := outgoing.SplitFiles(text)
	in := store.ChatText{UserID: e.Rights().GetUserId(), RunID: e.Record.GetRun().GetId(), Text: text}
	for i, path := range paths {
		file := store.ChatFile{Fault: fmt.Sprintf("a message can have %d files", outgoing.MaxFiles)}
		err := outwaitStore(ctx, func() (err error) {
			if i < outgoing.MaxFiles {
				file, err = e.readChatFile(ctx, path)
			}
			if err != nil {
				return err
			}
			return e.DB.KeepChatFile(ctx, in, path, file)
		})
		if err != nil {
			return nil, e.storeError(err)
		}
		if file.Fault != "" && refused == nil {
			refused = fmt.Errorf("%.200q cannot be attached, so nothing was sent: %s", path, file.Fault)
		}
	}
	return refused, nil
}

func outwaitStore(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err == nil || !stored.MayPass(err) {
			return err
		}
		lasted := channel.Sleep(ctx, storeRetryPause)
		if !lasted {
			return err
		}
	}
}

// readChatFile reads a file as the last step left it. Its only errors are those that may pass.
func (e *Env) readChatFile(ctx context.Context, path string) (store.ChatFile, error) {
	if !e.Policy.Allows(string(policy.Read)) || e.NeedsApproval(policy.Read) {
		return store.ChatFile{Fault: "this agent may not read files here"}, nil
	}
	inFolder, isInFolder := e.pathInOwnFolder(path)
	if !isInFolder {
		return store.ChatFile{Fault: "it is not in the agent's own folder"}, nil
	}
	data, err := e.readFromFolder(ctx, inFolder)
	switch {
	case refusal.Reason(err) == refusal.NotFound:
		return store.ChatFile{Fault: "there is no such file"}, nil
	case err != nil && e.Cache != nil && stored.MayPass(err):
		return store.ChatFile{}, err
	case err != nil:
		return store.ChatFile{Fault: "it is not a file that can be read"}, nil //nolint:nilerr // the fault says it
	case len(data) == 0:
		return store.ChatFile{Fault: "it is empty"}, nil
	case len(data) > channel.MaxFileBytes:
		return store.ChatFile{Fault: fmt.Sprintf("it is larger than %d MiB", channel.MaxFileBytes>>20)}, nil
	case e.Mask(string(data)) != string(data):
		return store.ChatFile{Fault: "it holds one of brood's secrets"}, nil
	default:
		return store.ChatFile{Data: data}, nil
	}
}

// pathInOwnFolder follows links, and leaves out what the run may read elsewhere.
func (e *Env) pathInOwnFolder(path string) (_ string, isInFolder bool) {
	view := e.Workspace()
	realPath, err := view.Locate(path, false)
	if err != nil {
		return "", false
	}
	return view.PathInFolder(realPath)
}

// readFromFolder returns one byte more than a chat takes of a file that is too large.
func (e *Env) readFromFolder(ctx context.Context, path string) ([]byte, error) {
	file, _, err := e.Folders.Open(ctx, e.Folder(), path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, channel.MaxFileBytes+1))
}
