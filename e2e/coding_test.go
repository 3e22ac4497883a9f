//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	onDisk = `workspaces: {store: "disk"},`

	codingRequest = "Add three measures of a text."
	codingAudit   = "Audit the repository."
)

// inEachStore runs a test with plain folders and with stored ones.
func inEachStore(t *testing.T, test func(t *testing.T, storeKeys string)) {
	t.Parallel()
	for name, keys := range map[string]string{"disk": onDisk, "postgres": inPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, keys)
		})
	}
}

// A measure is one coder's task: a function of `text`, and what that gives for "to be or not to be".
type measure struct{ name, expression, want string }

var measures = []measure{
	{"total", "len(words(text))", "6"},
	{"distinct", "len(set(words(text)))", "4"},
	{"longest", "max(words(text), key=len)", `"not"`},
}

// codingExample returns the options for examples/coding with more keys of the config, and codingTeam as its model.
func codingExample(t *testing.T, keys string) rig.Options {
	t.Helper()
	example, files := os.DirFS("../examples/coding"), map[string]string{}
	require.NoError(t, fs.WalkDir(example, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(example, path)
		files[path] = string(data)
		return err
	}))
	_, config, _ := strings.Cut(files["brood.json5"], "\n{")
	delete(files, "brood.json5")
	return rig.Options{Config: strings.TrimSuffix(config, "}\n") + keys, Files: files, Script: codingTeam}
}

// A move is one reply of a script. Its calls are safe to repeat. What its last result must hold is one of wants.
type move struct {
	calls []scripted.ToolCall
	wants []string
}

func commandMove(line string) move {
	return move{[]scripted.ToolCall{toolCall("exec", "command", "set -e\n"+line+"\necho DONE")}, []string{"DONE"}}
}

// play makes the next move of a script, and ends with its last result. It repeats a move that was interrupted.
// It keeps no state, so it gives the same answer to a call that is made again.
func play(call *scripted.Call, moves []move) scripted.Response {
	next, last := 0, ""
	for i, message := range call.Messages {
		endsMove := i+1 == len(call.Messages) || call.Messages[i+1].Role != scripted.RoleTool
		if message.Role != scripted.RoleTool || !endsMove || strings.HasPrefix(message.Text, "Error: interrupted") {
			continue
		}
		last = message.Text
		if !slices.ContainsFunc(moves[next].wants, func(want string) bool { return strings.Contains(last, want) }) {
			return scripted.Say(fmt.Sprintf("FAILED at move %d: %s", next, last))
		}
		next++
	}
	if next == len(moves) {
		return scripted.Say(last)
	}
	return scripted.Use(moves[next].calls...)
}

// codingTeam plays the lead and the coders of examples/coding. All coders add to one file, so their merges conflict.
func codingTeam(call *scripted.Call) scripted.Response {
	for _, m := range measures {
		if strings.Contains(call.Task(), "Write "+m.name) {
			return play(call, coderMoves(m))
		}
	}
	if strings.Contains(call.Task(), codingAudit) {
		return play(call, []move{commandMove(`cd project; git fsck --strict --no-dangling; python3 -m unittest
			echo "status: [$(git status --short)] refs: [$(git for-each-ref --format='%(refname)')]"
			git log --no-merges --reverse --format='%an: %s' --name-only; cat CHANGES.md`)})
	}
	return play(call, leadMoves())
}

func coderMoves(m measure) []move {
	write := func(path, content string) move {
		return move{[]scripted.ToolCall{toolCall("write", "path", path, "content", content)}, []string{"Wrote"}}
	}
	const code = "from words import words\n\n\ndef %s(text):\n    return %s\n"
	const test = "import unittest\n\nfrom %s import %[1]s\n\n\nclass Test(unittest.TestCase):\n" +
		"    def test(self):\n        self.assertEqual(%[1]s('to be or not to be'), %s)\n"
	return []move{
		commandMove("git checkout -qB " + m.name),
		write(m.name+".py", fmt.Sprintf(code, m.name, m.expression)),
		write("test_"+m.name+".py", fmt.Sprintf(test, m.name, m.want)),
		commandMove(fmt.Sprintf("grep -q %s CHANGES.md || echo '- Add %[1]s.' >> CHANGES.md", m.name)),
		commandMove("python3 -m unittest"),
		commandMove(fmt.Sprintf("git add -A; git diff --cached --quiet || git commit -qm 'Add %s'", m.name)),
	}
}

func leadMoves() []move {
	var spawns []scripted.ToolCall
	var merges []move
	for _, m := range measures {
		spawns = append(spawns, toolCall("sessions_spawn",
			"task", "Write "+m.name, "label", m.name, "agentId", "coder", "workspace", "copy", "cwd", "project"))
		do := func(action string, wants ...string) move {
			return move{[]scripted.ToolCall{toolCall("subagents", "action", action, "target", m.name)}, wants}
		}
		merges = append(merges,
			do("diff", "+    return "+m.expression),
			do("merge", "Git merged", "Git did not finish"),
			commandMove(`cd project; if [ -e .git/MERGE_HEAD ]; then
				sed -i '/^[<=>]\{7\}/d' CHANGES.md; git commit -qa --no-edit; fi`),
			do("merge", "Git merged", "merged in full"),
		)
	}
	start := []move{
		commandMove("cd project; git init -qb main; git add -A; git diff --cached --quiet || git commit -qm Start"),
		{append(spawns, scripted.Yield()), []string{""}},
	}
	return slices.Concat(start, merges, []move{commandMove("cd project; python3 -m unittest")})
}

// checkCodingResult waits for a run of codingRequest, and looks at the lead's repository from another session.
func checkCodingResult(c *rig.Cluster, run *broodv1.Run) {
	c.T.Helper()
	require.Regexp(c.T, `(?s)^[^F]*Ran 4 tests.*OK\nDONE`, c.Reply(run))
	audit := c.Reply(c.Submit(&broodv1.SendRequest{Text: codingAudit, SessionKey: "audit-" + run.GetId()}))
	require.Regexp(c.T, `(?s)^[^F]*Ran 4 tests.*DONE`, audit)
	assert.Contains(c.T, audit, "status: [] refs: [refs/heads/main]")
	for _, m := range measures {
		commit := slices.Sorted(slices.Values([]string{"CHANGES.md", m.name + ".py", "test_" + m.name + ".py"}))
		assert.Regexp(c.T, "Coder: Add "+m.name+"\n\n"+strings.Join(commit, "\n")+"\n(Coder|#)", audit)
		assert.Equal(c.T, 1, strings.Count(audit, "- Add "+m.name+".\n"), audit)
	}
}

func TestTheCodingExampleMergesThreeCodersWork(t *testing.T) {
	inEachStore(t, func(t *testing.T, storeKeys string) {
		c := rig.Start(t, codingExample(t, storeKeys))
		run := c.Post(codingRequest)
		checkCodingResult(c, run)
		assert.Len(t, c.Wait(run).GetFiles(), 1+2*len(measures), "the merged files are the tree's")
		for _, call := range c.Model.Calls() {
			assert.NotContains(t, string(call.Body), "data/cache", "a worker's cache is named")
		}
		copies, err := foldersOf(c).ListCopies(c.Ctx)
		require.NoError(t, err)
		assert.Empty(t, copies, "a copy that has been merged is removed")
	})
}
