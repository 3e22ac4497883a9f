package heartbeat

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/brood-agents/brood/internal/beat"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/record"
)

const (
	checklistName     = "HEARTBEAT.md"
	maxChecklistBytes = 256 << 10
)

var errNotPlain = skip("it is not a plain file of at most 256 KiB")

// checklist returns an agent's, or a refusal if that gives no reason for a beat.
func (s *Service) checklist(ctx context.Context, cfg *config.Config, agent *config.Agent) (string, error) {
	if !cfg.Workspaces.IsStored() {
		return checklistFor(agent)
	}
	checklist, err := readStoredChecklist(ctx, s.Files, folder.WorkspaceOf(cfg, agent))
	if err != nil && stored.MayPass(err) {
		return "", err
	}
	return judgeChecklist(agent, checklist, err)
}

func checklistFor(agent *config.Agent) (string, error) {
	checklist, err := readChecklist(agent.Workspace)
	return judgeChecklist(agent, checklist, err)
}

func judgeChecklist(agent *config.Agent, checklist string, err error) (string, error) {
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && agent.Heartbeat.NeedsChecklist:
		return "", skip("there is no %s in %s, and no heartbeat block in the config", checklistName, agent.Workspace)
	case missing:
		return "", nil
	case err != nil:
		return "", skip("%s cannot be read: %v", checklistName, err)
	case beat.Empty(checklist):
		return "", skip("%s asks for nothing", checklistName)
	default:
		return checklist, nil
	}
}

// readChecklist finds the file in any letter case. An agent can write it, so no link may lead out of the workspace.
func readChecklist(workspace string) (string, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return "", err
	}
	name := checklistName
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), checklistName) {
			name = entry.Name()
			break
		}
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxChecklistBytes {
		return "", errNotPlain
	}
	return readText(file)
}

func readStoredChecklist(ctx context.Context, files folder.Files, workspace folder.ID) (string, error) {
	entries, err := files.List(ctx, workspace, folder.Listing{Path: "."})
	if err != nil {
		return "", err
	}
	isChecklist := func(entry folder.Entry) bool { return strings.EqualFold(entry.Path, checklistName) }
	i := slices.IndexFunc(entries, isChecklist)
	if i < 0 {
		return "", &fs.PathError{Op: "open", Path: checklistName, Err: fs.ErrNotExist}
	}
	if entries[i].Kind != folder.File || entries[i].Size > maxChecklistBytes {
		return "", errNotPlain
	}
	file, _, err := files.Open(ctx, workspace, entries[i].Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readText(file)
}

func readText(file io.Reader) (string, error) {
	byOrderMark := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxChecklistBytes), byOrderMark))
	return strings.ReplaceAll(record.Clean(string(text)), "\r\n", "\n"), err
}
