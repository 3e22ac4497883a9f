package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func TestGrepFindsLinesAndFiles(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Files: map[string]string{
		"workspace/a.go":             "one\r\nNeedle(\r\nneedle\r\nfour\r\nfive\r\n",
		"workspace/src/deep/b.ts":    strings.Repeat("é", 500) + "needle" + strings.Repeat("é", 500),
		"workspace/binary":           "needle\x00",
		"workspace/huge":             strings.Repeat("needle\n", 2<<20),
		"workspace/.git/c":           "needle",
		"workspace/node_modules/d/e": "needle",
	}})
	for arguments, want := range map[string]string{
		`"pattern":"needle"`: `^a.go:3:needle\nsrc/deep/b.ts:1:…é{50}needleé+…\n.*not searched: 1.\]\n$`,

		`"pattern":"(?i)^needle","path":"a.go","context":1`: `^a.go-1-one\na.go:2:Needle\(\n` +
			`a.go:3:needle\na.go-4-four\n$`,

		`"pattern":"needle(","literal":true,"-i":true`: `^a.go:2:Needle\(\n\[Files`,
		`"pattern":"needle("`:                          "missing closing .* set literal",
		`"pattern":"e$","glob":"*.go","limit":1`:       `^a.go:1:one\n\[Stopped: there are more`,
		`"pattern":"needle","path":"node_modules"`:     "^node_modules/d/e:1:needle\n$",
		`"pattern":"hay","path":"src"`:                 `^\[No match.\]`,
		`"glob":"*.{go,ts}"`:                           "^a.go\nsrc/deep/b.ts\n$",
		`"glob":"src/**/*.ts"`:                         "^src/deep/b.ts\n$",
		`"glob":"[a"`:                                  "unclosed",
		`"path":"missing"`:                             "Error: missing: no such file",
	} {
		assert.Regexp(t, want, c.call("grep", "{"+arguments+"}"), arguments)
	}
	assert.Equal(t, "4\tfour\n5\tfive\n", c.call("read", `{"path":"a.go","offset":4,"line_numbers":true}`))
}

func TestGrepSeesNoMoreThanRead(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `agents: {list: [{id: "main", workspace: "workspace"}, {id: "nested", workspace: "workspace/nested"},
			{id: "denied", tools: {deny: ["read"]}}, {id: "asking", tools: {approve: ["read"]}}]}`,
		Files: map[string]string{
			"outside/a": "needle", "workspace/nested/a": "needle",
			"workspace/own": "needle key-of-the-mock", "workspace/shared/lent": "needle",
		},
	})
	require.NoError(t, os.Symlink(c.path("outside"), c.path("workspace/link")))
	assert.Regexp(t, `^own:1:needle \[secret:\w+\]\nshared/lent:1:needle\n$`, c.call("grep", `{"pattern":"needle"}`))
	assert.Equal(t, "[No match.]\n", c.call("grep", `{"pattern":"key-of-the-m"}`))
	assert.Contains(t, c.call("grep", `{"pattern":"needle","path":"link"}`), "out of reach")
	for _, agent := range []string{"denied", "asking"} {
		assert.Contains(t, c.as(agent, "").call("grep", "{}"), "not available")
	}
	asUser := c.Submit(&broodv1.SendRequest{User: "ann", Text: `call grep {"pattern":"needle"}`})
	assert.Equal(t, "shared/lent:1:needle\n", c.result(asUser))
}
