package transfer

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const listPageSize = 1000

// GetStream writes the content of a file.
func (f Folder) GetStream(ctx context.Context, remote string, to io.Writer) (*broodv1.File, error) {
	request := &broodv1.GetFileRequest{AgentId: f.AgentID, User: f.User, Project: f.Project, Path: remote}
	file, err := f.Client.Download(ctx, request, to)
	if err == nil && file.GetKind() != kindFile {
		return nil, fmt.Errorf("%q is not a file", remote)
	}
	return file, err
}

// Get copies a file or a directory, so that local becomes what remote is. A file goes into local if that is a
// directory. Each is whole or absent. What an agent has made is not trusted: no path or link can put anything
// outside local.
func (f Folder) Get(ctx context.Context, remote, local string) ([]*broodv1.File, error) {
	remote = strings.TrimSuffix(remote, "/")
	request := f.ListRequest(remote, true)
	request.PageSize = 1
	first, err := f.Client.ListFiles(ctx, request)
	if err != nil {
		return nil, err
	}
	if files := first.GetFiles(); len(files) == 1 && files[0].GetPath() == remote {
		return files, f.getSingle(ctx, files[0], local)
	}
	root, err := createRoot(local)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	b := newBatch(ctx)
	request.PageSize = listPageSize
	for file, err := range client.Items(b.ctx, f.Client.ListFiles, request, (*broodv1.ListFilesResponse).GetFiles) {
		if err != nil {
			return b.finish(err)
		}
		name := filepath.FromSlash(strings.TrimPrefix(file.GetPath(), remote+"/"))
		b.start(func(ctx context.Context) (*broodv1.File, error) { return file, f.getOne(ctx, file, root, name) })
	}
	return b.finish(nil)
}

func createRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

func (f Folder) getSingle(ctx context.Context, file *broodv1.File, local string) error {
	if info, err := os.Stat(local); err == nil && info.IsDir() || strings.HasSuffix(local, "/") {
		local = filepath.Join(local, filepath.Base(file.GetPath()))
	}
	root, err := createRoot(filepath.Dir(local))
	if err != nil {
		return err
	}
	defer root.Close()
	return f.getOne(ctx, file, root, filepath.Base(local))
}

func (f Folder) getOne(ctx context.Context, file *broodv1.File, root *os.Root, name string) error {
	octal, err := strconv.ParseUint(file.GetMode(), 8, 9)
	if err != nil {
		return fmt.Errorf("the mode of %q: %w", file.GetPath(), err)
	}
	mode := fs.FileMode(octal)
	if file.GetKind() == kindDirectory {
		if err := root.MkdirAll(name, 0o777); err != nil {
			return err
		}
		return root.Chmod(name, mode&^0o002|0o700)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(name), ".brood-"+rand.Text())
	defer func() { _ = root.Remove(draft) }() // it is gone unless something failed
	if file.GetKind() == kindLink {
		err = root.Symlink(file.GetTarget(), draft)
	} else {
		err = f.getDraft(ctx, file.GetPath(), root, draft, mode)
	}
	if err != nil {
		return err
	}
	return root.Rename(draft, name)
}

func (f Folder) getDraft(ctx context.Context, remote string, root *os.Root, draft string, mode fs.FileMode) error {
	content, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := f.GetStream(ctx, remote, content); err != nil {
		return err
	}
	return content.Close()
}
