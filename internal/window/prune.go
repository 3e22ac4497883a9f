package window

import (
	"fmt"
	"slices"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

// minClearedBytes is the size below which a result stays, since its notice would be little shorter.
const minClearedBytes = 600

// clearedResults returns the old results that a view no longer shows, and the seq at which the last of them went.
//
// Each clearing spoils the provider's cache from the first result that it takes. So results go in large batches,
// or when the conversation has paused for so long that nothing is cached. It depends on the transcript alone.
func clearedResults(transcript []*broodv1.Message, rule config.Pruning) (cleared map[*broodv1.Part]bool, seq int32) {
	if !rule.IsOn() {
		return nil, 0
	}
	var recent [][]*broodv1.Part // the results that could be cleared, of each reply that is still kept
	var due []*broodv1.Part
	var dueBytes int
	var lastReply *broodv1.Message
	for _, m := range transcript {
		if m.GetRole() == record.Assistant {
			lastReply = m
			recent = append(recent, nil)
			if len(recent) > rule.KeepLastReplies {
				for _, part := range recent[0] {
					due = append(due, part)
					dueBytes += len(part.GetToolResult().GetText())
				}
				recent = recent[1:]
			}
			continue
		}
		if len(recent) == 0 {
			continue
		}
		recent[len(recent)-1] = append(recent[len(recent)-1], clearable(m, lastReply, rule)...)
		hasPaused := m.GetTime().AsTime().Sub(lastReply.GetTime().AsTime()) > rule.TTL
		if dueBytes >= rule.BatchBytes || hasPaused && len(due) > 0 {
			for _, part := range due {
				cleared = with(cleared, part)
			}
			due = nil
			dueBytes = 0
			seq = m.GetSeq()
		}
	}
	return cleared, seq
}

func clearable(m, reply *broodv1.Message, rule config.Pruning) (parts []*broodv1.Part) {
	for _, part := range m.GetParts() {
		result := part.GetToolResult()
		isOfCoveredTool := func(call *broodv1.ToolCall) bool {
			return call.GetId() == result.GetCallId() && rule.Covers(call.GetName())
		}
		if len(result.GetText()) >= minClearedBytes && slices.ContainsFunc(record.Calls(reply), isOfCoveredTool) {
			parts = append(parts, part)
		}
	}
	return parts
}

func clearedNotice(result *broodv1.ToolResult) *broodv1.Part {
	const format = "[%d bytes are cleared, to save room. result_get with the id %s shows them again.]"
	text := fmt.Sprintf(format, len(result.GetText()), result.GetCallId())
	notice := &broodv1.ToolResult{CallId: result.GetCallId(), IsError: result.GetIsError(), Text: text}
	return &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: notice}}
}
