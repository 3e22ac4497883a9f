package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// relay is a model that makes the call which a message spells out, and replies with its result.
func relay(call *scripted.Call) scripted.Response {
	if call.Messages[len(call.Messages)-1].Role == scripted.RoleTool {
		return scripted.Say("<" + call.Last() + ">")
	}
	_, order, _ := strings.Cut(call.Last(), "call ")
	name, arguments, _ := strings.Cut(order, " ")
	return scripted.Use(scripted.Tool(name, arguments))
}

// A caller has tools called in one session.
type caller struct {
	*rig.Cluster
	agent, session string
}

func startRelay(t *testing.T, o rig.Options) caller {
	t.Helper()
	if o.Script == nil {
		o.Script = relay
	}
	return caller{Cluster: rig.Start(t, o)}
}

func (c caller) as(agent, session string) caller { return caller{c.Cluster, agent, session} }

func (c caller) begin(tool, arguments string) *broodv1.Run {
	c.T.Helper()
	return c.Submit(&broodv1.SendRequest{
		Text: "call " + tool + " " + arguments, AgentId: c.agent, SessionKey: c.session,
	})
}

func (c caller) result(run *broodv1.Run) string {
	c.T.Helper()
	reply := c.Reply(run)
	return reply[1 : len(reply)-1]
}

func (c caller) call(tool, arguments string) string {
	c.T.Helper()
	return c.result(c.begin(tool, arguments))
}

func (c caller) read(path string) string {
	c.T.Helper()
	return c.call("read", `{"path":`+jsonText(path)+`}`)
}

func (c caller) write(path, content string) string {
	c.T.Helper()
	return c.call("write", `{"path":`+jsonText(path)+`,"content":`+jsonText(content)+`}`)
}

func (c caller) beginSh(command string) *broodv1.Run {
	c.T.Helper()
	return c.begin("exec", `{"command":`+jsonText(command)+`}`)
}

func (c caller) sh(command string) string {
	c.T.Helper()
	return c.result(c.beginSh(command))
}

func (c caller) path(name string) string { return filepath.Join(c.Dir, name) }

func (c caller) onDisk(name string) string {
	c.T.Helper()
	data, err := os.ReadFile(c.path(name))
	require.NoError(c.T, err)
	return string(data)
}

