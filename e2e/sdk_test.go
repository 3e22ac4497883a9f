//go:build external

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/services/router/auth"
)

var treeTakes = flag.Duration("tree-takes", time.Second, "how long each of the SDKs' trees takes; the long form is 6m")

// sdkExchanges is how many questions sdk_clients.js and sdk_clients.py ask together.
const sdkExchanges = 20

const wideLanes = `agents: {defaults: {maxConcurrent: 50, subagents: {maxConcurrent: 50}}},`

var installPython = sync.OnceValues(exec.Command("external/install-python-sdks").Output)

func sdkPython(t *testing.T) string {
	path, err := installPython()
	require.NoError(t, err)
	return strings.TrimSpace(string(path))
}

// sdkEnv points the SDKs at a cluster, with a new app key. Without its last entry, the
// Agents SDKs would send their traces to OpenAI.
func sdkEnv(c *rig.Cluster) []string {
	key := holderOf(c, rig.Token).makeKey(&broodv1.CreateKeyRequest{Name: "app", Role: auth.App, Project: "shop"})
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"OPENAI_BASE_URL=" + c.URL + "/v1",
		"OPENAI_API_KEY=" + key.secret,
		"OPENAI_AGENTS_DISABLE_TRACING=1",
	}
}

// driveSDKs has every SDK ask about an order. Once all their functions have been called, it calls between.
func driveSDKs(c *rig.Cluster, between func()) {
	t := c.T
	var called atomic.Int32
	allCalled, release := make(chan struct{}), make(chan struct{})
	orders := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if called.Add(1) == sdkExchanges {
			close(allCalled)
		}
		select {
		case <-release:
			fmt.Fprint(w, req.URL.Path[1:], " is on its way")
		case <-req.Context().Done():
		}
	}))
	t.Cleanup(orders.Close)
	env := append(sdkEnv(c), "ORDERS_URL="+orders.URL)
	var clients []*rig.Process
	scripts := map[string]string{installed(t, ".bin/node"): "sdk_clients.js", sdkPython(t): "sdk_clients.py"}
	for program, script := range scripts {
		cmd := exec.CommandContext(c.Ctx, program, "external/"+script)
		cmd.Env = env
		client := c.Launch(cmd)
		t.Cleanup(client.Kill) // before the server of orders waits for its calls
		clients = append(clients, client)
	}
	select {
	case <-allCalled:
	case <-clients[0].Done:
		require.FailNow(t, "a client has ended early")
	case <-clients[1].Done:
		require.FailNow(t, "a client has ended early")
	}
	between()
	close(release)

	answers := map[string]struct{ Status string }{}
	for _, client := range clients {
		<-client.Done
		lines := strings.Split(strings.TrimSpace(client.Log.String()), "\n")
		require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &answers))
	}
	assert.Len(t, answers, sdkExchanges)
	for id, answer := range answers {
		assert.Equal(t, id+" is on its way", answer.Status)
	}
	assert.Equal(t, sdkExchanges, countRoots(c), "each exchange starts one tree")
	assert.EqualValues(t, sdkExchanges, called.Load(), "and calls its function once")
	assert.Len(t, c.Model.Calls(), 4*sdkExchanges)
}

func TestSDKsDriveATreeWhoseChildCallsTheirFunction(t *testing.T) {
	t.Parallel()
	const pieces = 5 // in the child's reply, which come evenly over the tree's time
	c := rig.Start(t, rig.Options{
		Config:   wideLanes,
		Patience: *treeTakes + 3*time.Minute,
		Script: func(call *scripted.Call) scripted.Response {
			response := orderDesk(call)
			if strings.HasSuffix(response.Text, "its way") {
				response.Pace = *treeTakes / pieces
			}
			return response
		},
	})
	var released time.Time
	driveSDKs(c, func() { released = time.Now() })
	assert.GreaterOrEqual(t, time.Since(released), *treeTakes)
}

func TestSDKsGoOnAfterBroodIsKilledBetweenACallAndItsResult(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: wideLanes, Script: orderDesk, Processes: rig.OneOfEach()})
	driveSDKs(c, func() {
		// Vercel's SDK calls a function before its stream has ended.
		c.Eventually("every call has been delivered", func() bool {
			return countRows(c, "responses WHERE delivered") == sdkExchanges
		})
		for service := range rig.OneOfEach() {
			c.Live(service)[0].Kill()
		}
		c.NATS.Stop()
		c.StartNATS()
		for service := range rig.OneOfEach() {
			c.Serve(service)
		}
		c.Live(node.Router)[0].AwaitURL(c)
	})
}

func TestSDKsUseWhatIsStoredForThem(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Last() == "slowly" {
			return scripted.Response{Text: "at last", Pace: time.Second}
		}
		return orderDesk(call)
	}})
	cmd := exec.CommandContext(c.Ctx, installed(t, ".bin/node"), "external/sdk_state.js")
	cmd.Env = sdkEnv(c)
	out, _ := exits(t, 0, cmd)
	assert.JSONEq(t, `{"secondTurn": "3 messages", "session": "3 messages", "resumed": "1 messages",
		"retried": "at last", "file": "text"}`, out)
	assert.Equal(t, 1, countRows(c, "runs WHERE task = 'slowly'"))
}
