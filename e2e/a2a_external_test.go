//go:build external

package e2e

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

func launchScript(c *rig.Cluster, script string, args ...string) *rig.Process {
	args = append([]string{installed(c.T, "../"+script)}, args...)
	return c.Launch(exec.CommandContext(c.Ctx, installed(c.T, ".bin/node"), args...))
}

func awaitLine(c *rig.Cluster, p *rig.Process, text string) {
	c.T.Helper()
	c.Eventually("the script prints "+text, func() bool {
		select {
		case <-p.Done:
			require.Contains(c.T, p.Log.String(), text)
		default:
		}
		return strings.Contains(p.Log.String(), text)
	})
}

func killAndRestartAll(c *rig.Cluster) {
	for service := range rig.OneOfEach() {
		c.Live(service)[0].Kill()
	}
	for service := range rig.OneOfEach() {
		c.Serve(service)
	}
}

func TestTheJavaScriptA2AClientDrivesBroodThroughAKill(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main", name: "Clerk"}]}`, Processes: rig.OneOfEach(),
		Script: func(call *scripted.Call) scripted.Response {
			switch isRoot := strings.HasPrefix(call.Task(), "order"); {
			case call.Task() == "hang":
				return rig.Hang(call)
			case isRoot && call.Replies() == 0:
				return rig.FanOut(1)
			case isRoot:
				return scripted.Say(rig.Results(call)[0])
			case call.Replies() == 0:
				return latch.Then(call, scripted.Use(
					scripted.Tool("read", `{"path": "inbox/order.txt"}`),
					scripted.Tool("ask_user", `{"question": "Which colour?"}`),
					scripted.Tool("write", `{"path": "receipt.txt", "content": "ordered"}`)))
			default:
				return scripted.Say(strings.Join(resultsOfCalls(call), "|"))
			}
		},
	})
	client := launchScript(c, "a2a_client.js", c.URL, appOf(c, "shop").secret)
	awaitLine(c, client, "a child is at work")
	killAndRestartAll(c)
	awaitLine(c, client, "resubscribed")
	latch.Open()
	awaitLine(c, client, "all is well")
	assert.Len(t, textsOf(c, "SELECT id::text FROM runs"), 3, "a root, its child, and the task that was cancelled")
}

func TestBroodDrivesTheJavaScriptA2AServerThroughKills(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: spawnAsTold, Idle: true})
	server := launchScript(c, "a2a_server.js")
	awaitLine(c, server, " is ready")
	url := strings.Fields(server.Log.String())[0]
	c.Configure(withRemote(url, ""))
	for service := range rig.OneOfEach() {
		c.Serve(service)
	}
	paint := func(session string) *broodv1.Run {
		const spawn = `{"agentId": "far", "task": "paint"}`
		return c.Submit(&broodv1.SendRequest{Text: spawn, SessionKey: session, AskUser: true})
	}
	answer := func(root *broodv1.Run, colour string) {
		calls := c.Wait(root).GetPendingCalls()
		require.Len(t, calls, 1, "%v", c.Tree(root))
		result := &broodv1.AnswerCallRequest_Output{Output: colour}
		_, err := c.AnswerCall(c.Ctx, &broodv1.AnswerCallRequest{Id: calls[0].GetId(), Result: result})
		require.NoError(t, err)
		c.AwaitTree(root, func(runs []*broodv1.Run) bool { return runs[1].GetActivity() == "Painting" })
	}

	root := paint("one")
	awaitLine(c, server, "answer withheld")
	c.Live(node.Worker)[0].Kill()
	c.Serve(node.Worker)
	answer(root, "blue")
	killAndRestartAll(c)
	c.HTTPAs("", http.MethodPost, url+"/finish", "")
	assert.Contains(t, c.Reply(root), "painted blue")

	root = paint("two")
	answer(root, "red")
	c.Stop(root)
	awaitLine(c, server, "cancelled")
	assert.Equal(t, url+" is ready\nheard paint\nanswer withheld\nheard blue\nheard paint\nheard red\ncancelled\n",
		server.Log.String())
}
