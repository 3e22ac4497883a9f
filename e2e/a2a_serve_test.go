package e2e

import (
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/services/router/auth"
)

// withHeaders adds headers to each request.
type withHeaders map[string]string

func (h withHeaders) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range h {
		req.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// An a2aCaller is the Go SDK's client of one agent.
type a2aCaller struct {
	*a2aclient.Client
	c *rig.Cluster
}

func callOverA2A(c *rig.Cluster, agent, key, user string) a2aCaller {
	card, err := agentcard.DefaultResolver.Resolve(c.Ctx, c.URL+"/a2a/"+agent)
	require.NoError(c.T, err)
	web := &http.Client{Transport: withHeaders{"Authorization": "Bearer " + key, "Brood-User": user}}
	client, err := a2aclient.NewFromCard(c.Ctx, card, a2aclient.WithJSONRPCTransport(web))
	require.NoError(c.T, err)
	return a2aCaller{client, c}
}

func saying(text string, more ...*a2a.Part) *a2a.SendMessageRequest {
	parts := append([]*a2a.Part{a2a.NewTextPart(text)}, more...)
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, parts...)}
}

func sayingTo(task *a2a.Task, text string, more ...*a2a.Part) *a2a.SendMessageRequest {
	req := saying(text, more...)
	req.Message.TaskID = task.ID
	return req
}

func atOnce(req *a2a.SendMessageRequest) *a2a.SendMessageRequest {
	req.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	return req
}

func (a a2aCaller) send(req *a2a.SendMessageRequest) *a2a.Task {
	a.c.T.Helper()
	result, err := a.SendMessage(a.c.Ctx, req)
	require.NoError(a.c.T, err)
	return result.(*a2a.Task)
}

func (a a2aCaller) list(req a2a.ListTasksRequest) (ids []a2a.TaskID) {
	a.c.T.Helper()
	for {
		page, err := a.ListTasks(a.c.Ctx, &req)
		require.NoError(a.c.T, err)
		for _, task := range page.Tasks {
			ids = append(ids, task.ID)
		}
		req.PageToken = page.NextPageToken
		if req.PageToken == "" {
			assert.Len(a.c.T, ids, page.TotalSize)
			return ids
		}
	}
}

func replyOfTask(t *testing.T, task *a2a.Task) string {
	t.Helper()
	require.Equal(t, a2a.TaskStateCompleted, task.Status.State, "%+v", task.Status.Message)
	return task.Artifacts[0].Parts[0].Text()
}

func firstError(events iter.Seq2[a2a.Event, error]) error {
	for _, err := range events {
		return err
	}
	return nil
}

// obeyOverA2A is callFromBelow, with tasks that hang, fail, or list what the user has said.
func obeyOverA2A(call *scripted.Call) scripted.Response {
	switch {
	case call.Last() == "hang":
		return rig.Hang(call)
	case call.Last() == "fail":
		return scripted.Fail(http.StatusForbidden, `{"error": {"message": "not allowed"}}`)
	case strings.HasPrefix(call.Last(), "say"):
		return scripted.Say(fmt.Sprint(call.Replies(), " ", call.Last()))
	default:
		return callFromBelow(call)
	}
}

