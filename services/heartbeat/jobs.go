package heartbeat

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
)

// missedAfter is how late a job must be to count as missed.
const missedAfter = time.Minute

func (s *Service) startJob(ctx context.Context, cfg *config.Config, rec *storev1.JobRecord) error {
	j := rec.GetJob()
	now := time.Now()
	due := j.GetStatus().GetNextRunAt().AsTime()
	isMissed := j.GetSchedule().GetAt() == nil && !j.GetStatus().GetRunRequested() && now.Sub(due) > missedAfter
	if cfg.Cron.SkipMissed && isMissed {
		job.Advance(j, now)
		return s.DB.SaveJob(ctx, rec, false)
	}
	why, err := job.WhyBarred(ctx, cfg, s.DB, rec)
	if err != nil {
		return err
	}
	if why != "" {
		return s.switchOff(ctx, rec, why)
	}
	runID, err := s.submitJob(ctx, cfg, rec, due)
	if err != nil && refusal.Reason(err) == 0 {
		return err
	}
	job.Start(j, runID, time.Now())
	if err != nil {
		refused := &broodv1.Run{State: record.Error, Error: err.Error(), EndedAt: timestamppb.Now()}
		return s.closeJob(ctx, cfg, rec, &storev1.RunRecord{Run: refused})
	}
	return s.DB.SaveJob(ctx, rec, false)
}

// switchOff disables a job that is due, and notes in its history why that time had no run.
func (s *Service) switchOff(ctx context.Context, rec *storev1.JobRecord, why string) error {
	j := rec.GetJob()
	job.Start(j, "", time.Now())
	job.Disable(j, why)
	job.Settle(j, &broodv1.Run{State: record.Cancelled, Error: "not run: " + why, EndedAt: timestamppb.Now()}, false)
	err := s.DB.SaveJob(ctx, rec, true)
	if err == nil {
		s.Log.Warn("a job is switched off", "job", j.GetId(), "why", why)
	}
	return err
}

func (s *Service) submitJob(
	ctx context.Context, cfg *config.Config, rec *storev1.JobRecord, due time.Time,
) (runID string, err error) {
	j := rec.GetJob()
	replyTo, err := s.replyAddress(ctx, cfg, rec)
	if err != nil {
		return "", err
	}
	submission, err := submit.Job(cfg, rec, due, replyTo)
	if err != nil {
		return "", err
	}
	return s.submit(ctx, fmt.Sprintf("cron:%s:%d", j.GetId(), due.UnixMilli()), submission)
}

func (s *Service) replyAddress(
	ctx context.Context, cfg *config.Config, rec *storev1.JobRecord,
) (*storev1.Address, error) {
	j := rec.GetJob()
	switch {
	case j.GetChat() == nil:
		return address.OfWebhook(j.GetWebhook(), rec.GetRights().GetBelowAdmin()), nil
	case rec.GetChat() != nil:
		return address.OfChat(rec.GetChat()), nil
	case j.GetStatus().GetByAgent() && !rights.IsOperator(rec.GetRights()):
		return nil, nil // only the operator's runs may send a result to the owner
	default:
		return job.ReplyTo(ctx, cfg, s.DB, j.GetChat(), job.SenderOf(rec))
	}
}

func (s *Service) settleJob(ctx context.Context, cfg *config.Config, rec *storev1.JobRecord) error {
	run, err := s.endedRun(ctx, rec.GetJob().GetStatus().GetCurrent().GetRunId())
	if err != nil {
		return err
	}
	return s.closeJob(ctx, cfg, rec, run)
}

func (s *Service) closeJob(
	ctx context.Context, cfg *config.Config, rec *storev1.JobRecord, ended *storev1.RunRecord,
) error {
	j, run := rec.GetJob(), ended.GetRun()
	wasDisabled := j.GetDisabled()
	spent := job.Settle(j, run, ended.GetEndedInOutage())
	if spent {
		return s.DB.DeleteJob(ctx, rec, true)
	}
	if job.HasFailed(run) && !ended.GetEndedInOutage() {
		if err := s.tellOfFailure(ctx, cfg, rec, run, j.GetDisabled() && !wasDisabled); err != nil {
			return err
		}
	}
	err := s.DB.SaveJob(ctx, rec, true)
	if status := j.GetStatus(); err == nil && status.GetFailures() > 0 {
		s.Log.Warn("a job failed",
			"job", j.GetId(), "failures", status.GetFailures(), "disabled", j.GetDisabled(), "error", run.GetError())
	}
	return err
}
