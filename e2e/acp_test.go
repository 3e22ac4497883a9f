package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// outsiders configures an outside agent for each temper, with more keys under acp.
func outsiders(t *testing.T, more string) string {
	self, err := os.Executable()
	require.NoError(t, err)
	agents := `missing: {command: "no-such-agent --acp"},`
	for _, temper := range []string{"able", "forgetful", "mute"} {
		agents += fmt.Sprintf(
			`%s: {command: %q, env: {AS_OUTSIDE_AGENT: %[1]q, ITS_API_KEY: "key-of-the-outsider"}},`, temper, self)
	}
	return "acp: {enabled: true, agents: {" + agents + "}, " + more + "},"
}

func spawnOutsider(c *rig.Cluster, name, task string, change ...func(*broodv1.SpawnRequest)) *broodv1.Run {
	c.T.Helper()
	req := &broodv1.SpawnRequest{Runtime: "acp", AgentId: name, Task: task}
	for _, apply := range change {
		apply(req)
	}
	resp, err := c.Spawn(c.Ctx, req)
	require.NoError(c.T, err)
	return resp.GetRun()
}

// spawnAsTold spawns with the user's message as arguments, and replies with the result or the refusal.
func spawnAsTold(call *scripted.Call) scripted.Response {
	if len(call.Messages) == 1 {
		return scripted.Use(spawnWith(call.Last()), scripted.Yield())
	}
	return scripted.Say(call.Text())
}

func awaitHanging(c *rig.Cluster, run *broodv1.Run) *broodv1.Run {
	c.AwaitTree(run, func(runs []*broodv1.Run) bool { return runs[len(runs)-1].GetActivity() == "Hanging" })
	return run
}

func awaitNoOutsider(c *rig.Cluster) {
	pids := strings.Fields(workspaceFile(c, "pids"))
	require.NotEmpty(c.T, pids)
	c.Eventually("no process of an outside agent is left", func() bool {
		return !slices.ContainsFunc(pids, func(word string) bool {
			pid, _ := strconv.Atoi(word)
			return syscall.Kill(pid, 0) == nil
		})
	})
}

func TestAnOutsideAgentWorksAsAChild(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: outsiders(t, ""), Script: spawnAsTold})
	root := c.Post(`{"runtime":"acp","agentId":"able","task":"work"}`)
	assert.Contains(t, c.Reply(root), "All done.")
	child := c.Tree(root)[1]
	assert.Equal(t, []any{"All done.", "acp/able", 0.5, int64(110)}, []any{
		child.GetReply(), child.GetModel(), child.GetUsage().GetCostUsd(), record.Tokens(child.GetUsage()),
	})
	history := prints(c, "history", child.GetId())
	for _, want := range []string{"Let me look.", "Read a", "text of a", `"command":"b"`} {
		assert.Contains(t, history, want)
	}

	later := func(run *broodv1.Run, text string) string {
		return c.Reply(c.Submit(&broodv1.SendRequest{SessionKey: run.GetSessionKey(), Text: text}))
	}
	assert.Equal(t, "heard work,more", later(child, "more"))
	env := later(child, "env")
	assert.Contains(t, env, "ITS_API_KEY=[secret]")
	assert.Regexp(t, `^((PATH|HOME|USER|LANG|TMPDIR|TZ|PWD|AS_OUTSIDE_AGENT|ITS_API_KEY)=\S+ ?)+$`, env)

	forgetful := spawnOutsider(c, "forgetful", "first")
	assert.Equal(t, "heard first", c.Reply(forgetful))
	second := c.Submit(&broodv1.SendRequest{SessionKey: forgetful.GetSessionKey(), Text: "second"})
	assert.Equal(t, "heard second", c.Reply(second))
	assert.Contains(t, prints(c, "history", second.GetId()), "could not load")
	assert.Equal(t, "model big\n", prints(c, "spawn", "--runtime", "acp", "--agent", "able", "--model", "big", "model"))
	awaitNoOutsider(c)
}

