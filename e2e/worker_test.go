package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/e2e/rig"
	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

// replaceWorker stops a cluster's one worker, and starts one with these flags and variables.
func replaceWorker(c *rig.Cluster, flags []string, env ...string) *rig.Process {
	old := c.Live(node.Worker)[0]
	old.Signal(syscall.SIGTERM)
	<-old.Done
	c.AwaitWorkers(0)
	cmd := c.Command(append([]string{"serve", "worker"}, flags...)...)
	cmd.Env = append(cmd.Env, env...)
	worker := c.Launch(cmd)
	c.AwaitWorkers(1)
	return worker
}

func TestATranscriptThatCanNeverBeReadEndsItsRunAndFreesItsSlot(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {defaults: {maxConcurrent: 1}}`})
	c.Reply(postIn(c, "old", "go")) // too short to be cached
	runSQL(c, `UPDATE messages SET record = '\xff' WHERE seq = 0`)
	run := c.Wait(postIn(c, "old", "again"))
	assert.Equal(t, record.Error, run.GetState())
	assert.Equal(t, broodv1.EndReason_END_REASON_RUNTIME, run.GetEndReason())
	assert.Contains(t, run.GetError(), "the session's transcript cannot be read")
	assert.Equal(t, "hello", c.Reply(postIn(c, "other", "go")))
	runSQL(c, "DELETE FROM messages") // the rig's last checks would stumble on it too
	runSQL(c, "DELETE FROM model_calls")
}

// A brokenLink leads to a server, and hangs up on every client while it is broken.
type brokenLink struct {
	server string
	broken atomic.Bool
}

func (l *brokenLink) listen(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(client)
		}
	}()
	return listener.Addr().String()
}

func (l *brokenLink) forward(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", l.server)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := client.Read(buffer)
		if err != nil || l.broken.Load() {
			return
		}
		_, _ = server.Write(buffer[:n])
	}
}

func TestAStoreThatStaysAwayIsLoggedAndWaitedFor(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach()})
	c.Reply(c.Post("go"))
	database, err := url.Parse(c.DatabaseURL)
	require.NoError(t, err)
	link := &brokenLink{server: database.Host}
	database.Host = link.listen(t)
	worker := replaceWorker(c, nil, "BROOD_DATABASE_URL="+database.String())

	link.broken.Store(true)
	run := c.Post("again")
	require.NoError(t, worker.Log.Await(c.Ctx, "turns are waiting for the database"))
	link.broken.Store(false)
	assert.Equal(t, "hello", c.Reply(run))

	// A turn that only waits has nothing to finish, so it does not hold up a drain.
	link.broken.Store(true)
	run = c.Post("once more")
	c.AwaitTree(run, func(runs []*broodv1.Run) bool { return runs[0].GetState() == record.Running })
	worker.Signal(syscall.SIGTERM)
	<-worker.Done
	c.Serve(node.Worker)
	assert.Equal(t, "hello", c.Reply(run))
	assert.Len(t, c.Model.Calls(), 3)
}

func TestTheRunAfterAnAbandonedOneSendsAValidRequest(t *testing.T) {
	t.Parallel()
	script := func(call *scripted.Call) scripted.Response {
		if call.Replies() == 0 {
			return scripted.Use(scripted.Tool("exec", `{"command":"sleep 600"}`))
		}
		return scripted.Say("hello")
	}
	for _, model := range []string{"mock/m", "claude/c"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			config := fmt.Sprintf(`agents: {defaults: {model: %q}}, tools: {exec: {security: "full"}}`, model)
			c := rig.Start(t, rig.Options{Script: script, Config: config, Processes: rig.OneOfEach()})
			damaged := c.Post("go")
			c.AwaitTree(damaged, func(runs []*broodv1.Run) bool { return runs[0].GetActivity() == "exec" })
			c.Leader().Kill()
			runSQL(c, `UPDATE runs SET record = '\xff' WHERE id = $1`, damaged.GetId())
			c.Serve(node.Scheduler)
			c.AwaitWorkers(1)

			assert.Equal(t, "hello", c.Reply(c.Post("and now?")))
			assert.Empty(t, c.Model.Rejected())
			assert.Contains(t, c.Model.Calls()[1].Text(), "The call has no result.")
			runSQL(c, "DELETE FROM messages") // the rig's last check wants every stored call closed
			runSQL(c, "DELETE FROM model_calls")
		})
	}
}

// awaitProgress returns once a worker has told the scheduler of a run's model call in flight.
func awaitProgress(c *rig.Cluster, run *broodv1.Run) {
	conn, err := nats.Connect(c.NATS.URL)
	require.NoError(c.T, err)
	defer conn.Close()
	commands, err := conn.SubscribeSync("brood.2.commands")
	require.NoError(c.T, err)
	cmd := &busv1.Command{}
	for cmd.GetProgress().GetLease().GetId() != run.GetId() {
		msg, err := commands.NextMsgWithContext(c.Ctx)
		require.NoError(c.T, err)
		require.NoError(c.T, proto.Unmarshal(msg.Data, cmd))
	}
}

func TestEveryModelCallIsStoredWithItsTimes(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	c := rig.Start(t, rig.Options{Config: smallWindow, Script: func(call *scripted.Call) scripted.Response {
		switch {
		case calls.Add(1) == 1:
			return scripted.Fail(http.StatusInternalServerError, `{"error":{"message":"oops"}}`)
		case call.Last() == "hang":
			return scripted.Response{Text: "I was about to", Stall: true}
		default:
			return scripted.Say("noted")
		}
	}})
	for i := 0; summaries(c) == 0; i++ {
		c.Reply(c.Post(filler(i, 4000)))
	}
	stopped := postIn(c, "other", "hang")
	awaitProgress(c, stopped)
	c.Stop(stopped)

	count := func(where string) (n int) {
		require.NoError(t, c.DB.QueryRow(c.Ctx, "SELECT count(*) FROM model_calls WHERE "+where).Scan(&n))
		return n
	}
	all := len(c.Model.Calls())
	assert.Equal(t, all, count("started_at <= ended_at"))
	assert.Equal(t, all-2, count("outcome = 'ok' AND first_token_at BETWEEN started_at AND ended_at"))
	assert.Equal(t, 1, count("error IS NOT NULL AND first_token_at IS NULL"))
}

// workerLoad is that of the one worker that takes turns. Another that has drained is listed for a moment longer.
func workerLoad(c *rig.Cluster) *broodv1.WorkerLoad {
	lanes, err := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
	require.NoError(c.T, err)
	working := slices.DeleteFunc(lanes.GetWorkers(), func(w *broodv1.WorkerLoad) bool { return w.GetCapacity() == 0 })
	require.Len(c.T, working, 1)
	return working[0]
}

func TestAWorkerTakesTurnsOnlyAsFarAsItsMemoryGoes(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Processes: rig.OneOfEach(),
		Config:    `agents: {defaults: {maxConcurrent: 10}}`,
		Script:    func(call *scripted.Call) scripted.Response { return latch.Then(call, scripted.Say("hello")) },
	})
	assert.Positive(t, workerLoad(c).GetMemoryBytes(), "there is a limit by default")
	replaceWorker(c, []string{"--memory", "3MiB"})

	var runs []*broodv1.Run
	for i := range 10 {
		runs = append(runs, postIn(c, fmt.Sprint("s", i), strings.Repeat("word ", 50_000)))
	}
	load := workerLoad(c)
	assert.EqualValues(t, 3<<20, load.GetMemoryBytes())
	assert.LessOrEqual(t, load.GetRunning(), int32(3))
	assert.Positive(t, load.GetRunning())
	stdout, _ := exits(t, 0, c.Command("lanes"))
	assert.Regexp(t, `worker .* MiB of 3.0 MiB\n`, stdout)
	latch.Open()
	for _, run := range runs {
		assert.Equal(t, "hello", c.Reply(run))
	}

	_, stderr := exits(t, 2, c.Command("serve", "worker", "--memory", "512"))
	assert.Contains(t, stderr, "such as 2GiB")
}

func TestImagesCountAgainstAWorkersMemory(t *testing.T) {
	t.Parallel()
	const imageBytes = 2 << 20
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `gateway: {http: {endpoints: {chatCompletions: {enabled: true}}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			if call.Replies() == 0 {
				response := scripted.Use(scripted.Tool("session_status", `{}`))
				response.Usage = scripted.Usage{Input: 3000, Output: 10} // as a provider counts an image
				return response
			}
			return latch.Then(call, scripted.Say("a cat"))
		},
	})
	image := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n" + strings.Repeat("x", imageBytes)))
	answered := make(chan int)
	go func() {
		status, _ := c.HTTP(http.MethodPost, "/v1/chat/completions", `{"model": "brood", "messages": [{"role": "user",
			"content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,`+image+`"}}]}]}`)
		answered <- status
	}()
	c.Eventually("the second call has begun", func() bool { return len(c.Model.Calls()) == 2 })
	assert.Greater(t, workerLoad(c).GetUsedMemoryBytes(), int64(2*imageBytes))
	latch.Open()
	assert.Equal(t, http.StatusOK, <-answered)
}