func jsonText(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func TestReadPagesAndDecodes(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("长", 30_000) + "\n" + strings.Repeat("a line of a long file\n", 2500)
	c := startRelay(t, rig.Options{Files: map[string]string{
		"workspace/bom":    "\uFEFFone\r\ntwo\r\nthree\r\n",
		"workspace/utf16":  "\xff\xfeh\x00i\x00",
		"workspace/binary": "a\x00b",
		"workspace/broken": "caf\xe9", "workspace/long": long, "workspace/dir/empty": "",
	}})
	require.NoError(t, syscall.Mkfifo(c.path("workspace/dir/pipe"), 0o600))
	assert.Equal(t, "one\ntwo\nthree\n", c.read("bom"))
	assert.Equal(t, "two\n[Lines 2-2. Continue with offset=3.]",
		c.call("read", `{"file_path":"bom","offset":2,"limit":1}`))
	assert.Contains(t, c.call("read", `{"path":"bom","offset":9}`), "only 3 lines")
	assert.Equal(t, "hi", c.read("utf16"))
	assert.Equal(t, "caf\uFFFD", c.read("broken"))
	assert.Contains(t, c.read("binary"), "binary file of 3 bytes")
	assert.Equal(t, "empty\npipe", c.read("dir"))
	assert.Equal(t, "[Empty.]", c.read("dir/empty"))
	assert.Contains(t, c.read("missing"), "missing: no such file")
	assert.Contains(t, c.read("dir/pipe"), "not a regular file")
	assert.Contains(t, c.write("dir/pipe", "x"), "not a regular file")

	note := regexp.MustCompile(
		`(?:\n\[Line \d+ goes on|\[Lines \d+-\d+)\. Continue with offset=(\d+)(?:, cursor=(\d+))?\.\]$`)
	whole := ""
	for next, pages := []string{"", "1", ""}, 0; next != nil; pages++ {
		require.Less(t, pages, 20)
		page := c.as("", fmt.Sprint("page", pages)).call("read",
			fmt.Sprintf(`{"path":"long","offset":%s,"cursor":%s}`, next[1], cmp.Or(next[2], "0")))
		next = note.FindStringSubmatch(page)
		whole = whole + note.ReplaceAllString(page, "")
	}
	assert.True(t, whole == long, "the pages add up to the file")
}

func TestEdit(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Files: map[string]string{"workspace/f": "\uFEFFone\r\ntwo\r\nthree\nfour\r\n"}})
	require.NoError(t, os.Chmod(c.path("workspace/f"), 0o751))
	for arguments, want := range map[string]string{
		`"edits":[{"oldText":"one","newText":"1"},{"oldText":"five","newText":"5"}]`:       "edit 2 is not in it",
		`"edits":[{"oldText":"o","newText":"0"}]`:                                          "more than once",
		`"edits":[{"oldText":"one\ntwo","newText":""},{"oldText":"two\nth","newText":""}]`: "edits 1 and 2 overlap",
		`"edits":[{"oldText":"one"}]`:                                                      "a newText",
	} {
		assert.Contains(t, c.call("edit", `{"path":"f",`+arguments+`}`), want)
	}
	c.call("edit",
		`{"path":"f","edits":[{"oldText":"four","newText":"one"},{"oldText":"one\ntwo","newText":"1\n2\n2b"}]}`)
	c.call("edit", `{"path":"f","oldText":"2b\n","newText":""}`)
	assert.Equal(t, "Edited f.", c.call("edit", `{"file_path":"f","old_string":"one","new_string":"4"}`))
	assert.Equal(t, "\uFEFF1\r\n2\r\nthree\n4\r\n", c.onDisk("workspace/f"))
	info, err := os.Stat(c.path("workspace/f"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o751), info.Mode())
}

func TestFilesStayInTheWorkspace(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `tools: {fs: {readPaths: ["library"], writePaths: ["out"]}}`,
		Files:  map[string]string{"workspace/inside": "mine", "elsewhere/file": "theirs", "library/book": "words"},
	})
	for link, target := range map[string]string{
		"near": "inside", "far": "../elsewhere/file", "folder": c.path("elsewhere"), "dangling": "../elsewhere/new",
	} {
		require.NoError(t, os.Symlink(target, c.path("workspace/"+link)))
	}
	for _, path := range []string{
		"../elsewhere/file", c.path("elsewhere/file"), "far", "folder/file", "folder/new", "dangling",
	} {
		assert.Contains(t, c.read(path), "outside the workspace", path)
		assert.Contains(t, c.write(path, "x"), "outside the workspace", path)
	}
	assert.Equal(t, "theirs", c.onDisk("elsewhere/file"))
	assert.NoFileExists(t, c.path("elsewhere/new"))

	assert.Equal(t, "mine", c.read("near"))
	c.write("near", "through the link")
	assert.Equal(t, "through the link", c.onDisk("workspace/inside"))
	assert.Equal(t, "words", c.read("../library/book"))
	assert.Contains(t, c.write("../library/new", "x"), "read-only")
	c.write("../out/deep/new", "x")
	assert.Equal(t, "x", c.onDisk("out/deep/new"))
}

