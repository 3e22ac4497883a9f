package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

// A keyHolder calls the API with one key or token.
type keyHolder struct {
	*client.Client
	c          *rig.Cluster
	id, secret string
}

func holderAt(c *rig.Cluster, routerURL, secret string) keyHolder {
	calls, err := client.New(client.Server{URL: routerURL, Token: secret})
	require.NoError(c.T, err)
	c.T.Cleanup(calls.Close)
	return keyHolder{Client: calls, c: c, secret: secret}
}

func holderOf(c *rig.Cluster, secret string) keyHolder { return holderAt(c, c.URL, secret) }

func (h keyHolder) makeKey(request *broodv1.CreateKeyRequest) keyHolder {
	h.c.T.Helper()
	made, err := h.CreateKey(h.c.Ctx, request)
	require.NoError(h.c.T, err)
	holder := holderOf(h.c, made.GetSecret())
	holder.id = made.GetKey().GetId()
	return holder
}

func appOf(c *rig.Cluster, project string) keyHolder {
	return holderOf(c, rig.Token).makeKey(&broodv1.CreateKeyRequest{Name: "web", Role: auth.App, Project: project})
}

func (h keyHolder) keyForUser(user string) keyHolder {
	return h.makeKey(&broodv1.CreateKeyRequest{Name: "browser", Role: auth.App, User: user})
}

func (h keyHolder) send(request *broodv1.SendRequest) *broodv1.Run {
	h.c.T.Helper()
	sent, err := h.Send(h.c.Ctx, request)
	require.NoError(h.c.T, err)
	return sent.GetRun()
}

func hourlyJob(id, message string) *broodv1.Job {
	return &broodv1.Job{Id: id, Message: message, Schedule: &broodv1.Schedule{Every: durationpb.New(time.Hour)}}
}

func (h keyHolder) addJob(request *broodv1.AddJobRequest) *broodv1.Job {
	h.c.T.Helper()
	added, err := h.AddJob(h.c.Ctx, request)
	require.NoError(h.c.T, err)
	return added.GetJob()
}

// fire runs a job that has not run before, and returns what came of it.
func (h keyHolder) fire(jobID string) *broodv1.Firing {
	h.c.T.Helper()
	_, err := h.RunJob(h.c.Ctx, &broodv1.RunJobRequest{Id: jobID})
	require.NoError(h.c.T, err)
	var history *broodv1.ListFiringsResponse
	h.c.Eventually("the job has run", func() bool {
		history, err = h.ListFirings(h.c.Ctx, &broodv1.ListFiringsRequest{Id: jobID})
		require.NoError(h.c.T, err)
		return len(history.GetFirings()) > 0
	})
	return history.GetFirings()[0]
}

