package agent

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/tools"
)

// waitLife is that of a wait which sets none for itself.
const waitLife = 30 * time.Minute

// addWait has the step park its run until a call is answered.
func (b *callBatch) addWait(call *broodv1.ToolCall, wait *storev1.Wait) {
	wait.CallId = call.GetId()
	if wait.GetId() == "" {
		record.NameWait(wait, b.NewWaitID(b.ctx))
	}
	request := &busv1.WaitFor{Waits: append(b.step.GetWaitFor().GetWaits(), wait)}
	if wait.GetExpiresAt() == nil {
		request.ExpiresAfter = durationpb.New(waitLife)
	}
	b.step.Next = &busv1.Step_WaitFor{WaitFor: request}
}

// addWaitsBeside lets the calls of the caller's tools that follow one of them be pending at the same time.
func (b *callBatch) addWaitsBeside(later []*broodv1.ToolCall) {
	waits := b.step.GetWaitFor().GetWaits()
	if len(waits) == 0 || waits[0].GetReason() != broodv1.WaitReason_WAIT_REASON_CALLER {
		return
	}
	for _, call := range later {
		isCallers := func(tool *tools.Tool) bool { return tool.IsCallers && tool.Name == call.GetName() }
		if !slices.ContainsFunc(b.offered, isCallers) {
			return
		}
		// One that cannot be made gets its error with the others' results.
		if prepared, err := b.prepare(call); err == nil && prepared.Wait != nil {
			b.addWait(call, prepared.Wait)
		}
	}
}
