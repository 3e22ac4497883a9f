package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

var (
	chaosTrees  = flag.Int("chaos.trees", 300, "the least trees that TestChaos runs")
	chaosFaults = flag.Int("chaos.faults", 0, "the faults that TestChaos injects; 0 is one of each kind")
	chaosOutage = flag.Duration("chaos.outage", 7*time.Second,
		"how long a provider's outage or rate limit lasts in TestChaos")
	chaosStore = flag.String("chaos.store", "postgres", "the workspaces.store of TestChaos")
	chaosSeed  = flag.Uint64("chaos.seed", 1, "the seed of TestChaos's order of faults")
)

const (
	chaosClients  = 48
	chaosLane     = 24
	chaosChildren = 3
)

// A chaos is a cluster under load and faults, with what was seen of it from outside.
type chaos struct {
	*rig.Cluster
	rand     *rand.Rand
	postgres *flakyPostgres
	bus      *natsNodes
	routers  [2]string
	hookURL  string
	finished atomic.Int64

	mu         sync.Mutex // guards the rest
	modelFault *scripted.Response
	modelDown  *scripted.Response // the answer to every call
	woken      time.Time          // when a paused worker last went on
	inLane     map[bool]int
	peak       int
	calls      int
	hooks      map[string]string // bodies by announce id
	hookCalls  int
	saved      map[string]bool // the tasks whose command the model was told has succeeded
}

// TestChaos runs two of each service as processes, and breaks one thing after another while trees run.
func TestChaos(t *testing.T) {
	t.Parallel()
	ch := &chaos{
		rand:   rand.New(rand.NewPCG(*chaosSeed, 0)),
		inLane: map[bool]int{}, hooks: map[string]string{}, saved: map[string]bool{},
	}
	ch.start(t)
	kinds := ch.faults()
	names, faults := slices.Sorted(maps.Keys(kinds)), cmp.Or(*chaosFaults, len(kinds))

	var started atomic.Int64
	var over atomic.Bool
	var clients sync.WaitGroup
	var runs sync.Map // tree number -> run id
	for range chaosClients {
		clients.Go(func() {
			for !over.Load() && ch.Ctx.Err() == nil {
				n := started.Add(1)
				runs.Store(n, ch.runTree(n))
				ch.finished.Add(1)
			}
		})
	}
	defer clients.Wait()
	defer over.Store(true)
	for i := range faults {
		if i%len(names) == 0 {
			ch.rand.Shuffle(len(names), reflect.Swapper(names))
		}
		// Work must go on between faults, though what the last one hit may still be recovering.
		goal := ch.finished.Load() + int64(*chaosTrees/faults+1)
		kinds[names[i%len(names)]]()
		ch.Eventually("trees finish after: "+names[i%len(names)], func() bool { return ch.finished.Load() >= goal })
	}
	over.Store(true)
	clients.Wait()

	trees := int(started.Load())
	ch.Eventually("every result has reached the webhook", func() bool {
		ch.mu.Lock()
		defer ch.mu.Unlock()
		return len(ch.hooks) >= trees
	})
	ch.mu.Lock()
	defer ch.mu.Unlock()
	runs.Range(func(n, id any) bool {
		return assert.Contains(t, ch.hooks, fmt.Sprintf("announce:v1:agent:main:t%d:%s", n, id))
	})
	assert.Len(t, ch.hooks, trees)
	assert.LessOrEqual(t, ch.peak, chaosLane)
	commands := ch.checkFiles()
	var stored, live int
	require.NoError(t,
		ch.postgres.db.QueryRow(ch.Ctx, "SELECT count(*), count(*) - count(ended_at) FROM runs").Scan(&stored, &live))
	assert.Equal(t, []int{trees * (1 + chaosChildren), 0}, []int{stored, live})
	t.Logf(
		"%d trees through %d faults: %d model calls, at most %d at once in a lane of %d; %d commands; %d webhook calls",
		trees, faults, ch.calls, ch.peak, chaosLane, commands, ch.hookCalls)
}

