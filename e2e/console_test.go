//go:build external

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

const treeRows = "[role=treeitem]"

func TestConsoleSendsWatchesSteersAndStops(t *testing.T) {
	t.Parallel()
	spawn, finish := rig.NewLatch(), rig.NewLatch()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case strings.Contains(call.Last(), "change course"):
			return scripted.Say("course changed")
		case strings.Contains(call.Task(), "part 0"):
			return finish.Then(call, scripted.Use(scripted.Tool("agents_list", "{}")))
		case strings.Contains(call.Task(), "part 1"):
			return scripted.Response{Text: strings.Repeat("still writing ", 2000), Pace: time.Second}
		case call.Replies() == 0 && strings.Contains(call.Task(), "split it"):
			return spawn.Then(call, rig.FanOut(3))
		}
		return rig.Hang(call)
	}}))
	b.signIn()
	assert.Empty(t, evaluate[string](b, "document.cookie"))
	b.click("nav a", "Chat")
	b.fill("text", "split it")
	b.click("button", "Send")
	b.click("a", "Open tree")
	b.count(treeRows, 1)
	spawn.Open()
	b.count(treeRows, 4)
	b.see(treeRows, "waits for its children")
	b.see(treeRows+" .draft", "still writing")

	b.do(chromedp.Focus(chromedp.CSS("[role=tree]")), chromedp.KeyEvent(kb.ArrowLeft))
	b.count(treeRows, 1)
	b.do(chromedp.KeyEvent(kb.ArrowRight + kb.ArrowDown + kb.Enter))
	b.see(".panel h2", "part 0")
	b.fill("steer", "change course"+kb.Enter)
	b.see("#toast", "next step")
	finish.Open()
	b.see(".transcript", "→ agents_list")
	b.see(".transcript", "course changed")

	b.click(".heading button", "Stop")
	b.count(treeRows+"[data-tone=cancelled]", 3)
	b.click(".chip", "1 ok")
	b.count(treeRows, 2)
}

func TestConsoleApprovesAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const markup = `<script>window.ran = true</script><img src="/x" onerror="window.ran = true">`
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `tools: {exec: {ask: "always"}}`,
		Script: func(call *scripted.Call) scripted.Response {
			if call.Replies() == 0 {
				return scripted.Use(scripted.Tool("exec", `{"command": "echo $((6 * 7)) # \u202e\u001b"}`))
			}
			return scripted.Say(markup + call.Last())
		},
	}))
	b.signIn()
	run := b.Post(markup)
	b.see("#asking", "1")
	b.click("nav a", "Approvals")
	b.see(".approval pre", "echo $((6 * 7)) # U+202EU+001B")
	b.checkLooks("approvals")
	b.click("button", "Allow once")
	b.see(".empty", "Nothing waits")
	b.visit("trees/" + run.GetId())
	b.see(".reply", markup+"42")
	b.click(treeRows, markup)
	b.see(".transcript", markup+"42")
	assert.False(t, evaluate[bool](b, `"ran" in window || document.querySelector("main script, main img") !== null`))
}

func TestConsoleAnswersQuestions(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: callFromBelow}))
	b.signIn()
	run := b.Submit(&broodv1.SendRequest{Text: askFromBelow, AskUser: true})
	b.visit("trees/" + run.GetId())
	b.see(".approval", "Which <b>size</b>?")
	b.see("#asking", "1")
	b.click("button", "large")
	b.see(".reply", "large")
	b.count(".approval", 0)

	run = b.Submit(&broodv1.SendRequest{Text: askFromBelow, AskUser: true, SessionKey: "other"})
	b.click("nav a", "Approvals")
	b.fill("answer", "medium")
	b.click("button", "Answer")
	b.count(".approval", 0)
	assert.Equal(t, "medium", b.Reply(run))
}

