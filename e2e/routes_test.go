package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/services/router/auth"
)

// A routeCase says who may use a route, and how to aim it at what the user alice of the project shop has.
type routeCase struct {
	// route is SERVICE/METHOD for a gRPC method and its JSON form, and otherwise a pattern.
	route string
	// roles are those besides admin that may use it. "project-app" is an app key that is not bound to a user.
	roles string
	// request is JSON for a method, and otherwise a path, a space and any body. $NAME stands for an id of alice's.
	request string
	effect  routeEffect
}

type routeEffect int

const (
	unrelated routeEffect = iota // it concerns nothing of alice's
	lists                        // it answers anyone, and shows what is alice's only to those who may see it
	reads                        // it shows something of alice's, which for others does not exist
	counts                       // the same, with figures and no text
	changes                      // it changes something of alice's, which for others does not exist
)

const (
	everyone  = "anonymous viewer app project-app approver user-approver"
	anyKey    = "viewer app project-app approver user-approver"
	approvers = "approver user-approver"
	appKeys   = "app project-app"
	adminOnly = ""

	// mark is in all text of alice's, and of the operator's, whom no key of another project may see either.
	mark = "MARK"
)

// routeCases has every route. Those that destroy something come after all that need it.
var routeCases = []routeCase{
	{"BroodService/GetRun", anyKey, `{"id": "$ENDED"}`, reads},
	{"BroodService/GetTree", anyKey, `{"id": "$ENDED"}`, reads},
	{"BroodService/Watch", anyKey, `{"id": "$ENDED"}`, reads},
	{"RecordService/ListCalls", anyKey, `{"id": "$ENDED"}`, counts},
	{"RecordService/GetCallRequest", "viewer project-app approver", `{"id": "$ENDED", "number": 1}`, reads},
	{"RecordService/ListPhases", anyKey, `{"id": "$ENDED"}`, counts},
	{"RecordService/Fork", appKeys, `{"id": "$ENDED"}`, changes},
	{"BroodService/ListRuns", anyKey, `{"query": "MARK"}`, lists},
	{"BroodService/GetHistory", anyKey, `{"runId": "$ENDED"}`, reads},
	{"BroodService/GetHistory", anyKey, `{"sessionKey": "agent:main:MARK", "user": "$USER"}`, reads},
	{"BroodService/ListRuns", anyKey, `{}`, lists},
	{"BroodService/ListRuns", anyKey, `{"user": "$USER"}`, lists},
	{"BroodService/ListSessions", anyKey, `{}`, lists},
	{"BroodService/GetUsage", anyKey, `{"by": "USAGE_GROUP_USER"}`, lists},
	{"BroodService/GetUsage", anyKey, `{"by": "USAGE_GROUP_SESSION"}`, lists},
	{"BroodService/ListApprovals", anyKey, `{}`, lists},
	{"BroodService/ListPendingCalls", anyKey, `{}`, lists},
	{"BroodService/ListGrants", anyKey, `{}`, lists},
	{"BroodService/ListDeliveries", anyKey, `{"all": true}`, lists},
	{"BroodService/ListAgents", anyKey, `{}`, unrelated},
	{"BroodService/GetStatus", anyKey, `{}`, unrelated},
	{"BroodService/GetLanes", adminOnly, `{}`, unrelated},
	{"BroodService/Send", appKeys, `{"text": "hello"}`, unrelated},
	{"BroodService/Spawn", appKeys, `{"task": "hello", "parentRunId": "$WAITING"}`, changes},
	{"BroodService/Steer", appKeys, `{"id": "$WAITING", "text": "hello"}`, changes},
	{"BroodService/RetryFailed", appKeys, `{"since": "2020-01-01T00:00:00Z", "dryRun": true}`, lists},
	{"BroodService/Retry", appKeys, `{"id": "$FAILED"}`, changes},
	{"BroodService/Resend", appKeys, `{"id": "$DELIVERY"}`, changes},
	{"BroodService/ResendAll", appKeys, `{}`, unrelated},
	{"BroodService/Decide", approvers, `{"id": "$APPROVAL", "decision": "DECISION_DENY"}`, changes},
	{"BroodService/AnswerCall", appKeys, `{"id": "$CALL", "output": "done"}`, changes},
	{"BroodService/Cancel", appKeys, `{"id": "$WAITING"}`, changes},
	{"BroodService/RevokeGrant", approvers, `{"id": "$GRANT"}`, changes},
	{"BroodService/ResetSession", appKeys, `{"sessionKey": "agent:main:MARK", "user": "$USER"}`, changes},
	{"BroodService/DeleteSession", appKeys, `{"sessionKey": "agent:main:MARK", "user": "$USER"}`, changes},

	{"FileService/ListFiles", anyKey, `{"agentId": "main", "user": "$USER"}`, reads},
	{"FileService/GetFile", anyKey, `{"agentId": "main", "user": "$USER", "path": "MARK.txt"}`, reads},
	{"FileService/PutFile", appKeys, `{"path": "new.txt"}`, unrelated},
	{"FileService/RemoveFile", appKeys, `{"agentId": "main", "user": "$USER", "path": "MARK.txt"}`, changes},
	{"GET /v1/agents/{agent}/files/{path...}", anyKey, "/v1/agents/main/files/kept.txt?user=$USER", reads},
	{"PUT /v1/agents/{agent}/files/{path...}", appKeys, "/v1/agents/side/files/new.txt text", unrelated},
	{"DELETE /v1/agents/{agent}/files/{path...}", appKeys, "/v1/agents/main/files/kept.txt?user=$USER", changes},

	{"JobService/ListJobs", anyKey, `{}`, lists},
	{"JobService/GetJob", anyKey, `{"id": "$JOB"}`, reads},
	{"JobService/ListFirings", anyKey, `{"id": "$JOB"}`, reads},
	{"JobService/AddJob", appKeys, `{"job": {"message": "hello", "schedule": {"every": "3600s"}}}`, unrelated},
	{"JobService/EditJob", appKeys, `{"id": "$JOB", "job": {"name": "new"}, "fields": ["name"]}`, changes},
	{"JobService/SwitchJob", appKeys, `{"id": "$JOB", "disabled": true}`, changes},
	{"JobService/RunJob", appKeys, `{"id": "$JOB"}`, changes},
	{"JobService/RemoveJob", appKeys, `{"id": "$JOB"}`, changes},
	{"JobService/ListHeartbeats", adminOnly, `{}`, unrelated},
	{"JobService/RunHeartbeat", adminOnly, `{}`, unrelated},
	{"JobService/ListAlerts", adminOnly, `{}`, unrelated},

	{"ChatService/ListChannels", adminOnly, `{}`, unrelated},
	{"ChatService/ListPairings", adminOnly, `{}`, unrelated},
	{"ChatService/ApprovePairing", adminOnly, `{"code": "none"}`, unrelated},
	{"ChatService/RevokePairing", adminOnly, `{"code": "none"}`, unrelated},
	{"ChatService/RunCommand", adminOnly, `{"text": "/status"}`, unrelated},
	{"LessonService/ListLessons", adminOnly, `{}`, unrelated},
	{"LessonService/GetLesson", adminOnly, `{"id": "none"}`, unrelated},
	{"LessonService/DecideLesson", adminOnly, `{"id": "none"}`, unrelated},
	{"ModelService/ListModels", adminOnly, `{}`, unrelated},
	{"ModelService/RefreshCatalog", adminOnly, `{"listing": "none"}`, unrelated},
	{"WorkflowService/RunWorkflow", adminOnly, `{"text": "steps: []"}`, unrelated},

	{"KeyService/GetCaller", anyKey, `{}`, unrelated},
	{"KeyService/ListKeys", "project-app", `{}`, lists},
	{"KeyService/CreateKey", "project-app", `{"name": "k", "role": "KEY_ROLE_VIEWER", "user": "carol"}`, unrelated},
	{"KeyService/GetWebhookSecret", "project-app", `{}`, unrelated},
	{"KeyService/RevokeKey", "project-app", `{"id": "$KEY"}`, changes},
	{"KeyService/ListAudit", adminOnly, `{}`, unrelated},

	{"POST /v1/responses", appKeys, `/v1/responses {"input": "hi"}`, unrelated},
	{"GET /v1/responses/{id}", anyKey, "/v1/responses/$RESPONSE", reads},
	{"GET /v1/responses/{id}/input_items", anyKey, "/v1/responses/$RESPONSE/input_items", reads},
	{"POST /v1/responses/{id}/cancel", appKeys, "/v1/responses/$RESPONSE/cancel", changes},
	{"DELETE /v1/responses/{id}", appKeys, "/v1/responses/$RESPONSE", changes},
	{"POST /v1/conversations", appKeys, "/v1/conversations", unrelated},
	{"GET /v1/conversations/{id}", anyKey, "/v1/conversations/$THREAD", reads},
	{"GET /v1/conversations/{id}/items", anyKey, "/v1/conversations/$THREAD/items", reads},
	{"GET /v1/conversations/{id}/items/{item}", anyKey, "/v1/conversations/$THREAD/items/first", reads},
	{"POST /v1/conversations/{id}", appKeys, "/v1/conversations/$THREAD", changes},
	{"POST /v1/conversations/{id}/items", appKeys, "/v1/conversations/$THREAD/items", changes},
	{"DELETE /v1/conversations/{id}/items/{item}", appKeys, "/v1/conversations/$THREAD/items/first", changes},
	{"DELETE /v1/conversations/{id}", appKeys, "/v1/conversations/$THREAD", changes},
	{"POST /v1/files", appKeys, "/v1/files", unrelated},
	{"GET /v1/files", anyKey, "/v1/files", lists},
	{"GET /v1/files/{id}", anyKey, "/v1/files/$UPLOAD", reads},
	{"GET /v1/files/{id}/content", anyKey, "/v1/files/$UPLOAD/content", reads},
	{"DELETE /v1/files/{id}", appKeys, "/v1/files/$UPLOAD", changes},

	{"UserService/ListUsers", "project-app", `{}`, lists},
	{"UserService/EraseUser", "project-app", `{"id": "$USER"}`, changes},

	{"Health/Check", everyone, `{}`, unrelated},
	{"Health/List", everyone, `{}`, unrelated},
	{"Health/Watch", everyone, `{}`, unrelated},
	{"ServerReflection/ServerReflectionInfo", anyKey, `{"listServices": ""}`, unrelated},

	{auth.GatewayPattern, anyKey, "/v1/nothing", unrelated},
	{"GET /v1/runs/{id}/events", anyKey, "/v1/runs/none/events", unrelated}, // Watch aims it at alice
	{
		"POST /v1/chat/completions", appKeys, `/v1/chat/completions {"messages": [{"role": "user", "content": "hi"}]}`,
		unrelated,
	},
	{"GET /v1/models", anyKey, "/v1/models", unrelated},
	{"GET /v1/models/{id...}", anyKey, "/v1/models/brood", unrelated},
	{"GET /debug/pprof/", adminOnly, "/debug/pprof/cmdline", unrelated},
	{"GET /debug/pprof/profile", adminOnly, "/debug/pprof/profile?seconds=1", unrelated},
	{"POST /console/sign-out", anyKey, "/console/sign-out", unrelated},
	{"POST /a2a", anyKey, `/a2a {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}`, unrelated},
	{"POST /a2a/{agent}", anyKey, `/a2a/side {"jsonrpc": "2.0", "method": "ListTasks", "params": {}}`, unrelated},
	{"GET /a2a/{agent}", everyone, "/a2a/main", unrelated},
	{"GET /a2a/{agent}/.well-known/agent-card.json", everyone, "/a2a/main/.well-known/agent-card.json", unrelated},
	{"GET /.well-known/agent-card.json", everyone, "/.well-known/agent-card.json", unrelated},
	{"GET /readyz", everyone, "/readyz", unrelated},
	{"GET /openapi.json", everyone, "/openapi.json", unrelated},
	{"GET /healthz", everyone, "/healthz", unrelated},
	{"GET /{$}", everyone, "/", unrelated},
	{"GET /console/{file...}", everyone, "/console/main.js", unrelated},
	{"/channels/{platform}/{account}", everyone, "/channels/whatsapp/none", unrelated},
	// These have secrets of their own, for which no key or API token in the header stands in.
	{"POST /console/sign-in", "nobody", "/console/sign-in", unrelated},
	{"POST /hooks/wake", "nobody", `/hooks/wake {"text": "hello"}`, unrelated},
	{"POST /hooks/agent", "nobody", `/hooks/agent {"message": "hello"}`, unrelated},
}

