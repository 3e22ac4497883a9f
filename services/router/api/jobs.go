package api

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
)

// Jobs implements JobService.
type Jobs struct {
	broodv1.UnimplementedJobServiceServer
	Config *reload.Source
	DB     *store.Store
}

// AddJob implements JobService.
func (s *Jobs) AddJob(ctx context.Context, req *broodv1.AddJobRequest) (*broodv1.AddJobResponse, error) {
	cfg := s.Config.Current()
	rec, err := job.New(cfg, req.GetJob(), nil, time.Now())
	if err != nil {
		return nil, err
	}
	j := rec.GetJob()
	// A chat that cannot be found is refused now, and not when the job first runs.
	_, err = job.ReplyTo(ctx, cfg, s.DB, j.GetChat(), job.SenderOf(rec))
	if err != nil {
		return nil, err
	}
	err = job.Add(ctx, s.DB, rec, req.GetReplace())
	return &broodv1.AddJobResponse{Job: job.Shown(j)}, err
}

// ListJobs implements JobService.
func (s *Jobs) ListJobs(ctx context.Context, req *broodv1.ListJobsRequest) (*broodv1.ListJobsResponse, error) {
	records, next, err := s.DB.Jobs(ctx, agentFilter(req.GetAgentId()), PageOf(req))
	resp := &broodv1.ListJobsResponse{NextPageToken: next}
	for _, rec := range records {
		resp.Jobs = append(resp.Jobs, job.Shown(rec.GetJob()))
	}
	return resp, err
}

// agentFilter takes any id, since jobs and alerts can outlive their agent.
func agentFilter(id string) string {
	if id == "" {
		return ""
	}
	return config.NormalizeID(id)
}

// GetJob implements JobService.
func (s *Jobs) GetJob(ctx context.Context, req *broodv1.GetJobRequest) (*broodv1.GetJobResponse, error) {
	rec, err := s.DB.Job(ctx, req.GetId())
	return &broodv1.GetJobResponse{Job: job.Shown(rec.GetJob())}, err
}

// SwitchJob implements JobService.
func (s *Jobs) SwitchJob(ctx context.Context, req *broodv1.SwitchJobRequest) (*broodv1.SwitchJobResponse, error) {
	j, err := job.Switch(ctx, s.DB, req.GetId(), req.GetDisabled())
	return &broodv1.SwitchJobResponse{Job: job.Shown(j)}, err
}

// RunJob implements JobService.
func (s *Jobs) RunJob(ctx context.Context, req *broodv1.RunJobRequest) (*broodv1.RunJobResponse, error) {
	if !s.Config.Current().Cron.Enabled {
		return nil, refusal.New(refusal.WrongState, "no job runs while cron.enabled is false")
	}
	j, err := job.RunNow(ctx, s.DB, req.GetId())
	return &broodv1.RunJobResponse{Job: job.Shown(j)}, err
}

// RemoveJob implements JobService.
func (s *Jobs) RemoveJob(ctx context.Context, req *broodv1.RemoveJobRequest) (*broodv1.RemoveJobResponse, error) {
	return &broodv1.RemoveJobResponse{}, job.Remove(ctx, s.DB, req.GetId())
}

// ListFirings implements JobService.
func (s *Jobs) ListFirings(ctx context.Context, req *broodv1.ListFiringsRequest) (*broodv1.ListFiringsResponse, error) {
	firings, next, err := s.DB.Firings(ctx, req.GetId(), PageOf(req))
	if err == nil && len(firings) == 0 {
		_, err = s.DB.Job(ctx, req.GetId()) // it refuses a job that does not exist
	}
	return &broodv1.ListFiringsResponse{Firings: firings, NextPageToken: next}, err
}

// ListHeartbeats implements JobService.
func (s *Jobs) ListHeartbeats(
	ctx context.Context, req *broodv1.ListHeartbeatsRequest,
) (*broodv1.ListHeartbeatsResponse, error) {
	cfg := s.Config.Current()
	agent, err := validate.Agent(cfg, req.GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	ids := cfg.AgentIDs()
	if agent != nil {
		ids = []string{agent.ID}
	}
	records, next, err := s.DB.Heartbeats(ctx, ids, PageOf(req))
	resp := &broodv1.ListHeartbeatsResponse{NextPageToken: next}
	for _, rec := range records {
		resp.Heartbeats = append(resp.Heartbeats, rec.GetHeartbeat())
	}
	return resp, err
}

// RunHeartbeat implements JobService.
func (s *Jobs) RunHeartbeat(
	ctx context.Context, req *broodv1.RunHeartbeatRequest,
) (*broodv1.RunHeartbeatResponse, error) {
	cfg := s.Config.Current()
	agent, err := validate.Agent(cfg, req.GetAgentId(), cfg.DefaultAgent)
	if err != nil {
		return nil, err
	}
	rec, err := s.DB.ChangeHeartbeat(ctx, agent.ID, func(rec *storev1.HeartbeatRecord) error {
		if rec.GetAskedAt() == nil {
			rec.AskedAt = timestamppb.Now()
		}
		return nil
	})
	return &broodv1.RunHeartbeatResponse{Heartbeat: rec.GetHeartbeat(), AskedAt: rec.GetAskedAt()}, err
}

// ListAlerts implements JobService.
func (s *Jobs) ListAlerts(ctx context.Context, req *broodv1.ListAlertsRequest) (*broodv1.ListAlertsResponse, error) {
	alerts, next, err := s.DB.Alerts(ctx, agentFilter(req.GetAgentId()), PageOf(req))
	return &broodv1.ListAlertsResponse{Alerts: alerts, NextPageToken: next}, err
}