// commandOrFailure is a model that runs the command after "run", fails on "fail", hangs on "hang", and else echoes.
func commandOrFailure(call *scripted.Call) scripted.Response {
	verb, rest, _ := strings.Cut(call.Last(), " ")
	switch verb {
	case "run":
		return scripted.Use(scripted.Tool("exec", fmt.Sprintf(`{"command": %q}`, rest)))
	case "fail":
		return scripted.Fail(http.StatusBadRequest, `{"error": {"message": "no"}}`)
	case "call":
		return scripted.Use(scripted.Tool(rest, "{}"))
	case "hang":
		return rig.Hang(call)
	default:
		return echo(call)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// textsOf runs a query of one text column.
func textsOf(c *rig.Cluster, query string) []string {
	c.T.Helper()
	texts, err := store.Collect(c.Ctx, c.DB, pgx.RowTo[string], query)
	require.NoError(c.T, err, query)
	return texts
}

// dumpOf returns all that the database holds. Binary columns are in hex.
func dumpOf(c *rig.Cluster) string {
	var dump strings.Builder
	for _, table := range textsOf(c, "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'") {
		fmt.Fprintln(&dump, textsOf(c, "SELECT t::text FROM "+table+" t"))
	}
	return dump.String()
}

func assertNotStored(c *rig.Cluster, secret string) {
	c.T.Helper()
	dump := dumpOf(c)
	stored := strings.Contains(dump, secret) || strings.Contains(dump, fmt.Sprintf("%x", secret))
	assert.False(c.T, stored, "the database holds %s", secret)
}

func TestTheCommandMakesListsAndRevokesKeys(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: echo})
	made := printsJSON(c, &broodv1.CreateKeyResponse{}, "keys", "create", "--name", "web", "--role", "app",
		"--project", "shop", "--agent", "main", "--daily-cost", "5", "--user-daily-cost", "0.5", "--expires", "30d")
	id, secret := made.GetKey().GetId(), made.GetSecret()
	assert.WithinDuration(t, time.Now().AddDate(0, 0, 30), made.GetKey().GetExpiresAt().AsTime(), 2*time.Hour)
	assertNotStored(c, secret)
	assert.Regexp(t, id+` +web +app +shop .*agent main, \$5 a day, \$0.5 a user and day`, prints(c, "keys"))

	assert.Equal(t, "from ann\n", prints(c, "send", "--token", secret, "--user", "ann", "from ann"))
	prints(c, "send", "--token", secret, "from the project")
	prints(c, "send", "from the operator")
	assert.Contains(t, prints(c, "history", "--project", "shop", "--user", "ann", "--session", "main"), "from ann")
	assert.Contains(t, prints(c, "history", "--token", secret), "from the project")
	assert.NotContains(t, prints(c, "ps", "--all", "--project", "shop", "--user", "ann"), "from the")
	byUser := prints(c, "usage", "--by", "user")
	for _, label := range []string{"ann (shop)", "(shop)", "(operator)"} {
		assert.Contains(t, byUser, "\n"+label)
	}
	assert.Len(t, printsJSON(c, &broodv1.GetUsageResponse{}, "usage", "--by", "project").GetRows(), 2)

	prints(c, "keys", "revoke", id)
	prints(c, "keys", "revoke", id)
	assert.ErrorIs(t, errorOf(holderOf(c, secret).ListRuns(c.Ctx, nil)), client.ErrUnauthenticated)
	assert.Empty(t, prints(c, "keys"))
	assert.Contains(t, prints(c, "keys", "--all"), "revoked")
	assert.Regexp(t, `^.*\n.* token +key-revoked +shop +`+id+`\s*\n.* token +key-created +shop +`+id+` +app\n$`,
		prints(c, "audit"))
	assert.NotContains(t, c.Log().String(), secret)
}

