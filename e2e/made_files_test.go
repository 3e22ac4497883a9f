package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

func madeBy(run *broodv1.Run) []string {
	var files []string
	for _, file := range run.GetFiles() {
		files = append(files, fmt.Sprint(file.GetPath(), " ", file.GetSize()))
	}
	return files
}

func shellCall(line string) scripted.ToolCall {
	return scripted.Tool("exec", `{"command":`+jsonText(line)+`}`)
}

func writeCall(path, content string) scripted.ToolCall {
	return scripted.Tool("write", `{"path":`+jsonText(path)+`,"content":`+jsonText(content)+`}`)
}

func TestARunListsWhatItsTreeMade(t *testing.T) {
	script := func(call *scripted.Call) scripted.Response {
		switch {
		case call.Replies() > 0:
			return scripted.Say("done")
		case call.Task() == "child":
			return scripted.Use(writeCall("by-child", "12345"), shellCall("rm draft"))
		case call.Task() == "elsewhere":
			return scripted.Use(writeCall("in-another-folder", "x"), shellCall("touch too"))
		}
		return scripted.Use(
			writeCall("draft", "x"),
			writeCall("out/report", "abc"),
			scripted.Tool("edit", `{"path":"edited","oldText":"old","newText":"newer"}`),
			shellCall("cp -p kept copy; mv old moved; mkdir .git node_modules; touch .git/a node_modules/a $TMPDIR/a"),
			scripted.Spawn("child"),
			scripted.Tool("sessions_spawn", `{"task":"elsewhere","agentId":"other"}`),
			scripted.Yield(),
		)
	}
	config := `agents: {list: [{id: "main", subagents: {allowAgents: ["other"]}}, {id: "other", workspace: "other"}]},`
	onEachStore(t, rig.Options{Config: config, Script: script}, func(t *testing.T, c caller) {
		admin := holderOf(c.Cluster, rig.Token)
		for _, name := range []string{"kept", "edited", "old/deep/file"} {
			admin.putFile(name+"?user=ann", "old")
		}
		run := c.Wait(c.Submit(&broodv1.SendRequest{User: "ann", Text: "work"}))
		require.Len(t, c.Tree(run), 3)
		assert.Equal(t, []string{"by-child 5", "copy 3", "edited 5", "moved/deep/file 3", "out/report 3"}, madeBy(run))
		assert.Contains(t, prints(c.Cluster, "tree", run.GetId()), "  out/report (3 B)\n")
	})
}

func TestARunListsWhatItMergedAndWhatItMadeBeforeARetry(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	c := startRelay(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() != "work" && call.Replies() == 0:
			return scripted.Use(writeCall(call.Task(), "x"))
		case call.Task() != "work":
			return scripted.Say("done")
		case call.Replies() == 0:
			return scripted.Use(
				scripted.Tool("sessions_spawn", `{"task":"taken","label":"taken","workspace":"copy"}`),
				scripted.Tool("sessions_spawn", `{"task":"left","workspace":"copy"}`),
				scripted.Yield(),
			)
		case call.Replies() == 1:
			return scripted.Use(scripted.Tool("subagents", `{"action":"merge","target":"taken"}`))
		case !mended.Load():
			return scripted.Fail(http.StatusBadRequest, "refused")
		default:
			return scripted.Say("done")
		}
	}})
	failed := c.Ask("work")
	require.NotEmpty(t, failed.GetError())
	assert.Equal(t, []string{"taken 1"}, madeBy(failed))

	mended.Store(true)
	retried, err := c.Retry(c.Ctx, &broodv1.RetryRequest{Id: failed.GetId()})
	require.NoError(t, err)
	assert.Equal(t, []string{"taken 1"}, madeBy(c.Wait(retried.GetRun())))
}

func TestTheListOfFilesIsBounded(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{})
	run := c.Wait(c.beginSh("seq 1500 | xargs touch"))
	assert.Len(t, run.GetFiles(), 1000)
	assert.True(t, run.GetFilesCut())
	assert.Empty(t, c.Wait(c.beginSh("sort 1")).GetFiles(), "the next tree has made nothing")

	_, log := exits(t, 0, c.Command("send", `call write {"path":"a","content":"x"}`))
	assert.Contains(t, log, "Made or changed 1 file, for `brood files get`:\n  a (1 B)\n")
}