// A routeWalk has a router, and all the ways to call it.
type routeWalk struct {
	*rig.Cluster
	conn      *grpc.ClientConn                           // sends no token by itself
	methods   map[string][]protoreflect.MethodDescriptor // by SERVICE/METHOD; reflection has two versions
	described *apiDescription
}

func startRouteWalk(t *testing.T) *routeWalk {
	c := rig.Start(t, rig.Options{
		Script: commandOrFailure,
		Config: hooksOn + `tools: {exec: {mode: "ask"}}, agents: {list: [{id: "main"}, {id: "side"}]},`,
	})
	conn, err := grpc.NewClient(strings.TrimPrefix(c.URL, "http://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &routeWalk{Cluster: c, conn: conn, methods: servedMethods(c), described: readAPIDescription(c)}
}

// servedMethods asks the router what it serves.
func servedMethods(c *rig.Cluster) map[string][]protoreflect.MethodDescriptor {
	stream, err := reflectionpb.NewServerReflectionClient(c.Conn).ServerReflectionInfo(c.Ctx)
	require.NoError(c.T, err)
	listServices := &reflectionpb.ServerReflectionRequest_ListServices{}
	require.NoError(c.T, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: listServices}))
	listed, err := stream.Recv()
	require.NoError(c.T, err)
	require.NoError(c.T, stream.CloseSend())
	served := map[string][]protoreflect.MethodDescriptor{}
	for _, service := range listed.GetListServicesResponse().GetService() {
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))
		require.NoError(c.T, err)
		methods := found.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			name := fmt.Sprint(found.Name(), "/", methods.Get(i).Name())
			served[name] = append(served[name], methods.Get(i))
		}
	}
	return served
}

