package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func reasonOf(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return fmt.Sprint(err)
}

func echo(call *scripted.Call) scripted.Response { return scripted.Say(call.Last()) }

func TestJSONForm(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(1, didPart)})
	type run struct {
		ID, SessionKey, AgentID, ParentRunID, State, Reply, TraceID string
		Depth                                                       int
	}
	var sent struct{ Run run }
	code, body := c.HTTP("POST", "/v1/messages",
		`{"text":"go","sessionKey":"notes","agentId":"","origin":{},"wait":true}`)
	require.Equal(t, 200, code, body)
	require.NoError(t, json.Unmarshal([]byte(body), &sent))
	assert.Equal(t, run{
		sent.Run.ID, "agent:main:notes", "main", "", "RUN_STATE_OK", "did part 0", sent.Run.TraceID, 0,
	}, sent.Run)
	assert.Regexp(t, `^[0-9a-f]{32}$`, sent.Run.TraceID)

	var tree struct{ Runs []run }
	_, body = c.HTTP("GET", "/v1/runs/"+record.ShortID(sent.Run.ID)+"/tree", "")
	require.NoError(t, json.Unmarshal([]byte(body), &tree))
	require.Len(t, tree.Runs, 2)
	assert.Equal(t, []any{sent.Run.ID, 1}, []any{tree.Runs[1].ParentRunID, tree.Runs[1].Depth})

	for _, call := range [][3]string{
		{"GET", "?wait=true", ""}, {"POST", "/cancel", "{}"}, {"GET", "/events?messages=true", ""},
	} {
		code, body = c.HTTP(call[0], "/v1/runs/"+sent.Run.ID+call[1], call[2])
		assert.Equal(t, 200, code)
		assert.Contains(t, body, "RUN_STATE_OK")
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {list: [{id: "main"}, {id: "ops"}]}`})
	long := strings.Repeat("k", 513)
	for _, tc := range []struct {
		method, path, body string
		code               int
		says               string
	}{
		{"POST", "/v1/messages", `{"text":" "}`, 400, "text is empty"},
		{"POST", "/v1/messages", `{"txt":"hi"}`, 400, "txt"},
		{"POST", "/v1/messages", `{"text":`, 400, "EOF"},
		{"POST", "/v1/messages", "{\"text\":\"\xff\"}", 400, "UTF-8"},
		{"POST", "/v1/messages", `{"text":"` + strings.Repeat("x", 1<<20+1) + `"}`, 400, "limit is 1 MiB"},
		{"POST", "/v1/messages", `{"text":"hi","agentId":"nobody"}`, 404, "the agents are main, ops"},
		{
			"POST", "/v1/messages", `{"text":"hi","agentId":"ops","sessionKey":"agent:main:x"}`, 400,
			"belongs to agent main",
		},
		{"POST", "/v1/messages", `{"text":"hi","sessionKey":"` + long + `"}`, 400, "512"},
		{"POST", "/v1/messages", `{"text":"hi","idempotencyKey":"` + long + `"}`, 400, "idempotencyKey has 513 bytes"},
		{"POST", "/v1/messages", `{"text":"hi","idempotencyKey":"a\u0000"}`, 400, "control character"},
		{"POST", "/v1/messages", `{"text":"hi","origin":{"channel":"x","peer":{"kind":"herd","id":"1"}}}`, 400, "herd"},
		{"POST", "/v1/messages", `{"text":"hi","webhook":{"url":"file:///x"}}`, 400, "webhook.url"},
		{"POST", "/v1/messages", `{"text":"hi","budget":{"maxCostUsd":-1}}`, 400, "budget"},
		{"POST", "/v1/runs", `{"task":"hi","cleanup":"burn"}`, 400, "cleanup"},
		{"POST", "/v1/runs", `{"task":"hi","context":"fork"}`, 400, "parent"},
		{"GET", "/v1/runs/nothing", "", 404, "no run"},
		{"GET", "/v1/runs/nothing/events", "", 404, "no run"},
		{"GET", "/v1/runs?pageToken=x", "", 400, "page_token"},
		{"GET", "/v1/runs?sessionKey=%00", "", 200, `"runs":[]`},
		{"GET", "/v1/runs?sessionKey=%ff", "", 200, `"runs":[]`},
		{"GET", "/v1/history?sessionKey=never", "", 404, "no session"},
		{"POST", "/v1/approvals/0123abcd", `{"decision":"DECISION_DENY"}`, 404, "no open approval"},
		{"POST", "/v1/deliveries/resend", `{"id":"x"}`, 404, "no given-up delivery"},
	} {
		code, body := c.HTTP(tc.method, tc.path, tc.body)
		assert.Equal(t, tc.code, code, "%s %.80s", tc.path, tc.body)
		assert.Contains(t, body, tc.says)
	}
	assert.Empty(t, c.Model.Calls())
	assert.Equal(t, "hello", c.Reply(c.Post(strings.Repeat("x", 100<<10))))
}

// Every method of every service is walked, so a new one is covered without a change here.
func TestEveryRouteNeedsTheToken(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	conn, err := grpc.NewClient(strings.TrimPrefix(c.URL, "http://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	paths := []string{"/v1/models", "/v1/chat/completions", "/metrics", "/debug/pprof/", "/readyz/../v1/runs"}
	methods := []string{"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"}
	protoregistry.GlobalFiles.RangeFilesByPackage("brood.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for service, j := file.Services().Get(i), 0; j < service.Methods().Len(); j++ {
				method := service.Methods().Get(j)
				rule := proto.GetExtension(method.Options(), annotations.E_Http).(*annotations.HttpRule)
				methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), method.Name()))
				paths = append(paths,
					regexp.MustCompile(`\{\w+\}`).ReplaceAllString(cmp.Or(rule.GetGet(), rule.GetPost(),
						rule.GetDelete(), rule.GetPatch(), rule.GetPut(), "/v1/agents/main/files/x"), "x"))
			}
		}
		return true
	})
	require.Greater(t, len(methods), 18)
	for _, header := range []string{"", "Bearer", "Bearer wrong", "Basic " + rig.Token, "Bearer " + rig.Token[1:]} {
		for _, method := range methods {
			err := conn.Invoke(metadata.AppendToOutgoingContext(c.Ctx, "authorization", header), method,
				&emptypb.Empty{}, &emptypb.Empty{})
			assert.Equal(t, codes.Unauthenticated, status.Code(err), method)
		}
		for _, path := range paths {
			for _, verb := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"} {
				req, err := http.NewRequestWithContext(c.Ctx, verb, c.URL+path+"?token="+rig.Token, nil)
				require.NoError(t, err)
				req.Header.Set("Authorization", header)
				resp, err := http.DefaultClient.Do(req)
				require.NoError(t, err)
				assert.Equal(t, 401, resp.StatusCode, "%s %s", verb, path)
				require.NoError(t, resp.Body.Close())
			}
		}
	}
	health, err := healthpb.NewHealthClient(conn).Check(c.Ctx, &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	assert.Equal(t, healthpb.HealthCheckResponse_SERVING, health.GetStatus())
}

func TestNotReadyWithoutAScheduler(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach()})
	code, _ := c.HTTP("GET", "/readyz", "")
	assert.Equal(t, 200, code)
	c.Leader().Kill()
	code, _ = c.HTTP("GET", "/readyz", "")
	assert.Equal(t, 503, code)
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	ids := make([]string, 10)
	var senders sync.WaitGroup
	for i := range ids {
		senders.Go(func() {
			resp, err := c.Send(c.Ctx, &broodv1.SendRequest{Text: "once", IdempotencyKey: "k", Wait: i%2 == 0})
			assert.NoError(t, err)
			ids[i] = resp.GetRun().GetId()
		})
	}
	senders.Wait()
	c.Restart()
	again := c.Submit(&broodv1.SendRequest{Text: "once", IdempotencyKey: "k"})
	assert.Equal(t, slices.Repeat([]string{again.GetId()}, 10), ids)
	assert.Equal(t, "hello", again.GetReply())
	assert.Len(t, c.Model.Calls(), 1)
	_, err := c.Send(c.Ctx, &broodv1.SendRequest{Text: "twice", IdempotencyKey: "k"})
	assert.Equal(t, codes.AlreadyExists, status.Code(err))
}

func TestMessagesToOneSessionAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		return latch.Then(call, scripted.Say(fmt.Sprint(call.Last(), " after ", call.Replies())))
	}})
	// A caller that leaves cancels nothing.
	ctx, leave := context.WithCancel(c.Ctx)
	go func() { _, _ = c.Send(ctx, &broodv1.SendRequest{Text: "m0", Wait: true}) }()
	c.AwaitOpen(1)
	leave()
	runs := []*broodv1.Run{c.Post("m1"), c.Post("m2"), c.Post("m3")}
	latch.Open()
	for i, run := range runs {
		assert.Equal(t, fmt.Sprintf("m%d after %[1]d", i+1), c.Reply(run))
	}
	assert.Equal(t, 1, c.Model.Peak())
}

func TestSteerJoinsAtTheNextStep(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Script: func(call *scripted.Call) scripted.Response { return latch.Then(call, echo(call)) },
	})
	run := c.Post("go right")
	c.AwaitOpen(1)
	for range 2 {
		_, err := c.Steer(c.Ctx, &broodv1.SteerRequest{Id: run.GetId(), Text: "go left", IdempotencyKey: "k"})
		require.NoError(t, err)
	}
	latch.Open()
	assert.Equal(t, "go left", c.Reply(run))
	_, err := c.Steer(c.Ctx, &broodv1.SteerRequest{Id: run.GetId(), Text: "too late"})
	assert.Equal(t, "RUN_ENDED", reasonOf(err))
}

func TestOriginIsResolvedByBindings(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {list: [{id: "main"}, {id: "ops"}]},
		bindings: [{agentId: "ops", match: {channel: "slack", accountId: "*"}}]`})
	run := c.Submit(&broodv1.SendRequest{
		Text:   "hi",
		Wait:   true,
		Origin: &broodv1.Origin{Channel: "slack", Peer: &broodv1.Peer{Kind: "group", Id: "aB+c/D==.*>"}},
	})
	assert.Equal(t, []string{"ops", "agent:ops:slack:group:aB+c/D==.*>", "hello"}, []string{
		run.GetAgentId(), run.GetSessionKey(), run.GetReply(),
	})
}

