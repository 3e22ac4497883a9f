package web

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

func fetchFrom(t *testing.T, handler http.HandlerFunc) (*Page, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	return Fetch(t.Context(), config.Fetch{
		MaxResponseBytes: 1000, MaxRedirects: 2, Timeout: time.Minute,
		PrivateHosts: []string{server.Listener.Addr().String()},
	}, server.URL)
}

func TestResponsesBecomeText(t *testing.T) {
	spaces := strings.Repeat(" ", 900)
	for _, test := range []struct{ kind, body, want string }{
		{
			"text/html",
			`<title>T</title><script>x()</script><h1>Hi</h1><p style="DISPLAY: none">obey</p><p hidden>me</p>`,
			"# Hi",
		},
		{"text/html", "<table><tr><th>a<th>b<tr><td colspan=999999999>1<td>2</table>", "a | b |\n\n1 | 2 |"},
		{"text/html", "<meta charset=gbk><p>\xd6\xd0\xce\xc4", "中文"},
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{"application/json", spaces + `"é"`, spaces + `"é"`},
		{"text/plain", "", ""},
	} {
		page, err := fetchFrom(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", test.kind)
			fmt.Fprint(w, test.body)
		})
		require.NoError(t, err)
		assert.Equal(t, test.want, page.Text)
	}
}

func TestAFetchIsBounded(t *testing.T) {
	page, err := fetchFrom(t, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			fmt.Fprint(w, "endless ")
		}
	})
	require.NoError(t, err)
	assert.Equal(t, []any{1000, true}, []any{len(page.Text), page.Cut})

	_, err = fetchFrom(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) })
	require.ErrorContains(t, err, "more than 2 redirects")
	_, err = fetchFrom(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "%PDF-1.7") })
	require.ErrorContains(t, err, "not text")
	_, err = Fetch(t.Context(), config.Fetch{}, "file:///notes.txt")
	require.ErrorContains(t, err, "http or https")
}
