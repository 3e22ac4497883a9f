package heartbeat

import (
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/beat"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

// skip returns the reason why a beat that is due does not run.
func skip(format string, args ...any) error { return refusal.New(refusal.WrongState, format, args...) }

// prepare answers all that is due in a record with one beat, or with the reason why there is none.
func (s *Service) prepare(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord, now time.Time) error {
	submission, err := s.newBeat(ctx, cfg, rec, now)
	if err != nil && refusal.Reason(err) == 0 {
		return err
	}
	view := rec.GetHeartbeat()
	postponeIfDue(view, now)
	stamp := timestamppb.New(now)
	if rec.GetWakeAt() != nil {
		rec.WokenAt = stamp
	}
	if asked := rec.GetAskedAt(); asked.AsTime().After(now) { // by a clock that is ahead of this one
		stamp = asked
	}
	rec.WakeAt = nil
	rec.AskedAt = nil
	if err != nil {
		view.Last = &broodv1.Beat{At: stamp, Outcome: broodv1.BeatOutcome_BEAT_OUTCOME_SKIPPED}
		view.Last.Detail = record.Clean(err.Error())
		return nil
	}
	view.Current = &broodv1.Beat{At: stamp, Outcome: broodv1.BeatOutcome_BEAT_OUTCOME_WAITING}
	rec.Pending = &storev1.PendingRun{
		Run: submission.GetRun(), Spec: submission.GetSpec(), Input: submission.GetInput(),
	}
	rec.RetryAt = timestamppb.New(now)
	rec.Taken = int32(len(rec.GetEvents()))
	return nil
}

// newBeat returns a beat's run, or a refusal if the beat is to be skipped.
func (s *Service) newBeat(
	ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord, now time.Time,
) (*busv1.Submit, error) {
	agent, err := validate.Agent(cfg, rec.GetHeartbeat().GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	settings := agent.Heartbeat
	if rec.GetAskedAt() == nil && !settings.Hours.Contain(now) {
		return nil, skip("outside the active hours")
	}
	checklist, err := checklistFor(agent)
	if err != nil && len(rec.GetEvents()) == 0 { // events are reason enough
		return nil, err
	}
	submission, err := beatSubmission(cfg, agent, beat.Request{
		Prompt: settings.Prompt, Checklist: checklist, Events: rec.GetEvents(), Now: now.In(agent.Zone()),
	})
	if err != nil {
		return nil, err
	}
	submission.Spec.Chat, err = job.Chat(ctx, cfg, s.DB, settings.Target, agent.ID, settings.Session)
	return submission, err
}

// beatSubmission gives a request the session, the models and the limits of an agent's beats.
func beatSubmission(cfg *config.Config, agent *config.Agent, request beat.Request) (*busv1.Submit, error) {
	settings := agent.Heartbeat
	session := settings.Session
	if settings.Isolated {
		session = "heartbeat:" + uid.New()
	}
	key, err := submit.OwnSession(agent, session)
	if err != nil {
		return nil, err
	}
	smallModel := settings.Model
	_, err = cfg.Model(agent, smallModel)
	if err != nil {
		smallModel = "" // the agent's own will do
	}
	request.CanEscalate = smallModel != ""
	submission, err := submit.Root(cfg, submit.Message{
		Rights: rights.Operator(), Agent: agent, SessionKey: key,
		Text: request.Text(), Label: "heartbeat", Model: smallModel,
	})
	if err != nil {
		return nil, err
	}
	submission.Run.Task = "heartbeat"
	spec := submission.GetSpec()
	if request.CanEscalate {
		spec.Models = append(spec.Models, agent.Models...)
	}
	spec.Scheduled = &storev1.Scheduled{Heartbeat: true, AckMaxChars: int32(settings.AckMaxChars)}
	spec.TimeoutSeconds = int32(math.Ceil(settings.Timeout.Seconds()))
	spec.DeleteSession = settings.Isolated
	return submission, nil
}
