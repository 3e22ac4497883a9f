package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	farSecret = "secret-of-the-far-agent"
	forRemote = broodv1.WaitReason_WAIT_REASON_REMOTE
)

// A farAgent is the Go SDK's own server. It takes every message as new, whatever its id, and does what it says.
type farAgent struct {
	*httptest.Server
	latch *rig.Latch // holds the task "slow"
	heard chan *a2a.Message
	// cancelled gets the id of each task that is.
	cancelled chan a2a.TaskID
	// intercept, if set, serves the next SendMessage, with the real handler at hand.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request, http.Handler)]
	down      atomic.Bool

	mu      sync.Mutex
	headers []http.Header
}

func startFarAgent(t *testing.T, binding a2a.TransportProtocol) *farAgent {
	far := &farAgent{latch: rig.NewLatch(), heard: make(chan *a2a.Message, 100), cancelled: make(chan a2a.TaskID, 100)}
	anyone := func(context.Context) (string, error) { return "anyone", nil }
	store := taskstore.NewInMemory(&taskstore.InMemoryStoreConfig{Authenticator: anyone})
	tasks := a2asrv.NewHandler(far, a2asrv.WithTaskStore(store))
	handler := a2asrv.NewJSONRPCHandler(tasks)
	if binding == a2a.TransportProtocolHTTPJSON {
		handler = a2asrv.NewRESTHandler(tasks)
	}
	far.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		far.mu.Lock()
		far.headers = append(far.headers, req.Header)
		far.mu.Unlock()
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case far.down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case req.Header.Get("X-Pass") != farSecret:
			w.WriteHeader(http.StatusUnauthorized)
		case req.URL.Path == a2asrv.WellKnownAgentCardPath:
			cardLeadingTo("http://"+req.Host, binding).ServeHTTP(w, req)
		case bytes.Contains(body, []byte(`"SendMessage"`)) && far.intercept.Load() != nil:
			(*far.intercept.Swap(nil))(w, req, handler)
		default:
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(func() {
		far.latch.Open()
		far.Close()
	})
	return far
}

func cardLeadingTo(url string, binding a2a.TransportProtocol) http.Handler {
	return a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
		Name: "far", SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url, binding)},
	})
}

