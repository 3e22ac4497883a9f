package demo

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/scripted"
)

// play runs the task with no brood in between, passing each child's reply through alter.
func play(t *testing.T, alter func(label, reply string) string) scripted.Response {
	ask := func(text string) scripted.Message { return scripted.Message{Role: scripted.RoleUser, Text: text} }
	call := &scripted.Call{Messages: []scripted.Message{ask(Task)}}
	for {
		answer := script(call)
		if len(answer.Calls) == 0 {
			return answer
		}
		call.Messages = append(call.Messages, scripted.Message{Role: scripted.RoleAssistant})
		for _, spawn := range answer.Calls[:len(answer.Calls)-1] {
			var child struct{ Label, Task string }
			require.NoError(t, json.Unmarshal([]byte(spawn.Arguments), &child))
			reply := alter(child.Label, script(&scripted.Call{Messages: []scripted.Message{ask(child.Task)}}).Text)
			call.Messages = append(call.Messages,
				ask(`<child_result id="1" task="`+child.Label+`" status="ok">`+"\n"+reply+"\n</child_result>"))
		}
	}
}

func replacing(in, old, with string) func(label, reply string) string {
	return func(label, reply string) string {
		if label != in {
			return reply
		}
		return strings.ReplaceAll(reply, old, with)
	}
}

func TestTranslatorsUseTheGlossaryThatTheyAreGiven(t *testing.T) {
	text := play(t, replacing("glossary", "Lauf", "Durchgang")).Text
	assert.Contains(t, text, "German: Jeder Durchgang wird")
	assert.Contains(t, text, "Review: All 5 translations")
}

func TestReviewerCatchesAStrayWord(t *testing.T) {
	assert.Contains(t, play(t, replacing("German", "Lauf", "Durchgang")).Text, "Not as in the glossary: run in German.")
}

func TestTheLeadFailsWithoutAGlossaryEntry(t *testing.T) {
	assert.Contains(t, play(t, replacing("glossary", "step in Italian", "")).Body, "lacks a result of stage 2")
}
