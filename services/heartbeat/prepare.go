package heartbeat

import (
	"cmp"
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
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

// skip returns the reason why a beat that is due does not run.
func skip(format string, args ...any) error { return refusal.New(refusal.WrongState, format, args...) }

// A beatPlan says what one beat is about, and whose it is.
type beatPlan struct {
	user      rights.User
	checklist bool
	events    []string
}

// planBeat chooses the beat for what is due in a record.
//
// Events come from hooks. Unless those count as the operator, a beat that takes events must
// see nothing of the operator's, so it is not the beat that goes through the checklist.
func planBeat(cfg *config.Config, rec *storev1.HeartbeatRecord, now time.Time) beatPlan {
	hookUser := route.HookUser(cfg)
	nextAt := rec.GetHeartbeat().GetNextAt()
	checklistIsDue := rec.GetAskedAt() != nil || nextAt != nil && !nextAt.AsTime().After(now)
	switch {
	case hookUser == rights.OperatorUser:
		return beatPlan{user: hookUser, checklist: true, events: rec.GetEvents()}
	case checklistIsDue:
		return beatPlan{user: rights.OperatorUser, checklist: true}
	default:
		return beatPlan{user: hookUser, events: rec.GetEvents()}
	}
}

// prepare answers what is due in a record with one beat, or with the reason why there is none.
func (s *Service) prepare(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord, now time.Time) error {
	plan := planBeat(cfg, rec, now)
	submission, err := s.newBeat(ctx, cfg, rec, plan, now)
	if refusal.Reason(err) != 0 && len(plan.events) < len(rec.GetEvents()) { // the events need not wait
		plan = beatPlan{user: route.HookUser(cfg), events: rec.GetEvents()}
		submission, err = s.newBeat(ctx, cfg, rec, plan, now)
	}
	if err != nil && refusal.Reason(err) == 0 {
		return err
	}
	view := rec.GetHeartbeat()
	postponeIfDue(view, now)
	stamp := timestamppb.New(now)
	if len(plan.events) < len(rec.GetEvents()) {
		rec.WakeAt = cmp.Or(rec.GetWakeAt(), stamp) // they get the next beat
	} else if rec.GetWakeAt() != nil {
		rec.WokenAt = stamp
		rec.WakeAt = nil
	}
	if asked := rec.GetAskedAt(); asked.AsTime().After(now) { // by a clock that is ahead of this one
		stamp = asked
	}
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
	rec.Taken = int32(len(plan.events))
	rec.EventsOnly = !plan.checklist
	return nil
}

// newBeat returns a beat's run, or a refusal if the beat is to be skipped.
func (s *Service) newBeat(
	ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord, plan beatPlan, now time.Time,
) (*busv1.Submit, error) {
	agent, err := validate.Agent(cfg, rec.GetHeartbeat().GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	settings := agent.Heartbeat
	if rec.GetAskedAt() == nil && !settings.Hours.Contain(now) {
		return nil, skip("outside the active hours")
	}
	request := beat.Request{Prompt: settings.Prompt, Events: plan.events, Now: now.In(agent.Zone())}
	nothingToDo := skip("no event is waiting")
	if plan.checklist {
		request.Checklist, nothingToDo = s.checklist(ctx, cfg, agent)
	}
	if nothingToDo != nil && refusal.Reason(nothingToDo) == 0 {
		return nil, nothingToDo // the store is away, and the beat is tried again
	}
	if nothingToDo != nil && len(plan.events) == 0 { // events are reason enough
		return nil, nothingToDo
	}
	held, err := s.DB.RightsOf(ctx, plan.user)
	if err != nil {
		return nil, err
	}
	submission, err := beatSubmission(cfg, agent, held, request)
	if err != nil {
		return nil, err
	}
	submission.Spec.Chat, err = job.AlertChat(ctx, cfg, s.DB, agent.ID, settings)
	return submission, err
}

// beatSubmission gives a request the session, the models and the limits of an agent's beats.
func beatSubmission(
	cfg *config.Config, agent *config.Agent, held *storev1.Rights, request beat.Request,
) (*busv1.Submit, error) {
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
		Rights: held, Agent: agent, SessionKey: key,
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