func TestAnA2ATaskIsATreeAndAContextASession(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obeyOverA2A})
	client := callOverA2A(c, "main", rig.Token, "")
	first := saying("say", a2a.NewDataPart(map[string]int{"order": 7}))
	first.Metadata = map[string]any{"ticket": "T-1", "tries": 2}
	task := client.send(first)
	assert.Equal(t, "0 say\n\n{\"order\":7}", replyOfTask(t, task))
	assert.Equal(t, map[string]any{"ticket": "T-1", "tries": "2"}, task.Metadata)
	assert.Equal(t, task, client.send(first), "a repeat gives the same task")
	first.Message.Parts = first.Message.Parts[:1]
	assert.ErrorIs(t, errorOf(client.SendMessage(c.Ctx, first)), a2a.ErrInvalidParams)

	second := saying("say more")
	second.Message.ContextID = task.ContextID
	second.Message.ReferenceTasks = []a2a.TaskID{task.ID}
	next := client.send(second)
	assert.Equal(t, "1 say more", replyOfTask(t, next))
	got, err := client.GetTask(c.Ctx, &a2a.GetTaskRequest{ID: next.ID, HistoryLength: new(5)})
	require.NoError(t, err)
	require.Len(t, got.History, 2)
	assert.Equal(t, a2a.MessageRoleUser, got.History[0].Role)
	assert.Equal(t, "say more", got.History[0].Parts[0].Text())

	failing := saying("fail")
	failing.Message.ContextID = "Ann's: ü/%"
	failed := client.send(failing)
	assert.Equal(t, a2a.TaskStateFailed, failed.Status.State)
	assert.Equal(t, failing.Message.ContextID, failed.ContextID)
	assert.Contains(t, failed.Status.Message.Parts[0].Text(), "not allowed")
	hanging := client.send(atOnce(saying("hang")))
	c.AwaitOpen(1)
	c.Ask("say, and not over A2A")

	all := []a2a.TaskID{hanging.ID, failed.ID, next.ID, task.ID}
	assert.Equal(t, all, client.list(a2a.ListTasksRequest{PageSize: 1}))
	assert.Equal(t, all[2:], client.list(a2a.ListTasksRequest{ContextID: task.ContextID}))
	assert.Equal(t, all[:3], client.list(a2a.ListTasksRequest{StatusTimestampAfter: next.Status.Timestamp}))
	for state, want := range map[a2a.TaskState][]a2a.TaskID{
		a2a.TaskStateWorking: all[:1], a2a.TaskStateFailed: all[1:2], a2a.TaskStateCompleted: all[2:],
		a2a.TaskStateRejected: nil,
	} {
		assert.Equal(t, want, client.list(a2a.ListTasksRequest{Status: state}), state)
	}

	for range 2 {
		cancelled, err := client.CancelTask(c.Ctx, &a2a.CancelTaskRequest{ID: hanging.ID})
		require.NoError(t, err)
		assert.Equal(t, a2a.TaskStateCanceled, cancelled.Status.State)
	}
	c.AwaitOpen(0)
	assert.ErrorIs(t, errorOf(client.CancelTask(c.Ctx, &a2a.CancelTaskRequest{ID: task.ID})), a2a.ErrTaskNotCancelable)
}

func TestA2ARefusesInTheProtocolsOwnErrors(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obeyOverA2A})
	client := callOverA2A(c, "main", rig.Token, "")
	ended := client.send(saying("say"))
	changed := func(change func(*a2a.SendMessageRequest)) *a2a.SendMessageRequest {
		req := atOnce(saying("say"))
		change(req)
		return req
	}
	type request = a2a.SendMessageRequest
	for i, test := range []struct {
		req  *request
		want error
	}{
		{sayingTo(ended, "more"), a2a.ErrUnsupportedOperation},
		{sayingTo(&a2a.Task{ID: "none"}, "more"), a2a.ErrTaskNotFound},
		{sayingTo(&a2a.Task{ID: a2a.TaskID(c.Ask("say").GetId())}, "more"), a2a.ErrTaskNotFound},
		{saying("see", a2a.NewFileURLPart(a2a.URL(c.ModelURL), "text/plain")), a2a.ErrUnsupportedContentType},
		{saying("see", &a2a.Part{Content: a2a.Raw("x"), Filename: "../x"}), a2a.ErrInvalidParams},
		{saying("see", nil), a2a.ErrInvalidParams},
		{saying(" "), a2a.ErrInvalidParams},
		{&request{}, a2a.ErrInvalidParams},
		{changed(func(r *request) { r.Tenant = "shop" }), a2a.ErrInvalidParams},
		{changed(func(r *request) { r.Message.Role = a2a.MessageRoleAgent }), a2a.ErrInvalidParams},
		{changed(func(r *request) { r.Message.ReferenceTasks = []a2a.TaskID{ended.ID} }), a2a.ErrUnsupportedOperation},
		{
			changed(func(r *request) { r.Config.AcceptedOutputModes = []string{"image/png"} }),
			a2a.ErrUnsupportedContentType,
		},
		{changed(func(r *request) { r.Config.PushConfig = &a2a.PushConfig{} }), a2a.ErrPushNotificationNotSupported},
	} {
		assert.ErrorIs(t, errorOf(client.SendMessage(c.Ctx, test.req)), test.want, i)
		assert.ErrorIs(t, firstError(client.SendStreamingMessage(c.Ctx, test.req)), test.want, i)
	}
	assert.ErrorIs(t, firstError(client.SubscribeToTask(c.Ctx, &a2a.SubscribeToTaskRequest{ID: ended.ID})),
		a2a.ErrUnsupportedOperation)
	assert.ErrorIs(t, errorOf(client.ListTasks(c.Ctx, &a2a.ListTasksRequest{PageToken: "x"})), a2a.ErrInvalidParams)
	_, answer := c.HTTP("POST", "/a2a?A2A-Version=0.3",
		`{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {}}`)
	assert.Contains(t, answer, "VERSION_NOT_SUPPORTED")
	assert.Len(t, client.list(a2a.ListTasksRequest{}), 1)
}

