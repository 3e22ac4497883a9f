package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestTwoAgentsAnswerInTurnUntilOneSkipsOrTheLimit(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		exchange bool
		skipsAt  string
		heard    []string // by b
	}{
		"to the limit":       {true, "", []string{"a0", "a1", "a2"}},
		"the sender skips":   {true, "a2", []string{"a0", "a1"}},
		"the receiver skips": {true, "b1", []string{"a0", "a1"}},
		"not asked for":      {false, "", []string{"a0"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			heard := make(chan string, 10)
			c := rig.Start(t, rig.Options{Config: peers, Script: func(call *scripted.Call) scripted.Response {
				turn := fmt.Sprint(agentOf(call), call.Replies())
				if agentOf(call) == "b" {
					heard <- strings.Split(call.Last(), "\n\n")[1]
				}
				switch {
				case turn == "a0":
					const format = `{"agentId": "b", "message": "a0", "exchange": "%t"}`
					return scripted.Use(scripted.Tool("sessions_send", fmt.Sprintf(format, test.exchange)))
				case agentOf(call) == "a" && (!test.exchange || strings.Contains(call.Last(), "The exchange is over")):
					return scripted.Say("we have agreed")
				case turn == test.skipsAt:
					return scripted.Say("REPLY_SKIP")
				default:
					return scripted.Say(turn)
				}
			}})
			assert.Equal(t, "we have agreed", c.Reply(c.Post("agree on a date")))
			close(heard)
			var messages []string
			for message := range heard {
				messages = append(messages, message)
			}
			assert.Equal(t, test.heard, messages)
		})
	}
}
