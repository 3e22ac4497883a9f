package intake

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/workspace"
)

// shippedNames are the entries of a workspace that the operator writes, in lower case.
var shippedNames = []string{
	"agents.md", "soul.md", "identity.md", "tools.md", "user.md", "heartbeat.md", "skills", ".agents", "shared",
}

const (
	// maxShippedDepth ends a loop of links.
	maxShippedDepth = 24
	// settlingTime is how long a file must have been as it is, before its stamp is trusted to show the next change.
	settlingTime = 2 * time.Second
)

type stamp struct {
	size     int64
	modified time.Time
	mode     fs.FileMode
}

// stamps has the shipped files of one workspace, by path.
type stamps map[string]stamp

// follow takes what the operator has changed in an agent's instructions. That replaces what an agent or
// the API has made of the same file, which otherwise stays. A file that they have changed is not removed.
func (in *Intake) follow(ctx context.Context, cfg *config.Config, agent *config.Agent) error {
	if !hasEntries(agent.Workspace) { // this machine has no copy, which says nothing of what ships
		return nil
	}
	root, err := os.OpenRoot(agent.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	id := folder.WorkspaceOf(cfg, agent)
	found := stamps{}
	if err := found.addBelow(root, "."); err != nil {
		return fmt.Errorf("reading the instructions in %s: %w", agent.Workspace, err)
	}
	last, wasFollowed := in.followed[id.Name]
	if wasFollowed && maps.Equal(found, last) {
		return nil
	}
	t := &taking{Intake: in, root: root, found: maps.Clone(found), last: last}
	t.leaveOut(workspace.HiddenFrom(cfg, agent, in.Private))
	if err := in.alone(ctx, func(q *queries.Queries) error { return t.take(ctx, q, id) }); err != nil {
		return fmt.Errorf("taking the instructions in %s into the store: %w", agent.Workspace, err)
	}
	maps.DeleteFunc(found, func(_ string, s stamp) bool { return time.Since(s.modified).Abs() < settlingTime })
	if len(found) < len(t.found) {
		found[""] = stamp{} // which no look will equal
	}
	in.followed[id.Name] = found
	return nil
}

// addBelow follows the links that stay in the workspace, as those of a mounted ConfigMap do.
func (found stamps) addBelow(root *os.Root, dir string) error {
	entries, err := fs.ReadDir(root.FS(), dir)
	if err != nil || strings.Count(dir, "/") > maxShippedDepth {
		return err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	if folder.IsRebuildable(dir, names) || path.Base(dir) == ".git" {
		return nil
	}
	for _, name := range names {
		if dir == "." && !slices.Contains(shippedNames, strings.ToLower(name)) {
			continue
		}
		name = path.Join(dir, name)
		info, err := root.Stat(name)
		switch {
		case err != nil: // it has just gone, or is a link that leads out
		case info.IsDir():
			if err := found.addBelow(root, name); err != nil {
				return err
			}
		case info.Mode().IsRegular():
			found[name] = stamp{info.Size(), info.ModTime().UTC(), info.Mode().Perm()}
		}
	}
	return nil
}

// A taking is one pass over a workspace's shipped files.
type taking struct {
	*Intake
	root        *os.Root
	found, last stamps
}

// leaveOut drops the files that are hidden, or are links to such.
func (t *taking) leaveOut(hidden []string) {
	maps.DeleteFunc(t.found, func(name string, _ stamp) bool {
		target, err := filepath.EvalSymlinks(filepath.Join(t.root.Name(), name))
		top, _ := filepath.EvalSymlinks(t.root.Name())
		return err != nil || slices.ContainsFunc(hidden, func(dir string) bool {
			return workspace.Within(dir, target) && !workspace.Within(dir, top)
		})
	})
}

func (t *taking) take(ctx context.Context, q *queries.Queries, id folder.ID) error {
	save, err := t.Store.Begin(ctx, id)
	if err != nil {
		return err
	}
	defer save.Close()
	rows, err := q.ShippedFiles(ctx, save.Head().Incarnation())
	if err != nil {
		return err
	}
	shipped := map[string][]byte{}
	for _, row := range rows {
		shipped[string(row.Path)] = row.Sha256
	}
	edited, err := t.edited(shipped)
	if err != nil {
		return err
	}
	notes := queries.PutShippedFilesParams{FolderID: save.Head().Incarnation()}
	if err := t.addEdited(ctx, save, edited, &notes); err != nil {
		return err
	}
	maps.DeleteFunc(shipped, func(name string, _ []byte) bool { _, isThere := t.found[name]; return isThere })
	if err := t.addRemoved(ctx, save, shipped, &notes); err != nil {
		return err
	}
	if err := save.Commit(); err != nil {
		return err
	}
	return q.PutShippedFiles(ctx, notes)
}

// edited lists the files that have changed on this disk, and differ from what was last taken from any.
func (t *taking) edited(shipped map[string][]byte) ([]string, error) {
	var edited []string
	for _, name := range slices.Sorted(maps.Keys(t.found)) {
		if last, wasSeen := t.last[name]; wasSeen && last == t.found[name] {
			continue
		}
		file, err := t.root.Open(name)
		if err != nil {
			return nil, err
		}
		digest := sha256.New()
		_, err = io.Copy(digest, file)
		file.Close()
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(digest.Sum(nil), shipped[name]) {
			edited = append(edited, name)
		}
	}
	return edited, nil
}

func (t *taking) addEdited(
	ctx context.Context, save *stored.Save, edited []string, notes *queries.PutShippedFilesParams,
) error {
	directories := map[string]bool{}
	for _, name := range edited {
		shipped := t.found[name]
		file := folder.Entry{Path: name, Kind: folder.File, Mode: shipped.mode | 0o200, ModifiedAt: shipped.modified}
		file, err := addFrom(save, t.root, file)
		if err != nil {
			return err
		}
		notes.Paths = append(notes.Paths, []byte(name))
		notes.Digests = append(notes.Digests, file.Digest)
		for _, dir := range folder.DirectoriesAbove(name) {
			directories[dir] = true
		}
	}
	existing, err := t.Store.Entries(ctx, save.Head(), slices.Collect(maps.Keys(directories)))
	for dir := range directories {
		if existing[dir].Kind != folder.Directory && err == nil {
			err = save.AddDirectory(dir)
		}
	}
	return err
}

// addRemoved takes the files that no longer ship, by path and digest.
func (t *taking) addRemoved(
	ctx context.Context, save *stored.Save, gone map[string][]byte, notes *queries.PutShippedFilesParams,
) error {
	existing, err := t.Store.Entries(ctx, save.Head(), slices.Collect(maps.Keys(gone)))
	for name, digest := range gone {
		notes.Removed = append(notes.Removed, []byte(name))
		if bytes.Equal(existing[name].Digest, digest) && err == nil {
			err = save.Add(stored.Entry{Entry: folder.Entry{Path: name}})
		}
	}
	return err
}