func fullName(method protoreflect.MethodDescriptor) string {
	return fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
}

// assertAllRoutesHaveCases also holds the router to having a rule for each method. It refuses a plain route with none.
func (w *routeWalk) assertAllRoutesHaveCases() {
	routes := slices.Collect(maps.Keys(w.methods))
	plain := auth.Routes()
	for _, method := range slices.Concat(slices.Collect(maps.Values(w.methods))...) {
		assert.Contains(w.T, plain, fullName(method))
		plain = slices.DeleteFunc(plain, func(route string) bool { return route == fullName(method) })
	}
	known := map[string]bool{}
	for _, test := range routeCases {
		known[test.route] = true
	}
	assert.ElementsMatch(w.T, append(routes, plain...), slices.Collect(maps.Keys(known)))
}

// callGRPC returns a status in HTTP's terms, and the first answer or the error.
func (w *routeWalk) callGRPC(method protoreflect.MethodDescriptor, token, request string) (int, string) {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(w.Ctx, "authorization", "Bearer "+token))
	defer cancel()
	in := dynamicpb.NewMessage(method.Input())
	out := dynamicpb.NewMessage(method.Output())
	require.NoError(w.T, protojson.Unmarshal([]byte(request), in))
	stream, err := w.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, fullName(method))
	require.NoError(w.T, err)
	err = stream.SendMsg(in)
	require.True(w.T, err == nil || errors.Is(err, io.EOF), "%v", err) // the refusal may come first
	err = stream.RecvMsg(out)
	return runtime.HTTPStatusFromCode(status.Code(err)), status.Convert(err).Message() + protojson.Format(out)
}

