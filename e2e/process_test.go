//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// A puppet is a model whose tool calls a test makes one by one, within one run.
type puppet struct {
	*rig.Cluster
	run     *broodv1.Run
	replies chan scripted.Response
	results chan string
}

// startPuppet returns once the model has its first message. Runs with other messages are answered by obey.
func startPuppet(t *testing.T, o rig.Options) *puppet {
	t.Helper()
	p := &puppet{replies: make(chan scripted.Response), results: make(chan string, 1)}
	o.Script = func(call *scripted.Call) scripted.Response {
		if !strings.Contains(call.Messages[0].Text, "pull the strings") {
			return obey(call)
		}
		p.results <- call.Last()
		select {
		case reply := <-p.replies:
			return reply
		case <-t.Context().Done():
			return scripted.Say("the test is over")
		}
	}
	p.Cluster = rig.Start(t, o)
	p.run = p.Post("pull the strings")
	p.next()
	return p
}

func (p *puppet) next() string {
	p.T.Helper()
	select {
	case result := <-p.results:
		return result
	case <-p.Ctx.Done():
		require.FailNow(p.T, "the model was not called")
		return ""
	}
}

func toolCall(tool string, pairs ...any) scripted.ToolCall {
	_, arguments, _ := strings.Cut(order(tool, pairs...), " ")
	return scripted.Tool(tool, strings.TrimSpace(arguments))
}

func (p *puppet) use(calls ...scripted.ToolCall) string {
	p.T.Helper()
	p.replies <- scripted.Use(calls...)
	return p.next()
}

func (p *puppet) do(tool string, pairs ...any) string {
	p.T.Helper()
	return p.use(toolCall(tool, pairs...))
}

func (p *puppet) sh(line string) string {
	p.T.Helper()
	return p.do("exec", "command", line)
}

func (p *puppet) background(line string) (id string) {
	p.T.Helper()
	result := p.do("exec", "command", line, "background", true)
	match := regexp.MustCompile(`^\[Process (\w+) `).FindStringSubmatch(result)
	require.NotNil(p.T, match, result)
	return match[1]
}

const holdLock = "flock lock sh -c 'touch ready; sleep 600'"

func TestABackgroundProcessOutlivesItsCallAndEndsWithItsTree(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{Files: map[string]string{"workspace/page": "served"}})
	server := p.background(`python3 -uc 'import http.server as h
s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
print(s.server_port, file=open("port", "w"), flush=True)
s.serve_forever()'`)
	assert.Equal(t, "served", p.sh(`until [ -s port ]; do sleep 0.02; done; curl -s 127.0.0.1:$(cat port)/page`))
	assert.Regexp(t, `(?s)is running.*GET /page`, p.do("process", "action", "log", "id", server))
	assert.Contains(t, p.do("process", "action", "wait", "id", server, "timeoutSeconds", 0.1), "[No new output.]")
	assert.Contains(t, p.do("process", "action", "kill", "id", server), "it was killed")

	job := p.background(`until [ -e go ]; do sleep 0.02; done; seq 100000; exit 4`)
	p.sh("touch go")
	assert.Regexp(t, `(?s)exit code 4.*bytes left out.*\n100000\n$`, p.do("process", "action", "wait", "id", job))
	assert.Contains(t, p.do("process", "action", "log", "id", job, "offset", 0), "from offset 326751 ")
	assert.Len(t, strings.Split(p.do("process", "action", "list"), "\n"), 2)
	assert.Contains(t, p.do("exec", "command", "true", "background", true, "workdir", "none"), "not a folder")

	p.background(holdLock)
	files := caller{Cluster: p.Cluster}
	files.awaitScattered()
	assert.Contains(t, tell(p.Cluster, "other", order("process", "action", "log", "id", job)), "lost")
	p.Stop(p.run)
	p.Eventually("the process has ended", files.allEnded)
}

func TestWhatABackgroundProcessWroteIsStoredWhenItIsAwaited(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{Config: inPostgres})
	job := p.background("until [ -e go ]; do sleep 0.02; done; sleep 0.2; echo built > out")
	p.sh("touch go")
	assert.Contains(t, p.do("process", "action", "wait", "id", job), "exit code 0")
	_, stored := p.HTTP("GET", "/v1/agents/main/files/out", "")
	assert.Equal(t, "built\n", stored)
}

func TestATreeHasOnlySoManyBackgroundProcesses(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{})
	var last string
	for range 16 {
		last = p.background("sleep 600")
	}
	assert.Contains(t, p.do("exec", "command", "true", "background", true), "may have 16 background processes")
	p.do("process", "action", "kill", "id", last)
	p.background("true")
}

func TestTheModelIsToldOfAProcessThatWentWithItsWorker(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{Processes: rig.OneOfEach()})
	id := p.background(holdLock)
	files := caller{Cluster: p.Cluster}
	files.awaitScattered()
	p.Live(node.Worker)[0].Kill()
	p.Eventually("the process has ended", files.allEnded)
	p.replies <- scripted.Say("to the worker that died")
	p.Serve(node.Worker)
	p.next()
	assert.Regexp(t, `^next\n+\[These background processes were lost.*: `+id, p.sh("echo next"))
	assert.Equal(t, "once\n", p.sh("echo once"))
	assert.Contains(t, p.do("process", "action", "wait", "id", id), "are lost")
}

func TestWatchersSeeACommandsOutputWhileItRuns(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, rig.Options{})
	stream, err := p.Watch(p.Ctx, &broodv1.WatchRequest{Id: p.run.GetId()})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.NoError(t, err)
	var seen string
	readUntil := func(end string) {
		for !strings.HasSuffix(seen, end) {
			event, err := stream.Recv()
			require.NoError(t, err)
			seen += event.GetOutput().GetText()
		}
	}
	const format = "printf 'key %s'; until [ -e go ]; do sleep 0.02; done; echo '%s.'"
	p.replies <- scripted.Use(toolCall("exec", "command", fmt.Sprintf(format, rig.Token[:5], rig.Token[5:])))
	readUntil("key ")
	p.Write("workspace/go", "")
	readUntil(".\n")
	assert.Equal(t, "key [secret].\n", seen)
	assert.Regexp(t, `^key \[secret:\w+\]\.\n$`, p.next())

	p.background("echo from behind")
	readUntil("from behind\n")
}

func TestCommandsHaveAnIdentityForGitAndTheUsersTimeZone(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Config: `agents: {defaults: {userTimezone: "Asia/Tokyo"},
		entries: {main: {name: 'Ada "the" Coder'}}}`})
	assert.Equal(t, "+0900\n", c.sh("date +%z"))
	const commit = " git commit -q --allow-empty -m x && git log -1 --format='%an <%ae>'"
	assert.Equal(t, "Ada \"the\" Coder <main@brood.invalid>\n", c.sh("git init -qb main &&"+commit))
	assert.Equal(t, "Own <main@brood.invalid>\n", c.sh("git config user.name Own &&"+commit))
	assert.Equal(t, "[No output.]", c.sh("touch ~/cache $TMPDIR/temporary && git status --short"))
}
