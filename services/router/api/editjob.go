package api

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

// EditJob implements JobService.
func (s *Jobs) EditJob(ctx context.Context, req *broodv1.EditJobRequest) (*broodv1.EditJobResponse, error) {
	edit, err := s.editOf(ctx, req)
	if err != nil {
		return nil, err
	}
	id, err := s.storedJobID(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	var rec *storev1.JobRecord
	err = store.Retrying(func() error {
		rec, err = s.DB.Job(ctx, id)
		if err != nil {
			return err
		}
		err = s.applyEdit(ctx, edit, rec)
		if err != nil {
			return err
		}
		return s.DB.SaveJob(ctx, rec, false)
	})
	if err != nil {
		return nil, err
	}
	return &broodv1.EditJobResponse{Job: shownJob(ctx, rec.GetJob())}, nil
}

// editOf checks a request, and encrypts any secret in it.
func (s *Jobs) editOf(ctx context.Context, req *broodv1.EditJobRequest) (job.Edit, error) {
	edit := job.Edit{Values: proto.CloneOf(req.GetJob()), Fields: req.GetFields()}
	err := edit.Check()
	if err != nil || edit.Values.GetWebhook() == nil {
		return edit, err
	}
	hook, err := storedWebhook(ctx, s.Vault, edit.Values.GetWebhook())
	edit.Values.Webhook = hook.GetWebhook() // one with no URL counts as none
	return edit, err
}

// applyEdit lets a key below admin gain nothing by the rights of the job's maker: the job takes on its limits too.
func (s *Jobs) applyEdit(ctx context.Context, edit job.Edit, rec *storev1.JobRecord) error {
	cfg := s.Config.Current()
	caller := auth.From(ctx)
	if !caller.IsAdmin() {
		rec.Rights = caller.Limit(rec.GetRights())
	}
	err := edit.Apply(cfg, rec, time.Now())
	if err != nil {
		return err
	}
	_, err = jobWithinKey(caller, cfg, rec.GetJob())
	if err != nil {
		return err
	}
	// Only the chats that the edit names must be within reach.
	for _, target := range []*broodv1.ChatTarget{edit.Values.GetChat(), edit.Values.GetFailureAlert().GetChat()} {
		if _, err := job.ReplyTo(ctx, cfg, s.DB, target, job.SenderOf(rec)); err != nil {
			return err
		}
	}
	return nil
}
