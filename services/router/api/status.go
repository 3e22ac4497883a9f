package api

import (
	"context"
	"sync"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
)

// answerWithin is how long a service has to answer before it counts as absent.
const answerWithin = 2 * time.Second

// GetStatus implements BroodService.
func (s *Server) GetStatus(context.Context, *broodv1.GetStatusRequest) (*broodv1.GetStatusResponse, error) {
	status := &broodv1.GetStatusResponse{CronEnabled: s.Config.Current().Cron.Enabled}
	var probes sync.WaitGroup
	probes.Go(func() { status.SchedulerAnswers = s.answers("scheduler", s.askScheduler) })
	probes.Go(func() { status.HeartbeatAnswers = s.answers("heartbeat", s.askHeartbeat) })
	probes.Wait()
	return status, nil
}

func (s *Server) answers(service string, ask func(context.Context) error) bool {
	_, err, _ := s.probing.Do(service, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), answerWithin)
		defer cancel()
		return nil, ask(ctx)
	})
	return err == nil
}

func (s *Server) askScheduler(ctx context.Context) error {
	_, err := s.Trees.Load(ctx)
	return err
}

func (s *Server) askHeartbeat(ctx context.Context) error {
	_, err := s.Trees.Bus.Request(ctx, bus.HeartbeatPing, nil)
	return err
}
