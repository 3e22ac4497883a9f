//go:build external

package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func openOnApprovals(t *testing.T) *browser {
	b := openBrowser(rig.Start(t, rig.Options{Config: `tools: {exec: {mode: "ask"}}`, Script: commandOrFailure}))
	b.signIn()
	b.visit("approvals")
	return b
}

// askToRun returns a run once it waits for leave to run a command.
func askToRun(c *rig.Cluster, command string) *broodv1.Run {
	c.T.Helper()
	return c.AwaitReason(postIn(c, rand.Text(), "run "+command), broodv1.WaitReason_WAIT_REASON_APPROVAL)
}

// waitingTasks lists the tasks of the runs that wait for a decision.
func waitingTasks(c *rig.Cluster) (tasks []string) {
	answer, err := c.ListApprovals(c.Ctx, &broodv1.ListApprovalsRequest{})
	require.NoError(c.T, err)
	for _, run := range answer.GetRuns() {
		tasks = append(tasks, run.GetTask())
	}
	return tasks
}

func TestConsoleDecidesOneRequestOnADoubleClick(t *testing.T) {
	t.Parallel()
	b := openOnApprovals(t)
	for i := range 3 {
		askToRun(b.Cluster, fmt.Sprint("echo ", i))
		b.count(".approval", i+1)
	}
	for i, label := range []string{"Allow once", "Deny"} {
		first := b.aim("button", label)
		b.doubleClick("button", label, func() {
			b.count(".approval", 2-i)
			require.Equal(t, first, b.aim("button", label), "the next request's button takes the second click")
		})
		b.awaitActions()
		assert.Len(t, waitingTasks(b.Cluster), 2-i, label)
	}
	assert.Equal(t, []string{"run echo 2"}, waitingTasks(b.Cluster))
}

func TestConsoleAllowsTheRequestThatWasReadAndListsItsGrant(t *testing.T) {
	t.Parallel()
	b := openOnApprovals(t)
	b.see(".empty", "Nothing waits")
	read := askToRun(b.Cluster, "echo read")
	pointer := b.aim("button", "Allow always")
	askToRun(b.Cluster, "echo unread")
	b.count(".approval", 2)
	b.aim(".approval:last-of-type button", "Allow always")
	b.clickAt(pointer)
	b.count(".approval", 1)
	require.Equal(t, []string{"run echo unread"}, waitingTasks(b.Cluster))
	b.Wait(read)

	b.click("nav a", "Grants")
	b.see("tbody", "echo read")
	b.see("tbody", "main, for the operator")
	b.count("tbody tr", 1)
	b.checkLooks("grants")
	b.click("button", "Revoke")
	b.see(".empty", "No grants")
	askToRun(b.Cluster, "echo read")
}

func TestConsoleRefusesAClickOnARequestThatHasJustMovedUp(t *testing.T) {
	t.Parallel()
	b := openOnApprovals(t)
	read := askToRun(b.Cluster, "echo read")
	b.count(".approval", 1)
	askToRun(b.Cluster, "echo next")
	b.count(".approval", 2)
	pointer := b.aim("button", "Allow always")
	// The page itself clicks as the first card goes, since a click from here could come any time later.
	evaluate[bool](b, `new MutationObserver((_, observer) => {
		if (document.querySelectorAll(".approval").length > 1) return;
		observer.disconnect();
		const target = document.elementFromPoint(%f, %f);
		target.dispatchEvent(new PointerEvent("pointerdown", {bubbles: true}));
		target.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1}));
	}).observe(document.querySelector("main"), {childList: true}), true`, pointer.X, pointer.Y)
	require.NoError(t, decideOn(b.Cluster, read, broodv1.Decision_DECISION_DENY))
	b.see("#toast", "nothing was done")
	assert.Equal(t, []string{"run echo next"}, waitingTasks(b.Cluster))
}

func TestConsoleLeavesAnEmptiedPageOfApprovals(t *testing.T) {
	t.Parallel()
	b := openOnApprovals(t)
	for i := range 51 {
		askToRun(b.Cluster, fmt.Sprint("echo ", i))
	}
	b.count(".approval", 50)
	b.click(".pager a", "Next")
	b.count(".approval", 1)
	b.click("button", "Deny")
	b.count(".approval", 50)
	b.count(".empty, .pager", 0)
}

func TestConsoleShowsAllThatAGateAsks(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{}))
	run := startWorkflow(b.Cluster, `steps:
  - id: refunds
    approval:
      prompt: Refund these?
      items: [{order: 9007199254740993}, second order]
      preview: `+strings.Repeat("long ", 500)+`the end
  - {id: log, run: "seq 1000", approval: "Send this log?"}
  - id: note
    input:
      prompt: What shall we say?
      responseSchema: {type: object, properties: {note: {type: string}}, required: [note]}
      defaults: {note: Sorry}
  - {id: last, run: "echo $note.response.note"}`, "")
	start := b.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_APPROVAL).GetApproval().GetDetail()
	assert.Contains(t, start, "[cut here; the whole has 2507 bytes]")
	b.signIn()
	b.visit("approvals")
	for _, text := range []string{"Refund these?", "2 items", "9007199254740993", "second order", "long the end"} {
		b.see(".approval", text)
	}
	b.see(".approval .byline", "main asks for the operator")
	b.checkLooks("gate")
	b.click("button", "Allow once")

	b.see(".approval", "Send this log?")
	b.see(".approval", "[cut here; the whole has 3892 bytes]")
	b.click("button", "Allow once")

	assert.JSONEq(t, `{"note": "Sorry"}`, b.value("response"))
	b.replace("response", "Plain words")
	b.reload()
	assert.Equal(t, "Plain words", b.value("response"))
	b.click("button", "Allow once")
	assert.Contains(t, b.Reply(run), "Plain words")
}