func TestConsoleGoesOnAfterTheRouterIsKilled(t *testing.T) {
	t.Parallel()
	answer := rig.NewLatch()
	b := openBrowser(rig.Start(t, rig.Options{
		Processes: rig.OneOfEach(),
		Script: func(call *scripted.Call) scripted.Response {
			return answer.Then(call, scripted.Say("meanwhile done"))
		},
	}))
	b.expected = []string{"net::ERR_", "status of 503"}
	b.signIn()
	b.visit("trees/" + b.Post("work").GetId())
	b.count(treeRows+"[data-tone=running]", 1)
	b.Live(node.Router)[0].Kill()
	b.see(".problem", "reconnecting")
	answer.Open()
	b.Serve(node.Router)
	b.see(".reply", "meanwhile done")
	b.count(".problem", 0)
}

func TestConsolePages(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusGone)
		}
	}))
	defer hook.Close()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.Contains(call.Task(), "doomed") && !mended.Load() {
			return scripted.Fail(400, `{"error": {"message": "no such luck"}}`)
		}
		return scripted.Say("hello")
	}}))
	b.expected = []string{"401 (Unauthorized)", "/v1/runs/absent"}
	failed := b.Submit(&broodv1.SendRequest{
		Text: "doomed", SessionKey: "doomed", Wait: true, Webhook: &broodv1.Webhook{Url: hook.URL},
	})
	for i := range 50 {
		b.Ask(fmt.Sprint("message ", i))
	}

	b.do(chromedp.Navigate(b.URL + "/#/sign-in/code.1.old"))
	b.see(".problem", "expired")
	b.fill("token", rig.Token+kb.Enter)
	b.count("tbody tr", 50)
	assert.NotContains(t, evaluate[string](b, "JSON.stringify(localStorage)"), rig.Token)
	b.click(".pager a", "Next")
	b.count("tbody tr", 1)
	b.see("tbody", "no such luck")
	b.checkLooks("trees")

	b.click("nav a", "Lanes")
	b.see("tbody", "subagent")
	b.checkLooks("lanes")
	b.click("nav a", "Usage")
	b.see(".share", "mock/m")
	b.checkLooks("usage")
	b.click("nav a", "Deliveries")
	b.see("tbody", "retry limit")
	mended.Store(true)
	b.click("tbody button", "Resend")
	b.see(".empty", "Nothing is undelivered")

	b.visit("trees/" + failed.GetId())
	b.click("button", "Retry")
	b.see(".reply", "hello")
	b.visit("trees/absent")
	b.see(".empty", "there is no run")
	b.click("button", "Sign out")
	b.see("h1", "Sign in")
	assert.Zero(t, evaluate[int](b, "localStorage.length"))
}

func TestConsoleAnswersAWorkflowAndPagesItsJournal(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{}))
	b.expected = []string{"400 (Bad Request) " + b.URL + "/v1/approvals/"}
	started, err := broodv1.NewWorkflowServiceClient(b.Conn).RunWorkflow(b.Ctx,
		&broodv1.RunWorkflowRequest{Text: `steps:
  - {id: ask, input: {prompt: "How many?", responseSchema: {type: integer}}}
  - {id: each, for_each: [` + strings.Repeat("x, ", 54) + `x], steps: [{id: idle, run: "true"}]}
  - {id: last, run: "echo $ask.response apples"}`})
	require.NoError(t, err)
	b.signIn()
	b.visit("trees/" + started.GetRun().GetId())
	b.click(treeRows, "needs approval")
	b.see(".panel .approval", "How many?")
	b.fill("response", "many")
	b.click("button", "Allow once")
	b.see("#toast.failed", "response")
	b.fill("response", strings.Repeat(kb.Backspace, len("many"))+"3")
	b.click("button", "Allow once")
	b.see(".reply", "3 apples")

	b.do(chromedp.KeyEvent(kb.Escape))
	b.count(".panel", 0)
	b.click(treeRows, "ok")
	b.count(".message", 100)
	b.see(".transcript", "last done")
	b.click("button", "Show earlier messages")
	b.see(".message:first-child", "Workflow")
}
