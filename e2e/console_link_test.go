package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/services/router/auth"
)

var signInLink = regexp.MustCompile(`http://\S+/#/sign-in/(\S+)`)

// signIn trades a secret for a pass.
func signIn(t *testing.T, routerURL, secret string) (status int, pass string) {
	t.Helper()
	resp, err := http.PostForm(routerURL+"/console/sign-in", url.Values{"secret": {secret}})
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(body)
}

func TestASignInLinkWorksOnceAndSigningOutVoidsThePass(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	other := c.Launch(c.Command("up", "--listen", "127.0.0.1:0"))
	otherURL := other.AwaitURL(c)
	assert.NotContains(t, other.Log.String(), "sign-in", "the output of this up is not a terminal")
	printed, err := c.Command("console").Output()
	require.NoError(t, err)
	code := signInLink.FindStringSubmatch(string(printed))[1]
	statusWith := func(routerURL, credential string) int {
		status, _ := c.HTTPAs(credential, http.MethodGet, routerURL+"/v1/runs", "")
		return status
	}
	assert.Equal(t, 401, statusWith(c.URL, code), "a code is not a pass")

	status, pass := signIn(t, otherURL, code)
	require.Equal(t, 200, status)
	for _, routerURL := range []string{c.URL, otherURL} {
		assert.Equal(t, 200, statusWith(routerURL, pass))
		for _, spent := range []string{code, pass, ""} {
			status, _ = signIn(t, routerURL, spent)
			assert.Equal(t, 401, status)
		}
	}

	_, secondPass := signIn(t, c.URL, " "+rig.Token+"\n")
	status, _ = c.HTTPAs(pass, http.MethodPost, c.URL+"/console/sign-out", "")
	require.Equal(t, 200, status)
	assert.Equal(t, 401, statusWith(c.URL, pass))
	c.Eventually("the other router refuses the pass", func() bool { return statusWith(otherURL, pass) == 401 })
	assert.Equal(t, 200, statusWith(otherURL, secondPass))
	status, _ = signIn(t, c.URL, code)
	assert.Equal(t, 401, status, "signing out does not free the link")

	passID := strings.Split(pass, ".")[1]
	_, audit := c.HTTP(http.MethodGet, "/v1/audit", "")
	assert.Regexp(t, `"actor":\s*"link",\s*"action":\s*"AUDIT_ACTION_SIGNED_IN"`, audit)
	assert.Regexp(t, fmt.Sprintf(`"actor":\s*"console:%s",\s*"action":\s*"AUDIT_ACTION_SIGNED_OUT"`, passID), audit)
}

func TestAKeysPassHasTheKeysRightsAndEndsWithIt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: commandOrFailure})
	c.Ask("the operator's")
	app := appOf(c, "shop")
	run := app.send(&broodv1.SendRequest{User: "ann", Text: "hang"})
	viewer := app.makeKey(&broodv1.CreateKeyRequest{Name: "eyes", Role: auth.Viewer, User: "ann"})
	get := func(pass, path string) (int, string) { return c.HTTPAs(pass, http.MethodGet, c.URL+path, "") }
	assertEnded := func(pass, why string) {
		t.Helper()
		status, answer := get(pass, "/v1/runs")
		assert.Equal(t, http.StatusUnauthorized, status)
		assert.Contains(t, answer, why)
	}

	status, pass := signIn(t, c.URL, viewer.secret)
	require.Equal(t, http.StatusOK, status)
	assertNotStored(c, pass)
	_, runs := get(pass, "/v1/runs")
	assert.Contains(t, runs, run.GetId())
	assert.NotContains(t, runs, "operator's")
	status, _ = c.HTTPAs(pass, http.MethodPost, c.URL+"/v1/messages", `{"text": "hello"}`)
	assert.Equal(t, http.StatusForbidden, status)
	status, _ = signIn(t, c.URL, pass)
	assert.Equal(t, http.StatusUnauthorized, status, "a pass buys no new one")
	status, _ = get(strings.Replace(pass, viewer.id, app.id, 1), "/v1/runs")
	assert.Equal(t, http.StatusUnauthorized, status, "a pass is good for its own key only")

	_, second := signIn(t, c.URL, viewer.secret)
	status, _ = c.HTTPAs(pass, http.MethodPost, c.URL+"/console/sign-out", "")
	require.Equal(t, http.StatusOK, status)
	assertEnded(pass, "signed out")
	status, _ = get(viewer.secret, "/v1/runs")
	assert.Equal(t, http.StatusOK, status, "the key goes on")
	assert.Regexp(t, `signed.out`, prints(c, "audit", "--project", "shop"))

	endings := openCalls(c, c.URL, second, run)
	prints(c, "keys", "revoke", app.id) // the maker of the key
	assertCutOff(t, endings())
	assertEnded(second, "was revoked")
	status, _ = signIn(t, c.URL, viewer.secret)
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestAKeysPassEndsWhenTheKeyExpires(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	brief := holderOf(c, rig.Token).makeKey(&broodv1.CreateKeyRequest{
		Name: "brief", Role: auth.Viewer, ExpiresIn: durationpb.New(5 * time.Second),
	})
	status, pass := signIn(t, c.URL, brief.secret)
	require.Equal(t, http.StatusOK, status)
	c.Eventually("the pass is refused, with the reason", func() bool {
		_, answer := c.HTTPAs(pass, http.MethodGet, c.URL+"/v1/runs", "")
		return strings.Contains(answer, "signed in with has expired")
	})
}
