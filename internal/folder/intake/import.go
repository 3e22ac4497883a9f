package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/uuid"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/workspace"
)

// An old installation has these in its folder, as Compose laid them out.
const (
	oldWorkspace = "main"
	oldUsers     = "user-folders"
)

// placeholder keeps an empty folder in git.
const placeholder = ".gitkeep"

func hasEntries(dir string) bool {
	file, err := os.Open(dir)
	if err != nil {
		return errors.Is(err, os.ErrPermission) // which the import then reports
	}
	defer file.Close()
	names, _ := file.Readdirnames(2)
	return slices.ContainsFunc(names, func(name string) bool { return name != placeholder })
}

// once runs an import, unless one of this name has been done or dir holds nothing.
func (in *Intake) once(ctx context.Context, name, dir string, take func() error) error {
	if in.imported[name] || !hasEntries(dir) {
		return nil
	}
	err := in.alone(ctx, func(q *queries.Queries) error {
		if done, err := q.IsImported(ctx, name); done || err != nil {
			return err
		}
		in.Log.Info("taking files into the store, once", "from", dir)
		if err := take(); err != nil {
			return fmt.Errorf("taking the files in %s into the store: %w", dir, err)
		}
		return q.AddImport(ctx, name)
	})
	in.imported[name] = err == nil
	return err
}

func (in *Intake) importShipped(ctx context.Context, cfg *config.Config, agent *config.Agent) error {
	id := folder.WorkspaceOf(cfg, agent)
	return in.once(ctx, id.Name, agent.Workspace, func() error {
		return in.importFolder(ctx, id, agent.Workspace, workspace.HiddenFrom(cfg, agent, in.Private))
	})
}

func (in *Intake) importOldInstallation(ctx context.Context, cfg *config.Config) error {
	root := cfg.Workspaces.ImportFrom
	if root == "" {
		return nil
	}
	dirs := map[*config.Agent]string{}
	var all []string
	for _, agent := range cfg.Agents {
		dirs[agent] = oldWorkspaceOf(cfg, agent)
		all = append(all, dirs[agent])
	}
	errs := []error{in.importUsers(ctx, "old users", filepath.Join(root, oldUsers))}
	for _, agent := range cfg.Agents {
		id := folder.WorkspaceOf(cfg, agent)
		errs = append(errs, in.once(ctx, "old "+id.Name, dirs[agent], func() error {
			return in.importFolder(ctx, id, dirs[agent], all)
		}))
	}
	return errors.Join(errs...)
}

// oldWorkspaceOf looks where the config's defaults put an agent's workspace. It is empty if none is there.
func oldWorkspaceOf(cfg *config.Config, agent *config.Agent) string {
	base := filepath.Join(cfg.Workspaces.ImportFrom, oldWorkspace)
	places := []string{base + "-" + agent.ID}
	if len(cfg.Agents) > 1 {
		places = append(places, filepath.Join(base, agent.ID))
	}
	if agent == cfg.DefaultAgent {
		places = append(places, base)
	}
	if agent.ID != oldWorkspace {
		places = append(places, filepath.Join(cfg.Workspaces.ImportFrom, agent.ID))
	}
	if i := slices.IndexFunc(places, hasEntries); i >= 0 {
		return places[i]
	}
	return ""
}

func (in *Intake) importUsers(ctx context.Context, name, dir string) error {
	return in.once(ctx, name, dir, func() error {
		users, err := os.ReadDir(dir)
		for _, user := range users {
			if uuid.Validate(user.Name()) == nil && err == nil {
				err = in.importUser(ctx, user.Name(), filepath.Join(dir, user.Name()))
			}
		}
		return err
	})
}

func (in *Intake) importUser(ctx context.Context, userID, root string) error {
	if exists, err := in.DB.UserExists(ctx, userID); !exists || err != nil {
		return err
	}
	agents, err := os.ReadDir(filepath.Join(root, "agents"))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, agent := range agents {
		id := folder.ID{UserID: userID, Name: "agents/" + agent.Name()}
		if agent.IsDir() && err == nil {
			err = in.importFolder(ctx, id, filepath.Join(root, id.Name), nil)
		}
	}
	return err
}

// importFolder adds what the store lacks of a folder, in one save. It leaves out the paths in hidden.
func (in *Intake) importFolder(ctx context.Context, id folder.ID, dir string, hidden []string) error {
	entries, err := listFolder(dir, hidden)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	save, err := in.Store.Begin(ctx, id)
	if err != nil {
		return err
	}
	defer save.Close()
	save.Unlimited()
	known, err := in.Store.Changed(ctx, save.Head(), stored.Since{Except: stored.NoWriter})
	if err != nil {
		return err
	}
	isKnown := map[string]bool{}
	for _, entry := range known {
		isKnown[entry.Path] = true
	}
	for _, entry := range entries {
		isLent := !id.IsWorkspace() && entry.Kind == folder.Link && workspace.IsLentName(entry.Path)
		if isKnown[entry.Path] || isLent {
			continue
		}
		if _, err := addFrom(save, root, entry); err != nil {
			return err
		}
	}
	return save.Commit()
}

func listFolder(dir string, hidden []string) ([]folder.Entry, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	var entries []folder.Entry
	isHidden := func(path string) bool { return slices.Contains(hidden, filepath.Join(dir, path)) }
	err = folder.Scanner{
		Visit: func(path string, stamp folder.Stamp) {
			if entry := stamp.Entry(path); entry.Kind != folder.Absent && !isHidden(path) {
				entries = append(entries, entry)
			}
		},
		Enter: func(path string, names []string) bool {
			if path == "." || isHidden(path) {
				return path == "."
			}
			if folder.IsRebuildable(path, names) {
				entries[len(entries)-1].Kind = folder.Rebuildable
				return false
			}
			return true
		},
	}.Scan(dir)
	return entries, err
}

// addFrom puts an entry of a folder on the disk in a save.
func addFrom(save *stored.Save, root *os.Root, entry folder.Entry) (_ folder.Entry, err error) {
	switch entry.Kind {
	case folder.File:
		var content io.ReadCloser
		content, err = root.OpenFile(entry.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return entry, err
		}
		defer content.Close()
		return save.AddFile(entry, content)
	case folder.Link:
		entry.Target, err = root.Readlink(entry.Path)
	default:
	}
	if err != nil {
		return entry, err
	}
	return entry, save.Add(stored.Entry{Entry: entry})
}
