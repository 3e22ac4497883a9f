package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func serve(req *http.Request) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	answer := httptest.NewRecorder()
	new(Server).Register(mux)
	mux.ServeHTTP(answer, req)
	return answer
}

func TestFilesCarryThePolicy(t *testing.T) {
	for target, mediaType := range map[string]string{"/": "text/html", "/console/main.js": "javascript"} {
		answer := serve(httptest.NewRequest(http.MethodGet, target, nil))
		assert.Equal(t, 200, answer.Code)
		assert.Contains(t, answer.Header().Get("Content-Type"), mediaType)
		assert.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
}
