package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: "0.0.0.0 0.1.2.3 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 " +
			"224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:127.0.0.1 fe80::1%eth0 " +
			"fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, public(netip.MustParseAddr(address)), address)
		}
	}
}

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
