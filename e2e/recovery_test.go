package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const wideConfig = `agents: {defaults: {subagents: {maxConcurrent: 20, maxChildrenPerAgent: 20}}}`

// twentyInFlight returns a tree whose 20 children are each in a model call, which ends once the latch is open.
func twentyInFlight(t *testing.T, o rig.Options, start func(*rig.Cluster)) (*rig.Cluster, *broodv1.Run, *rig.Latch) {
	t.Helper()
	latch := rig.NewLatch()
	o.Config = wideConfig
	o.Script = fanOutAndIn(20, func(call *scripted.Call) scripted.Response { return latch.Then(call, didPart(call)) })
	c := rig.Start(t, o)
	if start != nil {
		start(c)
	}
	root := c.Post("go")
	c.AwaitOpen(20)
	return c, root, latch
}

func twoOf(service node.Service) rig.Options {
	processes := rig.OneOfEach()
	processes[service] = 2
	return rig.Options{Processes: processes}
}

func TestKilledWorker(t *testing.T) {
	t.Parallel()
	c, root, latch := twentyInFlight(t, twoOf(node.Worker), nil)
	c.Live(node.Worker)[0].Kill()
	c.AwaitOpen(10)
	latch.Open()
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.Len(t, c.Model.Calls(), 32, "only the ten calls in flight there are made again")
	assert.Len(t, c.Tree(root), 21)
}

func TestKilledLeader(t *testing.T) {
	t.Parallel()
	c, root, latch := twentyInFlight(t, twoOf(node.Scheduler), nil)
	c.Leader().Kill()
	latch.Open()
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.Len(t, c.Model.Calls(), 22, "no call is paid twice")
}

func TestKilledUp(t *testing.T) {
	t.Parallel()
	var process *rig.Process
	up := func(c *rig.Cluster) {
		cmd := rig.Brood(c.Ctx, "up", "--config", c.ConfigPath(), "--data", filepath.Join(c.Dir, "own"), "--listen",
			strings.TrimPrefix(c.URL, "http://"))
		cmd.Env = append(cmd.Env, "BROOD_TOKEN="+rig.Token)
		process = c.Launch(cmd)
	}
	c, root, latch := twentyInFlight(t, rig.Options{Idle: true}, up)
	process.Kill()
	c.AwaitOpen(0)
	latch.Open()
	up(c)
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.Len(t, c.Tree(root), 21)
	process.Signal(syscall.SIGTERM)
	<-process.Done
	assert.Equal(t, 0, process.Cmd.ProcessState.ExitCode())
}

func TestPausedWorkerCannotWrite(t *testing.T) {
	t.Parallel()
	first := rig.NewLatch()
	var calls atomic.Int32
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: func(call *scripted.Call) scripted.Response {
		if calls.Add(1) == 1 {
			return first.Then(call, scripted.Use(scripted.Spawn("from the past")))
		}
		return scripted.Say("from the present")
	}})
	run := c.Post("go")
	c.AwaitOpen(1)
	paused := c.Live(node.Worker)[0]
	paused.Pause()
	first.Open()
	other := c.Serve(node.Worker)
	assert.Equal(t, "from the present", c.Reply(run))

	other.Kill()
	paused.Signal(syscall.SIGCONT)
	assert.Equal(t, "from the present", c.Reply(c.Post("it works again")))
	assert.Len(t, c.Tree(run), 1)
}

func TestPausedLeaderCannotWrite(t *testing.T) {
	t.Parallel()
	c, root, latch := twentyInFlight(t, twoOf(node.Scheduler), nil)
	paused := c.Leader()
	paused.Pause()
	latch.Open()
	assert.Equal(t, allParts(20), c.Reply(root))
	// It wakes with all twenty steps in its socket, and believes that it leads.
	paused.Signal(syscall.SIGCONT)
	require.NoError(t, paused.Log.Await(c.Ctx, "not leading"))
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.Equal(t, allParts(20), c.Reply(c.Post("again")))
	assert.Len(t, c.Model.Calls(), 23)
}

