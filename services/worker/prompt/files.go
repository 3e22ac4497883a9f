package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/worker/disk"
	"github.com/brood-agents/brood/services/worker/tools"
)

const (
	maxFileBytes = 8 << 20
	maxUserChars = 4000
)

func (r role) fileNames() []string {
	switch {
	case r.agent.Prompt.ContextInjection == config.InjectNever:
		return nil
	case !r.full:
		return []string{"AGENTS.md", "TOOLS.md"}
	case !r.private:
		return []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md"}
	default:
		return []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md", "BOOTSTRAP.md", "MEMORY.md"}
	}
}

// files returns a section for each of the workspace's files that the role gets.
func files(env *tools.Env, r role, watch *disk.Watch) []string {
	names := r.fileNames()
	if len(names) == 0 {
		return nil
	}
	if exists := watch.Add(r.agent.Workspace); !exists {
		return nil
	}
	home := env.Home()
	entries, err := disk.List(home, ".")
	watch.Failed(err)
	if err != nil {
		env.Log.Warn("the workspace cannot be read", "agent", r.agent.ID, "error", err)
	}
	var sections []string
	room := r.agent.Prompt.BootstrapTotalMaxChars
	for _, name := range names {
		found := disk.Named(entries, name)
		if found == "" {
			continue
		}
		watch.Add(filepath.Join(home.Dir, found))
		whole, err := disk.Text(home, found, maxFileBytes)
		watch.Failed(err)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			env.Log.Warn("a workspace file is left out of the prompt", "agent", r.agent.ID, "error", err)
			sections = append(sections, "## "+found+"\n[This file could not be read.]")
		}
		limit := min(r.agent.Prompt.BootstrapMaxChars, room)
		if name == "USER.md" {
			limit = min(limit, maxUserChars)
		}
		if text := []rune(strings.TrimSpace(whole)); len(text) > 0 {
			sections = append(sections, "## "+found+"\n"+fit(text, limit))
			room -= min(len(text), limit)
		}
	}
	return sections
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
