//go:build external

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/services/router/auth"
)

const (
	chatItems    = ".chat-items li a"
	saidInChat   = ".said .bubble"
	chatComposer = ".composer"
)

// openChatOf goes to the conversation that a run is in.
func (b *browser) openChatOf(run *broodv1.Run) {
	b.T.Helper()
	path := []string{"chat", run.GetProject(), url.PathEscape(run.GetSessionKey()), url.PathEscape(run.GetUser())}
	b.visit(strings.Join(path, "/"))
	b.see(".chat-log", "")
}

// say sends a message with Enter, and waits until the composer has let go of it.
func (b *browser) say(text string) {
	b.T.Helper()
	b.enter(text)
	b.until("the composer is empty", func() bool { return b.value("text") == "" })
}

func (b *browser) treeCount() int {
	b.T.Helper()
	listed, err := b.ListRuns(b.Ctx, &broodv1.ListRunsRequest{Roots: true})
	require.NoError(b.T, err)
	return len(listed.GetRuns())
}

func answerToLast(call *scripted.Call) scripted.Response {
	return scripted.Say("You said " + call.Last())
}

func TestConsoleChatKeepsMessagesInOneConversation(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main", default: true}, {id: "writer"}]}`,
		Script: answerToLast,
	}))
	b.expected = []string{"404 (Not Found)"} // a reading may cross the deletion
	b.signIn()
	b.click("nav a", "Chat")
	b.see(".empty", "No conversations yet")
	b.checkLooks("chat-empty")
	b.choose("to", "writer")
	evaluate[bool](b, `new MutationObserver(() => { window.lostFocus ||= document.activeElement.name !== "text" })
		.observe(document.querySelector(".chat-pane"), {childList: true}), true`)
	for i, text := range []string{"one", "two", "three"} {
		b.say(text)
		b.count(".turn-foot [data-tone=ok]", i+1)
	}
	assert.Equal(t, []string{"one", "two", "three"}, b.texts(saidInChat))
	assert.False(t, evaluate[bool](b, "window.lostFocus"), "keys pressed just after the first message went nowhere")
	b.count(".answer", 3)
	b.see(".turn-foot", "$")
	b.see(chatItems+"[aria-current]", "writer")
	b.count(chatItems, 1)
	assert.Contains(t, b.Model.Calls()[2].Text(), "one")

	listed, err := b.ListRuns(b.Ctx, &broodv1.ListRunsRequest{})
	require.NoError(t, err)
	last := listed.GetRuns()[0]
	b.count(fmt.Sprintf(".turn-foot a[href='#/trees/%s']", last.GetId()), 1)
	b.Submit(&broodv1.SendRequest{Text: "from elsewhere", SessionKey: last.GetSessionKey()})
	b.see(".answer", "from elsewhere")

	b.click(".chat-head button", "Reset")
	b.click("dialog button", "Reset")
	b.see(".context-cut", "Reset here")
	b.say("four")
	b.see(".answer", "four")
	assert.NotContains(t, b.Model.Calls()[4].Text(), "You said")
	b.count(saidInChat, 5)

	b.click(".chat-head button", "Delete")
	b.click("dialog button", "Delete")
	b.see(".empty", "No conversations yet")
}

func TestConsoleChatKeepsUpWithChangesFromElsewhere(t *testing.T) {
	t.Parallel()
	beat := rig.NewLatch()
	b := openBrowser(rig.Start(t, rig.Options{
		Files: map[string]string{checklistPath: "look around"},
		Script: func(call *scripted.Call) scripted.Response {
			if strings.Contains(call.Last(), "HEARTBEAT.md") {
				return beat.Then(call, scripted.Say("HEARTBEAT_OK"))
			}
			return answerToLast(call)
		},
	}))
	b.expected = []string{"404 (Not Found)"}
	b.signIn()
	b.openChatOf(b.Ask("hello"))

	// A heartbeat with nothing to say takes its messages back, and later ones get their places.
	beating := b.Launch(b.Command("heartbeat", "run"))
	b.see(".chat-log", "look around")
	beat.Open()
	<-beating.Done
	converse(b.Cluster, 15)
	b.count(".turn-foot [data-tone=ok]", 16)
	want := []string{"hello"}
	for i := range 15 {
		want = append(want, fmt.Sprint("message ", i))
	}
	assert.Equal(t, want, b.texts(saidInChat))
	assert.NotContains(t, b.texts(".chat-log")[0], "look around")

	b.fill("text", "typed meanwhile")
	_, err := b.DeleteSession(b.Ctx, &broodv1.DeleteSessionRequest{SessionKey: "main"})
	require.NoError(t, err)
	b.see(".empty", "no such conversation")
	b.say("")
	b.see(".answer", "typed meanwhile")
	b.count(".turn-foot", 1)
	assert.Equal(t, []string{"typed meanwhile"}, b.texts(saidInChat))
}

