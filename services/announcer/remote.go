package announcer

import (
	"context"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/remote"
)

// cancelRemoteTask stops the task of a run that has ended before it.
func (a *Announcer) cancelRemoteTask(ctx context.Context, rec *storev1.DeliveryRecord) *busv1.DeliveryReport {
	cfg, task := a.Config.Current(), rec.GetAddress().GetRemoteTask()
	agent := cfg.Agent(task.GetAgentId())
	if agent == nil || agent.Remote == nil {
		return &busv1.DeliveryReport{Error: "the config no longer has this remote agent"}
	}
	run := rec.GetRun()
	ctx = remote.ForRun(ctx, remote.Run{ID: run.GetId(), TraceID: run.GetTraceId(), UserID: task.GetUserId()})
	client, err := remote.Open(ctx, cfg, agent.Remote)
	if err == nil {
		err = client.Cancel(ctx, task.GetTaskId())
	}
	if err == nil {
		return &busv1.DeliveryReport{}
	}
	words := record.Clip(record.Clean(cfg.Mask(err.Error())), maxErrorBytes)
	return &busv1.DeliveryReport{Error: words, Passing: remote.MayPassOnRepeat(err)}
}
