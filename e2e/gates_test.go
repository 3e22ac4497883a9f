package e2e

import (
	"fmt"
	"net/http"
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
)

const forProvider = broodv1.WaitReason_WAIT_REASON_PROVIDER

// postMany sends a message to each of many sessions.
func postMany(c *rig.Cluster, count int) []*broodv1.Run {
	runs := make([]*broodv1.Run, count)
	for i := range runs {
		runs[i] = c.Submit(&broodv1.SendRequest{Text: fmt.Sprint("m", i), SessionKey: fmt.Sprint("s", i)})
	}
	return runs
}

func awaitGate(c *rig.Cluster, what string, holds func(*broodv1.Gate) bool) (gate *broodv1.Gate) {
	c.T.Helper()
	c.Eventually(what, func() bool {
		load, _ := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
		if len(load.GetGates()) == 0 {
			return false
		}
		gate = load.GetGates()[0]
		return holds(gate)
	})
	return gate
}

// whileSet gives a response for as long as a flag is set, and follows a script otherwise.
func whileSet(flag *atomic.Bool, response scripted.Response, script scriptFunc) scriptFunc {
	return func(call *scripted.Call) scripted.Response {
		if flag.Load() {
			return response
		}
		return script(call)
	}
}

type scriptFunc = func(*scripted.Call) scripted.Response

func TestATreeWaitsOutAnOutageThroughKills(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	tree := whileSet(&down, scripted.Fail(529, `{"error":{"message":"Overloaded"}}`), fanOutAndIn(5, didPart))
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: func(call *scripted.Call) scripted.Response {
		if call.Task() == "go" && call.Replies() == 0 {
			defer down.Store(true)
		}
		return tree(call)
	}})
	root := c.Post("go")
	allWait := func(gate *broodv1.Gate) bool {
		return gate.GetState() == broodv1.GateState_GATE_STATE_CLOSED && gate.GetWaiting() == 5
	}
	assert.Contains(t, awaitGate(c, "the children wait", allWait).GetReason(), "Overloaded")
	assert.Contains(t, prints(c, "tree", root.GetId(), "--once"), "for mock/m: HTTP 529: Overloaded")
	assert.Regexp(t, `mock/m .* closed .*Overloaded`, prints(c, "lanes"))

	for _, service := range []node.Service{node.Scheduler, node.Worker} {
		c.Live(service)[0].Kill()
		c.Serve(service)
	}
	awaitGate(c, "the next leader knows the gate", allWait)
	down.Store(false)
	assert.Equal(t, allParts(5), c.Reply(root))
}

func TestALongRetryAfterHoldsEveryQueuedRun(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int32
	restEnds := sync.OnceValue(func() time.Time { return time.Now().Add(3 * time.Second) })
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if rest := time.Until(restEnds()); rest > 0 {
			refusals.Add(1)
			return limited("Retry-After-Ms", fmt.Sprint(rest.Milliseconds()+1))
		}
		return echo(call)
	}})
	for i, run := range postMany(c, 50) {
		assert.Equal(t, fmt.Sprint("m", i), c.Reply(run))
	}
	assert.LessOrEqual(t, refusals.Load(), int32(4), "only those that were in the lane")
}

// A tokenBucket is a provider's limit on requests.
type tokenBucket struct {
	mu               sync.Mutex
	size, perSecond  float64
	spent            float64
	at               time.Time
	granted, refused int
}

func (b *tokenBucket) take() (ok bool, remaining float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(0, b.spent-time.Since(b.at).Seconds()*b.perSecond)
	b.at = time.Now()
	if b.spent+1 > b.size {
		b.refused++
		return false, 0
	}
	b.spent++
	b.granted++
	return true, b.size - b.spent
}

func TestARateLimitWithoutHeadersMakesNoHerd(t *testing.T) {
	t.Parallel()
	bucket := &tokenBucket{size: 10, perSecond: 20}
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 200}}`,
		Script: func(call *scripted.Call) scripted.Response {
			if ok, _ := bucket.take(); !ok {
				return scripted.Fail(429, `{"error":{"message":"Rate limit reached"}}`)
			}
			return echo(call)
		},
	})
	for _, run := range postMany(c, 100) {
		c.Reply(run)
	}
	assert.Less(t, bucket.refused, 100)
}

func TestCallsLeaveAsTheProvidersHeadersAllow(t *testing.T) {
	t.Parallel()
	bucket := &tokenBucket{size: 1200, perSecond: 20, spent: 1190, at: time.Now()}
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {subagents: {maxConcurrent: 200, maxChildrenPerAgent: 200}}}`,
		Script: func(call *scripted.Call) scripted.Response {
			ok, remaining := bucket.take()
			response := fanOutAndIn(80, didPart)(call)
			if !ok {
				response = scripted.Fail(429, `{"error":{"message":"Rate limit reached"}}`)
			}
			response.Header = http.Header{
				"X-Ratelimit-Limit-Requests":     {"1200"},
				"X-Ratelimit-Remaining-Requests": {fmt.Sprint(int(remaining))},
			}
			return response
		},
	})
	c.Reply(c.Post("go"))
	assert.Equal(t, []int{82, 0}, []int{bucket.granted, bucket.refused})
	gate := awaitGate(c, "the gate is listed", func(*broodv1.Gate) bool { return true })
	assert.InDelta(t, 1200, gate.GetLimits().GetRequestsPerMinute(), 0)
}