func TestConsoleChatMissesNoRunThatEndsBetweenTwoOfItsRequests(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.HasSuffix(call.Last(), "hang") {
			return rig.Hang(call)
		}
		return scripted.Say("done")
	}}))
	b.signIn()
	first := b.Post("hang")
	b.openChatOf(first)
	b.holdRequests(`url.includes("live=true")`)
	b.until("the live runs are asked for", func() bool { return evaluate[bool](b, "window.held > 0") })
	b.Stop(first)
	b.Ask("quick")
	b.Ask("quick")
	last := b.Post("hang")
	b.releaseRequests()
	b.count(".turn-foot [data-tone=ok]", 2)
	b.Stop(last)
}

// holdRequests keeps back the page's requests for whose url a script's condition holds, and counts them in window.held.
func (b *browser) holdRequests(condition string) {
	b.T.Helper()
	evaluate[bool](b, `{
		const realFetch = fetch;
		const released = new Promise((resolve) => { window.release = resolve });
		window.held = 0;
		window.fetch = async (url, init) => {
			if (%s) await (window.held++, released);
			return realFetch(url, init);
		};
		true;
	}`, condition)
}

func (b *browser) releaseRequests() { evaluate[bool](b, "release(), true") }

func TestConsoleChatSaysWhichTreesItDoesNotFollow(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.HasPrefix(call.Task(), "part") {
			return rig.Hang(call)
		}
		return rig.FanOut(1)
	}}))
	b.signIn()
	var roots []*broodv1.Run
	for range 4 {
		roots = append(roots, b.AwaitReason(b.Post("split it"), broodv1.WaitReason_WAIT_REASON_CHILDREN))
	}
	b.openChatOf(roots[0])
	b.count(".turn-foot [data-tone=waiting]", 4)
	b.see(fmt.Sprintf(".chat-row:has([data-run='%s'])", roots[0].GetId()), "Too many trees")
	b.click(chatComposer+" button", "Stop")
	b.see(fmt.Sprintf(".turn-foot[data-run='%s']", roots[0].GetId()), "0 of 1 sub-agent ended")
	assert.NotContains(t, b.texts(".chat-log")[0], "Too many trees")
	for _, root := range roots {
		b.Stop(root)
	}
}

func TestConsoleChatFiltersItsListInTheAddress(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Config: `agents: {list: [{id: "main", default: true}, {id: "writer"}]}`}))
	b.Submit(&broodv1.SendRequest{Text: "ann to main", User: "ann", Wait: true})
	b.Submit(&broodv1.SendRequest{Text: "ann to writer", User: "ann", AgentId: "writer", Wait: true})
	b.Submit(&broodv1.SendRequest{Text: "bob to writer", User: "bob", AgentId: "writer", Wait: true})
	b.signIn()
	b.visit("chat")
	b.count(chatItems, 3)
	assert.Equal(t, []string{"bob to writer", "ann to writer", "ann to main"}, b.texts(chatItems+" span"))
	b.choose("agent", "writer")
	b.count(chatItems, 2)
	b.fill("user", "ann")
	b.count(chatItems, 1)
	b.click(chatItems, "ann to writer")
	b.reload()
	b.see(saidInChat, "ann to writer")
	b.count(chatItems, 1)
	b.say("again")
	b.count(".answer", 2)
	b.back()
	b.see("h2", "New conversation")
	assert.Equal(t, "ann", b.value("user"))
	assert.Equal(t, "writer", b.value("agent"))
}

