package acpbridge

import (
	"context"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// A textEditor keeps the agent's text that it is sent.
type textEditor struct {
	editor
	text string
}

func (e *textEditor) SessionUpdate(_ context.Context, notification acp.SessionNotification) error {
	e.text += notification.Update.AgentMessageChunk.Content.Text.Text
	return nil
}

func TestAnEditorGetsEachTextOnceAndInOrder(t *testing.T) {
	type event = *broodv1.WatchResponse
	delta := func(seq, offset int32, text string) event {
		return &broodv1.WatchResponse{Delta: &broodv1.TextDelta{RunId: "r", Seq: seq, Offset: offset, Text: text}}
	}
	stored := func(seq int32, text string) event {
		parts := record.NewMessage(record.Assistant, text).GetParts()
		return &broodv1.WatchResponse{Messages: []*broodv1.Message{
			{RunId: "r", Seq: seq, Role: record.Assistant, Parts: parts},
		}}
	}
	for want, events := range map[string][]event{
		"abc":      {delta(0, 0, "a"), delta(0, 2, "c"), stored(0, "abc"), stored(0, "abc")},
		"ab\n\nxy": {delta(0, 0, "a"), delta(1, 0, "x"), stored(0, "ab"), stored(1, "xy")},
		"old\n\n[That was interrupted. It starts again.]\n\nnew": {delta(0, 0, "old"), stored(0, "new")},
	} {
		shown := &textEditor{}
		v := newView(t.Context(), shown, nil, "s")
		v.promptRunID = "r"
		for _, e := range events {
			v.show(e)
		}
		assert.Equal(t, want, shown.text)
	}
}
