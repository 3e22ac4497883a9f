package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// obey plays a model that is told what to call: each line "!tool arguments" of a
// message is a call. It replies with the calls' results, or else with "heard" and the message.
func obey(call *scripted.Call) scripted.Response {
	var results []string
	for i := len(call.Messages) - 1; call.Messages[i].Role == scripted.RoleTool; i-- {
		results = append([]string{call.Messages[i].Text}, results...)
	}
	if len(results) > 0 {
		return scripted.Say(strings.Join(results, "\n"))
	}
	var calls []scripted.ToolCall
	for line := range strings.Lines(call.Last()) {
		if order, ok := strings.CutPrefix(line, "!"); ok {
			name, arguments, _ := strings.Cut(order, " ")
			calls = append(calls, scripted.Tool(name, arguments))
		}
	}
	if len(calls) > 0 {
		return scripted.Use(calls...)
	}
	return scripted.Response{Text: "heard " + call.Last(), Thinking: "private thoughts"}
}

// order writes a line for obey, from a tool's name and its arguments' names and values.
func order(tool string, pairs ...any) string {
	arguments := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	encoded, _ := json.Marshal(arguments)
	return "!" + tool + " " + string(encoded) + "\n"
}

// tell returns the reply to a message for a session.
func tell(c *rig.Cluster, session, text string) string {
	c.T.Helper()
	return c.Reply(c.Submit(&broodv1.SendRequest{SessionKey: session, Text: text}))
}

func lastCall(c *rig.Cluster) *scripted.Call {
	calls := c.Model.Calls()
	return calls[len(calls)-1]
}

func website(t *testing.T, handler http.HandlerFunc) (url, host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL, server.Listener.Addr().String()
}

func TestReadOnlyCallsRunSideBySide(t *testing.T) {
	t.Parallel()
	var arrived atomic.Int32
	both := make(chan struct{})
	url, host := website(t, func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
			fmt.Fprint(w, "page ", r.URL.Path)
		case <-r.Context().Done():
		}
	})
	c := rig.Start(t, rig.Options{Script: obey, Config: `tools: {web: {fetch: {privateHosts: ["` + host + `"]}}}`})
	assert.Regexp(t, `(?s)page /a.*page /b`,
		tell(c, "", order("web_fetch", "url", url+"/a")+order("web_fetch", "url", url+"/b")))
}

func TestFetchReachesNoPrivateAddressThatIsNotListed(t *testing.T) {
	t.Parallel()
	inner, _ := website(t, func(http.ResponseWriter, *http.Request) { t.Error("the private server was reached") })
	url, host := website(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, inner, http.StatusFound)
	})
	c := rig.Start(t, rig.Options{Script: obey, Config: `tools: {web: {fetch: {privateHosts: ["` + host + `"]}}}`})
	for _, address := range []string{inner, strings.Replace(inner, "127.0.0.1", "localhost", 1), url} {
		assert.Contains(t, tell(c, "", order("web_fetch", "url", address)), "the address is private", address)
	}
	assert.NotContains(t, lastCall(c).Tools, "web_search")
}

func TestALongPageIsReadInParts(t *testing.T) {
	t.Parallel()
	url, host := website(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "一二三四五六") })
	c := rig.Start(t, rig.Options{
		Script: obey, Config: `tools: {web: {fetch: {maxChars: 4, privateHosts: ["` + host + `"]}}}`,
	})
	assert.Contains(t, tell(c, "", order("web_fetch", "url", url)), `"untrustedText":"一二三四","nextOffset":4}`)
	assert.Contains(t, tell(c, "", order("web_fetch", "url", url, "offset", 4)), `"untrustedText":"五六"}`)
}

func TestSearchAsksTheConfiguredService(t *testing.T) {
	t.Parallel()
	url, _ := website(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "fish & chips", r.FormValue("q"))
		switch {
		case r.URL.Path == "/res/v1/web/search" && r.Header.Get("X-Subscription-Token") == "key-of-brave" &&
			r.FormValue("count") == "1":
			fmt.Fprint(w,
				`{"web":{"results":[{"title":"Cod","url":"https://example.com/","description":"It&#x27;s fried"}]}}`)
		case r.URL.Path == "/search" && r.FormValue("format") == "json":
			fmt.Fprint(w, `{"results":[{"title":"Cod","url":"https://example.com/","content":"It's fried"},`+
				`{"title":"One too many"}]}`)
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	for _, provider := range []string{"brave", "searxng"} {
		c := rig.Start(t, rig.Options{
			Script: obey,
			Config: `tools: {web: {search: {provider: "` + provider + `", apiKey: "key-of-brave", baseUrl: "` + url +
				`"}}}`,
		})
		require.Contains(t, tell(c, "", order("web_search", "query", "fish & chips", "count", 1)),
			`"untrustedResults":[{"title":"Cod","url":"https://example.com/","snippet":"It's fried"}]`)
	}
}