func TestConsoleChatStreamsQueuesStopsAndRetries(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case strings.HasSuffix(call.Last(), "write at length"):
			text := "**Start** " + strings.Repeat("still writing ", 2000)
			return scripted.Response{Text: text, Pace: time.Second}
		case strings.Contains(call.Last(), "doomed"):
			return scripted.Fail(400, `{"error": {"message": "no such luck"}}`)
		}
		return answerToLast(call)
	}}))
	b.signIn()
	b.openChatOf(b.Ask("hello"))
	b.say("write at length")
	b.see(".answer", "still writing")
	b.count(".turn-foot [data-tone=running]", 1)
	live, err := b.ListRuns(b.Ctx, &broodv1.ListRunsRequest{Live: true})
	require.NoError(t, err)
	writing := live.GetRuns()[0]

	b.say("never mind")
	b.see(".not-read:has(.badge)", "never mindwaiting")
	b.say("next in line")
	b.count(".not-read", 2)
	_, err = b.Steer(b.Ctx, &broodv1.SteerRequest{Id: writing.GetId(), Text: "be brief"})
	require.NoError(t, err)
	b.see(".not-read", "be briefunread")
	b.checkLooks("chat-working")
	b.click(".turn-foot button", "Withdraw")
	b.see(".not-read", "never mindunread")

	b.doubleClick(chatComposer+" button", "Stop")
	b.see(".answer", "next in line")
	for range 2 {
		b.see(".answer strong", "Start")
		b.see(".answer", "still writing")
		b.see(".not-read", "be briefunread")
		b.see(".not-read", "never mindunread")
		b.see(".why", "stopped")
		b.see(fmt.Sprintf(".turn-foot[data-run='%s']", writing.GetId()), "~$")
		b.count(".turn-foot [data-tone=cancelled]", 2)
		b.reload()
	}

	b.say("doomed")
	b.see(".why.problem", "no such luck")
	b.checkLooks("chat-failed")
	b.click(".turn-foot:has([data-tone=error]) button", "Retry")
	b.see(".turn-foot a", "Its retry")
}

func TestConsoleChatAsksInLineFromAnyDepth(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `tools: {exec: {ask: "always"}}, agents: {defaults: {subagents: {maxSpawnDepth: 2}}}`,
		Script: callFromBelow,
	}))
	b.signIn()
	b.visit("chat")
	b.say(askFromBelow)
	b.see(".chat-log .approval", "Which <b>size</b>?")
	b.checkLooks("chat-question")
	b.click(".chat-log button", "large")
	b.see(".answer", "large")
	b.count(".approval", 0)
	b.see(".expandable summary", "sessions_spawn")

	b.click(".chat-list a", "New")
	b.see("h2", "New conversation")
	b.say(`spawn 1 spawn 2 exec {"command": "echo $((6 * 7))"}`)
	b.count(".chat-log .approval", 2)
	b.see(".turn-foot", "0 of 3 sub-agents ended")
	b.checkLooks("chat-approvals")
	b.doubleClick(".chat-log button", "Allow once", func() { b.count(".chat-log .approval", 1) })
	b.see(".turn-foot", "1 of 3 sub-agents ended")
	b.click(".chat-log button", "Deny")
	b.see(".answer", "42")
	b.count(".approval", 0)
	b.count(".expandable .stack", 0)
	b.click(".expandable summary", "↳")
	b.see(".expandable .stack", "42")
}

