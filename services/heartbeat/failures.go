package heartbeat

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

// tellOfFailure sends the alert that a job's failed run calls for, if any. It comes before the job is saved, so a
// replica that dies between the two leaves the run to be settled again, and the commands' keys make that harmless.
func (s *Service) tellOfFailure(
	ctx context.Context, cfg *config.Config, rec *storev1.JobRecord, run *broodv1.Run, switchedOff bool,
) error {
	if !switchedOff && !job.IsAlertDue(cfg, rec) {
		return nil
	}
	j := rec.GetJob()
	j.Status.AlertedAt = run.GetEndedAt()
	addresses, err := s.failureAddresses(ctx, cfg, rec, switchedOff)
	if err != nil {
		return err
	}
	if run.GetId() == "" { // none could be started
		run = nil
	}
	due := j.GetStatus().GetLast().GetDueAt().AsTime()
	for i, to := range addresses {
		id := fmt.Sprintf("job-alert:%s:%d:%d", j.GetId(), due.UnixMilli(), i)
		why := j.GetStatus().GetLast().GetSummary()
		if to.GetChat() != nil && run.GetError() != "" {
			why = outgoing.Failure(run)
		}
		post := &busv1.Post{
			Id: id, Address: to, Text: job.AlertText(j, why, switchedOff), Run: run,
			Rights: rights.UserOnly(rec.GetRights()),
		}
		_, err := s.Commands.Do(ctx, &busv1.Command{Key: id, Kind: &busv1.Command_Post{Post: post}})
		if err != nil && refusal.Reason(err) == 0 { // a refusal, as of an erased user, must not hold up the job
			return err
		}
	}
	return nil
}

// failureAddresses returns the place for a job's alerts, or else the chat for its results. For a job of the
// operator's, the owner's chat stands in for those, and is added when the job is switched off.
func (s *Service) failureAddresses(
	ctx context.Context, cfg *config.Config, rec *storev1.JobRecord, switchedOff bool,
) ([]*storev1.Address, error) {
	first, err := job.AlertAddress(ctx, cfg, s.DB, rec)
	if err == nil && first == nil && rec.GetJob().GetChat() != nil {
		first, err = s.replyAddress(ctx, cfg, rec)
	}
	if err != nil && refusal.Reason(err) == 0 {
		return nil, err
	}
	var addresses []*storev1.Address
	if first != nil {
		addresses = append(addresses, first)
	}
	owner := address.OfChat(cfg.OwnerChat())
	isOwners := owner != nil && rights.IsOperator(rec.GetRights())
	if isOwners && (first == nil || switchedOff && !proto.Equal(first, owner)) {
		addresses = append(addresses, owner)
	}
	return addresses, nil
}
