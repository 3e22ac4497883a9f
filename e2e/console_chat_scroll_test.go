//go:build external

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// converse sends numbered messages in one session, and returns the last one's run.
// It resets the session now and then, which keeps the history and spares the model from reading all of it.
func converse(c *rig.Cluster, turns int) (last *broodv1.Run) {
	for i := range turns {
		last = c.Post(fmt.Sprint("message ", i))
		if i%20 == 19 {
			c.Wait(last)
			_, err := c.ResetSession(c.Ctx, &broodv1.ResetSessionRequest{SessionKey: "main"})
			require.NoError(c.T, err)
		}
	}
	return c.Wait(last)
}

// placeOf returns how far below the top of the window the message with a seq is, once the page has been drawn.
func (b *browser) placeOf(seq int) float64 {
	b.T.Helper()
	return await[float64](b, `(async () => {
		for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
		return document.querySelector("[data-seq='%d']").getBoundingClientRect().top;
	})()`, seq)
}

func (b *browser) firstSeq() int {
	b.T.Helper()
	return evaluate[int](b, `Number(document.querySelector("[data-seq]").dataset.seq)`)
}

func TestConsoleChatOpensALongSessionAtItsEndAndScrollsBack(t *testing.T) {
	t.Parallel()
	const turns = 2500
	b := openBrowser(rig.Start(t, rig.Options{Patience: 10 * time.Minute, Script: answerToLast}))
	last := converse(b.Cluster, turns)
	b.signIn()
	b.openChatOf(last)
	assert.InDelta(t, 450, b.placeOf(2*turns-1), 400, "the last message is in view")
	assert.Greater(t, b.firstSeq(), 2*turns-200)

	// Each page of older messages is held back until the reader has come to rest at the top.
	evaluate[bool](b, `{
		const realFetch = fetch;
		window.fetch = async (url, init) => {
			const page = new URL(url, location).searchParams;
			const isOlder = url.startsWith("/v1/history") && page.has("pageToken");
			if (isOlder && !window.isFree) await new Promise((resolve) => { window.release = resolve });
			return realFetch(url, init);
		};
		true;
	}`)
	scrollToTop := func() { evaluate[bool](b, `document.querySelector(".chat-log").scrollTo(0, -1e9), true`) }
	for range 5 {
		b.until("older messages are asked for", func() bool {
			scrollToTop()
			return evaluate[bool](b, "window.release !== undefined")
		})
		first := b.firstSeq()
		b.until("the first message is in view", func() bool {
			scrollToTop()
			return b.placeOf(first) > 0
		})
		before := b.placeOf(first)
		evaluate[bool](b, "release(), window.release = undefined, true")
		b.until("older messages are there", func() bool { return b.firstSeq() < first })
		assert.InDelta(t, before, b.placeOf(first), 1, "what was being read has moved")
	}

	evaluate[bool](b, "window.isFree = true, window.release?.(), true")
	for first := b.firstSeq(); first > 0; first = b.firstSeq() {
		b.until("older messages are there", func() bool {
			scrollToTop()
			return b.firstSeq() < first
		})
	}
	assert.True(t, evaluate[bool](b, `[...document.querySelectorAll("[data-seq]")]
		.every((row, i, rows) => rows.length === %d && Number(row.dataset.seq) === i)`, 2*turns))
	assert.Equal(t, turns, evaluate[int](b, `document.querySelectorAll(".turn-foot").length`))
	b.placeOf(0)
	laidOut := evaluate[int](b, `[...document.querySelectorAll("[data-seq]")]
		.filter((row) => row.checkVisibility({contentVisibilityAuto: true})).length`)
	assert.Less(t, laidOut, 300)
	b.click("button", "Latest")
	assert.InDelta(t, 450, b.placeOf(2*turns-1), 400)
}

func TestConsoleChatFollowsAReplyOnlyForAReaderAtTheEnd(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.Contains(call.Last(), "write at length") {
			return scripted.Response{Text: strings.Repeat("A line.\n\n", 12_000), Pace: time.Second}
		}
		return answerToLast(call)
	}}))
	b.signIn()
	b.openChatOf(converse(b.Cluster, 15))
	awaitMoreLines := func() {
		lines := func() int { return len(b.texts(".answer p")) }
		before := lines()
		b.until("the reply has grown", func() bool { return lines() > before+40 })
	}
	b.say("write at length")
	awaitMoreLines()
	assert.True(t, evaluate[bool](b, `[...document.querySelectorAll(".turn-foot")].at(-1)
		.getBoundingClientRect().bottom < innerHeight`), "the end of the reply is out of view")

	evaluate[bool](b, `document.querySelector("[data-seq='10']").scrollIntoView(), true`)
	before := b.placeOf(10)
	awaitMoreLines()
	assert.InDelta(t, before, b.placeOf(10), 1)
	b.click(".composer button", "Stop")
	b.see(".why", "stopped")
	assert.InDelta(t, before, b.placeOf(10), 1)
}
