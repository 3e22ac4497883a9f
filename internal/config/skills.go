package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Skills says where skills are found and how many are listed.
type Skills struct {
	Load struct {
		ExtraDirs []string `key:"extraDirs" as:"path"`
	} `key:"load"`
	Entries map[string]SkillEntry `key:"entries"`
	Limits  SkillLimits           `key:"limits"`
}

// SkillEntry holds the settings of one skill.
type SkillEntry struct {
	Enabled *bool             `key:"enabled"` // nil is true
	APIKey  Secret            `key:"apiKey"`
	Env     map[string]Secret `key:"env" as:"setting"`
}

// SkillLimits bound what skills add to a prompt.
type SkillLimits struct {
	MaxInPrompt    int `key:"maxSkillsInPrompt"`
	MaxPromptChars int `key:"maxSkillsPromptChars"`
	MaxFileBytes   int `key:"maxSkillFileBytes"`
	MaxPerSource   int `key:"maxSkillsLoadedPerSource"`
}

// Variables returns what the entry gives to commands: its env, and its key under the name that the skill asks for.
func (e SkillEntry) Variables(keyName string) map[string]Secret {
	variables := map[string]Secret{}
	maps.Copy(variables, e.Env)
	if variables[keyName] == "" {
		variables[keyName] = e.APIKey
	}
	maps.DeleteFunc(variables, func(name string, value Secret) bool { return value == "" || !skillMaySet(name) })
	return variables
}

// skillMaySet is false for what is no name, and for the variables that decide which code a command line runs.
func skillMaySet(name string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	isReserved := slices.Contains([]string{"PATH", "HOME", "TMPDIR", "ENV"}, name) ||
		slices.ContainsFunc([]string{"LD_", "DYLD_", "BASH", "GIT_CONFIG", "BROOD_"}, hasPrefix)
	return name != "" && !strings.ContainsAny(name, "=\x00") && !isReserved
}

// minUnnamedKey is the length from which a skill's variable is masked whatever its name, as GITHUB_PAT must be.
const minUnnamedKey = 16

func (l *loader) readSkills() {
	l.cfg.Skills.Limits = SkillLimits{
		MaxInPrompt: 150, MaxPromptChars: 18_000, MaxFileBytes: 256_000, MaxPerSource: 200,
	}
	l.Decode(l.Get(l.Root, "skills"), &l.cfg.Skills)
	for skill, entry := range l.Root.Peek("skills", "entries").Members() {
		for name, at := range entry.Peek("env").Members() {
			value := string(l.cfg.Skills.Entries[skill].Env[name])
			if !skillMaySet(name) {
				l.Warn(at, "is left out, as a skill cannot set this variable")
			} else if len(value) >= minUnnamedKey && !filepath.IsAbs(value) {
				l.AddSecret(value)
			}
		}
	}
}
