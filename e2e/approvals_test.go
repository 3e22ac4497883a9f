package e2e

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func (c caller) asked(run *broodv1.Run) *broodv1.Approval {
	c.T.Helper()
	return c.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_APPROVAL).GetApproval()
}

// denied requires that a run asks for approval, and denies it.
func (c caller) denied(run *broodv1.Run) {
	c.T.Helper()
	_, err := c.Decide(c.Ctx, &broodv1.DecideRequest{
		Id: c.asked(run).GetId(), Decision: broodv1.Decision_DECISION_DENY,
	})
	require.NoError(c.T, err)
	assert.Contains(c.T, c.result(run), "denied")
}

func TestAllowList(t *testing.T) {
	t.Parallel()
	script := "#!/bin/sh\necho script\n"
	c := startRelay(t, rig.Options{
		Config: `tools: {exec: {security: "allowlist", allowlist: ["echo", "printf", "ls", "cat", "*/date"],
			pathPrepend: ["workspace/bin"]}}`,
		Files: map[string]string{
			"workspace/ls": script, "workspace/date": script, "workspace/bin/cat": script, "workspace/a.txt": "text",
		},
	})
	for _, name := range []string{"ls", "date", "bin/cat"} {
		require.NoError(t, os.Chmod(c.path("workspace/"+name), 0o755))
	}
	for command, want := range map[string]string{
		`echo 'a; $b' "c  d" | tr a-z A-Z | head -n 1`:  "A; $B C  D\n",
		"ls *.txt 2>/dev/null && echo é; echo it\"'\"s": "a.txt\né\nit's\n",
		"echo a:b | cut -d: -f2 # a comment":            "b\n",
		"date -u -d @0 +%Y":                             "1970\n",
	} {
		assert.Equal(t, want, c.sh(command), command)
	}
	for _, command := range []string{
		"touch ran", "echo && touch ran", "echo | touch ran", "echo\ntouch ran", "echo $(touch ran)",
		"echo \"`touch ran`\"", "echo <(touch ran)",
		"echo > ran", "echo >& ran", "wc < a.txt", "(echo)", "echo &", "ls() { touch ran; }; ls", "eval touch ran",
		"{touch,ran}", "echo 'open",
		"PATH=. ls", "PATH=.; ls", "export PATH=.; ls", "./ls", "./date", "cat", "head a.txt",
		"wc --files0-from=a.txt", "uniq - ran", "head -n *",
	} {
		assert.Contains(t, c.sh(command), "only commands on the allow list", command)
	}
	assert.Contains(t, c.call("exec", `{"command":"ls","env":{"PATH":"."}}`), "only commands on the allow list")
	c.sh(`printf -v 'x[$(touch ran)]' y`) // bash's own printf would evaluate this
	assert.NoFileExists(t, c.path("workspace/ran"))
}

func TestApprovalHoldsNoSlotAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 1}}, tools: {exec: {mode: "ask", allowlist: ["echo"]}}`,
	})
	const command = "echo ran >> runs"
	run := c.beginSh(command)
	approval := c.asked(run)
	assert.Equal(t, command, approval.GetPrompt())
	assert.Equal(t, "free\n", c.as("", "other").sh("echo free"))

	c.Restart()
	assert.Contains(t, prints(c.Cluster, "approvals"), command)
	assert.NoFileExists(t, c.path("workspace/runs"))
	prints(c.Cluster, "approvals", "approve", approval.GetId())
	assert.Equal(t, "[No output.]", c.result(run))
	c.denied(c.beginSh(command))
	assert.Equal(t, "ran\n", c.onDisk("workspace/runs"))
}

func TestAllowAlways(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Config: `tools: {exec: {mode: "ask"}}, agents: {list: [{id: "a"}, {id: "b"}]}`})
	run := c.beginSh("echo hi")
	prints(c.Cluster, "approvals", "approve", "--always", c.asked(run).GetId())
	assert.Equal(t, "hi\n", c.result(run))
	c.Restart()
	assert.Equal(t, "hi\n", c.as("a", "other").sh("echo hi"))

	c.denied(c.beginSh("echo hi there"))
	c.denied(c.begin("exec", `{"command":"echo hi","env":{"K":"v"}}`))
	c.denied(c.begin("exec", `{"command":"echo hi","workdir":"sub"}`))
	c.denied(c.as("b", "").beginSh("echo hi"))

	grants := printsJSON(c.Cluster, &broodv1.ListGrantsResponse{}, "approvals", "grants").GetGrants()
	require.Len(t, grants, 1)
	assert.Contains(t, prints(c.Cluster, "approvals", "grants"), "echo hi")
	_, listed := c.HTTP(http.MethodGet, "/v1/grants", "")
	assert.Contains(t, listed, grants[0].GetId())
	assert.Contains(t, prints(c.Cluster, "approvals", "revoke", grants[0].GetId()), "Revoked")
	c.denied(c.beginSh("echo hi"))
	status, _ := c.HTTP(http.MethodDelete, "/v1/grants/"+grants[0].GetId(), "")
	assert.Equal(t, http.StatusNotFound, status)
}

func TestAskAlwaysAndDeny(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `agents: {list: [{id: "a", tools: {exec: {ask: "always"}}}, {id: "b",
			tools: {exec: {security: "deny"}}}]}`,
	})
	run := c.beginSh("echo hi")
	prints(c.Cluster, "approvals", "approve", "--always", c.asked(run).GetId())
	assert.Equal(t, "hi\n", c.result(run))
	again := c.beginSh("echo hi")
	prints(c.Cluster, "approvals", "deny", c.asked(again).GetId())
	assert.Contains(t, c.result(again), "denied")
	assert.Contains(t, c.as("b", "").sh("echo hi"), "not available")
}

// beginAs is begin for a person in a direct chat.
func (c caller) beginAs(person, tool, arguments string) *broodv1.Run {
	c.T.Helper()
	origin := &broodv1.Origin{Channel: "telegram", Peer: &broodv1.Peer{Kind: "direct", Id: person}}
	return c.Submit(&broodv1.SendRequest{Text: "call " + tool + " " + arguments, Origin: origin})
}