func (far *farAgent) Execute(ctx context.Context, asked *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	far.heard <- asked.Message
	order := asked.Message.Parts[0].Text()
	words := func(text string) *a2a.Message { return a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)) }
	return func(yield func(a2a.Event, error) bool) {
		if order == "chat" {
			yield(words("no task, and "+farSecret), nil)
			return
		}
		if asked.StoredTask == nil {
			yield(a2a.NewSubmittedTask(asked, asked.Message), nil)
		}
		yield(a2a.NewStatusUpdateEvent(asked, a2a.TaskStateWorking, words("On it")), nil)
		switch order {
		case "ask":
			yield(a2a.NewStatusUpdateEvent(asked, a2a.TaskStateInputRequired, words("Which colour?")), nil)
			return
		case "refuse":
			yield(a2a.NewStatusUpdateEvent(asked, a2a.TaskStateRejected, words("not with "+farSecret)), nil)
			return
		case "slow":
			far.latch.Then(&scripted.Call{Context: ctx}, scripted.Response{})
		}
		if ctx.Err() == nil {
			yield(a2a.NewArtifactEvent(asked, a2a.NewTextPart("did "), a2a.NewTextPart(order)), nil)
			yield(a2a.NewStatusUpdateEvent(asked, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

func (far *farAgent) Cancel(_ context.Context, asked *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	far.cancelled <- asked.TaskID
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(asked, a2a.TaskStateCanceled, nil), nil)
	}
}

func nextFrom[T any](c *rig.Cluster, from <-chan T) (value T) {
	c.T.Helper()
	select {
	case value = <-from:
	case <-c.Ctx.Done():
		require.FailNow(c.T, "nothing came")
	}
	return value
}

// withRemote configures the agent "far", which main may spawn.
func withRemote(url, runtime string) string {
	return fmt.Sprintf(`agents: {defaults: {maxConcurrent: 1, subagents: {allowAgents: ["*"]}}, list: [{id: "main"},
		{id: "far", runtime: {type: "a2a", url: %q, headers: {"X-Pass": %q}, %s}}]},`, url, farSecret, runtime)
}

func tellFar(c *rig.Cluster, session, text string) *broodv1.Run {
	return c.Submit(&broodv1.SendRequest{AgentId: "far", SessionKey: session, Text: text})
}

func TestARemoteAgentIsAChildOrARoot(t *testing.T) {
	t.Parallel()
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON} {
		t.Run(string(binding), func(t *testing.T) {
			t.Parallel()
			far := startFarAgent(t, binding)
			c := rig.Start(t, rig.Options{Config: withRemote(far.URL, "costPerMessageUsd: 0.25"), Script: spawnAsTold})
			root := c.Wait(c.Submit(&broodv1.SendRequest{Text: `{"agentId": "far", "task": "this"}`, User: "ann"}))
			assert.Contains(t, root.GetReply(), "did this")
			assert.InDelta(t, 0.25, c.Tree(root)[1].GetUsage().GetCostUsd(), 1e-9)
			nextFrom(c, far.heard)
			far.mu.Lock()
			for _, header := range far.headers {
				assert.Contains(t, header.Get("Traceparent"), "00-"+root.GetTraceId()+"-")
				assert.Len(t, header.Get("Brood-User"), 36, "the user's random id, and not their name")
			}
			far.mu.Unlock()

			// The lane has one slot, which a task at work does not hold. A steer follows the task, in its context.
			slow := tellFar(c, "one", "slow")
			c.AwaitTree(slow, func(runs []*broodv1.Run) bool { return runs[0].GetActivity() == "On it" })
			first := nextFrom(c, far.heard)
			assert.Equal(t, "no task, and [secret]", c.Reply(tellFar(c, "two", "chat")))
			nextFrom(c, far.heard)
			_, err := c.Steer(c.Ctx, &broodv1.SteerRequest{Id: slow.GetId(), Text: "that"})
			require.NoError(t, err)
			far.latch.Open()
			assert.Equal(t, "did that", c.Reply(slow))
			steered := nextFrom(c, far.heard)
			assert.NotEqual(t, first.ID, steered.ID)
			assert.NotEmpty(t, steered.ContextID)

			refused := c.Wait(tellFar(c, "one", "refuse"))
			assert.Equal(t, "the remote agent far: its task ended as rejected: not with [secret]", refused.GetError())
			assert.Equal(t, steered.ContextID, nextFrom(c, far.heard).ContextID)
			assert.Empty(t, far.cancelled)
			assertNotStored(c, farSecret)
			assert.NotContains(t, c.Log().String(), farSecret)
		})
	}
}

func TestAMapSendsARemoteAgentItsTaskWithEachItem(t *testing.T) {
	t.Parallel()
	far := startFarAgent(t, a2a.TransportProtocolJSONRPC)
	c := rig.Start(t, rig.Options{Config: withRemote(far.URL, ""), Script: func(call *scripted.Call) scripted.Response {
		if call.Replies() > 0 {
			return scripted.Say("mapped")
		}
		const arguments = `{"agentId": "far", "task": "paint", "items": ["door", "wall"]}`
		return scripted.Use(scripted.Tool("sessions_map", arguments), scripted.Yield())
	}})
	c.Reply(c.Post("go"))
	require.Len(t, far.heard, 2, lastCall(c).Text())
	for range 2 {
		assert.Regexp(t, "(?s)^paint.*(door|wall)", (<-far.heard).Parts[0].Text())
	}
}

func TestAStopATimeoutOrAnErasureCancelsTheRemoteTask(t *testing.T) {
	t.Parallel()
	far := startFarAgent(t, a2a.TransportProtocolJSONRPC)
	c := rig.Start(t, rig.Options{Config: withRemote(far.URL, ""), Script: spawnAsTold})
	root := c.Post(`{"agentId": "far", "task": "slow"}`)
	c.AwaitTree(root, func(runs []*broodv1.Run) bool { return runs[len(runs)-1].GetWaitReason() == forRemote })
	far.down.Store(true)
	c.Stop(root)
	require.NoError(t, c.Log().Await(c.Ctx, "a delivery failed"))
	far.down.Store(false)
	nextFrom(c, far.cancelled)

	timed, err := c.Spawn(c.Ctx, &broodv1.SpawnRequest{
		AgentId: "far", Task: "slow", RunTimeoutSeconds: new(int32(2)), Wait: true,
	})
	require.NoError(t, err)
	assert.Equal(t, record.Timeout, timed.GetRun().GetState())
	nextFrom(c, far.cancelled)

	c.AwaitReason(c.Submit(&broodv1.SendRequest{AgentId: "far", Text: "slow", User: "ann"}), forRemote)
	_, err = holderOf(c, rig.Token).EraseUser(c.Ctx, &broodv1.EraseUserRequest{Id: "ann"})
	require.NoError(t, err)
	nextFrom(c, far.cancelled)

	// This stop comes before brood has heard of the task.
	arrived, stopped := make(chan struct{}), make(chan struct{})
	far.intercept.Store(new(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		close(arrived)
		<-stopped
		next.ServeHTTP(w, req)
	}))
	early := tellFar(c, "early", "slow")
	nextFrom(c, arrived)
	c.Stop(early)
	close(stopped)
	nextFrom(c, far.cancelled)
}

