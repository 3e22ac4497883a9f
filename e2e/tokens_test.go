package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/router/auth"
)

// openCalls starts a wait, a gRPC stream and a JSON stream on a run. The result says how each has ended.
func openCalls(c *rig.Cluster, routerURL, secret string, run *broodv1.Run) (endings func() []string) {
	holder := holderAt(c, routerURL, secret)
	waited := make(chan error, 1)
	go func() { waited <- errorOf(holder.Wait(c.Ctx, run.GetId())) }()
	stream, err := holder.Watch(c.Ctx, &broodv1.WatchRequest{Id: run.GetId()})
	require.NoError(c.T, err)
	require.NoError(c.T, errorOf(stream.Recv()))
	req, err := http.NewRequestWithContext(c.Ctx, http.MethodGet, routerURL+"/v1/runs/"+run.GetId()+"/events", nil)
	require.NoError(c.T, err)
	req.Header.Set("Authorization", "Bearer "+secret)
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // the result closes it
	require.NoError(c.T, err)
	lines := bufio.NewReader(resp.Body)
	require.NoError(c.T, errorOf(lines.ReadString('\n')))
	return func() []string {
		defer resp.Body.Close()
		for err == nil {
			_, err = stream.Recv()
		}
		rest, _ := io.ReadAll(lines)
		return []string{fmt.Sprint(receive(c, waited)), err.Error(), string(rest)}
	}
}

func assertCutOff(t *testing.T, endings []string) {
	t.Helper()
	for _, ending := range endings {
		assert.Regexp(t, "refused the token|was revoked", ending)
	}
}

func TestRevocationAndExpiryEndOpenCallsOnEveryRouter(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: commandOrFailure})
	otherURL := c.Launch(c.Command("serve", "router", "--listen", "127.0.0.1:0")).AwaitURL(c)
	app := appOf(c, "shop")
	ann := app.keyForUser("ann")
	run := ann.send(&broodv1.SendRequest{Text: "hang"})
	ofMaker := openCalls(c, c.URL, app.secret, run)
	ofMade := openCalls(c, otherURL, ann.secret, run)

	brief := app.makeKey(&broodv1.CreateKeyRequest{
		Name: "brief", Role: auth.Viewer, User: "ann", ExpiresIn: durationpb.New(5 * time.Second),
	})
	assertCutOff(t, openCalls(c, otherURL, brief.secret, run)())
	assert.NoError(t, errorOf(holderAt(c, otherURL, ann.secret).ListRuns(c.Ctx, nil)))

	require.NoError(t, errorOf(holderOf(c, rig.Token).RevokeKey(c.Ctx, &broodv1.RevokeKeyRequest{Id: app.id})))
	assertCutOff(t, ofMaker())
	assertCutOff(t, ofMade())
	for _, secret := range []string{app.secret, ann.secret, brief.secret} {
		status, _ := c.HTTPAs(secret, http.MethodGet, otherURL+"/v1/runs", "")
		assert.Equal(t, http.StatusUnauthorized, status)
	}
	assert.False(t, record.Ended(c.Tree(run)[0]), "the run goes on")
}

func tokenConfig(token string) string { return fmt.Sprintf("gateway: {auth: {token: %q}},", token) }

func TestAChangedTokenEndsTheOldOneItsPassesAndItsOpenCalls(t *testing.T) {
	t.Parallel()
	const oldToken, newToken = "old-token-0123456789abcdef", "new-token-0123456789abcdef"
	c := rig.Start(t, rig.Options{Idle: true, Script: commandOrFailure, Config: tokenConfig(oldToken)})
	up := upOnFolder(c)
	routers := []string{up.AwaitURL(c), c.Launch(onFolder(c, "serve", "router", "--listen", "127.0.0.1:0")).AwaitURL(c)}
	run := holderAt(c, routers[0], oldToken).send(&broodv1.SendRequest{Text: "hang"})
	_, pass := signIn(t, routers[0], oldToken)
	ofToken := openCalls(c, routers[0], oldToken, run)
	ofPass := openCalls(c, routers[1], pass, run)

	c.Configure(tokenConfig(newToken))
	assertCutOff(t, ofToken())
	assertCutOff(t, ofPass())
	for _, routerURL := range routers {
		for token, want := range map[string]int{oldToken: 401, pass: 401, newToken: 200} {
			status, _ := c.HTTPAs(token, http.MethodGet, routerURL+"/v1/agents", "")
			assert.Equal(t, want, status)
		}
	}
	stdout, _ := exits(t, 0, onFolder(c, "ps"))
	assert.Contains(t, stdout, "hang", "the command finds the new token")

	c.Configure("")
	c.Eventually("the folder's own token takes over", func() bool {
		own, _ := os.ReadFile(filepath.Join(c.Dir, "own", "token"))
		status, _ := c.HTTPAs(strings.TrimSpace(string(own)), http.MethodGet, routers[1]+"/v1/agents", "")
		return status == http.StatusOK
	})

	own, err := os.ReadFile(filepath.Join(c.Dir, "own", "token"))
	require.NoError(t, err)
	c.Configure(fmt.Sprintf("hooks: {enabled: true, token: %q},", strings.TrimSpace(string(own))))
	require.NoError(t, up.Log.Await(c.Ctx, "hooks.token must differ"))
	status, _ := c.HTTPAs(strings.TrimSpace(string(own)), http.MethodPost, routers[0]+"/hooks/wake", "{}")
	assert.Equal(t, http.StatusNotFound, status, "the last good config stays in force")
}

func TestWrongTokensAreLoggedAndDoNotLockOutRightOnes(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	app := appOf(c, "shop")
	for i := range auth.FreeWrongTokens + 2 {
		status, _ := c.HTTPAs(fmt.Sprint("brood_key_guess", i), http.MethodGet, c.URL+"/v1/agents", "")
		assert.Equal(t, http.StatusUnauthorized, status)
	}
	for _, right := range []string{rig.Token, app.secret} {
		status, _ := c.HTTPAs(right, http.MethodGet, c.URL+"/v1/agents", "")
		assert.Equal(t, http.StatusOK, status)
	}
	assert.Regexp(t, `a request had a wrong token.* from=127\.0\.0\.1`, c.Log().String())
	assert.Contains(t, c.Log().String(), "more are slowed")
	assert.NotContains(t, c.Log().String(), "guess")
}

func TestAHookTokenCannotBeTheAPIs(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Idle: true, Config: `hooks: {enabled: true, token: "${BROOD_TOKEN}"},`})
	check := c.Command("config", "check")
	printed, err := check.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(printed), "must differ")
}