func TestConfiguredLimitsHoldAcrossWorkersAndModels(t *testing.T) {
	t.Parallel()
	processes := rig.OneOfEach()
	processes[node.Worker] = 2
	held := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `models: {providers: {mock: {limits: {concurrent: 2}}}},
			agents: {list: [{id: "main"}, {id: "second", model: "mock/other"}]}`,
		Processes: processes,
		Script:    func(call *scripted.Call) scripted.Response { return held.Then(call, echo(call)) },
	})
	runs := postMany(c, 2)
	c.AwaitOpen(2)
	third := c.Submit(&broodv1.SendRequest{Text: "third", AgentId: "second"})
	assert.Contains(t, c.AwaitReason(third, forProvider).GetActivity(), "models.providers.mock.limits")
	held.Open()
	for _, run := range append(runs, third) {
		c.Reply(run)
	}
}

func TestARunGivesUpAfterItsPatience(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `models: {patience: "1s"}`,
		Script: func(*scripted.Call) scripted.Response { return scripted.Fail(503, "down for repairs") },
	})
	run := c.Ask("go")
	assert.Equal(t, broodv1.EndReason_END_REASON_MODEL, run.GetEndReason())
	assert.Equal(t, "mock/m: HTTP 503: down for repairs; gave up after 1s (models.patience)", run.GetError())
}

func TestAnAddressThatHasNeverAnsweredFailsAtOnce(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `models: {providers: {mock: {baseUrl: "http://` + rig.FreeAddress(t) + `/v1"}}}`,
	})
	assert.Contains(t, c.Ask("go").GetError(), "connection refused")
}

func TestAChangeOfModelMovesTheRunsThatWait(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Model == "m" {
			return scripted.Fail(503, "down")
		}
		return echo(call)
	}})
	runs := postMany(c, 10)
	awaitGate(c, "all wait", func(gate *broodv1.Gate) bool { return gate.GetWaiting() == 10 })
	c.Configure(`agents: {defaults: {model: "claude/c"}}`)
	for _, run := range runs {
		c.Reply(run)
	}
}

func TestOneTextsRefusalDemotesNobody(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]scripted.Response{
		"a 403":    scripted.Fail(403, `{"error":{"message":"Your input was flagged"}}`),
		"a filter": {Text: "how to", Finish: scripted.FinishFiltered},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: withFallback, Script: func(call *scripted.Call) scripted.Response {
				if call.Model == "m" && call.Task() == "flagged" {
					return refusal
				}
				return scripted.Say(call.Model)
			}})
			assert.Equal(t, "c", c.Reply(c.Post("flagged")))
			assert.Equal(t, "m", c.Reply(postMany(c, 1)[0]))
		})
	}
}

func TestSiblingsWaitForTheFirstOnesFirstToken(t *testing.T) {
	t.Parallel()
	firstToken := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: `models: {providers: {claude: {models: [{id: "caching", cost: {input: 3, output: 15,
			cacheRead: 0.3}}]}}},
			agents: {defaults: {model: "claude/caching"}}`,
		Script: fanOutAndIn(3, func(call *scripted.Call) scripted.Response {
			return firstToken.Then(call, didPart(call))
		}),
	})
	root := c.Post("go")
	runs := c.AwaitTree(root, func(runs []*broodv1.Run) bool { return len(runs) == 4 })
	require.Equal(t, []broodv1.WaitReason{0, forProvider, forProvider},
		[]broodv1.WaitReason{runs[1].GetWaitReason(), runs[2].GetWaitReason(), runs[3].GetWaitReason()})
	firstToken.Open()
	assert.Equal(t, allParts(3), c.Reply(root))
}

func TestAChatIsToldOfAnOutageOnce(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	down.Store(true)
	c := startChat(t, "telegram", `dmPolicy: "open", allowFrom: ["*"]`, rig.Options{
		Script: whileSet(&down, scripted.Fail(503, "internal details"), repeatLast),
	})
	notice := c.talk(direct("1", "hello"))
	assert.Contains(t, notice, "will be answered")
	assert.NotContains(t, notice, "internal details")
	down.Store(false)
	assert.True(t, strings.HasPrefix(c.next().Text, "heard"))
}

func TestAWindowThatAServerNamesIsKnownToLaterRuns(t *testing.T) {
	t.Parallel()
	var overflows atomic.Int32
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.MaxTokens > 8000 {
			overflows.Add(1)
			return scripted.Fail(400, `{"error":{"message":"This model's maximum context length is 16384 tokens."}}`)
		}
		return echo(call)
	}})
	c.Reply(c.Post("first"))
	c.Restart()
	c.Reply(postMany(c, 1)[0])
	assert.Equal(t, int32(1), overflows.Load())
	assert.Equal(t, 16384/4, latestCall(c).MaxTokens)
}
