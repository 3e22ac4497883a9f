package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var keys = Keys{Token: "the-token"}

func serve(req *http.Request) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	answer := httptest.NewRecorder()
	Register(mux, keys)
	mux.ServeHTTP(answer, req)
	return answer
}

func signIn(secret string) *httptest.ResponseRecorder {
	form := url.Values{"secret": {secret}}.Encode()
	req := httptest.NewRequest(http.MethodPost, "/console/sign-in", strings.NewReader(form))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return serve(req)
}

func TestALinkOrTheTokenBuysAPass(t *testing.T) {
	link := keys.Link("http://localhost:1/")
	assert.NotContains(t, link, "the-token")
	assert.False(t, keys.Admits(path.Base(link)), "a code is not a pass")
	for _, secret := range []string{path.Base(link), " the-token\n"} {
		bought := signIn(secret).Body.String()
		assert.True(t, keys.Admits(bought))
		assert.False(t, Keys{Token: "another"}.Admits(bought))
		assert.Equal(t, 401, signIn(bought).Code, "a pass does not renew itself")
	}
}

func TestExpiredAndAlteredTicketsAreRefused(t *testing.T) {
	past := time.Now().Add(-time.Second)
	future := time.Unix(9_000_000_000, 0)
	for _, secret := range []string{
		"", "wrong", keys.ticket(code, past), Keys{Token: "another"}.ticket(code, future),
		strings.Replace(keys.ticket(code, future), ".9", ".8", 1),
	} {
		assert.Equal(t, 401, signIn(secret).Code, secret)
	}
	assert.False(t, keys.Admits(keys.ticket(pass, past)))
	assert.False(t, keys.Admits(strings.Replace(keys.ticket(code, future), "code", "pass", 1)))
}

func TestFilesCarryThePolicy(t *testing.T) {
	for target, mediaType := range map[string]string{"/": "text/html", "/console/main.js": "javascript"} {
		answer := serve(httptest.NewRequest(http.MethodGet, target, nil))
		assert.Equal(t, 200, answer.Code)
		assert.Contains(t, answer.Header().Get("Content-Type"), mediaType)
		assert.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
}