func TestA2AQuestionsAreAnsweredOnceAndFilesGoBothWays(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		steps := []scripted.ToolCall{
			scripted.Tool("ask_user", `{"question": "Colour?", "options": ["red", "blue"]}`),
			scripted.Tool("ask_user", `{"question": "Size?"}`),
			scripted.Tool("read", `{"path": "inbox/order.txt"}`),
			scripted.Tool("read", `{"path": "inbox/size.txt"}`),
			scripted.Tool("write", `{"path": "out/a b.json", "content": "[1]"}`),
			scripted.Tool("exec", `{"command": "head -c 5000000 /dev/zero > 'big #1'"}`),
		}
		if call.Replies() < len(steps) {
			return scripted.Use(steps[call.Replies()])
		}
		return scripted.Say(strings.Join(resultsOfCalls(call)[:4], "|"))
	}})
	app := appOf(c, "shop")
	client := callOverA2A(c, "main", app.secret, "ann%20%C3%BC")
	task := client.send(saying("go", &a2a.Part{Content: a2a.Raw("a hat"), Filename: "order.txt"}))
	require.Equal(t, a2a.TaskStateInputRequired, task.Status.State)
	assert.Equal(t, "Colour?\n\n1. red\n2. blue", task.Status.Message.Parts[0].Text())
	assert.Equal(t, []a2a.TaskID{task.ID}, client.list(a2a.ListTasksRequest{Status: a2a.TaskStateInputRequired}))

	colour := sayingTo(task, "2")
	for range 2 {
		assert.Equal(t, "Size?", client.send(colour).Status.Message.Parts[0].Text())
	}
	size := sayingTo(task, "", &a2a.Part{Content: a2a.Raw("large"), Filename: "size.txt"})
	task = client.send(size)
	assert.Regexp(t, `(?s)^blue\|.*inbox/size.txt.*a hat.*large`, replyOfTask(t, task))
	assert.Equal(t, task, client.send(size))

	require.Len(t, task.Artifacts, 3)
	small := task.Artifacts[2].Parts[0]
	assert.Equal(t, &a2a.Part{Content: a2a.Raw("[1]"), Filename: "a b.json", MediaType: "application/json"}, small)
	code, big := c.HTTPAs(app.secret, http.MethodGet, string(task.Artifacts[1].Parts[0].URL()), "")
	assert.Equal(t, []int{http.StatusOK, 5_000_000}, []int{code, len(big)})
}

func TestAnA2AStreamHasProgressAndTheReplyInChunks(t *testing.T) {
	t.Parallel()
	reply, latch := strings.TrimSpace(strings.Repeat("a word ", 20)), rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() != "go":
			return latch.Then(call, scripted.Say("the child's text"))
		case call.Replies() == 0:
			response := rig.FanOut(1)
			response.Text = "Let me hand this to another."
			response.Pace = 40 * time.Millisecond
			return response
		default:
			return scripted.Response{Text: reply, Pace: 40 * time.Millisecond}
		}
	}})
	client := callOverA2A(c, "main", rig.Token, "")
	var text string
	var progress []string
	var chunks int
	var last a2a.Event
	for event, err := range client.SendStreamingMessage(c.Ctx, saying("go")) {
		require.NoError(t, err)
		last = event
		switch event := event.(type) {
		case *a2a.TaskArtifactUpdateEvent:
			if !event.Append {
				text = ""
				chunks = 0
			}
			text += event.Artifact.Parts[0].Text()
			chunks++
		case *a2a.TaskStatusUpdateEvent:
			if event.Status.Message != nil {
				progress = append(progress, event.Status.Message.Parts[0].Text())
				latch.Open()
			}
		}
	}
	assert.Equal(t, reply, text)
	assert.Greater(t, chunks, 1)
	assert.Equal(t, []string{`The sub-agent "main" is at work.`, `The sub-agent "main" has ended: ok.`}, progress)
	assert.Equal(t, a2a.TaskStateCompleted, last.(*a2a.TaskStatusUpdateEvent).Status.State)
}

