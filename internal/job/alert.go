package job

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	defaultAlertAfter    = 2
	defaultAlertCooldown = time.Hour
)

func checkAlert(alert *broodv1.FailureAlert) error {
	switch {
	case alert.GetAfter() < 0 || alert.GetAfter() > maxFailures:
		const format = "failureAlert.after must be from 1 to %d, at which a job is switched off"
		return refusal.New(refusal.Invalid, format, maxFailures)
	case alert.GetCooldown().AsDuration() < 0:
		return refusal.New(refusal.Invalid, "failureAlert.cooldown is negative")
	case alert.GetChat() != nil && alert.GetWebhookUrl() != "":
		return refusal.New(refusal.Invalid, "a job's alerts go to a chat or to a webhook, not to both")
	}
	if _, err := validate.Webhook(&broodv1.Webhook{Url: alert.GetWebhookUrl()}); err != nil {
		return err
	}
	return CheckChat(alert.GetChat())
}

// alertSettings returns a job's own and the config's, either of which may be nil.
// The config speaks only for the operator's jobs, since an alert holds a job's name and error.
func alertSettings(cfg *config.Config, rec *storev1.JobRecord) (own, shared *broodv1.FailureAlert) {
	if rights.IsOperator(rec.GetRights()) {
		shared = cfg.Cron.FailureAlert
	}
	return rec.GetJob().GetFailureAlert(), shared
}

// IsAlertDue reports whether the failure that Settle has just noted calls for an alert.
// It goes by the record alone, and so says the same on every replica.
func IsAlertDue(cfg *config.Config, rec *storev1.JobRecord) bool {
	own, shared := alertSettings(cfg, rec)
	if inForce := cmp.Or(own, shared); inForce == nil || inForce.GetOff() {
		return false
	}
	cooldown := defaultAlertCooldown
	if written := cmp.Or(own.GetCooldown(), shared.GetCooldown()); written != nil {
		cooldown = written.AsDuration()
	}
	status := rec.GetJob().GetStatus()
	sinceLastAlert := status.GetLast().GetEndedAt().AsTime().Sub(status.GetAlertedAt().AsTime())
	hasCooled := status.GetAlertedAt() == nil || sinceLastAlert >= cooldown
	return hasCooled && status.GetFailures() >= cmp.Or(own.GetAfter(), shared.GetAfter(), defaultAlertAfter)
}

// AlertAddress returns the first place within reach that a job's own settings or the config's name, or nil.
func AlertAddress(
	ctx context.Context, cfg *config.Config, db *store.Store, rec *storev1.JobRecord,
) (*storev1.Address, error) {
	own, shared := alertSettings(cfg, rec)
	for _, settings := range []*broodv1.FailureAlert{own, shared} {
		if settings.GetOff() && settings == cmp.Or(own, shared) {
			return nil, nil
		}
		if url := settings.GetWebhookUrl(); url != "" {
			publicOnly := settings == own && rec.GetRights().GetBelowAdmin()
			return address.OfWebhook(&broodv1.Webhook{Url: url}, publicOnly), nil
		}
		chat, err := Chat(ctx, cfg, db, settings.GetChat(), SenderOf(rec))
		if err != nil || chat != nil {
			return address.OfChat(chat), err
		}
	}
	return nil, nil
}

// AlertText tells of a job's last failure, and of its being switched off if that has followed.
func AlertText(job *broodv1.Job, why string, switchedOff bool) string {
	status := job.GetStatus()
	name := job.GetId()
	if job.GetName() != "" {
		name = fmt.Sprintf("%q (%s)", job.GetName(), job.GetId())
	}
	text := "The job " + name + " has failed"
	if status.GetFailures() > 1 {
		text += fmt.Sprintf(" %d times in a row", status.GetFailures())
	}
	if switchedOff {
		text += ", and is switched off until it is enabled again"
	}
	if runID := status.GetLast().GetRunId(); runID != "" {
		text += ". Its last run was " + record.ShortID(runID)
	}
	return text + ".\n\nThe error: " + strings.Join(strings.Fields(why), " ")
}
