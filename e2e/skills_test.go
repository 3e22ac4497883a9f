package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

func skillFile(description string, more ...string) string {
	return "---\ndescription: " + description + "\n" + strings.Join(more, "\n") + "\n---\nSteps for " + description
}

func TestSkillsAreFoundGatedAndReadable(t *testing.T) {
	t.Parallel()
	needs := func(what string) string { return "metadata: {openclaw: {" + what + "}}" }
	c := rig.Start(t, rig.Options{
		Script: obey,
		Config: `skills: {load: {extraDirs: ["extra"]}, entries: {off: {enabled: false}}},
			agents: {entries: {main: {}, picky: {skills: ["deep"], sandbox: {mode: "all"}},
			blind: {tools: {deny: ["read"]}}}}`,
		Files: map[string]string{
			"workspace/main/skills/report/SKILL.md": skillFile("yes, the own one"),
			"skills/report/SKILL.md":                skillFile("the shared one"),
			"extra/a/b/deep/skill.md":               skillFile("yes, deep"),
			"extra/shell/SKILL.md": skillFile("yes, shell",
				needs(`requires: {anyBins: ["no-such-program", "sh"]}`)),
			"extra/always/SKILL.md": skillFile("yes, always",
				needs(`always: true, requires: {bins: ["no-such-program"]}`)),
			"extra/off/SKILL.md": skillFile("off"),
			"extra/bin/SKILL.md": skillFile("bin", needs(`requires: {bins: ["no-such-program"]}`)),
			"extra/env/SKILL.md": skillFile("env", needs(`requires: {env: ["NO_SUCH_VARIABLE"]}`)),
			"extra/config/SKILL.md": skillFile("config",
				needs(`requires: {config: ["browser.enabled"]}`)),
			"extra/os/SKILL.md":                   skillFile("os", needs(`always: true, os: ["win32"]`)),
			"extra/manual/SKILL.md":               skillFile("manual", "disable-model-invocation: true"),
			"workspace/blind/skills/own/SKILL.md": skillFile("another agent's"),
		},
	})
	require.NoError(t, os.Symlink("../../blind/skills/own", filepath.Join(c.Dir, "workspace/main/skills/taken")))
	listed := promptFor(c, "")
	assert.Equal(t, []int{4, 4}, []int{
		strings.Count(listed, "<skill>"), strings.Count(listed, "<description>yes, "),
	}, listed)
	assert.Equal(t, 1, strings.Count(promptFor(c, "agent:picky:main"), "<skill>"))
	assert.NotContains(t, promptFor(c, "agent:blind:main"), "available_skills")

	read := func(agent, path string) string {
		return tell(c, "agent:"+agent+":main", order("read", "path", filepath.Join(c.Dir, path)))
	}
	assert.Contains(t, read("main", "extra/a/b/deep/skill.md"), "Steps for yes, deep")
	assert.Contains(t, read("picky", "extra/a/b/deep/skill.md"), "Steps for yes, deep")
	assert.Contains(t, read("picky", "extra/shell/SKILL.md"), "out of reach")
}

func TestASkillThatAnAgentWritesIsThereOnItsNextTurn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: obey,
		Files:  map[string]string{"workspace/skills/broken/SKILL.md": skillFile("x", "metadata: {openclaw: [")},
	})
	for _, description := range []string{"first try", "later try"} {
		tell(c, "", order("write", "path", "skills/new/SKILL.md", "content", skillFile(description)))
		assert.Contains(t, lastCall(c).System, "<name>new</name><description>"+description)
	}
	assert.Equal(t, 1, strings.Count(c.Log().String(), "broken/SKILL.md:3:"))
}