func TestA2AKeepsToRolesProjectsUsersAndAgents(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obeyOverA2A, Config: `gateway: {a2a: {publicCards: ["side"]}},
		agents: {list: [{id: "main", name: "Clerk", description: "Keeps the books"},
			{id: "side", description: "Open to all"}]}`})
	app, admin := appOf(c, "shop"), holderOf(c, rig.Token)
	hang := atOnce(saying("hang"))
	task := callOverA2A(c, "main", app.secret, "ann").send(hang)
	for name, outsider := range map[string]a2aCaller{
		"another project": callOverA2A(c, "main", appOf(c, "other").secret, ""),
		"another user":    callOverA2A(c, "main", app.secret, "bob"),
		"that user's key": callOverA2A(c, "main", app.keyForUser("bob").secret, ""),
		"another agent":   callOverA2A(c, "side", app.secret, "ann"),
	} {
		for _, err := range []error{
			errorOf(outsider.GetTask(c.Ctx, &a2a.GetTaskRequest{ID: task.ID})),
			errorOf(outsider.CancelTask(c.Ctx, &a2a.CancelTaskRequest{ID: task.ID})),
			errorOf(outsider.SendMessage(c.Ctx, sayingTo(task, "more"))),
			firstError(outsider.SubscribeToTask(c.Ctx, &a2a.SubscribeToTaskRequest{ID: task.ID})),
		} {
			assert.ErrorIs(t, err, a2a.ErrTaskNotFound, name)
		}
		assert.Empty(t, outsider.list(a2a.ListTasksRequest{ContextID: task.ContextID}), name)
	}
	assert.NotEqual(t, task.ID, callOverA2A(c, "main", app.secret, "bob").send(hang).ID, "ids are each user's own")

	viewerKey := admin.makeKey(&broodv1.CreateKeyRequest{Name: "v", Role: auth.Viewer, Project: "shop"})
	viewer := callOverA2A(c, "main", viewerKey.secret, "ann")
	assert.Equal(t, []a2a.TaskID{task.ID}, viewer.list(a2a.ListTasksRequest{}))
	assert.ErrorIs(t, errorOf(viewer.SendMessage(c.Ctx, sayingTo(task, "more"))), a2a.ErrUnauthorized)
	assert.ErrorIs(t, errorOf(viewer.CancelTask(c.Ctx, &a2a.CancelTaskRequest{ID: task.ID})), a2a.ErrUnauthorized)
	sideOnly := admin.makeKey(&broodv1.CreateKeyRequest{
		Name: "s", Role: auth.App, Project: "shop", Agents: []string{"side"},
	})
	assert.ErrorContains(t, errorOf(callOverA2A(c, "main", sideOnly.secret, "").SendMessage(c.Ctx, hang)), "403")

	card := func(path string) string {
		_, text := c.HTTPAs("", http.MethodGet, c.URL+path+"/.well-known/agent-card.json", "")
		return text
	}
	assert.Equal(t, strings.ReplaceAll(card("/a2a/nobody"), "nobody", "main"), card("/a2a/main"))
	assert.NotContains(t, card(""), `main"`)
	assert.Contains(t, card("/a2a/side"), "Open to all")
	extended, err := viewer.GetExtendedAgentCard(c.Ctx, &a2a.GetExtendedAgentCardRequest{})
	require.NoError(t, err)
	assert.Equal(t, []string{"Clerk", "Keeps the books"}, []string{extended.Name, extended.Description})
}
