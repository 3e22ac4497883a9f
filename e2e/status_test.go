package e2e

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
)

func TestStatusSaysWhichServicesAnswer(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach()})
	await := func(scheduler, heartbeat, cron bool) {
		want := &broodv1.GetStatusResponse{SchedulerAnswers: scheduler, HeartbeatAnswers: heartbeat, CronEnabled: cron}
		c.Eventually("the status is "+want.String(), func() bool {
			status, err := c.GetStatus(c.Ctx, &broodv1.GetStatusRequest{})
			return err == nil && proto.Equal(status, want)
		})
	}
	heartbeat := c.Serve(node.Heartbeat)
	await(true, true, true)
	heartbeat.Kill()
	await(true, false, true)
	c.Live(node.Scheduler)[0].Pause()
	await(false, false, true)

	c.Live(node.Scheduler)[0].Kill()
	c.Serve(node.Scheduler)
	c.Serve(node.Heartbeat)
	c.Configure("cron: {enabled: false}")
	await(true, true, false)
}