func TestAKeyCanMakeOnlyWeakerKeys(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {list: [{id: "main"}, {id: "side"}]},`})
	admin := holderOf(c, rig.Token)
	type request = broodv1.CreateKeyRequest
	for want, refused := range map[string]*request{
		"needs a name":          {Role: auth.Viewer},
		"role must be":          {Name: "k"},
		"project of its own":    {Name: "k", Role: auth.App},
		"takes no project":      {Name: "k", Role: auth.Admin, Project: "shop"},
		"project's name":        {Name: "k", Role: auth.App, Project: "a:b"},
		"only those take":       {Name: "k", Role: auth.Viewer, DailyCostUsd: 1},
		"not negative":          {Name: "k", Role: auth.Admin, DailyCostUsd: -1},
		"above zero":            {Name: "k", Role: auth.Admin, ExpiresIn: durationpb.New(0)},
		`there is no agent "x"`: {Name: "k", Role: auth.Viewer, Agents: []string{"x"}},
	} {
		assert.ErrorContains(t, errorOf(admin.CreateKey(c.Ctx, refused)), want)
	}

	app := admin.makeKey(&request{
		Name: "web", Role: auth.App, Project: "shop", Agents: []string{"side"},
		ExpiresIn: durationpb.New(2 * time.Hour),
	})
	for _, refused := range []*request{
		{Role: auth.App},
		{Role: auth.Admin},
		{Role: auth.Approver, User: "ann"},
		{Role: auth.App, User: "ann", Agents: []string{"main"}},
		{Role: auth.App, User: "ann", ExpiresIn: durationpb.New(25 * time.Hour)},
	} {
		refused.Name = "k"
		assert.ErrorIs(t, errorOf(app.CreateKey(c.Ctx, refused)), client.ErrForbidden, refused)
	}
	elsewhere := &request{Name: "k", Role: auth.App, User: "ann", Project: "other"}
	assert.ErrorIs(t, errorOf(app.CreateKey(c.Ctx, elsewhere)), client.ErrNotFound)

	ann := app.keyForUser("ann")
	app.makeKey(&request{Name: "long", Role: auth.App, User: "bob", ExpiresIn: durationpb.New(3 * time.Hour)})
	listed, err := app.ListKeys(c.Ctx, nil)
	require.NoError(t, err)
	require.Len(t, listed.GetKeys(), 3)
	long, usual, maker := listed.GetKeys()[0], listed.GetKeys()[1], listed.GetKeys()[2]
	assert.Equal(t, maker.GetExpiresAt().AsTime(), long.GetExpiresAt().AsTime(), "it does not outlive its maker")
	assert.WithinDuration(t, time.Now().Add(time.Hour), usual.GetExpiresAt().AsTime(), 10*time.Minute)
	run := ann.send(&broodv1.SendRequest{Text: "hello"})
	assert.Equal(t, []string{"shop", "ann", "side"}, []string{run.GetProject(), run.GetUser(), run.GetAgentId()})
	assert.ErrorIs(t, errorOf(ann.Send(c.Ctx, &broodv1.SendRequest{Text: "hi", User: "bob"})), client.ErrForbidden)

	_, err = app.EraseUser(c.Ctx, &broodv1.EraseUserRequest{Id: "ann"})
	require.NoError(t, err)
	c.Eventually("an erased user's key is refused", func() bool {
		status, _ := c.HTTPAs(ann.secret, http.MethodGet, c.URL+"/v1/runs", "")
		return status == http.StatusUnauthorized
	})
}

func TestWhatAKeyBelowAdminCannotAskFor(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `
		acp: {agents: {helper: {command: "true", users: "all"}}},
		agents: {list: [
			{id: "main", model: {primary: "mock/m", fallbacks: ["mock/other"]}},
			{id: "outside", runtime: {type: "acp", acp: {agent: "helper"}}},
			{id: "hidden"},
		]},`})
	app := holderOf(c, rig.Token).makeKey(&broodv1.CreateKeyRequest{
		Name: "web", Role: auth.App, Project: "shop", Agents: []string{"main", "outside"},
	})
	const hourly = `"schedule": {"every": "3600s"}`
	const hello = `"messages": [{"role": "user", "content": "hello"}]`
	for _, request := range []string{
		`/v1/messages {"text": "hi", "origin": {"channel": "telegram", "peer": {"kind": "direct", "id": "1"}}}`,
		`/v1/messages {"text": "hi", "agentId": "hidden"}`,
		`/v1/messages {"text": "hi", "agentId": "missing"}`,
		`/v1/messages {"text": "hi", "sessionKey": "agent:missing:main"}`,
		`/v1/messages {"text": "hi", "agentId": "outside"}`,
		`/v1/messages {"text": "hi", "sessionKey": "acp:helper:1"}`,
		`/v1/messages {"text": "hi", "webhook": {"url": "` + c.ModelURL + `"}}`,
		`/v1/runs {"task": "hi", "model": "claude/c"}`,
		`/v1/runs {"task": "hi", "agentId": "hidden"}`,
		`/v1/runs {"task": "hi", "agentId": "outside"}`,
		`/v1/runs {"task": "hi", "runtime": "acp", "agentId": "helper"}`,
		`/v1/jobs {"job": {"message": "hi", "chat": {"channel": "owner"}, ` + hourly + `}}`,
		`/v1/jobs {"job": {"workflow": {"entry": "a.yaml"}, ` + hourly + `}}`,
		`/v1/jobs {"job": {"message": "hi", "model": "claude/c", ` + hourly + `}}`,
		`/v1/jobs {"job": {"message": "hi", "agentId": "hidden", ` + hourly + `}}`,
		`/v1/jobs {"job": {"message": "hi", "webhook": {"url": "` + c.ModelURL + `"}, ` + hourly + `}}`,
		`/v1/chat/completions {"model": "brood/hidden", ` + hello + `}`,
	} {
		path, body, _ := strings.Cut(request, " ")
		status, answer := postWith(c, path, app.secret, body)
		assert.Equal(t, http.StatusForbidden, status, "%s: %s", request, answer)
	}
	headers := map[string]string{"x-openclaw-model": "claude/c", "x-openclaw-message-channel": "slack"}
	for header, value := range headers {
		status, _ := postWith(c, "/v1/chat/completions", app.secret, "{"+hello+"}", header, value)
		assert.Equal(t, http.StatusForbidden, status, header)
	}
	assert.Empty(t, c.Model.Calls())
	for _, path := range []string{"/v1/agents", "/v1/models"} {
		_, listed := c.HTTPAs(app.secret, http.MethodGet, c.URL+path, "")
		assert.Contains(t, listed, "outside")
		assert.NotContains(t, listed, "hidden")
	}
	listed, err := app.Spawn(c.Ctx, &broodv1.SpawnRequest{Task: "hi", Model: "mock/other", Wait: true})
	require.NoError(t, err)
	assert.Equal(t, "mock/other", listed.GetRun().GetModel())
	app.send(&broodv1.SendRequest{Text: "hi", Wait: true})
	assert.Contains(t, string(latestCall(c).Body), "mock/other")
	assert.NotContains(t, string(latestCall(c).Body), "claude/c", "the agent is not offered what it cannot use")
}

func TestNamesMeanSomethingElseForEachProjectAndUser(t *testing.T) {
	t.Parallel()
	repeatAll := func(call *scripted.Call) scripted.Response { return scripted.Say(call.Text()) }
	c := rig.Start(t, rig.Options{Script: repeatAll})
	admin, shop, other := holderOf(c, rig.Token), appOf(c, "shop"), appOf(c, "other")
	askers := []struct {
		keyHolder
		user string
	}{{admin, ""}, {admin, "ann"}, {shop, ""}, {shop, "ann"}, {shop, "bob"}, {other, "ann"}}
	for i, asker := range askers {
		text := fmt.Sprint("text ", i)
		request := &broodv1.SendRequest{Text: text, User: asker.user, SessionKey: "s", IdempotencyKey: "k", Wait: true}
		run := asker.send(request)
		assert.Equal(t, text, run.GetReply(), "the session holds nothing else")
		assert.Equal(t, run.GetId(), asker.send(request).GetId())
		history, err := asker.GetHistory(c.Ctx, &broodv1.GetHistoryRequest{SessionKey: "s", User: asker.user})
		require.NoError(t, err)
		assert.Equal(t, text, record.Text(history.GetMessages()[0]))
	}
	assert.Equal(t, len(askers)-1, countRows(c, "receipts WHERE key LIKE 'user:%:api:k'"))
	assert.Equal(t, 1, countRows(c, "receipts WHERE key = 'api:k'"), "the operator's keys are as they were stored")

	// Only someone who may see all users gets the one session of that name.
	shop.send(&broodv1.SendRequest{Text: "hello", User: "bob", SessionKey: "bobs", Wait: true})
	assert.NoError(t, errorOf(admin.GetHistory(c.Ctx, &broodv1.GetHistoryRequest{SessionKey: "bobs"})))
	forgetful := &broodv1.DeleteSessionRequest{SessionKey: "bobs"}
	assert.ErrorIs(t, errorOf(shop.DeleteSession(c.Ctx, forgetful)), client.ErrNotFound)

	owners := []keyHolder{admin, shop, other, shop.keyForUser("ann"), shop.keyForUser("bob")}
	for i, owner := range owners {
		added := owner.addJob(&broodv1.AddJobRequest{Job: hourlyJob("daily", fmt.Sprint("job ", i)), Replace: true})
		assert.Equal(t, "daily", added.GetId())
	}
	for i, owner := range owners {
		found, err := owner.GetJob(c.Ctx, &broodv1.GetJobRequest{Id: "daily"})
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint("job ", i), found.GetJob().GetMessage())
	}
	forCarol := &broodv1.AddJobRequest{Job: hourlyJob("daily", "hello"), User: "carol", Replace: true}
	assert.ErrorIs(t, errorOf(shop.AddJob(c.Ctx, forCarol)), client.ErrKeyReused)
	shop.fire("daily")
	require.NoError(t, errorOf(shop.RemoveJob(c.Ctx, &broodv1.RemoveJobRequest{Id: "daily"})))
	shop.addJob(forCarol)
	assert.Zero(t, countRows(c, "job_firings"), "carol's job has no history of another's")
}

func TestDailyBudgetsHoldForAKeyItsUsersAndTheKeysThatItMakes(t *testing.T) {
	t.Parallel()
	// Each call costs $0.40, and a run goes on until a budget ends it.
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {params: {maxTokens: 200000}}},
			models: {providers: {mock: {models: [{id: "m", maxTokens: 200000, contextWindow: 1000000,
				cost: {input: 1, output: 2}}]}}},`,
		Script: spendAll,
	})
	admin := holderOf(c, rig.Token)
	app := admin.makeKey(&broodv1.CreateKeyRequest{
		Name: "web", Role: auth.App, Project: "shop", DailyCostUsd: 0.25, UserDailyCostUsd: 0.1,
	})
	today := time.Now().UTC().YearDay()
	spend := func(holder keyHolder, user string) *broodv1.Run {
		sent, err := holder.Send(c.Ctx, &broodv1.SendRequest{Text: "spend", User: user, Wait: true})
		if err != nil {
			require.ErrorIs(t, err, client.ErrBudget)
			return &broodv1.Run{Error: err.Error()}
		}
		return sent.GetRun()
	}
	first := spend(app, "ann")
	again := spend(app.keyForUser("ann"), "")
	retried, _ := appOf(c, "shop").Retry(c.Ctx, &broodv1.RetryRequest{Id: first.GetId(), Wait: true})
	second := spend(app.keyForUser("bob"), "")
	third := spend(app, "carol")
	if time.Now().UTC().YearDay() != today {
		return // a new day has brought new budgets
	}
	cost := func(run *broodv1.Run) float64 { return run.GetTreeUsage().GetCostUsd() }
	assert.Contains(t, first.GetError(), "this user's")
	assert.InDelta(t, 0.095, cost(first)+cost(again)+cost(retried.GetRun()), 0.005)
	assert.InDelta(t, 0.095, cost(second), 0.005)
	assert.Contains(t, third.GetError(), "the key web's")
	assert.InDelta(t, 0.055, cost(third), 0.01)
}

