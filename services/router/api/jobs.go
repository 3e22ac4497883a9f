package api

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/vault"
	"github.com/brood-agents/brood/services/router/auth"
)

// Jobs implements JobService.
type Jobs struct {
	broodv1.UnimplementedJobServiceServer
	Config *reload.Source
	DB     *store.Store
	Vault  *vault.Vault
}

// AddJob implements JobService.
func (s *Jobs) AddJob(ctx context.Context, req *broodv1.AddJobRequest) (*broodv1.AddJobResponse, error) {
	cfg := s.Config.Current()
	caller := auth.From(ctx)
	asked, err := jobWithinKey(caller, cfg, req.GetJob())
	if err != nil {
		return nil, err
	}
	held, err := caller.RightsFor(ctx, s.DB, req.GetUser())
	if err != nil {
		return nil, err
	}
	rec, err := job.New(cfg, asked, &job.Maker{IsCaller: true, Rights: held}, time.Now())
	if err != nil {
		return nil, err
	}
	j := rec.GetJob()
	// A chat that cannot be found is refused now, and not when the job first runs.
	_, err = job.ReplyTo(ctx, cfg, s.DB, j.GetChat(), job.SenderOf(rec))
	if err != nil {
		return nil, err
	}
	_, err = job.ReplyTo(ctx, cfg, s.DB, j.GetFailureAlert().GetChat(), job.SenderOf(rec))
	if err != nil {
		return nil, err
	}
	hook, err := storedWebhook(ctx, s.Vault, j.GetWebhook())
	if err != nil {
		return nil, err
	}
	j.Webhook = hook.GetWebhook()
	j.Id = caller.JobPrefix() + j.GetId()
	err = s.checkRoom(ctx, cfg.Limits, rec)
	if err != nil {
		return nil, err
	}
	err = job.Add(ctx, s.DB, rec, req.GetReplace())
	return &broodv1.AddJobResponse{Job: shownJob(ctx, j)}, err
}

// checkRoom refuses a job whose user or project has as many others as it may.
func (s *Jobs) checkRoom(ctx context.Context, limits config.Limits, rec *storev1.JobRecord) error {
	if rights.IsOperator(rec.GetRights()) {
		return nil
	}
	const full = "this %s already has %d jobs (limits.%[1]s.jobs); remove some"
	switch ofUser, ofProject, err := s.DB.CountOtherJobs(ctx, rec); {
	case err != nil:
		return err
	case limits.User.Jobs > 0 && ofUser >= limits.User.Jobs:
		return refusal.New(refusal.Budget, full, "user", ofUser)
	case limits.Project.Jobs > 0 && ofProject >= limits.Project.Jobs:
		return refusal.New(refusal.Budget, full, "project", ofProject)
	default:
		return nil
	}
}

// jobWithinKey refuses what a caller's key does not allow, and fills in the key's default agent.
func jobWithinKey(caller *auth.Caller, cfg *config.Config, asked *broodv1.Job) (*broodv1.Job, error) {
	switch {
	case caller.IsAdmin() || asked == nil:
		return asked, nil
	case asked.GetChat() != nil || asked.GetFailureAlert().GetChat() != nil:
		return nil, caller.RequireAdmin("a chat as a job's target")
	case asked.GetWorkflow() != nil:
		return nil, caller.RequireAdmin("a workflow's source")
	}
	agent, _, err := DestinationFor(caller, cfg, asked.GetAgentId(), asked.GetSessionKey(), nil)
	if err != nil {
		return nil, err
	}
	if agent.ACP != nil {
		return nil, caller.RequireAdmin("an outside agent")
	}
	withAgent := proto.CloneOf(asked)
	withAgent.AgentId = agent.ID
	return withAgent, nil
}

// shownJob gives a job the id that its caller knows it by.
func shownJob(ctx context.Context, j *broodv1.Job) *broodv1.Job {
	if j != nil {
		j.Id = strings.TrimPrefix(j.GetId(), auth.From(ctx).JobPrefix())
	}
	return job.Shown(j)
}

// storedJobID undoes shownJob. A job that the caller did not add, such as an agent's, has its id as it is.
func (s *Jobs) storedJobID(ctx context.Context, id string) (string, error) {
	prefix := auth.From(ctx).JobPrefix()
	if prefix == "" {
		return id, nil
	}
	_, err := s.DB.Job(ctx, id)
	if refusal.Reason(err) == refusal.NotFound {
		return prefix + id, nil
	}
	return id, err
}

// ListJobs implements JobService.
func (s *Jobs) ListJobs(ctx context.Context, req *broodv1.ListJobsRequest) (*broodv1.ListJobsResponse, error) {
	ctx, err := auth.Narrow(ctx, s.DB, req.GetProject(), req.GetUser())
	if err != nil {
		return nil, err
	}
	records, next, err := s.DB.Jobs(ctx, agentFilter(req.GetAgentId()), PageOf(req))
	resp := &broodv1.ListJobsResponse{NextPageToken: next}
	for _, rec := range records {
		resp.Jobs = append(resp.Jobs, shownJob(ctx, rec.GetJob()))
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
	id, err := s.storedJobID(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	rec, err := s.DB.Job(ctx, id)
	return &broodv1.GetJobResponse{Job: shownJob(ctx, rec.GetJob())}, err
}

// SwitchJob implements JobService.
func (s *Jobs) SwitchJob(ctx context.Context, req *broodv1.SwitchJobRequest) (*broodv1.SwitchJobResponse, error) {
	id, err := s.storedJobID(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	j, err := job.Switch(ctx, s.DB, id, req.GetDisabled())
	return &broodv1.SwitchJobResponse{Job: shownJob(ctx, j)}, err
}

// RunJob implements JobService.
func (s *Jobs) RunJob(ctx context.Context, req *broodv1.RunJobRequest) (*broodv1.RunJobResponse, error) {
	if !s.Config.Current().Cron.Enabled {
		return nil, refusal.New(refusal.WrongState, "no job runs while cron.enabled is false")
	}
	id, err := s.storedJobID(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	j, err := job.RunNow(ctx, s.DB, id)
	return &broodv1.RunJobResponse{Job: shownJob(ctx, j)}, err
}

// RemoveJob implements JobService.
func (s *Jobs) RemoveJob(ctx context.Context, req *broodv1.RemoveJobRequest) (*broodv1.RemoveJobResponse, error) {
	id, err := s.storedJobID(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	return &broodv1.RemoveJobResponse{}, job.Remove(ctx, s.DB, id)
}

// ListFirings implements JobService.
func (s *Jobs) ListFirings(ctx context.Context, req *broodv1.ListFiringsRequest) (*broodv1.ListFiringsResponse, error) {
	id, err := s.storedJobID(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	firings, next, err := s.DB.Firings(ctx, id, PageOf(req))
	if err == nil && len(firings) == 0 {
		_, err = s.DB.Job(ctx, id) // it refuses a job that does not exist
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
