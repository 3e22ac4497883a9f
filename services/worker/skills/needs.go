package skills

import (
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
)

// needs are what a skill asks of an agent and its machine.
type needs struct {
	Always   bool
	SkillKey string `yaml:"skillKey"` // its key in skills.entries, if not its name
	// PrimaryEnv is the variable that takes its entry's apiKey.
	PrimaryEnv string `yaml:"primaryEnv"`
	OS         []string
	Requires   struct {
		Bins, Env, Config []string
		AnyBins           []string `yaml:"anyBins"`
	}
}

func (f frontMatter) hasEntry(key string) bool {
	return strings.EqualFold(key, f.name) || key == f.needs.SkillKey
}

// variablesOf returns what a skill's entry in the config gives to the reader's commands.
func (s *scan) variablesOf(front frontMatter) map[string]config.Secret {
	variables := map[string]config.Secret{}
	if !s.reader.Trusted || s.reader.Sandboxed {
		return variables
	}
	for _, key := range slices.Sorted(maps.Keys(s.cfg.Skills.Entries)) {
		// An agent can write a skillKey, which must not get it the key of a skill that it may not use.
		isAllowed := s.agent.Skills == nil || containsFold(s.agent.Skills, key)
		if front.hasEntry(key) && isAllowed {
			maps.Copy(variables, s.cfg.Skills.Entries[key].Variables(front.needs.PrimaryEnv))
		}
	}
	return variables
}

// lacks says why the agent does not get a skill, or returns "".
func (s *scan) lacks(front frontMatter) string {
	for key, entry := range s.cfg.Skills.Entries {
		if front.hasEntry(key) && entry.Enabled != nil && !*entry.Enabled {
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
		return s.unmetRequirement(front.needs, s.variablesOf(front))
	}
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func (s *scan) unmetRequirement(n needs, own map[string]config.Secret) string {
	if len(n.Requires.AnyBins) > 0 && !slices.ContainsFunc(n.Requires.AnyBins, s.hasProgram) {
		return "it needs one of the programs " + strings.Join(n.Requires.AnyBins, ", ")
	}
	for _, name := range n.Requires.Bins {
		if !s.hasProgram(name) {
			return "it needs the program " + name
		}
	}
	for _, name := range n.Requires.Env {
		isPassed := slices.Contains(s.agent.Exec.PassEnv, name) && s.cfg.Getenv(name) != ""
		if !isPassed && own[name] == "" {
			return "it needs the variable " + name + ", set and named in tools.exec.passEnv, " +
				"or for the operator's runs outside a sandbox in its skills.entries"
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
