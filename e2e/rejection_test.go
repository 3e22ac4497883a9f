package e2e

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

func rejected(message string) scripted.Response {
	return scripted.Fail(400, `{"error":{"message":"`+message+`"}}`)
}

// callsDuring counts the requests that the model server gets while do runs.
func callsDuring(c *rig.Cluster, do func()) int {
	before := len(c.Model.Calls())
	do()
	return len(c.Model.Calls()) - before
}

func TestWhatAProviderRejectsIsLeftOutAndTheSessionLives(t *testing.T) {
	t.Parallel()
	refusals := map[string]scripted.Response{
		"by policy": rejected("The prompt triggered the content policy"),
		"no reason": rejected("E4711"),
		"withheld":  {Finish: scripted.FinishFiltered},
	}
	messages := map[string]string{"a result": order("read", "path", "bad.txt"), "a message": "FLAGGED"}
	for refusalName, refusal := range refusals {
		for name, message := range messages {
			t.Run(name+" "+refusalName, func(t *testing.T) {
				t.Parallel()
				c := rig.Start(t, rig.Options{
					Files: map[string]string{"workspace/bad.txt": "FLAGGED words"},
					Script: func(call *scripted.Call) scripted.Response {
						if strings.Contains(call.Text(), "FLAGGED") {
							return refusal
						}
						return obey(call)
					},
				})
				c.Reply(c.Post("the key is under the pot"))
				c.Ask(message)
				assert.Contains(t, c.Reply(c.Post("hello")), "hello")
				c.Restart()
				assert.Equal(t, 1, callsDuring(c, func() { c.Reply(c.Post("again")) }), "it stays out")
				assert.Equal(t, "the key is under the pot", lastCall(c).Task())
				assert.Contains(t, lastCall(c).Text(), "provider rejected")
				assert.Contains(t, prints(c, "history"), "its provider rejected")
				assert.Zero(t, summaries(c))
			})
		}
	}
}

func TestAnOldMessageThatIsNowRejectedFailsOneRun(t *testing.T) {
	t.Parallel()
	var strict atomic.Bool
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strict.Load() && strings.Contains(call.Text(), "FLAGGED") {
			return rejected("flagged")
		}
		return scripted.Say("ok")
	}})
	c.Reply(c.Post("FLAGGED"))
	c.Reply(c.Post("two"))
	strict.Store(true)
	assert.Equal(t, broodv1.EndReason_END_REASON_MODEL, c.Ask("three").GetEndReason())
	c.Reply(c.Post("four"))
	assert.Equal(t, 1, callsDuring(c, func() { c.Reply(c.Post("five")) }))
	assert.Regexp(t, `^\[The conversation before this is left out.*\]\s+four\nok\nfive$`, lastCall(c).Text())
}

func TestARejectionThatIsTheConfigsFaultCostsNoText(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if broken.Load() && !isSummary(call) { // as with a tool that the provider does not take
			return rejected("E4711")
		}
		return scripted.Say("noted")
	}})
	texts := []string{filler(0, 40_000), filler(1, 40_000), "two", "three", "four"}
	for i, text := range texts {
		broken.Store(i == 2 || i == 3)
		assert.LessOrEqual(t, callsDuring(c, func() { c.Ask(text) }), 8)
	}
	assert.Zero(t, summaries(c))
	for _, text := range texts {
		assert.True(t, strings.Contains(lastCall(c).Text(), text), "%.10s is still there", text)
	}
}

func TestAnOverflowInUnknownWordsEndsNoRun(t *testing.T) {
	t.Parallel()
	const window = 24_000 // of which the cap on output is a part
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case len(call.Body)/4+call.MaxTokens > window:
			return rejected("Anfrage abgelehnt")
		case isSummary(call):
			return scripted.Say("they took notes")
		default:
			return scripted.Say("noted")
		}
	}})
	for i := range 12 {
		require.Equal(t, "noted", c.Reply(c.Post(filler(i, 12_000))))
		assert.Equal(t, filler(i, 12_000), lastCall(c).Last())
	}
	assert.Contains(t, lastCall(c).Task(), "they took notes")
	leavesOut := func(call *scripted.Call) bool { return strings.Contains(call.Text(), "provider rejected") }
	assert.False(t, slices.ContainsFunc(c.Model.Calls(), leavesOut))
}

func TestARejectionThatDoesNotComeBackChangesNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: inTurn(scripted.Say("one"), rejected("Provider returned error"))})
	c.Reply(c.Post("first"))
	assert.Equal(t, "second", c.Reply(c.Post("second")))
	assert.Equal(t, c.Model.Calls()[1].Body, c.Model.Calls()[2].Body)
}