func TestDrainingWorkerRepeatsNoCall(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: func(call *scripted.Call) scripted.Response {
		if call.Replies() == 0 {
			return latch.Then(call, scripted.Use(scripted.Tool("subagents", `{}`)))
		}
		return scripted.Say("done")
	}})
	run := c.Post("go")
	c.AwaitOpen(1)
	old := c.Live(node.Worker)[0]
	old.Signal(syscall.SIGTERM)
	c.AwaitWorkers(0)
	latch.Open()
	<-old.Done
	assert.Equal(t, record.Queued, c.Tree(run)[0].GetState())
	c.Serve(node.Worker)
	assert.Equal(t, "done", c.Reply(run))
	assert.Len(t, c.Model.Calls(), 2)
}

func TestResultSurvivesACrashOfTheBusyParent(t *testing.T) {
	t.Parallel()
	child := rig.NewLatch()
	var parentCalls atomic.Int32
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: func(call *scripted.Call) scripted.Response {
		if call.Task() != "go" {
			return child.Then(call, didPart(call))
		}
		switch parentCalls.Add(1) {
		case 1:
			return scripted.Use(scripted.Spawn("part 0"))
		case 2:
			child.Open()
			return rig.Hang(call)
		default:
			return scripted.Say(strings.Join(rig.Results(call), ","))
		}
	}})
	root := c.Post("go")
	c.AwaitTree(root, func(runs []*broodv1.Run) bool { return len(runs) == 2 && record.Ended(runs[1]) })
	c.Live(node.Worker)[0].Kill()
	c.Serve(node.Worker)
	assert.Equal(t, allParts(1), c.Reply(root))
	assert.Len(t, c.Tree(root), 2)
}

func TestBusComesBackEmpty(t *testing.T) {
	t.Parallel()
	c, root, latch := twentyInFlight(t, rig.Options{}, nil)
	c.NATS.Stop()
	// The worker gives up its calls once its leases have lapsed.
	c.AwaitOpen(0)
	latch.Open()
	c.StartNATS()
	assert.Equal(t, allParts(20), c.Reply(root))
}

func TestStreamsAreMadeAgain(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(5, didPart)})
	conn, err := nats.Connect(c.NATS.URL)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	require.NoError(t, js.DeleteStream(c.Ctx, "TURNS_2"))
	assert.Equal(t, allParts(5), c.Reply(c.Post("go")))
	assert.Len(t, c.Model.Calls(), 7)
}

func TestLostDatabaseConnectionsCostNoCall(t *testing.T) {
	t.Parallel()
	c, root, latch := twentyInFlight(t, rig.Options{}, nil)
	_, err := c.DB.Exec(c.Ctx,
		"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid "+
			"<> pg_backend_pid()")
	require.NoError(t, err)
	latch.Open()
	c.Eventually("the run has ended", func() bool {
		resp, _ := c.GetRun(c.Ctx, &broodv1.GetRunRequest{Id: root.GetId(), Wait: true})
		return record.Ended(resp.GetRun())
	})
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.Len(t, c.Model.Calls(), 22)
}

func TestStalledStoreIsNotBlamedOnWorkersOrModels(t *testing.T) {
	t.Parallel()
	c, root, latch := twentyInFlight(t, rig.Options{}, nil)
	tx, err := c.DB.Begin(c.Ctx)
	require.NoError(t, err)
	_, err = tx.Exec(c.Ctx, "LOCK TABLE runs")
	require.NoError(t, err)
	latch.Open()
	// Longer than a lease and longer than a leader's term.
	_, err = tx.Exec(c.Ctx, "SELECT pg_sleep(6)")
	require.NoError(t, err)
	require.NoError(t, tx.Rollback(c.Ctx))
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.Len(t, c.Model.Calls(), 22)
	assert.NotContains(t, c.Log().String(), "WARN")
}

