package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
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