var pathField = regexp.MustCompile(`\{(\w+)[^}]*\}`)

// callJSON calls a method's JSON form.
func (w *routeWalk) callJSON(method protoreflect.MethodDescriptor, token, request string) (int, string) {
	rule := proto.GetExtension(method.Options(), annotations.E_Http).(*annotations.HttpRule)
	pattern := rule.ProtoReflect().WhichOneof(rule.ProtoReflect().Descriptor().Oneofs().ByName("pattern"))
	var fields map[string]any
	require.NoError(w.T, json.Unmarshal([]byte(request), &fields))
	path := pathField.ReplaceAllStringFunc(rule.ProtoReflect().Get(pattern).String(), func(field string) string {
		name := pathField.FindStringSubmatch(field)[1]
		defer delete(fields, name)
		return url.PathEscape(fmt.Sprint(fields[name]))
	})
	verb := strings.ToUpper(string(pattern.Name()))
	if rule.GetBody() == "" {
		query := url.Values{}
		for name, value := range fields {
			query.Set(name, fmt.Sprint(value))
		}
		path += "?" + query.Encode()
		request = ""
	}
	code, answer := w.HTTPAs(token, verb, w.URL+path, request)
	w.described.check(w.T, verb, rule.ProtoReflect().Get(pattern).String(), code, answer)
	return code, answer
}

// A visitor calls every route.
type visitor struct {
	name, role, token string
	overGRPC          bool
	// hidden says that alice's work is not this visitor's to see.
	hidden bool
	// skips are routes on which a visitor is not an outsider, as they concern the whole project.
	skips string
}