func TestCallsThatOutlastALeaseRunOnceOnBothWorkers(t *testing.T) {
	t.Parallel()
	c, root, latch := twentyInFlight(t, twoOf(node.Worker), nil)
	time.AfterFunc(7*time.Second, latch.Open) // the model's time, which is longer than a lease
	lanes, err := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
	require.NoError(t, err)
	require.Len(t, lanes.GetWorkers(), 2)
	for _, worker := range lanes.GetWorkers() {
		assert.Positive(t, worker.GetRunning())
	}
	assert.Equal(t, allParts(20), c.Reply(root))
	assert.Len(t, c.Model.Calls(), 22)
}

func TestFiftyRunsOnAPoolOfTwo(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config:   `agents: {defaults: {maxConcurrent: 50}}`,
		Database: func(url string) string { return url + "&pool_max_conns=2" },
		Script: func(call *scripted.Call) scripted.Response {
			if call.Replies() == 0 {
				return latch.Then(call, scripted.Use(scripted.Tool("subagents", `{"action":"list"}`)))
			}
			return scripted.Say(call.Last())
		},
	})
	var runs []*broodv1.Run
	for i := range 50 {
		runs = append(runs, c.Submit(&broodv1.SendRequest{Text: "go", SessionKey: fmt.Sprint("s", i)}))
	}
	c.AwaitOpen(50)
	latch.Open()
	for _, run := range runs {
		assert.JSONEq(t, `{"active":[],"recent":[]}`, c.Reply(run))
	}
}

func TestCommandThatCannotBeStoredIsRefusedAlone(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	_, err := c.DB.Exec(c.Ctx, "ALTER TABLE sessions ADD CHECK (key <> 'agent:main:s7')")
	require.NoError(t, err)
	got := make([]codes.Code, 20)
	var senders sync.WaitGroup
	for i := range got {
		senders.Go(func() {
			_, err := c.Send(c.Ctx, &broodv1.SendRequest{Text: "go", SessionKey: fmt.Sprint("s", i), Wait: true})
			got[i] = status.Code(err)
		})
	}
	senders.Wait()
	want := make([]codes.Code, 20)
	want[7] = codes.Internal
	assert.Equal(t, want, got)
	assert.Len(t, c.Model.Calls(), 19)
}

// An open snapshot keeps every dead row, so any hot row or scanned queue would make each tree read more
// pages than the last.
func TestOldSnapshotDoesNotSlowCommits(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(5, didPart)})
	snapshot, err := c.DB.BeginTx(c.Ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	require.NoError(t, err)
	defer func() { assert.NoError(t, snapshot.Rollback(c.Ctx)) }()
	_, err = snapshot.Exec(c.Ctx, "SELECT FROM scheduler_leader")
	require.NoError(t, err)
	trees, total := 0, 0
	// pagesFor runs trees, and restarts, since a connection reports its counts as it ends.
	pagesFor := func(count int) int {
		for range count {
			trees++
			c.Submit(&broodv1.SendRequest{Text: "go", SessionKey: fmt.Sprint("s", trees), Wait: true})
		}
		c.Restart()
		before := total
		c.Eventually("the counts are in", func() bool {
			var inserted int
			require.NoError(t, c.DB.QueryRow(c.Ctx,
				`SELECT sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0)),
				(SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'runs') FROM pg_statio_user_tables`).Scan(
				&total, &inserted))
			return inserted == 6*trees
		})
		return total - before
	}
	pagesFor(20)
	early := pagesFor(40)
	pagesFor(300)
	assert.Less(t, pagesFor(40), 2*early)
}

func TestAStopDuringStartUpIsNoFailure(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Idle: true})
	for range 5 {
		c.Restart() // which checks how the one before it ended
	}
	assert.Equal(t, "hello", c.Reply(c.Post("go")))
}
