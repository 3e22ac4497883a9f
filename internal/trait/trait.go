// Package trait says how runs differ, in the scheduler's terms. The scheduler's
// core asks only these questions, so it knows nothing of runtimes, jobs or chats.
// A new runtime or a new source of runs is described here.
package trait

import (
	"fmt"
	"slices"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/rights"
)

// Sealed reports whether a run takes no messages, and nor does its session.
func Sealed(spec *storev1.Spec) bool {
	return spec.GetRuntime() == storev1.Runtime_RUNTIME_WORKFLOW || spec.GetRuntime() == storev1.Runtime_RUNTIME_MAP
}

// PacesChildren reports whether a run keeps its live children few by itself, so that their agent's limit need not.
func PacesChildren(spec *storev1.Spec) bool { return spec.GetRuntime() == storev1.Runtime_RUNTIME_MAP }

// Counted reports whether a run counts against the limits on the number of runs above it.
func Counted(spec *storev1.Spec) bool { return !spec.GetMapItem().GetUncounted() }

// SealedRefusal is what the sender of a message to a sealed run is told.
const SealedRefusal = "a map or a workflow takes no messages, and nor does its session; " +
	"it can be stopped, retried or approved"

// Unforeseeable reports whether a run makes model calls of which brood hears only afterwards.
func Unforeseeable(spec *storev1.Spec) bool {
	return spec.GetRuntime() == storev1.Runtime_RUNTIME_ACP || spec.GetRuntime() == storev1.Runtime_RUNTIME_A2A
}

// WorkElsewhere returns the address of work that would go on outside brood if a run ended now, or nil.
func WorkElsewhere(rec *storev1.RunRecord) *storev1.Address {
	taskID := rec.GetCheckpoint().GetRemote().GetTaskId()
	if taskID == "" {
		return nil
	}
	return &storev1.Address{Kind: &storev1.Address_RemoteTask{RemoteTask: &storev1.RemoteTask{
		AgentId: rec.GetRun().GetAgentId(), TaskId: taskID, UserId: rec.GetSpec().GetRights().GetUserId(),
	}}}
}

// Background reports whether nobody waits for a run, as a schedule has started it.
func Background(spec *storev1.Spec) bool { return spec.GetScheduled() != nil }

// Urgent reports whether a root run goes before background work.
func Urgent(spec *storev1.Spec) bool { return !Background(spec) && !spec.GetLowPriority() }

// Transient reports whether a run leaves its session as it found it, unless it has something
// to say. Another like it will soon come, so it does not wait long for a provider.
func Transient(spec *storev1.Spec) bool { return spec.GetScheduled().GetHeartbeat() }

// LeavesRequest reports whether a run that ends early leaves a request that the session's next run would answer.
func LeavesRequest(spec *storev1.Spec) bool {
	return spec.GetRuntime() == storev1.Runtime_RUNTIME_UNSPECIFIED && !Transient(spec)
}

// Owner names whom a root run works for: its user, or its agent if that is the operator. Owners take turns in queues.
func Owner(root *storev1.RunRecord) string {
	if held := root.GetSpec().GetRights(); !rights.IsOperator(held) {
		return held.GetUserId()
	}
	return root.GetRun().GetAgentId()
}

// Sponsors names the agents whose runs made the job that started a root run. Its tree counts against their days too.
func Sponsors(spec *storev1.Spec) []string {
	if !Background(spec) {
		return nil
	}
	var agents []string
	for _, maker := range spec.GetRights().GetMakers() {
		if !slices.Contains(agents, maker.GetAgentId()) {
			agents = append(agents, maker.GetAgentId())
		}
	}
	return agents
}

// Source names the way by which a run's first message came. Usage is summed by it.
func Source(spec *storev1.Spec) string {
	channel := spec.GetRights().GetOrigin().GetChannel()
	switch {
	case channel != "" || !Background(spec):
		return channel
	case spec.GetScheduled().GetHeartbeat():
		return "heartbeat"
	default:
		return "cron"
	}
}

// StartsAsParent reports whether a run's first request begins with all of its parent's last.
func StartsAsParent(spec *storev1.Spec) bool { return spec.GetForkedFrom() != nil }

// Role is the same for sub-agents whose prompts start alike.
func Role(rec *storev1.RunRecord) string {
	held := rec.GetSpec().GetRights()
	role := fmt.Sprintln(held.GetUserId(), rec.GetRun().GetAgentId(), rec.GetRun().GetDepth(), held.GetSandboxed())
	role += string(rec.GetSpec().GetCaller().GetToolsDigest()) + rec.GetSpec().GetOutputSchema()
	role += rec.GetSpec().GetInstructions()
	for _, list := range held.GetTools() {
		role += fmt.Sprintln(list.GetAllow())
	}
	return role
}