func TestWhoMayStartAnOutsideAgent(t *testing.T) {
	t.Parallel()
	const agents = `agents: {list: [{id: "main"}, {id: "boxed", sandbox: {mode: "all"}}, {id: "noexec", ` +
		`tools: {deny: ["exec"]}},
		{id: "listed", tools: {exec: {security: "allowlist"}}}, {id: "sly", tools: {deny: ["exec"]}, ` +
		`subagents: {allowAgents: ["coder"]}},
		{id: "coder", runtime: {type: "acp", acp: {agent: "able"}}}]}`
	c := rig.Start(t, rig.Options{Config: outsiders(t, `allowedAgents: ["able"]`) + agents, Script: spawnAsTold})
	for i, test := range [][3]string{
		{"main", `"runtime":"acp","agentId":"mute"`, "not in acp.allowedAgents"},
		{"main", `"runtime":"acp","agentId":"nobody"`, "there is no outside agent"},
		{"main", `"runtime":"acp","agentId":"able","cwd":".."`, "must lie in the workspace"},
		{"main", `"runtime":"acp","agentId":"able","tools":["read"]`, "has its own tools"},
		{"boxed", `"runtime":"acp","agentId":"able"`, "a sandboxed session cannot"},
		{"noexec", `"runtime":"acp","agentId":"able"`, "denies or limits exec"},
		{"listed", `"runtime":"acp","agentId":"able"`, "denies or limits exec"},
		{"sly", `"agentId":"coder"`, "denies or limits exec"},
	} {
		root := c.Submit(&broodv1.SendRequest{
			AgentId: test[0], SessionKey: fmt.Sprint(i), Text: `{"task":"x",` + test[1] + "}",
		})
		assert.Contains(t, c.Reply(root), test[2])
		assert.Len(t, c.Tree(root), 1)
	}
	assert.Contains(t, c.Wait(c.Submit(&broodv1.SendRequest{SessionKey: "acp:able:x", Text: "x"})).GetError(),
		"only a spawn")
	assert.Equal(t, "heard hello", c.Reply(c.Submit(&broodv1.SendRequest{AgentId: "coder", Text: "hello"})))

	c.Configure(agents)
	c.Restart()
	assert.Contains(t, c.Wait(c.Submit(&broodv1.SendRequest{AgentId: "coder", Text: "hello"})).GetError(),
		"acp.enabled")
}

func TestAnOutsideAgentsRequestsBecomeApprovals(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: outsiders(t, "")})
	assert.Equal(t, "once", c.Reply(spawnOutsider(c, "able", "ask read")))
	for decision, want := range map[broodv1.Decision]string{
		broodv1.Decision_DECISION_ALLOW_ONCE:   "once",
		broodv1.Decision_DECISION_ALLOW_ALWAYS: "always",
		broodv1.Decision_DECISION_DENY:         "no",
	} {
		run := c.AwaitReason(spawnOutsider(c, "able", "ask edit"), broodv1.WaitReason_WAIT_REASON_APPROVAL)
		assert.Contains(t, prints(c, "approvals"), "able: Touch it")
		require.NoError(t, decideOn(c, run, decision))
		assert.Equal(t, want, c.Reply(run))
	}

	run := c.AwaitReason(spawnOutsider(c, "able", "ask edit"), broodv1.WaitReason_WAIT_REASON_APPROVAL)
	_, err := c.Steer(c.Ctx, &broodv1.SteerRequest{Id: run.GetId(), Text: "instead"})
	require.NoError(t, err)
	assert.Equal(t, "heard ask,edit,instead", c.Reply(run))

	for settings, want := range map[string]string{
		`permissionMode: "approve-all"`:                                  "once",
		`permissionMode: "deny-all"`:                                     "no",
		`approvalTimeoutSeconds: 0.1, nonInteractivePermissions: "deny"`: "no",
	} {
		c.Configure(outsiders(t, settings))
		c.Restart()
		assert.Equal(t, want, c.Reply(spawnOutsider(c, "able", "ask edit")), settings)
	}
}

func TestAnOutsideAgentThatFailsComesToAnEnd(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ settings, arguments, reason string }{
		"never answers": {
			"startTimeoutSeconds: 3", `"agentId":"mute","task":"x"`, "initialize failed: no answer in 3s",
		},
		"exits":           {"", `"agentId":"able","task":"crash"`, "exit status 3; it last wrote: out of luck"},
		"asks nobody":     {"approvalTimeoutSeconds: 0.1", `"agentId":"able","task":"ask edit"`, "nobody answered"},
		"falls silent":    {"idleTimeoutSeconds: 1", `"agentId":"able","task":"hang"`, "silent for 1s"},
		"runs too long":   {"", `"agentId":"able","task":"hang","runTimeoutSeconds":4`, "timed out"},
		"spends too much": {"", `"agentId":"able","task":"spend","budget":{"maxCostUsd":1}`, "budget of $1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: outsiders(t, test.settings), Script: spawnAsTold})
			root := c.Post(`{"runtime":"acp",` + test.arguments + "}")
			assert.Contains(t, c.Reply(root), test.reason, "the parent is told")
			assert.NotEqual(t, record.OK, c.Tree(root)[1].GetState())
			awaitNoOutsider(c)
		})
	}
}

