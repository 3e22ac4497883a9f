package runview

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

func TestChatPrintsEachTextOnce(t *testing.T) {
	type event = *broodv1.WatchResponse
	delta := func(seq, attempt, offset int32, text string) event {
		delta := &broodv1.TextDelta{RunId: "r", Seq: seq, Attempt: attempt, Offset: offset, Text: text}
		return &broodv1.WatchResponse{Delta: delta}
	}
	stored := func(seq int32, text string) event {
		message := record.NewMessage(record.Assistant, text)
		message.RunId = "r"
		message.Seq = seq
		return &broodv1.WatchResponse{Messages: []*broodv1.Message{message}}
	}
	for name, c := range map[string]struct {
		events []event
		want   string
	}{
		"a lost delta": {[]event{delta(1, 1, 0, "a"), delta(1, 1, 2, "c"), stored(1, "abc")}, "abc\n"},
		"a replay":     {[]event{stored(1, "abc"), delta(1, 1, 0, "a"), stored(1, "abc")}, "abc\n"},
		"a second attempt": {
			[]event{delta(1, 1, 0, "old"), delta(1, 2, 0, "ne"), delta(1, 1, 2, "x"), stored(1, "new")},
			"old\nnew\n",
		},
		"an early delta": {
			[]event{delta(1, 1, 0, "a"), delta(3, 1, 0, "x"), stored(1, "ab"), stored(3, "xy")},
			"ab\nxy\n",
		},
	} {
		var out strings.Builder
		printer := NewReplyPrinter(&out, io.Discard, "r")
		for _, e := range c.events {
			printer.Handle(e)
		}
		assert.Equal(t, c.want, out.String(), name)
	}
}

func TestAChangeLogSaysEachStatusOnce(t *testing.T) {
	queued := testRun(1, 0, "lead", record.Queued)
	queued.WaitReason = broodv1.WaitReason_WAIT_REASON_LANE
	queued.Lane = broodv1.Lane_LANE_MAIN
	running := testRun(1, 0, "lead", record.Running)
	var out strings.Builder
	changes := ChangeLog{}
	for _, run := range []*broodv1.Run{queued, running, running, queued, running} {
		changes.Print(&out, run)
	}
	assert.Equal(t, "00000001  lead  queued: for a slot in the main lane\n00000001  lead  running\n", out.String())
}
