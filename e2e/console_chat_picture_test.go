//go:build external

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

const offersCompared = "**The second offer is the cheapest** over three years, since its support is included.\n\n" +
	"| Offer | Setup | A year | Three years | Notice |\n|---|--:|--:|--:|---|\n" +
	"| First | $0 | $14,400 | $43,200 | 1 month |\n| Second | $2,500 | $11,900 | $38,200 | 3 months |"

func compareOffers(call *scripted.Call) scripted.Response {
	var response scripted.Response
	switch {
	case strings.HasPrefix(call.Task(), "Read the"):
		response = scripted.Say("Prices, notice and support terms are on pages 2 to 4.")
	case !strings.HasPrefix(call.Task(), "Compare"):
		response = scripted.Say("Done.")
	case call.Replies() == 0:
		response = spawnEach([]string{"first offer", "second offer"}, "Read the %s")
	case call.Replies() == 1:
		response = scripted.Say(offersCompared)
	default:
		response = scripted.Use(scripted.Tool("ask_user",
			`{"question": "Should the letter ask for a shorter notice?", "options": ["Yes, one month", "No"]}`))
	}
	response.Pace = 60 * time.Millisecond
	response.Usage = scripted.Usage{Input: 5200, Output: 420}
	return response
}

// TestConsoleChatPicture takes docs/images/chat.png, if BROOD_TEST_SCREENSHOTS names a folder.
func TestConsoleChatPicture(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main", default: true}, {id: "support"}]}`, Script: compareOffers,
	}))
	for _, earlier := range []*broodv1.SendRequest{
		{Text: "What changed in the last release?"},
		{Text: "Where is order 4711?", AgentId: "support", User: "customer-82"},
		{Text: "Sum up this week's incidents", SessionKey: "incidents"},
	} {
		b.Wait(b.Submit(earlier))
	}
	b.signIn()
	b.do(chromedp.EmulateViewport(1360, 990))
	b.colorScheme("light")
	b.openChatOf(b.Submit(&broodv1.SendRequest{
		Text: "Compare these two hosting offers", SessionKey: "hosting", Wait: true,
		Attachments: []*broodv1.Attachment{
			{Name: "first.pdf", Data: make([]byte, 182_000)}, {Name: "second.pdf", Data: make([]byte, 96_000)},
		},
	}))
	b.say("Draft a letter that accepts it.")
	b.see(".markdown td", "$38,200")
	b.see(".approval", "shorter notice")
	b.count(".not-read", 0)
	b.count(chatItems, 4)
	b.see("#asking", "1")
	b.aim(".approval button", "No")
	b.saveScreenshot("chat")
	b.click(".composer button", "Stop")
	b.count(".approval", 0)
}