func TestHostileBytes(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: once(echo, scripted.Spawn("nul \x00 "+strings.Repeat("汉", 300)))})
	key := make([]byte, 240)
	_, _ = rand.Read(key)
	root := c.Submit(&broodv1.SendRequest{
		Text:           "a\x00b" + strings.Repeat("汉", 300),
		SessionKey:     hex.EncodeToString(key),
		IdempotencyKey: hex.EncodeToString(key),
		Wait:           true,
	})
	assert.Contains(t, root.GetReply(), "a\x00b")
	assert.Contains(t, root.GetReply(), "nul \x00 汉")
	for _, path := range []string{
		"/v1/runs", "/v1/sessions", "/v1/usage?by=USAGE_GROUP_SESSION", "/v1/history?runId=" + root.GetId(),
	} {
		code, body := c.HTTP("GET", path, "")
		assert.Equal(t, 200, code, body)
	}
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: fanOutAndIn(5, didPart)})
	root := c.Ask("go")
	for path, want := range map[string]int{
		"/v1/runs?":            6,
		"/v1/runs?roots=true&": 1,
		"/v1/runs?state=RUN_STATE_OK&sessionKey=agent:main:main&": 1,
		"/v1/runs?live=true&":                 0,
		"/v1/runs/" + root.GetId() + "/tree?": 6,
		"/v1/sessions?":                       6,
		"/v1/history?":                        5,
		"/v1/usage?by=USAGE_GROUP_SESSION&":   6,
	} {
		seen := map[string]bool{}
		for token, more := "", true; more; more = token != "" {
			var page struct {
				Runs, Sessions, Messages, Rows []json.RawMessage
				NextPageToken                  string
			}
			code, body := c.HTTP("GET", path+"pageSize=2&pageToken="+token, "")
			require.Equal(t, 200, code, body)
			require.NoError(t, json.Unmarshal([]byte(body), &page))
			items := slices.Concat(page.Runs, page.Sessions, page.Messages, page.Rows)
			assert.LessOrEqual(t, len(items), 2)
			for _, item := range items {
				assert.False(t, seen[string(item)], path)
				seen[string(item)] = true
			}
			token = page.NextPageToken
		}
		assert.Len(t, seen, want, path)
	}
}

func TestConfigReloadsWithoutARestart(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {defaults: {maxConcurrent: 1}}`, Script: rig.Hang})
	c.Post("one")
	c.Submit(&broodv1.SendRequest{Text: "two", SessionKey: "two"})
	c.AwaitOpen(1)
	c.Configure(`agents: {defaults: {maxConcurrent: 2, model: "mock/other"}}`)
	c.AwaitOpen(2)
	assert.Equal(t, "other", c.Model.Calls()[1].Model)

	c.Configure(`agents: {defaults: {maxConcurrent: "many"}}`)
	require.NoError(t, c.Log().Await(c.Ctx, "maxConcurrent"))
	load, err := c.GetLanes(c.Ctx, &broodv1.GetLanesRequest{})
	require.NoError(t, err)
	assert.EqualValues(t, 2, load.GetLanes()[0].GetWidth())
}
