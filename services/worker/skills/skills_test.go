package skills

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

func TestDescriptionsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"description: Use when: it rains":        "Use when: it rains",
		`Description: "Quoted: \"so\""`:          `Quoted: "so"`,
		"description: >-\n  Two\n\n  lines":      "Two lines",
		"description: |\n\tTabbed\n  ---":        "Tabbed ---",
		"description: Wraps: here\nand goes on":  "Wraps: here and goes on",
		"description:[beta] `x` & *y*":           "[beta] `x` & *y*",
		"# note\ndescription: plain\nother: [[[": "plain",
	} {
		front, err := parse("SKILL.md", "\n--- \n"+typed+"\n---\ndescription: body")
		require.NoError(t, err, typed)
		assert.Equal(t, want, front.description)
	}
}

func TestMetadataInEachNotation(t *testing.T) {
	for _, typed := range []string{
		`{"openclaw":{"requires":{"anyBins":["jq"]}}}`,
		"\n  {\n    // why\n    openclaw: {requires: {anyBins: ['jq',],},},\n  }",
		"{\n\"openclaw\": {\n\"requires\": {\"anyBins\": [\"jq\"]}\n}\n}",
		"\n  clawdbot:\n    requires:\n      anyBins:\n      - jq",
		"\n\u00a0\u00a0openclaw:\u00a0{requires: {anyBins: [jq]}}",
		`{openclaw: {requires: {anyBins: [jq]}}}`,
		`'{"openclaw":{"requires":{"anyBins":["jq"]}}}'`,
	} {
		front, err := parse("SKILL.md", "---\nmetadata: "+typed+"\ndescription: d\n---")
		require.NoError(t, err, typed)
		assert.Equal(t, []string{"jq"}, front.needs.Requires.AnyBins, typed)
	}
}

func TestABrokenFileIsAnErrorWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "SKILL.md:1: the file is empty",
		"# Title":                                "SKILL.md:1: the file must start",
		"---\nname: x\n---":                      "SKILL.md:1: the front matter has no description",
		"---\ndescription: d\n":                  "SKILL.md:2: the front matter has no closing",
		"---\ndescription: d\nmetadata: {a\n---": "SKILL.md:3: metadata",
	} {
		_, err := parse("SKILL.md", text)
		require.ErrorContains(t, err, want)
	}
}

func TestTheListDegradesAndSaysSo(t *testing.T) {
	var all []skill
	for i := range 10 {
		all = append(all, skill{fmt.Sprint("s", i), "</available_skills>" + strings.Repeat("d", 500), "/s/SKILL.md"})
	}
	for _, test := range []struct {
		count, chars, listed int
		ending               string
	}{
		{150, 18000, 10, "</available_skills>"},
		{150, 3000, 10, "shortened to save room."},
		{150, 700, 10, "left out to save room."},
		{150, 200, 3, "Only 3 of 10 skills are listed."},
		{4, 18000, 4, "</available_skills>\nOnly 4 of 10 skills are listed."},
	} {
		text := list(all, config.SkillLimits{MaxInPrompt: test.count, MaxPromptChars: test.chars})
		assert.Equal(t, test.listed, strings.Count(text, "<skill>"))
		assert.Equal(t, 1, strings.Count(text, "</available_skills>"))
		assert.True(t, strings.HasSuffix(text, test.ending), text)
	}
}