func (ch *chaos) start(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		ch.mu.Lock()
		defer ch.mu.Unlock()
		id := r.Header.Get("Webhook-Id")
		assert.Equal(t, cmp.Or(ch.hooks[id], string(body)), string(body), "a repeat differs")
		ch.hooks[id] = string(body)
		ch.hookCalls = ch.hookCalls + 1
	}))
	t.Cleanup(hook.Close)
	ch.hookURL = hook.URL
	ch.postgres = startFlakyPostgres(t)
	ch.bus = startNATSNodes(t)
	ch.Cluster = rig.Start(t, rig.Options{
		Config: fmt.Sprintf(`models: {providers: {mock: {timeoutSeconds: 3}}}, tools: {allow: ["sessions_spawn",
			"sessions_yield", "exec"]}, workspaces: {store: %[2]q},
			agents: {defaults: {maxConcurrent: %[1]d, subagents: {maxConcurrent: %[1]d}}}`, chaosLane, *chaosStore),
		Env:    []string{"BROOD_DATABASE_URL=" + ch.postgres.url, "BROOD_NATS_URL=" + ch.bus.url()},
		Script: ch.model,
		Idle:   true,
		Patience: 5*time.Minute + time.Duration(*chaosFaults)*15*time.Second +
			time.Duration(2+*chaosFaults/10)**chaosOutage,
	})
	for _, service := range node.All {
		for range 2 {
			ch.revive(service)
		}
	}
	ch.AwaitWorkers(2)
}

// revive starts a replica. A router takes whichever of the two addresses is free.
func (ch *chaos) revive(service node.Service) {
	if ch.routers[0] == "" {
		ch.routers = [2]string{strings.TrimPrefix(ch.URL, "http://"), rig.FreeAddress(ch.T)}
	}
	if service == node.Worker && *chaosStore != "disk" {
		ch.ServeOnPrivateDisk()
		return
	}
	if service != node.Router {
		ch.Serve(service)
		return
	}
	address := ch.routers[0]
	if slices.ContainsFunc(ch.Live(service), func(p *rig.Process) bool {
		return slices.Contains(p.Cmd.Args, address)
	}) {
		address = ch.routers[1]
	}
	ch.Launch(ch.Command("serve", "router", "--listen", address)).Service = service
}

func (ch *chaos) faults() map[string]func() {
	lasting := func(least, most time.Duration) { time.Sleep(least + time.Duration(ch.rand.Int64N(int64(most-least)))) }
	faults := map[string]func(){
		"Postgres crashes":           ch.postgres.crash,
		"Postgres is cut mid-commit": func() { ch.postgres.cutNextCommit(ch.Ctx) },
		"NATS restarts":              func() { ch.bus.restart([]int{0, 1, 2}, false, func() {}) },
		"NATS is wiped":              func() { ch.bus.restart([]int{0, 1, 2}, true, func() {}) },
		"a NATS node is lost": func() {
			ch.bus.restart([]int{ch.rand.IntN(3)}, false, func() { lasting(time.Second, 4*time.Second) })
		},
	}
	if *chaosStore != "disk" { // where a worker that is killed loses its disk too
		faults["the workers' disks are wiped under them"] = func() {
			for range 3 {
				for _, worker := range ch.Live(node.Worker) {
					ch.WipeDisk(worker)
				}
				lasting(200*time.Millisecond, time.Second)
			}
		}
	}
	for _, service := range node.All {
		victim := func() *rig.Process {
			if service == node.Scheduler {
				return ch.LeaderIn(ch.postgres.db)
			}
			return ch.Live(service)[ch.rand.IntN(2)]
		}
		faults["kill -9 "+string(service)] = func() {
			victim().Kill()
			ch.revive(service)
		}
		faults["SIGSTOP "+string(service)] = func() {
			p := victim()
			p.Signal(syscall.SIGSTOP)
			lasting(time.Second/2, 2*time.Second)
			if service == node.Worker || service == node.Scheduler || service == node.Announcer {
				lasting(time.Second, 6*time.Second) // often past its leases or its term
			}
			ch.mu.Lock()
			defer ch.mu.Unlock()
			p.Signal(syscall.SIGCONT)
			if service == node.Worker {
				ch.woken = time.Now()
			}
		}
	}
	for name, response := range map[string]scripted.Response{
		"429":           limited("Retry-After", "1"),
		"500":           scripted.Fail(500, "broken"),
		"half a stream": {Text: "half of this is sent", Cut: true},
		"nothing":       {Stall: true},
	} {
		faults["the model answers "+name] = func() {
			for _, fault := range []*scripted.Response{&response, nil} {
				ch.mu.Lock()
				ch.modelFault = fault
				ch.mu.Unlock()
				lasting(200*time.Millisecond, 500*time.Millisecond)
			}
		}
	}
	// A provider's trouble outlasts the loss of a leader and of a worker, and their successors' arrival.
	for name, response := range map[string]scripted.Response{
		"is down":         scripted.Fail(529, "overloaded"),
		"asks for a rest": limited("Retry-After", "5"),
	} {
		faults["the model "+name+", and processes die meanwhile"] = func() {
			ch.setModelDown(&response)
			defer ch.setModelDown(nil)
			lasting(time.Second, 2*time.Second)
			faults["kill -9 scheduler"]()
			faults["kill -9 worker"]()
			lasting(*chaosOutage, *chaosOutage+time.Second)
		}
	}
	return faults
}

