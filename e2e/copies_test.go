//go:build linux

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/plain"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/services/worker/merge"
)

// foldersOf opens the copies of a cluster, wherever it keeps them.
func foldersOf(c *rig.Cluster) folder.Copies {
	c.T.Helper()
	source, err := reload.Open(c.ConfigPath())
	require.NoError(c.T, err)
	if !source.Current().Workspaces.IsStored() {
		exists := func(context.Context, string) (bool, error) { return true, nil }
		return plain.Copies{Files: &plain.Files{Config: source.Current, UserExists: exists}}
	}
	store, err := stored.Open(c.DB, source.Current)
	require.NoError(c.T, err)
	return store
}

func copyRunning(label, line string, more ...any) scripted.ToolCall {
	pairs := []any{"task", order("exec", "command", line), "label", label, "workspace", "copy"}
	return toolCall("sessions_spawn", append(pairs, more...)...)
}

func (p *puppet) subagent(action, label string) string {
	p.T.Helper()
	return p.do("subagents", "action", action, "target", label)
}

func (p *puppet) countCopies() int {
	p.T.Helper()
	copies, err := foldersOf(p.Cluster).ListCopies(p.Ctx)
	require.NoError(p.T, err)
	return len(copies)
}

func TestACopyHasWhatWasWrittenBeforeItsSpawnAndNothingLater(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		p := startPuppet(t, rig.Options{Config: storeKeys})
		result := p.use(
			toolCall("write", "path", "src/before", "content", "early"),
			copyRunning("a", "sleep 0.3; ls; cat before; touch made", "cwd", "src"),
			toolCall("write", "path", "src/after", "content", "late"),
			scripted.Yield())
		assert.Contains(t, result, "with subagents\">\nbefore\nearly\n")
		assert.Equal(t, "after\nbefore\n", p.sh("ls src"))

		followUp := p.do("sessions_send", "label", "a", "message", order("exec", "command", "ls"))
		assert.Contains(t, followUp, `before\nmade`, "a follow-up goes on in the copy")
		assert.Equal(t, "Merged: src/made.", p.subagent("merge", "a"))
		assert.Zero(t, p.countCopies())
		followUp = p.do("sessions_send", "label", "a", "message", order("exec", "command", "ls"))
		assert.Contains(t, followUp, `after\nbefore\nmade`, "and after a merge in a new one")
	})
}

func TestFilesAreMergedOneByOneAndConflictsKeepBothVersions(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		p := startPuppet(t, rig.Options{Config: storeKeys})
		p.sh("mkdir gone kept; for f in clean both dropped edited turned gone/f kept/f; do echo old > $f; done")
		p.use(copyRunning("a", `echo theirs | tee clean both; rm -r dropped edited turned gone kept; chmod +x clean
			mkdir turned node_modules; touch turned/f node_modules/m; ln -s clean link; git init -qb main new`),
			scripted.Yield())
		p.sh("echo ours | tee both edited kept/more")

		diff := p.subagent("diff", "a")
		assert.Contains(t, diff, "changed both\nchanged clean\nremoved dropped\n")
		assert.Contains(t, diff, "--- yours/clean\n+++ theirs/clean\n@@ -1 +1 @@\n-old\n+theirs\n")
		assert.Contains(t, diff, "--- yours/both (has changed too")

		report := p.subagent("merge", "a")
		assert.Contains(t, report, "you have both changed both.")
		assert.Contains(t, report, "the sub-agent removed edited, which you have changed")
		const look = `find . -mindepth 1 -name .git -prune -o -printf '%P\n' | sed 's/from-.*/from/' | sort | xargs
			cat both both.* edited link; test -x clean && git -C new status -sb`
		const want = "both both.from clean edited kept kept/more link new turned turned/f\n" +
			"ours\ntheirs\nours\ntheirs\n## No commits yet on main\n"
		assert.Equal(t, want, p.sh(look))
		assert.NotContains(t, p.subagent("merge", "a"), "Merged", "a second merge has nothing more to take")
		assert.Equal(t, want, p.sh(look))
		assert.Equal(t, 1, p.countCopies(), "a copy with conflicts stays")
	})
}

func TestGitMergesCommitsAndWhatWasLeftUncommitted(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		p := startPuppet(t, rig.Options{Config: storeKeys})
		p.sh("git init -qb main; seq 20 > f; echo out > .gitignore; git add -A; git commit -qm start; echo mine > plan")
		p.use(copyRunning("a", `git checkout -qb side; git commit -q --allow-empty -m aside; git checkout -q main
			sed -i 's/^1$/one/' f; git commit -qam one; echo new > new; echo built > out`), scripted.Yield())
		p.sh("sed -i 's/^20$/twenty/' f; git commit -qam twenty")
		report := p.subagent("merge", "a")
		assert.Regexp(t, `(?s)^Git merged.*kept as refs/copies/\w+/heads/side\nLeft in the copy.*: out\.$`, report)
		assert.Equal(t, "one\ntwenty\nnew\n?? plan\n",
			p.sh("grep '[a-z]' f; cat new; git status -s; git fsck --no-dangling"))
		assert.Contains(t, p.subagent("merge", "a"), "Already up to date")
	})
}

