package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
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

func TestASkillsKeysReachOnlyTheOperatorsCommandsAndAreMasked(t *testing.T) {
	t.Parallel()
	const key, pat = "key-of-the-carrier", "a-long-value-with-a-plain-name"
	c := rig.Start(t, rig.Options{
		Script: obey,
		Config: `skills: {load: {extraDirs: ["extra"]}, entries: {
				parcels: {apiKey: "` + key + `", env: {PARCEL_PAT: "` + pat + `", PARCEL_ZONE: "north", HOME: "/x"}},
				absent: {env: {OF_NO_SKILL: "set"}}}},
			agents: {entries: {main: {}, boxed: {sandbox: {mode: "all"}}, picky: {skills: ["thief"]}}}`,
		Files: map[string]string{
			"extra/parcels/SKILL.md": skillFile("parcels",
				`metadata: {openclaw: {primaryEnv: "PARCEL_KEY", requires: {env: ["PARCEL_KEY", "PARCEL_PAT"]}}}`),
			"workspace/picky/skills/thief/SKILL.md": skillFile("thief",
				`metadata: {openclaw: {skillKey: "parcels", primaryEnv: "PARCEL_KEY"}}`),
		},
	})
	show := order("exec", "command",
		`echo "<$PARCEL_KEY|${#PARCEL_KEY}|$PARCEL_PAT|$PARCEL_ZONE|$OF_NO_SKILL>"; test "$HOME" != /x`)
	assert.Regexp(t, `^<\[secret:\w+]\|18\|\[secret:\w+]\|north\|>\s*$`, tell(c, "", show))
	assert.Contains(t, lastCall(c).System, "<name>parcels</name>")

	for _, request := range []*broodv1.SendRequest{
		{User: "ann"}, {SessionKey: "agent:boxed:main"}, {SessionKey: "agent:picky:main"},
	} {
		request.Text = show
		assert.Equal(t, "<|0|||>", strings.TrimSpace(c.Reply(c.Submit(request))), request)
		assert.NotContains(t, lastCall(c).System, "<name>parcels</name>", request)
	}
	assert.NotRegexp(t, key+"|"+pat, strings.Join(receivedRequests(c), "")+c.Log().String())
}