func (w *routeWalk) visit(v visitor, alice *strings.Replacer) {
	for _, test := range routeCases {
		namesUser := strings.Contains(test.request, "$USER")
		test.request = alice.Replace(test.request)
		if v.role == "admin" && namesUser {
			test.request = strings.Replace(test.request, "{", `{"project": "shop", `, 1)
			test.request = strings.Replace(test.request, "?", "?project=shop&", 1)
		}
		methods, isMethod := w.methods[test.route]
		switch {
		case slices.Contains(strings.Fields(v.skips), test.route):
		case !isMethod && !v.overGRPC:
			verb, route, hasVerb := strings.Cut(test.route, " ")
			if !hasVerb {
				verb = http.MethodGet
			}
			path, body, _ := strings.Cut(test.request, " ")
			code, answer := w.HTTPAs(v.token, verb, w.URL+path, body)
			w.judge(v, test, code, answer)
			if strings.HasPrefix(route, "/v1/agents/") {
				w.described.check(w.T, verb, route, code, answer)
			}
		case isMethod:
			w.visitMethods(v, test, methods)
		}
	}
}

func (w *routeWalk) visitMethods(v visitor, test routeCase, methods []protoreflect.MethodDescriptor) {
	for _, method := range methods {
		call := w.callGRPC
		if !v.overGRPC && proto.HasExtension(method.Options(), annotations.E_Http) {
			call = w.callJSON
		}
		code, answer := call(method, v.token, test.request)
		w.judge(v, test, code, answer)
	}
}

func (w *routeWalk) judge(v visitor, test routeCase, code int, answer string) {
	what := fmt.Sprintf("%s, over gRPC %t, at %s %s: %.300s", v.name, v.overGRPC, test.route, test.request, answer)
	allowed := v.role == "admin" || slices.Contains(strings.Fields(test.roles), v.role)
	mayQuoteMark := code == http.StatusNotFound && strings.Contains(test.request, mark)
	if (v.hidden || !allowed) && !mayQuoteMark {
		assert.NotContains(w.T, answer, mark, what)
	}
	switch {
	case test.roles == "nobody":
		assert.Contains(w.T, []int{http.StatusUnauthorized, http.StatusTooManyRequests}, code, what)
	case !allowed && v.role == "anonymous":
		assert.Equal(w.T, http.StatusUnauthorized, code, what)
	case !allowed:
		assert.Equal(w.T, http.StatusForbidden, code, what)
	case test.effect == unrelated:
		assert.NotContains(w.T, []int{http.StatusUnauthorized, http.StatusForbidden}, code, what)
		assert.Less(w.T, code, http.StatusInternalServerError, what)
	case v.hidden && test.effect != lists:
		assert.Equal(w.T, http.StatusNotFound, code, what)
	case v.hidden, test.effect == counts:
		assert.Equal(w.T, http.StatusOK, code, what)
	case test.effect == changes:
		// An earlier route may have left it in the wrong state, but it is found.
		assert.Contains(w.T, []int{http.StatusOK, http.StatusBadRequest}, code, what)
	default:
		assert.Equal(w.T, http.StatusOK, code, what)
		assert.Contains(w.T, answer, mark, what)
	}
}