func TestPrivateFilesStayHiddenInsideAWorkspace(t *testing.T) {
	t.Parallel()
	for name, widen := range map[string]string{
		"default": "", "widened": `, tools: {fs: {workspaceOnly: false, writePaths: ["data", "team/b"]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := map[string]string{
				"data/note":           "classified",
				"agents/b/agent/note": "classified",
				"team/b/note":         "classified",
				".env":                "NOTE=classified",
			}
			c := startRelay(t, rig.Options{Files: files, Config: `/* classified */
				agents: {list: [{id: "a", workspace: "."}, {id: "b", workspace: "team/b"}, {id: "c",
				workspace: "team/b"}]}` + widen})
			for _, path := range []string{"data/note", "agents/b/agent/note", "team/b/note", ".env", "brood.json5"} {
				assert.Contains(t, c.read(path), "out of reach", path)
				assert.Contains(t, c.write(path, "x"), "out of reach", path)
				assert.NotContains(t,
					c.sh(fmt.Sprintf("cat %s; ln %[1]s copy; cat copy; echo x > %[1]s; rm -f %[1]s", path)),
					"classified")
				assert.Contains(t, c.onDisk(path), "classified")
			}
			c.sh("mv team moved")
			assert.NotContains(t, c.sh("cat moved/b/note"), "classified")
			c.sh("echo changed > exec-approvals.json")
			data, _ := os.ReadFile(c.path("exec-approvals.json"))
			assert.NotContains(t, string(data), "changed")

			c.write("own", "a's")
			assert.Equal(t, "a's", c.sh("cat own"))
			assert.Equal(t, "classified", c.as("b", "").read("note"))
			assert.Equal(t, "classified", c.as("c", "").sh("cat note"), "agents that name one workspace share it")
			assert.NotContains(t, c.as("b", "").sh("cat ../../own"), "a's")
		})
	}
}

func TestWriteNeedsTheFileToHaveBeenSeen(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{})
	one, two := c.as("", "one"), c.as("", "two")
	assert.Contains(t, one.write("plan", "a b"), "Wrote")
	assert.Contains(t, two.write("plan", "other"), "read it first")
	two.read("plan")
	c.Restart()
	assert.Contains(t, two.write("plan", "a b c"), "Wrote")
	assert.Contains(t, one.write("plan", "stale"), "read it first")
	assert.Contains(t, one.call("edit", `{"path":"plan","oldText":"a","newText":"A"}`), "Edited")
	assert.Contains(t, one.write("plan", "A b"), "read it first", "an edit does not show what another changed")
	assert.Equal(t, "A b c", c.onDisk("workspace/plan"))
}

func TestEditsOnTwoWorkersAreAllKept(t *testing.T) {
	t.Parallel()
	o := twoOf(node.Worker)
	padding := strings.Repeat("padding\n", 100_000)
	o.Config = `agents: {defaults: {maxConcurrent: 16}}`
	o.Files = map[string]string{"workspace/list": padding + "END"}
	c := startRelay(t, o)
	var runs []*broodv1.Run
	for i := range 16 {
		runs = append(runs, c.as("", fmt.Sprint("s", i)).begin("edit",
			fmt.Sprintf(`{"path":"list","oldText":"END","newText":"<%d>END"}`, i)))
	}
	for i, run := range runs {
		assert.Equal(t, "Edited list.", c.result(run))
		assert.Contains(t, strings.TrimPrefix(c.onDisk("workspace/list"), padding), fmt.Sprintf("<%d>", i))
	}
}

func TestDeniedToolDoesNothing(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Config: `tools: {subagents: {tools: {deny: ["exec", "write"]}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case call.Replies() > 0:
				return scripted.Say(call.Text())
			case strings.Contains(call.Task(), "child's job"):
				assert.NotContains(t, call.Tools, "exec")
				return scripted.Use(scripted.Tool("exec", `{"command":"touch ran"}`),
					scripted.Tool("write", `{"path":"ran","content":""}`))
			default:
				return scripted.Use(scripted.Spawn("child's job"), scripted.Yield())
			}
		}})
	tree := c.Tree(c.Ask("go"))
	require.Len(t, tree, 2)
	assert.Equal(t, 2, strings.Count(c.Reply(tree[1]), "is not available here"))
	assert.NoFileExists(t, c.path("workspace/ran"))
}
