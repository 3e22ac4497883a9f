package transfer

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"unicode/utf8"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// PutStream makes a file of all that content gives.
func (f Folder) PutStream(ctx context.Context, content io.Reader, remote string) (*broodv1.File, error) {
	return f.Client.Upload(ctx, f.putRequest(remote), content)
}

func (f Folder) putRequest(remote string) *broodv1.PutFileRequest {
	return &broodv1.PutFileRequest{AgentId: f.AgentID, User: f.User, Project: f.Project, Path: remote}
}

// Put copies a file or a directory, so that remote becomes what local is. It follows a link only if that is local
// itself, and removes nothing. It leaves out sockets, pipes and devices, and tells skip of each.
func (f Folder) Put(ctx context.Context, local, remote string, skip func(local string)) ([]*broodv1.File, error) {
	top, err := filepath.EvalSymlinks(local)
	if err != nil {
		return nil, err
	}
	b := newBatch(ctx)
	return b.finish(filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		below, _ := filepath.Rel(top, name) // the walk began there
		target := remote
		if below != "." {
			target = path.Join(remote, filepath.ToSlash(below))
		}
		switch {
		case !utf8.ValidString(target):
			return fmt.Errorf("the name %q is not UTF-8", name)
		case entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			skip(name)
		case target != ".":
			b.start(func(ctx context.Context) (*broodv1.File, error) { return f.putOne(ctx, name, target) })
		}
		return b.ctx.Err()
	}))
}

func (f Folder) putOne(ctx context.Context, local, remote string) (*broodv1.File, error) {
	info, err := os.Lstat(local)
	if err != nil {
		return nil, err
	}
	request := f.putRequest(remote)
	switch {
	case info.IsDir():
		request.Kind = kindDirectory
		request.Mode = fmt.Sprintf("%o", uint32(info.Mode().Perm()|0o700)) // or nothing could be put in it
		return f.Client.Upload(ctx, request, nil)
	case info.Mode().IsRegular():
		content, err := os.Open(local)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		request.Mode = fmt.Sprintf("%o", uint32(info.Mode().Perm()|0o400))
		request.Size = new(info.Size())
		return f.Client.Upload(ctx, request, content)
	default:
		request.Kind = kindLink
		request.Target, err = os.Readlink(local)
		if err != nil {
			return nil, err
		}
		return f.Client.Upload(ctx, request, nil)
	}
}
