//go:build external

package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// pressEnter presses the key as a keyboard does. chromedp's own Enter types its line break even if the page forbids it.
func (b *browser) pressEnter(modifiers int64) {
	b.T.Helper()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, input.DispatchKeyEvent, input.DispatchKeyEventParams{
			Type: "keyDown", Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, Modifiers: modifiers,
		})
		return err
	}))
}

// enter adds to the composer's text, and presses Enter.
func (b *browser) enter(text string) {
	b.T.Helper()
	b.see("[name=text]", "")
	b.do(chromedp.Focus(chromedp.CSS("[name=text]")), chromedp.KeyEvent(text))
	b.pressEnter(0)
}

// compose has an input method show some text that is not final yet.
func (b *browser) compose(text string) {
	b.T.Helper()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		params := input.ImeSetCompositionParams{Text: text, SelectionStart: 1, SelectionEnd: 1}
		_, err := cdp.Call(ctx, target, input.ImeSetComposition, params)
		return err
	}))
}

// commit has the input method make its text final.
func (b *browser) commit(text string) {
	b.T.Helper()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, input.InsertText, input.InsertTextParams{Text: text})
		return err
	}))
}

func TestConsoleComposerSendsOnlyOnAPlainEnter(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: answerToLast}))
	b.signIn()
	b.openChatOf(b.Ask("hello"))
	b.enter("")
	b.fill("text", "first line")
	b.pressEnter(int64(kb.ModifierShift))
	b.do(chromedp.KeyEvent("second line"))
	b.compose("你")
	b.pressEnter(0)
	b.commit("你好")
	b.say("the end")
	b.count(".answer", 2)
	assert.Equal(t, "first line\nsecond line你好the end", strings.TrimSpace(b.texts(saidInChat)[1]))
	assert.Equal(t, 2, b.treeCount())
}

func TestConsoleComposerStartsOneTreeForOneMessage(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: answerToLast}))
	b.signIn()
	b.visit("chat")

	// The first message is accepted, but its answer is lost on the way.
	evaluate[bool](b, `{
		const realFetch = fetch;
		window.fetch = async (url, init) => {
			const response = await realFetch(url, init);
			if (url === "/v1/messages") throw new TypeError("lost");
			return response;
		};
		true;
	}`)
	b.enter("only once")
	b.see(".composer .problem", "Cannot reach brood")
	assert.Equal(t, 1, b.treeCount())
	b.reload()
	assert.Equal(t, "only once", b.value("text"))
	b.click(".composer button", "Send")
	b.see(".answer", "only once")
	assert.Equal(t, 1, b.treeCount())

	b.fill("text", "only once")
	b.doubleClick(".composer button", "Send")
	b.count(".answer", 2)
	assert.Equal(t, 2, b.treeCount())

	// What is typed while a message is on its way stays.
	b.holdRequests(`url === "/v1/messages"`)
	b.enter("slow")
	b.enter("")
	b.fill("text", "next")
	b.releaseRequests()
	b.see(".answer", "slow")
	assert.Equal(t, "next", b.value("text"))
	assert.Equal(t, 3, b.treeCount())
}

func TestConsoleComposerKeepsItsDraftThroughARestart(t *testing.T) {
	t.Parallel()
	answer := rig.NewLatch()
	b := openBrowser(rig.Start(t, rig.Options{
		Processes: rig.OneOfEach(),
		Script:    func(call *scripted.Call) scripted.Response { return answer.Then(call, answerToLast(call)) },
	}))
	b.expected = []string{"net::ERR_", "status of 503"}
	b.signIn()
	b.openChatOf(b.Post("work"))
	b.count(".turn-foot [data-tone=running]", 1)
	b.fill("text", "half a thought")
	b.click(".chat-list a", "New")
	b.see("h2", "New conversation")
	assert.Empty(t, b.value("text"))
	b.back()
	b.see(saidInChat, "work")
	assert.Equal(t, "half a thought", b.value("text"))

	b.Live(node.Router)[0].Kill()
	b.see(".chat-pane > .stale", "may be out of date")
	b.enter("")
	b.see(".composer .problem", "Cannot reach brood")
	answer.Open()
	b.Serve(node.Router)
	b.see(".answer", "work")
	b.count(".stale", 0)
	b.say("")
	b.see(".answer", "half a thought")
}
