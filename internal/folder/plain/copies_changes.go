package plain

import (
	"context"
	"encoding/gob"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

// Changes implements folder.Copies. It reads only the files whose stamps have changed,
// and leaves out the directories that can be rebuilt, as a store does.
func (c Copies) Changes(ctx context.Context, id folder.ID) ([]folder.Change, error) {
	base, err := c.readBase(id)
	if err != nil {
		return nil, err
	}
	stamps, rebuildable := map[string]folder.Stamp{}, map[string]bool{}
	scanner := folder.Scanner{
		Visit: func(path string, stamp folder.Stamp) { stamps[path] = stamp },
		Enter: func(dir string, names []string) bool {
			rebuildable[dir] = folder.IsRebuildable(dir, names)
			return !rebuildable[dir]
		},
	}
	if err := scanner.Scan(c.dirOf(id)); err != nil {
		return nil, explain("a directory of the copy", err)
	}
	isLeftOut := func(path string) bool {
		return rebuildable[path] || slices.ContainsFunc(folder.DirectoriesAbove(path), func(dir string) bool {
			return rebuildable[dir] || folder.HasRebuildableName(dir) && !folder.InGitDirectory(dir)
		})
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(stamps)), maps.Keys(base))
	slices.SortFunc(paths, strings.Compare)
	var changes []folder.Change
	for _, path := range slices.Compact(paths) {
		before, stamp := base[path], stamps[path]
		if before.Kind == folder.File && before.Stamp == stamp || isLeftOut(path) {
			continue
		}
		change := folder.Change{Before: before.Entry, After: stamp.Entry(path)}
		change.Before.Path = path
		if change.After.Kind == folder.File || change.After.Kind == folder.Link {
			change.After, err = folder.Describe(ctx, c.Files, id, path)
		}
		if err != nil {
			return nil, err
		}
		if !change.Before.IsSameAs(change.After) {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func (c Copies) readBase(id folder.ID) (map[string]baseEntry, error) {
	if !c.exists(id) {
		return nil, refusal.New(refusal.NotFound, "there is no copy %q", id.Name)
	}
	file, err := os.Open(c.baseOf(id))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var entries []baseEntry
	err = gob.NewDecoder(file).Decode(&entries)
	base := make(map[string]baseEntry, len(entries))
	for _, entry := range entries {
		base[entry.Path] = entry
	}
	return base, err
}
