package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/window"
)

// A failed call is tried again, then with the next key, then with the next
// model. Every wait is a step that gives up the slot, so the count of attempts
// lives in the run's checkpoint and survives a crash.
const (
	maxRateLimitAttempts = 10
	maxRetries           = 8
	retryWithin          = 90 * time.Second
	longestWait          = 30 * time.Second
	firstBackoff         = 250 * time.Millisecond
	longestBackoff       = 8 * time.Second
	quotaCooldown        = 10 * time.Minute
)

type attempt struct {
	model      *config.Model
	credential config.Credential
	keys       int // how many the provider has
}

// checkpoint returns a copy of the run's, to change.
func (t *turn) checkpoint() *busv1.Checkpoint {
	return cmp.Or(proto.CloneOf(t.rec.GetCheckpoint()), &busv1.Checkpoint{})
}

// chooseKey returns the key to call with, or the step to take for want of one.
func (t *turn) chooseKey(s *setup, m *config.Model) (attempt, *busv1.Step) {
	credentials := s.Config.Credentials(s.Agent, m.Provider)
	if len(credentials) == 0 {
		return attempt{}, t.nextModel(s, &busv1.Step{}, broodv1.EndReason_END_REASON_CONFIG, config.MissingKey(m.Provider))
	}
	credential, cooldown := t.keys.Pick(credentials, m)
	wait, untried := time.Until(cooldown.GetUntil().AsTime()), t.rec.GetCheckpoint().GetFailures() == 0
	switch {
	case wait <= 0:
	case wait <= longestWait && cooldown.GetAsked():
		return attempt{}, sleep(&busv1.Step{Activity: m.Ref() + " is rate limited"}, wait)
	case untried && s.index == len(s.models)-1:
		// There is nothing to fall back on, and the fault may have been mended: one call finds out.
	default:
		return attempt{}, t.nextModel(s, &busv1.Step{}, broodv1.EndReason_END_REASON_MODEL, "every key for "+m.Ref()+" is cooling down after a fault")
	}
	return attempt{m, credential, len(credentials)}, nil
}

func (t *turn) afterFailure(s *setup, a attempt, view *window.View, failure *model.Error) *busv1.Step {
	cp, why := t.checkpoint(), fmt.Sprintf("%s: %v", a.model.Ref(), failure)
	step := &busv1.Step{Usage: failure.Usage, Model: a.model.Ref(), Checkpoint: cp, Activity: why}
	if u := failure.Unreported; u != nil {
		step.Lost = &busv1.Amount{Tokens: record.UncachedTokens(u), Usd: u.GetCostUsd()}
	}
	cp.ModelIndex, cp.Failures, cp.FailingSince = int32(s.index), cp.GetFailures()+1, cmp.Or(cp.GetFailingSince(), timestamppb.Now())
	failures := int(cp.GetFailures())
	backoff := min(firstBackoff<<min(failures-1, 10), longestBackoff)
	wait := max(failure.RetryAfter, backoff+rand.N(backoff/4))
	// rotates reports whether another key is ready, after this one is set aside.
	rotates := func() bool {
		_, cooldown := t.keys.Pick(s.Config.Credentials(s.Agent, a.model.Provider), a.model)
		return !cooldown.GetUntil().AsTime().After(time.Now()) && failures < maxRateLimitAttempts+a.keys
	}

	switch failure.Kind {
	case model.Overflow:
		return t.afterOverflow(s, step, view, why)
	case model.Transient, model.Unavailable, model.Unreachable:
		if failures <= maxRetries && wait <= longestWait && time.Since(cp.GetFailingSince().AsTime())+wait <= retryWithin {
			return sleep(step, wait)
		}
	case model.RateLimit:
		if failure.RetryAfter > 0 {
			t.keys.Rest(t.job.Work, a.credential, a.model, failure.RetryAfter)
		} else if a.keys > 1 {
			t.keys.Rest(t.job.Work, a.credential, a.model, longestWait)
		}
		if a.keys > 1 && rotates() {
			return step
		}
		if failures < maxRateLimitAttempts && wait <= longestWait {
			return sleep(step, wait)
		}
	case model.Auth, model.Quota:
		atLeast := time.Duration(0)
		if failure.Kind == model.Quota {
			atLeast = quotaCooldown
		}
		if t.keys.Failed(t.job.Work, a.credential, a.model, atLeast); rotates() {
			return step
		}
	case model.Rejected:
		if t.afterRejection(s, step, view) {
			return step
		}
	case model.TooLarge:
	}
	return t.nextModel(s, step, broodv1.EndReason_END_REASON_MODEL, why)
}

// nextModel moves on to the next fallback, or ends the run if there is none.
func (t *turn) nextModel(s *setup, step *busv1.Step, reason broodv1.EndReason, why string) *busv1.Step {
	if s.index+1 >= len(s.models) {
		return fail(step, reason, "%s", why)
	}
	t.log().Warn("falling back to another model", "to", s.models[s.index+1], "because", why)
	step.Checkpoint = &busv1.Checkpoint{ModelIndex: int32(s.index + 1)}
	return step
}

func sleep(step *busv1.Step, wait time.Duration) *busv1.Step {
	step.Next = &busv1.Step_Sleep{Sleep: durationpb.New(wait)}
	return step
}
