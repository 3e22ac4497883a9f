package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/services/router/auth"
)

type openAnswer struct {
	code   int
	header http.Header
	body   *bufio.Reader
}

func (a openAnswer) rest(t *testing.T) string {
	rest, err := io.ReadAll(a.body)
	require.NoError(t, err)
	return string(rest)
}

func requestWith(c *rig.Cluster, method, path string, headers withHeaders) openAnswer {
	req, err := http.NewRequestWithContext(c.Ctx, method, c.URL+path, nil)
	require.NoError(c.T, err)
	resp, err := headers.RoundTrip(req)
	require.NoError(c.T, err)
	c.T.Cleanup(func() { resp.Body.Close() })
	return openAnswer{resp.StatusCode, resp.Header, bufio.NewReader(resp.Body)}
}

func TestServerSentEventsResumeAndEnd(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		return latch.Then(call, scripted.Say("two\n\nlines"))
	}})
	app := appOf(c, "shop")
	ann := app.keyForUser("ann")
	run := ann.send(&broodv1.SendRequest{Text: "hello"})
	c.AwaitOpen(1)
	watch := func(key, lastID string) openAnswer {
		path := "/v1/runs/" + run.GetId() + "/events?messages=true&access_token=" + key
		return requestWith(c, http.MethodGet, path, withHeaders{"Accept": "text/event-stream", "Last-Event-ID": lastID})
	}
	first := watch(ann.secret, "")
	assert.Equal(t, "text/event-stream", first.header.Get("Content-Type"))
	line, err := first.body.ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, `^id: \w+\n$`, line)

	resumed := watch(ann.secret, strings.TrimSpace(line[len("id:"):]))
	for !strings.HasPrefix(line, ": keep-alive") {
		line, err = resumed.body.ReadString('\n')
		require.NoError(t, err)
	}
	revoked := app.keyForUser("ann")
	cut := watch(revoked.secret, "")
	require.NoError(t, errorOf(app.RevokeKey(c.Ctx, &broodv1.RevokeKeyRequest{Id: revoked.id})))
	assert.Regexp(t, `event: failure\ndata: \{.*UNAUTHENTICATED.*\n\n$`, cut.rest(t))

	latch.Open()
	rest := resumed.rest(t)
	assert.NotContains(t, rest, "ROLE_USER", "that came before the cursor")
	ending := regexp.MustCompile(`id: (\w+)\ndata: \{.*two\\n\\nlines.*\n\nevent: end\ndata: \{\}\n\n$`)
	require.Regexp(t, ending, rest)
	assert.Equal(t, http.StatusNoContent, watch(ann.secret, ending.FindStringSubmatch(rest)[1]).code)
	assert.Equal(t, http.StatusBadRequest, watch(ann.secret, "?").code)
	assert.Equal(t, http.StatusNotFound, watch(app.keyForUser("bob").secret, "").code)
	for _, lasting := range []string{app.secret, rig.Token} {
		assert.Equal(t, http.StatusForbidden, watch(lasting, "").code)
	}
	elsewhere := requestWith(c, http.MethodGet, "/v1/runs?access_token="+ann.secret, nil)
	assert.Equal(t, http.StatusUnauthorized, elsewhere.code)
}

func TestCORSIsOffByDefaultAndNeverForTheConsole(t *testing.T) {
	t.Parallel()
	const page = "https://shop.example"
	c := rig.Start(t, rig.Options{})
	allowed := func(origin, path string) string {
		const allow = "Access-Control-Allow-Origin"
		preflight := requestWith(c, http.MethodOptions, path, withHeaders{
			"Origin":                         origin,
			"Access-Control-Request-Method":  "POST",
			"Access-Control-Request-Headers": "authorization",
		})
		refusal := requestWith(c, http.MethodPost, path, withHeaders{"Origin": origin})
		assert.Empty(t, preflight.header.Get("Access-Control-Allow-Credentials"))
		return preflight.header.Get(allow) + refusal.header.Get(allow)
	}
	assert.Empty(t, allowed(page, "/v1/messages"))

	c.Configure(`gateway: {cors: {origins: ["https://Shop.example:443/"]}}`)
	c.Eventually("the config is in force", func() bool { return allowed(page, "/v1/messages") == page+page })
	for _, path := range []string{"/v1/responses", "/v1/chat/completions", "/v1/agents/main/files/a", "/a2a/main"} {
		assert.Equal(t, page+page, allowed(page, path), path)
		assert.Empty(t, allowed(page+".example", path), path)
	}
	for _, path := range []string{"/console/sign-in", "/console/sign-out", "/", "/hooks/agent", "/debug/pprof/"} {
		assert.Empty(t, allowed(page, path), path)
	}
}

func TestAnAppKeyMakesOnlySoManyKeys(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `limits: {user: {keys: 3}, project: {keys: 4}}`})
	app := appOf(c, "shop")
	makeFor := func(user string) error {
		return errorOf(app.CreateKey(c.Ctx, &broodv1.CreateKeyRequest{Name: "page", Role: auth.App, User: user}))
	}
	var made atomic.Int32
	var makers sync.WaitGroup
	for range 12 {
		makers.Go(func() {
			err := makeFor("ann")
			if err == nil {
				made.Add(1)
			} else {
				assert.ErrorContains(t, err, "limits.user.keys")
			}
		})
	}
	makers.Wait()
	assert.EqualValues(t, 3, made.Load())
	bob := app.keyForUser("bob")
	assert.ErrorContains(t, makeFor("bob"), "limits.project.keys")
	appOf(c, "other").keyForUser("ann")

	require.NoError(t, errorOf(app.RevokeKey(c.Ctx, &broodv1.RevokeKeyRequest{Id: bob.id})))
	assert.NoError(t, makeFor("bob"))
	runSQL(c, fmt.Sprintf("UPDATE keys SET expires_at = now() WHERE maker_ids @> ARRAY['%s']", app.id))
	assert.NoError(t, makeFor("ann"))
}
