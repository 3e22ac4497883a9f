package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// transcriptOf makes a reply and its results of each word. Each letter is a call, which fails if
// it is a capital. The word "user" is a message, and "note" a warning from brood.
func transcriptOf(words string) (transcript []*broodv1.Message) {
	for word := range strings.FieldsSeq(words) {
		switch word {
		case "user":
			transcript = append(transcript, record.NewMessage(record.User, "go on"))
			continue
		case "note":
			transcript = append(transcript, record.NewNote(&broodv1.Note{Kind: record.NoteRepeatedFailure}, "stop"))
			continue
		}
		reply, results := &broodv1.Message{Role: record.Assistant}, &broodv1.Message{Role: record.Tool}
		for i, letter := range word {
			call := &broodv1.ToolCall{Id: fmt.Sprint(i), Name: string(letter)}
			result := &broodv1.ToolResult{CallId: call.GetId(), IsError: letter < 'a'}
			reply.Parts = append(reply.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
			results.Parts = append(results.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: result}})
		}
		transcript = append(transcript, reply, results)
	}
	return transcript
}

func TestFailuresCountUntilThereIsProgress(t *testing.T) {
	for words, want := range map[string]int{
		"A A A note A A": 5,
		"A A A note":     0, // it has been warned
		"A B A B A":      3,
		"AAAAAA":         1,
		"r A r A r A":    3, // reading the same again is no progress
		"A e A f A g A":  1, // a test fails while the model edits
		"A A user A":     1,
		"A A A B":        1,
		"A A a":          0,
	} {
		_, times := repeatedFailure(transcriptOf(words))
		assert.Equal(t, want, times, words)
	}
}
