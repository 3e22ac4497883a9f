//go:build docker

package docker

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// oldFiles fills the volume that all workers used to share.
const oldFiles = `cd /workspaces && mkdir -p main/memory && echo -n 'Old instructions.' >main/AGENTS.md &&
	echo -n 'An old note.' >main/memory/note.md && echo -n draft >main/draft.txt`

func TestAnOlderInstallationsWorkspaceComesAlong(t *testing.T) {
	const files = "/v1/agents/main/files/"
	in := install(t)
	in.compose("create scheduler secrets")
	in.run("docker", "run", "--rm", "--network=none", "--volume="+in.project+"_workspaces:/workspaces",
		"--entrypoint=sh", in.project, "-c", oldFiles)

	in.compose("up -d --wait front scheduler")
	in.connect()
	assert.Equal(t, "Old instructions.", in.get(files+"AGENTS.md"))
	assert.Equal(t, "An old note.", in.get(files+"memory/note.md"))

	// The volume is read once, so what has happened since is not undone.
	status, answer := in.call(http.MethodDelete, files+"draft.txt", nil)
	require.Less(t, status, http.StatusMultipleChoices, answer)
	status, answer = in.call(http.MethodPut, files+"memory/note.md", strings.NewReader("A new note."))
	require.Equal(t, http.StatusOK, status, answer)
	in.compose("up -d --wait --force-recreate --no-deps scheduler")
	in.awaitReady()
	status, _ = in.call(http.MethodGet, files+"draft.txt", nil)
	assert.Equal(t, http.StatusNotFound, status)
	assert.Equal(t, "A new note.", in.get(files+"memory/note.md"))

	in.write("deploy/config/workspace/AGENTS.md", "New instructions.")
	in.eventually("the shipped instructions have won", func() bool {
		return in.get(files+"AGENTS.md") == "New instructions."
	})
}
