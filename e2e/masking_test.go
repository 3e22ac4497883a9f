package e2e

import (
	"context"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

const (
	firstSecret  = "the-first-secret"
	secondSecret = "the-second-secret"
	secretsFile  = "A=" + firstSecret + "\nB=" + secondSecret + "\n"
)

func startWithSecrets(t *testing.T) caller {
	c := startRelay(t, rig.Options{
		Config: `env: {A_TOKEN: "` + firstSecret + `", B_TOKEN: "` + secondSecret + `"}`,
		Files: map[string]string{
			"workspace/settings": secretsFile, "workspace/q.sql": "-- postgres\nSELECT * FROM t ORDER BY created_at;\n",
		},
		Processes: rig.OneOfEach(),
		Env:       []string{"SORT_KEY=created_at", "POSTGRES_PASSWORD=postgres"},
	})
	t.Cleanup(func() {
		var leaks int
		const count = `SELECT count(*) FROM (SELECT record FROM messages UNION ALL SELECT record FROM runs) stored
			WHERE position($1 IN record) > 0`
		require.NoError(t, c.DB.QueryRow(context.WithoutCancel(c.Ctx), count, []byte(firstSecret)).Scan(&leaks))
		assert.Zero(t, leaks)
	})
	return c
}

func TestMaskingDoesNotChangeAFile(t *testing.T) {
	t.Parallel()
	c := startWithSecrets(t)
	assert.Equal(t, c.onDisk("workspace/q.sql"), c.read("q.sql"))

	shown := c.read("settings")
	placeholders := regexp.MustCompile(`\[secret:\w+\]`).FindAllString(shown, -1)
	require.Len(t, placeholders, 2)
	assert.Equal(t, shown, c.sh("cat settings"))
	c.write("settings", shown+"C=3\n")
	assert.Equal(t, secretsFile+"C=3\n", c.onDisk("workspace/settings"))
	c.call("edit", `{"path":"settings","oldText":"B=`+placeholders[1]+`","newText":"D=`+placeholders[1]+`"}`)
	assert.Contains(t, c.onDisk("workspace/settings"), "\nD="+secondSecret+"\n")

	assert.Contains(t, c.write("copy", shown), "stands for a secret")
	assert.Contains(t, c.sh("echo '"+placeholders[0]+"' > copy"), "stands for a secret")
	assert.NoFileExists(t, c.path("workspace/copy"))
	// A placeholder from this session opens nothing in a workflow's.
	c.call("lobster", jsonObject("pipeline", "exec --shell \"echo '"+placeholders[0]+"' > copy\""))
	assert.Equal(t, placeholders[0]+"\n", c.onDisk("workspace/copy"))
}

func jsonObject(key, value string) string { return "{" + jsonText(key) + ":" + jsonText(value) + "}" }

func TestMaskingDoesNotChangeDataBetweenAWorkflowsSteps(t *testing.T) {
	t.Parallel()
	c := startWithSecrets(t)
	run := startWorkflow(c.Cluster, `steps:
- {id: get, run: cat settings}
- {id: piped, run: cat > piped, stdin: $get.stdout}
- {id: passed, run: 'printf %s "$TEXT" | tee passed', env: {TEXT: $get.stdout}}
`, "")
	assert.Contains(t, c.Reply(run), "A=[secret:")
	assert.Equal(t, secretsFile, c.onDisk("workspace/piped"))
	assert.Equal(t, secretsFile, c.onDisk("workspace/passed"))
}
