package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// forkAndWait returns the ended root of a fork, and the model calls that it has made.
func forkAndWait(c *rig.Cluster, request *broodv1.ForkRequest) (*broodv1.Run, []*scripted.Call) {
	c.T.Helper()
	before := len(c.Model.Calls())
	request.Wait = true
	answer, err := recordOf(c).Fork(c.Ctx, request)
	require.NoError(c.T, err)
	return answer.GetRun(), c.Model.Calls()[before:]
}

func TestAForkOfTwentyChildrenAtItsLastCallMakesOneCall(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {subagents: {maxChildrenPerAgent: 20}}}`,
		Files:  map[string]string{"workspace/AGENTS.md": "old rules"},
		Script: fanOutAndIn(20, didPart),
	})
	old := c.Ask("go")
	c.Ask("a later message")
	c.Write("workspace/AGENTS.md", "new rules")

	root, calls := forkAndWait(c, &broodv1.ForkRequest{Id: old.GetId(), Model: "claude/c"})
	require.Len(t, calls, 1)
	assert.Equal(t, allParts(20), root.GetReply())
	assert.Equal(t, "c", calls[0].Model)
	assert.Contains(t, calls[0].System, "new rules")
	assert.NotContains(t, calls[0].Text(), "a later message")
	assert.NotEqual(t, old.GetSessionKey(), root.GetSessionKey())
	assert.Equal(t, old.GetId(), root.GetForkOf())
	point := root.GetForkPoint()
	assert.EqualValues(t, []int32{2, 20}, []int32{point.GetCall(), point.GetKeptRuns()})
	assert.Equal(t, broodv1.ForkFiles_FORK_FILES_TODAY, point.GetFiles())

	again, calls := forkAndWait(c, &broodv1.ForkRequest{Id: root.GetId()})
	assert.Len(t, calls, 1, "a fork of a fork")
	assert.Equal(t, allParts(20), again.GetReply())

	compared := prints(c, "diff", old.GetId(), root.GetId())
	assert.Regexp(t, `Model calls +22 +1\n`, compared)
	assert.Regexp(t, `Models +mock/m +claude/c\n`, compared)
	assert.Contains(t, compared, "Both have the same reply")
}

func TestAForksTextReplacesAMessageOrFollowsResults(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Last() == "split" {
			return rig.FanOut(1)
		}
		return scripted.Say("heard " + call.Last()[max(len(call.Last())-20, 0):])
	}})
	c.Ask("an earlier message")
	old := c.Ask("split")

	root, calls := forkAndWait(c, &broodv1.ForkRequest{Id: old.GetId(), FromCall: 1, Text: "do it alone"})
	require.Len(t, calls, 1)
	assert.Equal(t, "heard do it alone", root.GetReply())
	assert.Equal(t, "do it alone", root.GetTask())
	assert.Contains(t, calls[0].Text(), "an earlier message")
	assert.NotContains(t, calls[0].Text(), "split")

	stdout, stderr := exits(t, 0, c.Command("fork", record.ShortID(old.GetId()), "now", "in", "French"))
	assert.Contains(t, stdout, "now in French")
	assert.Contains(t, stderr, "a copy of today's files")
	last := c.Model.Calls()[len(c.Model.Calls())-1]
	assert.Equal(t, []string{"heard part 0"}, rig.Results(last))
	assert.Contains(t, prints(c, "diff", old.GetId(), root.GetId()), " │ heard do it alone")
}

// At the moment of the fork one sibling has ended, one is in a command,
// and the forked child is about to call its model.
func TestAForkAtAChildsCallRepeatsNothingFromBeforeIt(t *testing.T) {
	t.Parallel()
	var c *rig.Cluster
	count := scripted.Tool("exec",
		`{"command":"echo once >> count; until [ -e go-on ]; do sleep 0.05; done; echo counted"}`)
	inWorkspace := func(name string) string { return filepath.Join(c.Dir, "workspace", name) }
	mayGoOn, forked := rig.NewLatch(), atomic.Bool{}
	c = rig.Start(t, rig.Options{
		Config: `tools: {exec: {security: "full", ask: "off"}}`,
		Files:  map[string]string{"workspace/notes.txt": "notes"},
		Script: fanOutAndIn(3, func(call *scripted.Call) scripted.Response {
			switch task, isFirst := call.Task(), call.Replies() == 0; {
			case task == "part 0":
				return scripted.Say("early")
			case task == "part 1" && isFirst:
				return scripted.Use(count)
			case task == "part 1":
				return scripted.Say(strings.Fields(call.Last())[0])
			case isFirst:
				return mayGoOn.Then(call, scripted.Use(scripted.Tool("read", `{"path":"notes.txt"}`)))
			case call.Replies() == 1 && forked.Load():
				return scripted.Use(scripted.Tool("write", `{"path":"from-fork.txt","content":"new"}`))
			case forked.Load():
				return scripted.Say("second try")
			default:
				assert.NoError(t, os.WriteFile(inWorkspace("go-on"), nil, 0o600))
				return scripted.Say("first try")
			}
		}),
	})
	old := c.Post("go")
	c.AwaitTree(old, func(runs []*broodv1.Run) bool { return len(runs) == 4 && record.Ended(runs[1]) })
	c.Eventually("the command has begun", func() bool {
		_, err := os.Stat(inWorkspace("count"))
		return err == nil
	})
	mayGoOn.Open()
	require.Equal(t, "counted,early,first try", c.Reply(old))

	forked.Store(true)
	oldTree := c.Tree(old)
	root, calls := forkAndWait(c, &broodv1.ForkRequest{Id: oldTree[3].GetId(), FromCall: 2})
	assert.Equal(t, "counted,early,second try", root.GetReply())
	assert.Len(t, calls, 4, "two of the forked child, one of its sibling after the command, and the lead's")
	var forkOf []string
	for _, run := range c.Tree(root) {
		forkOf = append(forkOf, run.GetForkOf())
	}
	assert.Equal(t, []string{old.GetId(), oldTree[2].GetId(), oldTree[3].GetId()}, forkOf)

	assert.NoFileExists(t, inWorkspace("from-fork.txt"), "the fork works in a copy")
	copies, err := filepath.Glob(filepath.Join(c.Dir, "user-folders", "*", "copies", root.GetId()))
	require.NoError(t, err)
	require.Len(t, copies, 1)
	assert.FileExists(t, filepath.Join(copies[0], "from-fork.txt"))
	for _, path := range []string{inWorkspace("count"), filepath.Join(copies[0], "count")} {
		counted, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "once\n", string(counted))
	}
}

func TestAForkedChildsEarlierChangesCanStillBeMerged(t *testing.T) {
	t.Parallel()
	var forked atomic.Bool
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch isChild, replies := call.Task() == "part 0", call.Replies(); {
		case isChild && replies == 0:
			return scripted.Use(scripted.Tool("write", `{"path":"draft.txt","content":"the draft"}`))
		case isChild:
			return scripted.Say("written")
		case replies == 0:
			spawn := scripted.Tool("sessions_spawn", `{"task":"part 0","label":"writer","workspace":"copy"}`)
			return scripted.Use(spawn, scripted.Yield())
		case replies == 1 && forked.Load():
			return scripted.Use(scripted.Tool("subagents", `{"action":"merge","target":"writer"}`),
				scripted.Tool("read", `{"path":"draft.txt"}`))
		default:
			return scripted.Say(call.Last())
		}
	}})
	old := c.Ask("go")
	forked.Store(true)
	root, _ := forkAndWait(c, &broodv1.ForkRequest{Id: c.Tree(old)[1].GetId()})
	assert.Equal(t, "the draft", root.GetReply())
	assert.NoFileExists(t, filepath.Join(c.Dir, "workspace", "draft.txt"))
}

func TestAForkStartsFromWhatTheModelSawThen(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: smallWindow, Script: func(call *scripted.Call) scripted.Response {
		if isSummary(call) {
			return scripted.Say("they took notes")
		}
		return scripted.Say("noted")
	}})
	c.Ask("before the reset")
	_, err := c.ResetSession(c.Ctx, &broodv1.ResetSessionRequest{SessionKey: "main"})
	require.NoError(t, err)
	var runs []*broodv1.Run
	var seen []string
	for summaries(c) < 2 {
		require.Less(t, len(runs), 40)
		runs = append(runs, c.Ask(filler(len(runs), 8000)))
		seen = append(seen, c.Model.Calls()[len(c.Model.Calls())-1].Text())
	}
	for i, run := range runs {
		_, calls := forkAndWait(c, &broodv1.ForkRequest{Id: run.GetId()})
		require.Len(t, calls, 1)
		assert.Equal(t, seen[i], calls[0].Text(), "run %d", i)
	}
}

func TestAForkAnswersToNobodyAndIsMadeOnce(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	hook := &broodv1.Webhook{Url: "http://" + rig.FreeAddress(t)}
	old := c.Wait(c.Submit(&broodv1.SendRequest{Text: "go", User: "ann", Webhook: hook}))
	request := &broodv1.ForkRequest{Id: old.GetId(), IdempotencyKey: "once"}
	root, _ := forkAndWait(c, request)
	assert.Equal(t, "ann", root.GetUser())
	assert.Equal(t, 1, countRows(c, "deliveries"), "only the old tree's")

	same, calls := forkAndWait(c, request)
	assert.Equal(t, root.GetId(), same.GetId())
	assert.Empty(t, calls)

	for want, wrong := range map[string]*broodv1.ForkRequest{
		"its calls are 1 to 1": {Id: old.GetId(), FromCall: -1},
		"model: ":              {Id: old.GetId(), Model: "nobody/knows"},
		"text":                 {Id: old.GetId(), Text: " "},
	} {
		_, err := recordOf(c).Fork(c.Ctx, wrong)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnItemOfAMapIsForkedAlone(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() != "go":
			return scripted.Say("saw " + call.Task())
		case call.Replies() == 0:
			return scripted.Use(scripted.Tool("sessions_map", `{"items":["a","b"],"task":"look"}`), scripted.Yield())
		default:
			return scripted.Say("done")
		}
	}})
	tree := c.Tree(c.Ask("go"))
	require.Len(t, tree, 4)
	_, err := recordOf(c).Fork(c.Ctx, &broodv1.ForkRequest{Id: tree[1].GetId()})
	assert.ErrorContains(t, err, "cannot be forked")

	root, calls := forkAndWait(c, &broodv1.ForkRequest{Id: tree[3].GetId(), Model: "mock/other"})
	assert.Len(t, calls, 1)
	assert.Equal(t, tree[3].GetReply(), root.GetReply())
	assert.Empty(t, root.GetParentRunId())
}