func (ch *chaos) setModelDown(response *scripted.Response) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.modelDown = response
}

// model plays a root that spawns three children and lists what they said. Every fifth tree has one run a command.
func (ch *chaos) model(call *scripted.Call) scripted.Response {
	task := call.Task()
	isChild := strings.Contains(task, ".")
	ch.mu.Lock()
	ch.calls++
	if isChild && strings.HasPrefix(call.Last(), "saved") {
		ch.saved[task] = true
	}
	fault, down := ch.modelFault, ch.modelDown
	// A worker that was paused between its last check and its request sends that request on waking, when
	// its slot is another's.
	if time.Since(ch.woken) > time.Second {
		ch.inLane[isChild]++
		ch.peak = max(ch.peak, ch.inLane[isChild])
		defer func() {
			ch.mu.Lock()
			defer ch.mu.Unlock()
			ch.inLane[isChild]--
		}()
	}
	ch.mu.Unlock()
	select {
	case <-call.Context.Done():
	case <-time.After(rand.N(300 * time.Millisecond)): // a model takes time, so that faults find calls in flight
	}
	switch {
	case down != nil:
		return *down
	case fault != nil && rand.IntN(2) == 0:
		return *fault
	case (strings.HasSuffix(task, "0.0") || strings.HasSuffix(task, "5.0")) && call.Replies() == 0:
		return writeSlowly(task)
	case isChild:
		return scripted.Say("did " + task)
	case call.Replies() > 0:
		return scripted.Say(strings.Join(slices.Sorted(slices.Values(rig.Results(call))), ","))
	}
	var calls []scripted.ToolCall
	for i := range chaosChildren {
		calls = append(calls, scripted.Spawn(fmt.Sprint(task, ".", i)))
	}
	return scripted.Use(append(calls, scripted.Yield())...)
}

// runTree is a client that repeats its request, at one router and then the other, until it has the answer.
func (ch *chaos) runTree(n int64) (runID string) {
	body := fmt.Sprintf(`{"text":"t%d","sessionKey":"t%[1]d","idempotencyKey":"t%[1]d","wait":true,`+
		`"user":%q,"webhook":{"url":"%s/%d"}}`, n, chaosUserOf(n), ch.hookURL, n%32)
	client := http.Client{Timeout: 15 * time.Second}
	for try := n; ch.Ctx.Err() == nil; try++ {
		req, _ := http.NewRequestWithContext(ch.Ctx, http.MethodPost, "http://"+ch.routers[try%2]+"/v1/messages",
			strings.NewReader(body))
		req.Header.Set("Authorization", "Bearer "+rig.Token)
		resp, err := client.Do(req)
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		var answer struct {
			Message string
			Run     struct{ ID, Reply, Error string }
		}
		if err := errors.Join(json.NewDecoder(resp.Body).Decode(&answer), resp.Body.Close()); err != nil ||
			resp.StatusCode == http.StatusServiceUnavailable {
			continue
		}
		assert.Equal(ch.T, fmt.Sprintf("did t%d.0,did t%[1]d.1,did t%[1]d.2", n), answer.Run.Reply,
			answer.Message+answer.Run.Error)
		return answer.Run.ID
	}
	return ""
}
