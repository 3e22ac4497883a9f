//go:build external

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// installed returns the path of a file below external/node_modules.
func installed(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("external", "node_modules", name))
	require.NoError(t, err)
	require.FileExists(t, path, "run npm install in e2e/external")
	return path
}

// withBrood runs a Node program, and gives it what brood's commands need to find the cluster.
func withBrood(c *rig.Cluster, args ...string) string {
	cmd := c.Command()
	cmd.Path = installed(c.T, ".bin/node")
	cmd.Args = append([]string{cmd.Path}, args...)
	cmd.Env = append(cmd.Env, "HOME="+c.Dir)
	out, _ := exits(c.T, 0, cmd)
	return out
}

func TestAcpxDrivesBrood(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: askAlways, Script: editorsTree})
	self, err := os.Executable()
	require.NoError(t, err)
	out := withBrood(c, installed(t, ".bin/acpx"), "--agent", self+" acp", "--approve-all", "exec", "go")
	for _, want := range []string{"Sub-agent: run it", "It says 42", "end_turn"} {
		assert.Contains(t, out, want)
	}
}

func TestTheSDKsExampleAgentRunsAsAChild(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: spawnAsTold,
		Config: fmt.Sprintf(`acp: {enabled: true, agents: {example: {command: %q, args: [%q]}}}`,
			installed(t, ".bin/node"), installed(t, "@agentclientprotocol/sdk/dist/examples/agent.js"))})
	root := c.Post(`{"runtime":"acp","agentId":"example","task":"improve the project"}`)
	child := c.AwaitTree(root, func(runs []*broodv1.Run) bool {
		return len(runs) > 1 && (runs[1].GetApproval() != nil || record.Ended(runs[1]))
	})[1]
	require.NotNil(t, child.GetApproval(), child.GetError())
	require.NoError(t, decideOn(c, child, broodv1.Decision_DECISION_ALLOW_ONCE))
	assert.Contains(t, c.Reply(root), "successfully updated the configuration")
}

func TestAnAgentCallsTheMCPReferenceServer(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: callAsTold,
		Config: fmt.Sprintf(`mcp: {servers: {everything: {command: %q, args: [%q]}}}`,
			installed(t, ".bin/node"), installed(t, ".bin/mcp-server-everything"))})
	assert.Contains(t, c.Reply(c.Post(`everything__get-sum {"a":19,"b":23}`)), "is 42")
}

func TestTheOfficialMCPClientStartsATree(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: narratedTree})
	self, err := os.Executable()
	require.NoError(t, err)
	assert.JSONEq(t, `{"state": "ok", "reply": "2 parts", "below": 2}`, withBrood(c, installed(t, "../mcp.js"), self))
}