func TestARetryOrAChildIsHeldToTheKeyThatAsksForIt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: commandOrFailure})
	first := appOf(c, "shop")
	second := holderOf(c, rig.Token).makeKey(&broodv1.CreateKeyRequest{
		Name: "capped", Role: auth.App, Project: "shop", UserDailyCostUsd: 1,
	})
	failed := first.send(&broodv1.SendRequest{Text: "fail", User: "ann", Wait: true})
	parent := first.send(&broodv1.SendRequest{Text: "hang", User: "ann", SessionKey: "parent"})
	retried, err := second.Retry(c.Ctx, &broodv1.RetryRequest{Id: failed.GetId()})
	require.NoError(t, err)
	child, err := second.Spawn(c.Ctx, &broodv1.SpawnRequest{Task: "hello", ParentRunId: parent.GetId()})
	require.NoError(t, err)
	own := second.send(&broodv1.SendRequest{Text: "hello", User: "ann", SessionKey: "own"})
	ownRecord, err := c.DB.Run(c.Ctx, own.GetId())
	require.NoError(t, err)
	for _, run := range []*broodv1.Run{retried.GetRun(), child.GetRun()} {
		rec, err := c.DB.Run(c.Ctx, run.GetId())
		require.NoError(t, err)
		held := rec.GetSpec().GetRights()
		assert.Equal(t, "ann", run.GetUser())
		assert.ElementsMatch(t, []string{first.id, second.id}, held.GetKeyIds())
		require.Len(t, held.GetDailyBudgets(), 1)
		assert.True(t, held.GetDailyBudgets()[0].EqualVT(ownRecord.GetSpec().GetRights().GetDailyBudgets()[0]))
	}
	asBob := &broodv1.SpawnRequest{Task: "hello", ParentRunId: parent.GetId(), User: "bob"}
	assert.ErrorIs(t, errorOf(second.Spawn(c.Ctx, asBob)), client.ErrNotFound)
}

