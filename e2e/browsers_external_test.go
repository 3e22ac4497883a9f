//go:build external

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestAPageOfAnotherOriginWorksWithAShortLivedKey(t *testing.T) {
	t.Parallel()
	routes, latch := http.NewServeMux(), rig.NewLatch()
	shop := httptest.NewServer(routes)
	t.Cleanup(shop.Close)
	c := rig.Start(t, rig.Options{
		Config: fmt.Sprintf(`gateway: {cors: {origins: [%q]}}`, shop.URL), Processes: rig.OneOfEach(),
		Script: func(call *scripted.Call) scripted.Response {
			if call.Last() == "slow" {
				return latch.Then(call, scripted.Say("at last"))
			}
			return scripted.Say("at once")
		},
	})
	key := appOf(c, "shop").keyForUser("ann")
	routes.HandleFunc("/key", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"url": %q, "key": %q}`, c.URL, key.secret)
	})
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, req *http.Request) {
		http.ServeFile(w, req, "external/page.html")
	})

	b := openBrowser(c)
	b.otherOrigins = []string{shop.URL + "/", "data:"}
	b.expected = []string{"/console/sign-in", "/v1/messages", "/events"}
	b.do(chromedp.Navigate(shop.URL))
	b.see("#log", "so far: ROLE_USER")
	assert.Contains(t, evaluate[string](b, `document.querySelector("#log").textContent`),
		"file: a note, attachment; filename=note.txt\nrefusal: this key is only the user \"ann\"\n"+
			"response: completed\nsign-in: unreadable\n")

	c.Live(node.Router)[0].Kill()
	c.Serve(node.Router)
	b.see("#log", "opened 2")
	latch.Open()
	b.see("#log", "end: ROLE_USER,ROLE_ASSISTANT.")
	b.see("#log", "closed for good")
}

func TestTheOpenAPIDocumentIsValidAndGivesTypes(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	types := withBrood(c, installed(t, "../openapi.js"), c.URL+"/openapi.json")
	for _, want := range []string{
		`post: operations["Send"];`, `put: operations["PutFile"];`, `"text/event-stream": string;`,
		`state: components["schemas"]["RunState"];`, `wait?: boolean;`,
	} {
		assert.Contains(t, types, want)
	}
}
