package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func TestACutReplyIsReadOffTheTranscript(t *testing.T) {
	piece := func(text string, cutOff bool) *broodv1.Message {
		message := record.NewMessage(record.Assistant, text)
		message.RunId = "r"
		message.CutOff = cutOff
		return message
	}
	note := record.NewNote(cutReply{text: "one ", continuations: 1}.note(), "go on")
	note.RunId = "r"
	run := &broodv1.Run{Id: "r"}
	transcript := []*broodv1.Message{piece("one ", true), note, piece("two", true)}

	assert.Equal(t, cutReply{text: "one ", needsNote: true}, unfinishedReply(transcript[:1], run))
	assert.Equal(t, cutReply{text: "one ", continuations: 1}, unfinishedReply(transcript[:2], run))
	assert.Equal(t, cutReply{text: "one two", continuations: 1, needsNote: true}, unfinishedReply(transcript, run))
	assert.Zero(t, unfinishedReply(append(transcript[:2:2], piece("two", false)), run))

	assert.Zero(t, unfinishedReply(transcript[:2], &broodv1.Run{Id: "next"}))
	retry := &broodv1.Run{Id: "next", RetryOf: "r"}
	assert.Equal(t, cutReply{text: "one "}, unfinishedReply(transcript[:2], retry), "a retry has its tries afresh")
}