func TestAnUnknownQueryParameterIsAnError(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	run := c.Ask("hello")
	for _, request := range []string{
		"GET /v1/runs?usr=ann", "GET /v1/agents?x=1", "GET /v1/runs/" + run.GetId() + "?id=other", "GET /v1/runs?a=%zz",
		"GET /v1/runs/" + run.GetId() + "/events?mesages=true", "GET /v1/models?x=1", "DELETE /v1/jobs/none?x=1",
		"POST /v1/runs/" + run.GetId() + "/cancel?wait=true",
	} {
		method, path, _ := strings.Cut(request, " ")
		status, answer := c.HTTP(method, path, "")
		assert.Equal(t, http.StatusBadRequest, status, "%s: %s", request, answer)
	}
	status, _ := c.HTTP(http.MethodGet, "/v1/runs?pageSize=1&agent_id=main", "")
	assert.Equal(t, http.StatusOK, status)
}

func TestTheAuditLogSaysWhoDidWhatAndHoldsNoText(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", `dmPolicy: "pairing", allowFrom: [1]`, rig.Options{
		Script: commandOrFailure, Config: `tools: {exec: {mode: "ask"}}, commands: {ownerAllowFrom: ["telegram:1"]},`,
	})
	admin, app := holderOf(c.Cluster, rig.Token), appOf(c.Cluster, "shop")
	approver := admin.makeKey(&broodv1.CreateKeyRequest{Name: "desk", Role: auth.Approver, Project: "shop"})
	approvalOf := func(run *broodv1.Run) string {
		return c.AwaitReason(run, broodv1.WaitReason_WAIT_REASON_APPROVAL).GetApproval().GetId()
	}
	asking := app.send(&broodv1.SendRequest{Text: "run echo PRIVATE", User: "PRIVATE", SessionKey: "PRIVATE"})
	decision := &broodv1.DecideRequest{Id: approvalOf(asking), Decision: broodv1.Decision_DECISION_ALLOW_ALWAYS}
	for range 2 {
		require.NoError(t, errorOf(approver.Decide(c.Ctx, decision)))
	}
	c.Wait(asking)
	grants, err := admin.ListGrants(c.Ctx, nil)
	require.NoError(t, err)
	revocation := &broodv1.RevokeGrantRequest{Id: grants.GetGrants()[0].GetId()}
	require.NoError(t, errorOf(admin.RevokeGrant(c.Ctx, revocation)))
	hanging := app.send(&broodv1.SendRequest{Text: "hang PRIVATE", User: "PRIVATE"})
	require.NoError(t, errorOf(app.Cancel(c.Ctx, &broodv1.CancelRequest{Id: hanging.GetId()})))
	deletion := &broodv1.DeleteSessionRequest{SessionKey: "PRIVATE", User: "PRIVATE"}
	require.NoError(t, errorOf(app.DeleteSession(c.Ctx, deletion)))
	require.NoError(t, errorOf(app.EraseUser(c.Ctx, &broodv1.EraseUserRequest{Id: "PRIVATE"})))

	const awaitsApproval = "ended_at IS NULL AND project = 'default'"
	c.chat.Say(direct("1", "run echo PRIVATE"))
	c.Eventually("the chat's run asks", func() bool { return countRows(c.Cluster, "waits WHERE "+awaitsApproval) == 1 })
	c.chat.Say(direct("1", "/approve "+textsOf(c.Cluster, "SELECT id FROM waits WHERE "+awaitsApproval)[0]+" deny"))
	c.Eventually("it has ended", func() bool { return countRows(c.Cluster, "runs WHERE ended_at IS NULL") == 0 })
	c.chat.Say(direct("1", "hang"))
	c.AwaitOpen(1)
	c.chat.Say(direct("1", "/stop"))
	c.chat.Say(direct("3", "let me in"))
	c.Eventually("the stranger has a code", func() bool { return countRows(c.Cluster, "pairings") == 1 })
	prints(c.Cluster, "pairing", "approve", textsOf(c.Cluster, "SELECT code FROM pairings")[0])

	want := []string{
		"token key-created shop", "token key-created shop", "desk approval-decided shop", "token grant-revoked shop",
		"web run-stopped shop", "web session-deleted shop", "web user-erased shop",
		"chat:telegram:1 approval-decided default", "chat:telegram:1 run-stopped default",
		"token pairing-approved default",
	}
	c.Eventually("all is recorded", func() bool { return countRows(c.Cluster, "audit") >= len(want) })
	var got []string
	for entry, err := range client.Items(c.Ctx, admin.ListAudit, &broodv1.ListAuditRequest{PageSize: 3},
		(*broodv1.ListAuditResponse).GetEntries) {
		require.NoError(t, err)
		assert.NotContains(t, entry.String(), "PRIVATE")
		who := cmp.Or(entry.GetActorName(), entry.GetActor())
		got = append(got, who+" "+record.Word(entry.GetAction())+" "+entry.GetProject())
	}
	assert.ElementsMatch(t, want, got)
}
