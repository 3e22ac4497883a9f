package channel

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

func apiAt(t *testing.T, handle http.HandlerFunc) API {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	explain := func(body []byte, e *Error) bool {
		reason, failed := strings.CutPrefix(string(body), "failed: ")
		if failed {
			e.Message += ": " + reason
		}
		return failed
	}
	return API{Connection: config.Connection{APIURL: server.URL, Token: "the-token"}, Explain: explain}
}

func TestAFailureSaysWhetherAndWhenToTryAgain(t *testing.T) {
	for status, temporary := range map[int]bool{200: false, 403: false, 429: true, 503: true} {
		api := apiAt(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			fmt.Fprint(w, "failed: no")
		})
		want := &Error{Message: fmt.Sprintf("HTTP %d: no", status), Temporary: temporary, RetryAfter: 7 * time.Second}
		assert.Equal(t, want, AsError(api.Call(t.Context(), "/send", struct{}{}, nil)))
	}
}

func TestNoErrorHoldsTheToken(t *testing.T) {
	quotes := func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, "failed: ", req.URL.Path) }
	hangsUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for _, handle := range []http.HandlerFunc{quotes, hangsUp} {
		err := apiAt(t, handle).Call(t.Context(), "/bot/the-token/send", nil, nil)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "the-token")
	}
}

func TestAnImageAboveTheLimitIsRefusedForGood(t *testing.T) {
	api := apiAt(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, MaxImageBytes+1)) })
	_, err := api.Download(t.Context(), api.APIURL)
	require.ErrorContains(t, err, "larger than the limit")
	assert.False(t, AsError(err).Temporary)
}
