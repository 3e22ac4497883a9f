// Package transfer copies files and whole directories between this machine and an agent's folder.
package transfer

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// parallelCalls hides the wait for the server's disk and for the network.
const parallelCalls = 8

const (
	kindFile      = broodv1.FileKind_FILE_KIND_FILE
	kindDirectory = broodv1.FileKind_FILE_KIND_DIRECTORY
	kindLink      = broodv1.FileKind_FILE_KIND_LINK
)

// A Folder is the one in which an agent works for a user.
type Folder struct {
	Client                 *client.Client
	AgentID, User, Project string
}

// ListRequest asks for what is at a path.
func (f Folder) ListRequest(path string, recursive bool) *broodv1.ListFilesRequest {
	return &broodv1.ListFilesRequest{
		AgentId: f.AgentID, User: f.User, Project: f.Project, Path: path, Recursive: recursive,
	}
}

// A batch runs several copies at once, and stops at the first that fails.
type batch struct {
	ctx   context.Context
	group *errgroup.Group

	mu     sync.Mutex
	copied []*broodv1.File
}

func newBatch(ctx context.Context) *batch {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	return &batch{ctx: ctx, group: group}
}

func (b *batch) start(copyOne func(context.Context) (*broodv1.File, error)) {
	b.group.Go(func() error {
		file, err := copyOne(b.ctx)
		if err != nil {
			return err
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.copied = append(b.copied, file)
		return nil
	})
}

// finish waits for the copies, and returns them by path. A failure of one goes before the error of who started them.
func (b *batch) finish(starting error) ([]*broodv1.File, error) {
	if err := b.group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(b.copied, func(a, b *broodv1.File) int { return strings.Compare(a.GetPath(), b.GetPath()) })
	return b.copied, starting
}