func TestAnOutsideAgentStreamsAndIsStopped(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: outsiders(t, "")})
	assert.Contains(t, c.Wait(spawnOutsider(c, "missing", "x")).GetError(),
		`"no-such-agent": executable file not found`)
	run := spawnOutsider(c, "able", "hang", func(req *broodv1.SpawnRequest) { req.Model = "big" })
	stream, err := c.Watch(c.Ctx, &broodv1.WatchRequest{Id: run.GetId()})
	for event := new(broodv1.WatchResponse); err == nil && !strings.HasPrefix(event.GetDelta().GetText(), "."); {
		event, err = stream.Recv()
	}
	require.NoError(t, err)
	assert.Equal(t, record.Cancelled, c.Stop(run).GetState())
	awaitNoOutsider(c)
	assert.FileExists(t, filepath.Join(c.Dir, "workspace", "cancels"))

	retried, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: run.GetId()})
	require.NoError(t, err)
	assert.Equal(t, "heard hang,resume", c.Reply(retried.GetRun()))
}

func TestALostWorkerResumesAnOutsideAgentThatCanLoad(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: outsiders(t, ""), Script: spawnAsTold, Processes: rig.OneOfEach()})
	able := awaitHanging(c, spawnOutsider(c, "able", "hang"))
	parent := awaitHanging(c, c.Post(`{"runtime":"acp","agentId":"forgetful","task":"hang"}`))
	c.Live(node.Worker)[0].Kill()
	awaitNoOutsider(c)
	c.Serve(node.Worker)
	assert.Equal(t, "heard hang,resume", c.Reply(able))
	assert.Contains(t, c.Reply(parent), "lost its worker, and may have done part of the task")
}

func TestAChatIsHandedToAnOutsideAgent(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", `allowFrom: [1, 2, 3]`,
		rig.Options{Config: outsiders(t, "") + `commands: {ownerAllowFrom: ["telegram:1", "telegram:3"]},
		bindings: [{agentId: "main", match: {channel: "telegram", accountId: "work", peer: {kind: "direct", id: "3"}}},
			{type: "acp", agentId: "main", match: {channel: "telegram", accountId: "work", peer: {kind: "direct",
		id: "3"}}, acp: {agent: "able"}}],`})
	say := func(text string) string { return c.talk(platform.Message{From: "1", Text: text}) }
	assert.Equal(t, "heard bound", c.talk(direct("3", "bound")))
	assert.Contains(t, c.talk(direct("2", "/acp spawn able --bind here")), "only an owner")
	assert.Contains(t, say("/acp status"), "no outside agent answers here")

	assert.Equal(t, "able is ready.", say("/acp spawn able --bind here"))
	assert.Equal(t, []string{"heard one", "heard one,two"}, []string{say("one"), say("two")})
	assert.Contains(t, say("/acp model small"), "small")
	assert.Equal(t, "model small", say("model"))

	hang := func() {
		c.chat.Say(direct("1", "hang"))
		c.Eventually("it hangs", func() bool {
			live, _ := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Live: true})
			return len(live.GetRuns()) == 1 && live.GetRuns()[0].GetActivity() == "Hanging"
		})
	}
	hang()
	assert.Contains(t, say("/acp status"), "running")
	assert.ElementsMatch(t, []string{"Steered.", "heard one,two,model,hang,three"}, []string{
		say("/acp steer three"), c.next().Text,
	})
	hang()
	assert.Equal(t, "Stopped.", say("/acp cancel"))
	assert.Equal(t, "Closed.", say("/acp close"))
	assert.Equal(t, "hello", say("who is there"))

	started := say("/acp spawn able hang")
	require.Regexp(t, `Started .*able.* as run .*[0-9a-f]{8}`, started)
	live, err := c.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Live: true})
	require.NoError(t, err)
	assert.Equal(t, "Stopped.", say("/acp cancel "+record.ShortID(live.GetRuns()[0].GetId())))
}