func TestConsoleChatAttachesAndDownloadsFiles(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Replies() == 0 {
			return scripted.Use(scripted.Tool("write", `{"path": "out/summary.md", "content": "in short"}`))
		}
		return scripted.Say("Done.")
	}}))
	chosen := filepath.Join(t.TempDir(), "50% 报告.txt")
	require.NoError(t, os.WriteFile(chosen, []byte("chosen"), 0o600))
	choose := chromedp.SetUploadFiles(chromedp.CSS(chatComposer+" [type=file]"), []string{chosen})
	hand := func(event, name string, bytes int) {
		evaluate[bool](b, `{
			const data = new DataTransfer();
			data.items.add(new File(["x".repeat(%d)], %q));
			const init = {dataTransfer: data, clipboardData: data, bubbles: true, cancelable: true};
			const event = %q === "drop" ? new DragEvent("drop", init) : new ClipboardEvent("paste", init);
			document.querySelector("[name=text]").dispatchEvent(event);
		}`, bytes, name, event)
	}
	b.signIn()
	b.visit("chat")
	b.fill("for", "ann")
	b.fill("text", "sum up")
	b.do(choose)
	b.count(chatComposer+" .chat-file", 1)

	b.reload()
	b.see(".chat-file", "attach it again")
	b.enter("")
	b.see(".problem", "Attach 50% 报告.txt again")
	b.do(choose)
	b.count(".lost", 0)
	hand("drop", "dropped.txt", 3)
	b.count(chatComposer+" .chat-file", 2)
	hand("paste", "pasted.txt", 4)
	b.count(chatComposer+" .chat-file", 3)
	hand("drop", "huge.bin", 6<<20)
	b.see(".problem", "5 MiB in all")
	hand("drop", "unwanted.txt", 1)
	b.click("[aria-label='Remove unwanted.txt']", "")
	b.count(chatComposer+" .chat-file", 3)
	b.click(chatComposer+" button", "Send")

	b.see(".answer", "Done.")
	assert.Equal(t, []string{"sum up"}, b.texts(saidInChat))
	assert.Equal(t, []string{"50% 报告.txt", "dropped.txt", "pasted.txt"}, b.texts(".said .chat-file span"))
	b.count(chatComposer+" .chat-file", 0)
	b.see(chatItems, "sum up")
	assert.Equal(t, []string{"sum up"}, b.texts(chatItems+" span"))
	saved := b.saveDownloads()
	for name, want := range map[string]string{"50% 报告.txt": "chosen", "pasted.txt": "xxxx", "summary.md": "in short"} {
		b.click("button.chat-file", name)
		b.until(name+" is saved", func() bool {
			content, _ := os.ReadFile(filepath.Join(saved, name))
			return string(content) == want
		})
	}
	b.checkLooks("chat-files")
}

func TestConsoleChatShowsEachKeyOnlyItsOwn(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: answerToLast}))
	b.expected = []string{"404 (Not Found)", "401 (Unauthorized)"} // a reading may cross a sign-out
	shop := appOf(b.Cluster, "shop")
	operators := b.Ask("from the operator")
	anns := shop.send(&broodv1.SendRequest{Text: "from ann", User: "ann", Wait: true})
	bobs := shop.send(&broodv1.SendRequest{Text: "from bob", User: "bob", Wait: true})
	sender := &broodv1.Origin{Channel: "telegram", Peer: &broodv1.Peer{Kind: "direct", Id: "123"}}
	strangers := b.Submit(&broodv1.SendRequest{Text: "from a chat", Origin: sender, Wait: true})
	viewer := holderOf(b.Cluster, rig.Token).makeKey(
		&broodv1.CreateKeyRequest{Name: "reader", Role: auth.Viewer, Project: "shop"})
	switchTo := func(secret string) {
		b.visit("chat")
		b.click("button", "Sign out")
		b.signInWith(secret)
	}

	// An admin reads them all, but a message to another project's user, or to a chat's, would go to a namesake.
	b.signIn()
	for _, run := range []*broodv1.Run{anns, strangers} {
		b.openChatOf(run)
		b.see(saidInChat, run.GetTask())
		b.see(".no-composer", "cannot write from here")
	}
	b.openChatOf(operators)
	b.see(chatComposer, "")
	b.count(chatItems, 4)

	switchTo(viewer.secret)
	b.count(chatItems, 2)
	b.click(chatItems, "from bob")
	b.see(".answer", "from bob")
	b.see(".no-composer", "can read, but not send")
	assert.Empty(t, b.texts("main button, main textarea"))
	b.checkLooks("chat-viewer")

	switchTo(shop.keyForUser("ann").secret)
	b.count(chatItems, 1)
	b.click(chatItems, "from ann")
	b.say("more from ann")
	b.see(".answer", "more from ann")
	b.visit("chat/shop/" + bobs.GetSessionKey() + "/bob")
	b.see(".empty", "no such conversation")
	assert.NotContains(t, evaluate[string](b, "document.body.innerText"), "from bob")
}
