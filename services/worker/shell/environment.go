package shell

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/confine"
)

var systemPath = []string{"/usr/local/bin", "/usr/bin", "/bin"}

// environment returns a command's variables. Of two with one name, the later counts.
func (s *Shell) environment(extra map[string]string) []string {
	reach := s.Workspace.Reach()
	env := []string{
		"PATH=" + strings.Join(s.path(), ":"),
		"HOME=" + reach.CommandHome,
		"TMPDIR=" + reach.Temp,
		"TERM=dumb",
		"LANG=C.UTF-8",
		"GIT_TERMINAL_PROMPT=0",
		"GIT_CONFIG_SYSTEM=" + reach.GitDefaults,
	}
	for _, name := range slices.Sorted(maps.Keys(s.SkillVariables)) {
		env = append(env, name+"="+string(s.SkillVariables[name]))
	}
	for _, name := range append([]string{"LANG", "LC_ALL", "TZ", "USER"}, s.Agent.Exec.PassEnv...) {
		if value := s.Config.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if zone := s.Agent.Zone(); zone != time.Local {
		env = append(env, "TZ="+zone.String())
	}
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		env = append(env, name+"="+extra[name])
	}
	return env
}

// path leaves out the worker's own folders that a command cannot use, so that they shadow nothing.
func (s *Shell) path() []string {
	reach := s.Workspace.Reach()
	usable := slices.Concat(confine.System, reach.Read, reach.Write)
	path := slices.Clone(s.Agent.Exec.PathPrepend)
	for _, dir := range append(filepath.SplitList(s.Config.Getenv("PATH")), systemPath...) {
		within := func(folder string) bool { return workspace.Within(folder, dir) }
		if filepath.IsAbs(dir) && !slices.Contains(path, dir) && (!Confined() || slices.ContainsFunc(usable, within)) {
			path = append(path, dir)
		}
	}
	return path
}

// gitDefaults stands in for the system's settings of git, which rank lowest, so that every other setting wins.
// A collection that detached itself would be killed half way, when its command ends.
func (s *Shell) gitDefaults() string {
	const format = "[user]\n\tname = \"%s\"\n\temail = %s@brood.invalid\n" +
		"[gc]\n\tautoDetach = false\n[include]\n\tpath = /etc/gitconfig\n"
	name := strings.Join(strings.Fields(s.Agent.DisplayName()), " ")
	return fmt.Sprintf(format, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name), s.Agent.ID)
}
