package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
)

const askFromBelow = `spawn 1 ask_user {"question": "Which <b>size</b>?", "options": ["small", "large"]}`

func TestOnlyARunThatCanBeAnsweredMayAsk(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: callFromBelow})
	assert.Contains(t, c.Reply(postIn(c, "alone", askFromBelow)), "not available here")

	root := c.Submit(&broodv1.SendRequest{Text: askFromBelow, AskUser: true, Wait: true})
	require.Len(t, root.GetPendingCalls(), 1)
	call := root.GetPendingCalls()[0]
	assert.Equal(t, []string{"small", "large"}, call.GetQuestion().GetOptions())
	assert.Contains(t, prints(c, "questions"), "Which <b>size</b>?")
	assert.Contains(t, prints(c, "tree", root.GetId()), "for the answer to a question")
	prints(c, "questions", "answer", call.GetId(), "medium,", "please")
	assert.Equal(t, "medium, please", c.Reply(root))
}

func TestTheNextMessageInAChatAnswersAChildsQuestion(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{
			Processes: rig.OneOfEach(), Script: callFromBelow, Config: `session: {dmScope: "per-channel-peer"},`,
		})
		question := c.talk(direct("1", strings.NewReplacer("<b>", "", "</b>", "").Replace(askFromBelow)))
		for _, part := range []string{"sub-agent", "Which size?", "2. large", "Your next message"} {
			assert.Contains(t, question, part)
		}
		c.Live(node.Scheduler)[0].Kill()
		c.Serve(node.Scheduler)
		assert.Contains(t, c.talk(direct("2", `none {}`)), "not available here", "another's message answers nothing")

		answer := c.chat.Say(direct("1", "2"))
		assert.Equal(t, "large", c.next().Text)
		c.chat.Repeat(answer)
		c.talk(direct("2", `none {}`))
		assert.Equal(t, 3, c.roots())
	})
}