func TestARemoteTaskIsFoundAgainAndNotSentTwice(t *testing.T) {
	t.Parallel()
	far := startFarAgent(t, a2a.TransportProtocolJSONRPC)
	c := rig.Start(t, rig.Options{Config: withRemote(far.URL, ""), Processes: rig.OneOfEach()})
	taken := make(chan struct{})
	far.intercept.Store(new(func(_ http.ResponseWriter, req *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), req)
		close(taken)
		<-req.Context().Done()
	}))
	run := tellFar(c, "one", "slow")
	nextFrom(c, taken)
	c.Live(node.Worker)[0].Kill()
	c.Serve(node.Worker)
	c.AwaitReason(run, forRemote)

	far.down.Store(true)
	assert.Contains(t, c.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_RETRY).GetActivity(), "HTTP 502")
	far.latch.Open()
	far.down.Store(false)
	assert.Equal(t, "did slow", c.Reply(run))
	assert.Len(t, far.heard, 1)

	// A message that never arrived is sent again.
	far.intercept.Store(new(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	assert.Equal(t, "did more", c.Reply(tellFar(c, "one", "more")))
	assert.Len(t, far.heard, 2)
}

func TestARemoteQuestionGoesToThePersonOrElseTheParent(t *testing.T) {
	t.Parallel()
	far := startFarAgent(t, a2a.TransportProtocolJSONRPC)
	childSession := regexp.MustCompile(`with the session (\S+)\.\]\n\nWhich colour`)
	c := rig.Start(t, rig.Options{Config: withRemote(far.URL, ""), Script: func(call *scripted.Call) scripted.Response {
		if asker := childSession.FindStringSubmatch(call.Last()); asker != nil {
			answer := fmt.Sprintf(`{"sessionKey": %q, "message": "red"}`, asker[1])
			return scripted.Use(scripted.Tool("sessions_send", answer))
		}
		return spawnAsTold(call)
	}})
	const spawn = `{"agentId": "far", "task": "ask"}`
	root := c.Submit(&broodv1.SendRequest{Text: spawn, AskUser: true, Wait: true})
	require.Len(t, root.GetPendingCalls(), 1, root.GetError())
	assert.Equal(t, "Which colour?", root.GetPendingCalls()[0].GetQuestion().GetText())
	assert.Contains(t, giveResult(c, root.GetPendingCalls()[0], "blue").GetReply(), "did blue")

	assert.Regexp(t, `(?s)did \[A follow-up.*red`, c.Reply(postIn(c, "nobody", spawn)))

	assert.Equal(t, "Which colour?", c.Reply(tellFar(c, "root", "ask")))
	assert.Equal(t, "did green", c.Reply(tellFar(c, "root", "green")))
	require.Len(t, far.heard, 6)
	for range 3 {
		<-far.heard
		assert.NotEmpty(t, (<-far.heard).TaskID, "an answer goes to the task that asked")
	}
}

func TestARemoteAgentRefusesWhatItCannotHonour(t *testing.T) {
	t.Parallel()
	far := startFarAgent(t, a2a.TransportProtocolJSONRPC)
	c := rig.Start(t, rig.Options{Config: withRemote(far.URL, `users: "operator"`)})
	for want, req := range map[string]*broodv1.SendRequest{
		"a model":            {Model: "mock/other"},
		"the caller's tools": {Tools: []*broodv1.CallerTool{{Name: "mine"}}},
		"costPerMessageUsd":  {Budget: &broodv1.Budget{MaxCostUsd: 1}},
		"attachments":        {Attachments: []*broodv1.Attachment{{Name: "a.txt"}}},
		"only the operator":  {User: "ann"},
		"outputSchema":       {OutputSchemaJson: `{"type": "object"}`},
	} {
		req.AgentId = "far"
		req.Text = "this"
		assert.ErrorContains(t, errorOf(c.Send(c.Ctx, req)), want)
	}
	for _, req := range []*broodv1.SpawnRequest{{Tools: []string{"read"}}, {Workspace: "copy"}, {Thinking: "high"}} {
		req.AgentId = "far"
		req.Task = "this"
		assert.ErrorContains(t, errorOf(c.Spawn(c.Ctx, req)), "far is a remote agent")
	}
	assert.Empty(t, far.heard)
}

func TestNothingForARemoteAgentLeavesItsOrigin(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a request has reached another origin")
	}))
	defer elsewhere.Close()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	mux.Handle("/card.json", cardLeadingTo(elsewhere.URL, a2a.TransportProtocolJSONRPC))
	mux.Handle("/call.json", cardLeadingTo(server.URL+"/moved.json", a2a.TransportProtocolJSONRPC))
	mux.Handle("/moved.json", http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	wants := map[string]string{
		"card": "its card leads to", "call": "redirects away", "moved": "redirects away", "none": "404",
	}
	var agents []string
	for name := range wants {
		agents = append(agents, fmt.Sprintf(`{id: %q, runtime: {type: "a2a", url: "%s/%[1]s.json"}}`, name, server.URL))
	}
	c := rig.Start(t, rig.Options{Config: "agents: {list: [" + strings.Join(agents, ",") + "]}"})
	for name, want := range wants {
		assert.Contains(t, c.Submit(&broodv1.SendRequest{AgentId: name, Text: "this", Wait: true}).GetError(), want)
	}
}

func TestOneBroodCallsAnother(t *testing.T) {
	t.Parallel()
	other := rig.Start(t, rig.Options{Script: obeyOverA2A})
	c := rig.Start(t, rig.Options{Config: fmt.Sprintf(
		`agents: {list: [{id: "far",
			runtime: {type: "a2a", url: "%s/a2a/main", headers: {Authorization: "Bearer %s"}}}]}`,
		other.URL, appOf(other, "partner").secret)})
	root := c.Submit(&broodv1.SendRequest{
		Text: `spawn 2 ask_user {"question": "Who?"}`, User: "ann", AskUser: true, Wait: true,
	})
	for _, answer := range []string{"Ann", "Bob"} {
		require.Len(t, root.GetPendingCalls(), 1, root.GetError())
		root = giveResult(c, root.GetPendingCalls()[0], answer)
	}
	assert.Equal(t, "Ann,Bob", root.GetReply())
	theirs, err := other.ListRuns(c.Ctx, &broodv1.ListRunsRequest{Roots: true})
	require.NoError(t, err)
	require.Len(t, theirs.GetRuns(), 1)
	assert.Equal(t, root.GetTraceId(), theirs.GetRuns()[0].GetTraceId())
}