func TestARunListsWhatItsBackgroundProcessMadeBetweenCalls(t *testing.T) {
	t.Parallel()
	var c caller
	c = startRelay(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch call.Replies() {
		case 0:
			const line = "until [ -e node_modules/go ]; do sleep 0.05; done; echo > late"
			return scripted.Use(scripted.Tool("exec", `{"background":true,"command":"`+line+`"}`))
		case 1:
			c.Write("workspace/node_modules/go", "")
			c.Eventually("it has written", func() bool {
				info, err := os.Stat(c.path("workspace/late"))
				return err == nil && info.Size() > 0
			})
			return scripted.Use(scripted.Tool("process", `{"action":"wait","id":"`+strings.Fields(call.Last())[1]+`"}`))
		default:
			return scripted.Say("done")
		}
	}})
	assert.Equal(t, []string{"late 1"}, madeBy(c.Ask("work")))
}

func TestARunListsWhatAnOutsideAgentMade(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: outsiders(t, ""), Script: spawnAsTold})
	assert.Contains(t, madeBy(c.Ask(`{"runtime":"acp","agentId":"able","task":"make"}`)), "made 1")
}

func TestAWorkflowListsWhatItsCommandsMade(t *testing.T) {
	onEachStore(t, rig.Options{}, func(t *testing.T, c caller) {
		c.Write("make.yaml", "steps:\n  - {id: a, run: echo one > a}\n  - {id: b, run: mv a b}\n")
		prints(c.Cluster, "workflow", "run", c.path("make.yaml"))
		tree := printsJSON(c.Cluster, &broodv1.GetTreeResponse{}, "tree")
		assert.Equal(t, []string{"b 4"}, madeBy(tree.GetRuns()[0]))
	})
}

// sumUpDocuments is a lead that finds the documents and gives each child sixty, and the children, which read each and
// write its last word to a file.
func sumUpDocuments(call *scripted.Call) scripted.Response {
	var calls []scripted.ToolCall
	isLead, results := call.Task() == "Sum up the documents", lastResults(call)
	switch {
	case isLead && call.Replies() == 0:
		calls = append(calls, scripted.Tool("grep", `{"path":"docs","limit":1000}`))
	case isLead && call.Replies() == 1:
		names := strings.Fields(results[0])
		for ; len(names) > 0; names = names[min(60, len(names)):] {
			calls = append(calls, scripted.Spawn(strings.Join(names[:min(60, len(names))], " ")))
		}
		calls = append(calls, scripted.Yield())
	case call.Replies() == 0:
		for name := range strings.FieldsSeq(call.Task()) {
			calls = append(calls, scripted.Tool("read", `{"path":`+jsonText(name)+`}`))
		}
	case !isLead && call.Replies() == 1:
		for i, name := range strings.Fields(call.Task()) {
			words := strings.Fields(results[i])
			calls = append(calls, writeCall("results/"+path.Base(name)+".txt", words[len(words)-1]))
		}
	default:
		return scripted.Say("done")
	}
	return scripted.Use(calls...)
}

func TestThreeHundredDocumentsGoInAndTheirResultsComeOut(t *testing.T) {
	onEachStore(t, rig.Options{Script: sumUpDocuments}, func(t *testing.T, c caller) {
		app := appOf(c.Cluster, "shop")
		want := map[string]string{}
		for i := range 300 {
			total := fmt.Sprint("EUR", 1000+i)
			name, content := fmt.Sprintf("%03d.md", i), "The total of this invoice is "+total
			if i == 123 {
				name, content = "123.pdf", pdfOf(content)
			}
			app.putFile("docs/"+name+"?user=ann", content)
			want["results/"+name+".txt"] = total
		}
		sent, err := app.Send(c.Ctx, &broodv1.SendRequest{User: "ann", Text: "Sum up the documents", Wait: true})
		require.NoError(t, err)
		require.Equal(t, "done", sent.GetRun().GetReply(), sent.GetRun().GetError())

		got := map[string]string{}
		for _, file := range sent.GetRun().GetFiles() {
			got[file.GetPath()] = app.getFile(file.GetPath() + "?user=ann")
			assert.Len(t, got[file.GetPath()], int(file.GetSize()))
		}
		assert.Equal(t, want, got)
	})
}
