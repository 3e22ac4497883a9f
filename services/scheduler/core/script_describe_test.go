package core

import (
	"encoding/json"
	"fmt"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outcome"
	"github.com/brood-agents/brood/internal/record"
)

func describeRun(rec *storev1.RunRecord) string {
	run := rec.GetRun()
	words := []string{
		run.GetId(), record.Word(run.GetState()), record.Word(run.GetWaitReason()), record.Word(run.GetEndReason()),
		run.GetReply(),
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	note(run.GetState() == record.Running, "on %s#%d", rec.GetHolder(), rec.GetAttempt())
	note(rec.GetFolder() != "", "in=%s", rec.GetFolder())
	note(len(rec.GetOpenCalls()) > 0, "open=%v", openCallIDs(rec))
	for _, call := range run.GetPendingCalls() {
		words = append(words, "pending="+call.GetId())
	}
	note(rec.GetStartedCall() != "", "started=%s", rec.GetStartedCall())
	for _, wait := range rec.GetWaits() {
		note(record.DecisionOf(wait) != 0, "decision=%s", record.Word(record.DecisionOf(wait)))
	}
	note(rec.GetSpec().GetRights().GetSandboxed(), "sandboxed")
	note(rec.GetLostWorkers() > 0, "lost=%d", rec.GetLostWorkers())
	note(rec.GetReservation() != nil, "reserved=$%.4g", rec.GetReservation().GetUsd())
	note(rec.GetShortOf() != "", "(%s)", rec.GetShortOf())
	note(run.GetTreeUsage().GetCostUsd() > 0, "spent=$%g", run.GetTreeUsage().GetCostUsd())
	note(run.GetTreeUsage().GetEstimatedCostUsd() > 0, "estimated=$%g", run.GetTreeUsage().GetEstimatedCostUsd())
	note(rec.GetSlotless(), "slotless")
	note(record.Ended(run) && run.GetPartial() != "", "partial=%s", run.GetPartial())
	note(len(rec.GetUnread()) > 0, "unread=%d", len(rec.GetUnread()))
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func openCallIDs(rec *storev1.RunRecord) (ids []string) {
	for _, call := range rec.GetOpenCalls() {
		ids = append(ids, call.GetId())
	}
	return ids
}

func narrate(m *broodv1.Message) string {
	var parts []string
	for _, part := range m.GetParts() {
		text := part.GetText()
		switch kind := part.GetKind().(type) {
		case *broodv1.Part_ToolCall:
			text = "call " + kind.ToolCall.GetId()
		case *broodv1.Part_ToolResult:
			var out outcome.Outcome
			text, _, _ = strings.Cut(kind.ToolResult.GetText(), ":")
			if json.Unmarshal([]byte(kind.ToolResult.GetText()), &out) == nil {
				text = strings.TrimSpace(string(out.Status) + " " + out.Reply)
			}
			text = kind.ToolResult.GetCallId() + "=" + text
		case *broodv1.Part_ChildResult:
			run := kind.ChildResult.GetRun()
			text = strings.TrimSpace(fmt.Sprint(run.GetId(), " is ", record.Word(run.GetState()), " ", run.GetReply()))
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}
