package skills

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// needs are what a skill asks of an agent and its machine.
type needs struct {
	Always   bool
	SkillKey string `yaml:"skillKey"` // its key in skills.entries, if not its name
	OS       []string
	Requires struct {
		Bins, Env, Config []string
		AnyBins           []string `yaml:"anyBins"`
	}
}

// lacks says why the agent does not get a skill, or returns "".
func (s *scan) lacks(front frontMatter) string {
	for key, entry := range s.cfg.Skills.Entries {
		isItsEntry := strings.EqualFold(key, front.name) || key == front.needs.SkillKey
		if isItsEntry && entry.Enabled != nil && !*entry.Enabled {
			return "skills.entries turns it off"
		}
	}
	switch {
	case s.agent.Skills != nil && !containsFold(s.agent.Skills, front.name):
		return "it is not among the agent's skills"
	case front.hidden:
		return "it sets disable-model-invocation"
	case len(front.needs.OS) > 0 && !containsFold(front.needs.OS, runtime.GOOS):
		return "it is for another operating system"
	case front.needs.Always:
		return ""
	default:
		return s.unmetRequirement(front.needs)
	}
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func (s *scan) unmetRequirement(n needs) string {
	if len(n.Requires.AnyBins) > 0 && !slices.ContainsFunc(n.Requires.AnyBins, s.hasProgram) {
		return "it needs one of the programs " + strings.Join(n.Requires.AnyBins, ", ")
	}
	for _, name := range n.Requires.Bins {
		if !s.hasProgram(name) {
			return "it needs the program " + name
		}
	}
	for _, name := range n.Requires.Env {
		if !slices.Contains(s.agent.Exec.PassEnv, name) || s.cfg.Getenv(name) == "" {
			return "it needs the variable " + name + ", set and named in tools.exec.passEnv"
		}
	}
	for _, path := range n.Requires.Config {
		if !s.cfg.Truthy(path) {
			return "it needs the setting " + path
		}
	}
	return ""
}

// hasProgram looks where a command would, and watches those folders for one that is installed later.
func (s *scan) hasProgram(name string) bool {
	if s.path == nil {
		s.path = []string{}
		for _, dir := range slices.Concat(s.agent.Exec.PathPrepend, filepath.SplitList(s.cfg.Getenv("PATH"))) {
			if !filepath.IsAbs(dir) {
				continue
			}
			if exists := s.watch.Add(dir); exists {
				s.path = append(s.path, dir)
			}
		}
	}
	return name == filepath.Base(name) && slices.ContainsFunc(s.path, func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, name))
		return err == nil
	})
}