// giveAliceOneOfEverything works through an app key of shop. It returns what fills in a routeCase's request.
func (w *routeWalk) giveAliceOneOfEverything(app keyHolder) *strings.Replacer {
	const alice = "MARK-alice"
	send := func(session, text string) *broodv1.Run {
		return app.send(&broodv1.SendRequest{User: alice, SessionKey: session, Text: text})
	}
	asked := func(run *broodv1.Run) string {
		return w.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_APPROVAL).GetApproval().GetId()
	}
	// The announcer refuses this address, so the delivery stays in the list.
	hook := &broodv1.Webhook{Url: strings.Replace(w.ModelURL, "127.0.0.1", "localhost", 1)}
	ended := app.send(&broodv1.SendRequest{User: alice, SessionKey: mark, Text: mark, Webhook: hook, Wait: true})
	failed := w.Wait(send("failed", "fail "+mark))
	waiting := send("waiting", "run date +"+mark)
	calling := app.send(&broodv1.SendRequest{
		User: alice, SessionKey: "calling", Text: "call " + mark,
		Tools: []*broodv1.CallerTool{{Name: mark}}, Wait: true,
	})
	granted := send("granted", "run echo "+mark)
	always := &broodv1.DecideRequest{Id: asked(granted), Decision: broodv1.Decision_DECISION_ALLOW_ALWAYS}
	_, err := w.Decide(w.Ctx, always)
	require.NoError(w.T, err)
	w.Wait(granted)
	grants, err := app.ListGrants(w.Ctx, nil)
	require.NoError(w.T, err)

	for _, name := range []string{"kept.txt", mark + ".txt"} {
		code, answer := w.HTTPAs(app.secret, http.MethodPut, w.URL+"/v1/agents/main/files/"+name+"?user="+alice, mark)
		require.Equal(w.T, http.StatusOK, code, answer)
	}
	job := app.addJob(&broodv1.AddJobRequest{User: alice, Job: hourlyJob("", mark)})
	app.fire(job.GetId())
	key := app.makeKey(&broodv1.CreateKeyRequest{Name: mark, Role: auth.Viewer, User: alice})
	openAI := openAIClient{w.Cluster, w.URL, app.secret}
	thread := openAI.must("POST", "/v1/conversations?user="+alice,
		`{"metadata": {"k": "MARK"}, "items": [{"id": "first", "role": "user", "content": "MARK"}]}`)
	return strings.NewReplacer(
		"$RESPONSE", openAI.respond(`"user": %q, "input": "MARK"`, alice).ID,
		"$THREAD", thread.ID,
		"$UPLOAD", openAI.upload("?user="+alice, mark, mark).ID,
		"$USER", alice,
		"$ENDED", ended.GetId(),
		"$FAILED", failed.GetId(),
		"$WAITING", waiting.GetId(),
		"$APPROVAL", asked(waiting),
		"$CALL", calling.GetPendingCalls()[0].GetId(),
		"$DELIVERY", "announce:v1:"+ended.GetSessionKey()+":"+ended.GetId(),
		"$GRANT", grants.GetGrants()[0].GetId(),
		"$JOB", "shop:"+job.GetId(),
		"$KEY", key.id,
	)
}

func TestEveryRouteKeepsToRolesAndProjects(t *testing.T) {
	t.Parallel()
	w := startRouteWalk(t)
	w.assertAllRoutesHaveCases()
	admin := holderOf(w.Cluster, rig.Token)
	key := func(role broodv1.KeyRole, project, user string, agents ...string) keyHolder {
		request := &broodv1.CreateKeyRequest{Name: "k", Role: role, Project: project, User: user, Agents: agents}
		return admin.makeKey(request)
	}
	app := key(auth.App, "shop", "")
	alice := w.giveAliceOneOfEverything(app)
	w.Submit(&broodv1.SendRequest{Text: mark, SessionKey: mark, Wait: true})

	const wholeProject = "UserService/ListUsers UserService/EraseUser"
	for _, outsider := range []visitor{
		{name: "no token", role: "anonymous"},
		{name: "another project's viewer", role: "viewer", token: key(auth.Viewer, "other", "").secret},
		{name: "another project's app", role: "project-app", token: key(auth.App, "other", "").secret},
		{name: "another project's approver", role: "approver", token: key(auth.Approver, "other", "").secret},
		{name: "another user's app", role: "app", token: key(auth.App, "shop", "bob").secret},
		{name: "another user's approver", role: "user-approver", token: key(auth.Approver, "shop", "bob").secret},
		{name: "another agent's approver", role: "approver", token: key(auth.Approver, "shop", "", "side").secret},
		{
			name: "another agent's app", role: "project-app", token: key(auth.App, "shop", "", "side").secret,
			skips: wholeProject,
		},
	} {
		outsider.hidden = true
		for _, outsider.overGRPC = range []bool{false, true} {
			w.visit(outsider, alice)
		}
	}

	// The first of these finds all of alice's work as it was, so no outsider has changed it.
	for _, insider := range []visitor{
		{name: "the viewer", role: "viewer", token: key(auth.Viewer, "shop", "").secret},
		{name: "the approver", role: "approver", token: key(auth.Approver, "shop", "").secret},
		{name: "the app", role: "project-app", token: app.secret},
		{name: "an admin", role: "admin", token: key(auth.Admin, "", "").secret},
	} {
		for _, insider.overGRPC = range []bool{false, true} {
			w.visit(insider, alice)
			if insider.role != "viewer" {
				_, _ = admin.EraseUser(w.Ctx, &broodv1.EraseUserRequest{Project: "shop", Id: alice.Replace("$USER")})
				alice = w.giveAliceOneOfEverything(app)
			}
		}
	}
}
