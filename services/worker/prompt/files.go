package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/disk"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	maxFileBytes = 8 << 20
	maxUserChars = 4000
)

// fileNames lists the files of the agent's workspace that the role gets.
func (r role) fileNames() []string {
	switch {
	case r.agent.Prompt.ContextInjection == config.InjectNever:
		return nil
	case !r.full:
		return []string{"AGENTS.md", "TOOLS.md"}
	case r.ownFolder:
		return []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "TOOLS.md"}
	case !r.private:
		return []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md"}
	default:
		return []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md", "BOOTSTRAP.md", "MEMORY.md"}
	}
}

// noteNames lists the files of the user's own folder that the role gets.
func (r role) noteNames() []string {
	switch {
	case r.agent.Prompt.ContextInjection == config.InjectNever || !r.full || !r.ownFolder:
		return nil
	case !r.private:
		return []string{"USER.md"}
	default:
		return []string{"USER.md", "MEMORY.md"}
	}
}

// instructions returns a section for each file of the agent's workspace that the role gets, and the room left.
func instructions(env *tools.Env, r role, watch *disk.Watch) (sections []string, room int) {
	names := r.fileNames()
	room = r.agent.Prompt.BootstrapTotalMaxChars
	if len(names) == 0 {
		return nil, room
	}
	if exists := watch.Add(r.agent.Workspace); !exists {
		return nil, room
	}
	return files(env, env.Instructions(), names, room, watch)
}

// files returns a section for each of the named files that a folder has,
// within so many characters, and how many of those are left.
func files(
	env *tools.Env, folder *workspace.Workspace, names []string, room int, watch *disk.Watch,
) (sections []string, roomLeft int) {
	entries, err := disk.List(folder, ".")
	watch.Failed(err)
	if err != nil {
		env.Log.Warn("the workspace cannot be read", "agent", env.Agent.ID, "error", err)
	}
	for _, name := range names {
		found := disk.Named(entries, name)
		if found == "" {
			continue
		}
		watch.Add(filepath.Join(folder.Dir, found))
		whole, err := disk.Text(folder, found, maxFileBytes)
		watch.Failed(err)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			env.Log.Warn("a workspace file is left out of the prompt", "agent", env.Agent.ID, "error", err)
			sections = append(sections, "## "+found+"\n[This file could not be read.]")
		}
		limit := min(env.Agent.Prompt.BootstrapMaxChars, room)
		if name == "USER.md" {
			limit = min(limit, maxUserChars)
		}
		if text := []rune(strings.TrimSpace(whole)); len(text) > 0 {
			sections = append(sections, "## "+found+"\n"+fit(text, limit))
			room -= min(len(text), limit)
		}
	}
	return sections, room
}

// fit keeps the start and the end of a text that is too long.
func fit(text []rune, limit int) string {
	if len(text) <= limit {
		return string(text)
	}
	tail := limit / 4
	return strings.TrimSpace(fmt.Sprintf("%s\n[%d characters are left out here; the file has them.]\n%s",
		string(text[:limit-tail]), len(text)-limit, string(text[len(text)-tail:])))
}