func TestAMergeKeepsToThePolicy(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{Config: `tools: {deny: ["write"]}`})
	sharer := toolCall("sessions_spawn", "task", order("exec", "command", "touch own"), "label", "shared", "cwd", "sub")
	p.use(copyRunning("a", "touch made"), sharer, scripted.Yield())
	assert.Equal(t, "sub/own\n", p.sh("find * -type f"))
	assert.Contains(t, p.subagent("merge", "a"), "policy does not allow write")
	assert.Contains(t, p.subagent("merge", "shared"), "has no copy of your folder")

	var prompts string
	for _, call := range p.Model.Calls() {
		prompts += call.System
		if strings.Contains(call.System, "It is yours alone") {
			assert.NotContains(t, call.System, "Other agents may be working")
		}
	}
	assert.Contains(t, prompts, "It is yours alone")
	assert.Contains(t, prompts, "Other agents may be working in this folder too")
	assert.Contains(t, prompts, `start in the subfolder "sub"`)
}

func TestAChildInACopyHasItsAgentsNotes(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		p := startPuppet(t, rig.Options{Config: storeKeys})
		p.use(copyRunning("a", "echo unmerged > ../MEMORY.md", "cwd", "sub"), scripted.Yield())
		p.sh("echo later > MEMORY.md")
		note := p.do("sessions_send", "label", "a", "message", order("memory_get", "path", "MEMORY.md"))
		assert.Contains(t, note, "later")
	})
}

func TestTheCopyOfARefusedChildIsRemoved(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{Config: `agents: {defaults: {budget: {maxRuns: 1}}}`})
	assert.NotContains(t, p.use(copyRunning("a", "true")), "accepted")
	assert.Zero(t, p.countCopies())
}

func TestACopyLeavesOutWhatIsHiddenInItsSource(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{
		Config: `agents: {defaults: {workspace: "."}}, workspaces: {usersDir: "` + t.TempDir() + `"}`,
		Files:  map[string]string{".env": "A=secret", "open": ""},
	})
	assert.Contains(t, p.use(copyRunning("a", "ls -A"), scripted.Yield()), "\">\nopen\n")
}

func TestAUsersCopyIsMergedIntoTheirOwnFolder(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		moves := []move{
			commandMove("echo hers > own"),
			{[]scripted.ToolCall{copyRunning("a", "cat own AGENTS.md > made"), scripted.Yield()}, []string{""}},
			{[]scripted.ToolCall{toolCall("subagents", "action", "merge", "target", "a")}, []string{"Merged: made."}},
			commandMove("cat made"),
		}
		script := func(call *scripted.Call) scripted.Response {
			if strings.Contains(call.Task(), "lead them") {
				return play(call, moves)
			}
			return obey(call)
		}
		files := map[string]string{"workspace/AGENTS.md": "rules\n"}
		c := rig.Start(t, rig.Options{Config: storeKeys, Files: files, Script: script})
		reply := c.Reply(c.Submit(&broodv1.SendRequest{Text: "lead them", User: "ada"}))
		assert.Equal(t, "hers\nrules\nDONE", strings.TrimSpace(reply))
	})
}

func TestTheAPISpawnsIntoACopy(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		p := startPuppet(t, rig.Options{Config: storeKeys, Files: map[string]string{"workspace/src/f": "text"}})
		request := &broodv1.SpawnRequest{
			Task: order("exec", "command", "cat f; rm f"), Workspace: "copy", Cwd: "src", IdempotencyKey: "once",
		}
		for range 2 {
			spawned, err := p.Spawn(p.Ctx, request)
			require.NoError(t, err)
			assert.True(t, spawned.GetRun().GetHasOwnCopy())
			assert.Equal(t, "text", p.Reply(spawned.GetRun()))
		}
		assert.Equal(t, "text", p.sh("cat src/f"))
		assert.Equal(t, 1, p.countCopies())
	})
}

func TestAnOutsideAgentWorksInACopy(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		p := startPuppet(t, rig.Options{Config: storeKeys + outsiders(t, "")})
		p.sh("mkdir src")
		p.use(toolCall("sessions_spawn",
			"task", "work", "label", "a", "runtime", "acp", "agentId", "able", "workspace", "copy", "cwd", "src",
		), scripted.Yield())
		assert.Equal(t, "[No output.]", p.sh("ls src"))
		assert.Contains(t, p.subagent("merge", "a"), "src/pids")
	})
}

func TestCopiesAreRemovedWhenNoLongerNeeded(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		p := startPuppet(t, rig.Options{Config: storeKeys})
		p.use(copyRunning("changed", "touch made"), copyRunning("unchanged", "true"), scripted.Yield())
		copies := foldersOf(p.Cluster)
		noRuns := folder.CopyNamed(rights.OperatorID, "00000000-0000-7000-8000-000000000001")
		require.NoError(t, copies.Copy(p.Ctx, folder.ID{UserID: rights.OperatorID, Name: "agents/main"}, noRuns))
		leftAfter := func(wait time.Duration) int {
			require.NoError(t, merge.Sweep(p.Ctx, p.DB, copies, time.Now().Add(wait)))
			return p.countCopies()
		}
		const week = 7 * 24 * time.Hour
		assert.Equal(t, 3, leftAfter(0))
		assert.Equal(t, 2, leftAfter(2*week), "the tree is live")
		p.Wait(p.Stop(p.run))
		assert.Equal(t, 1, leftAfter(time.Hour))
		assert.Zero(t, leftAfter(week+time.Hour))
	})
}
