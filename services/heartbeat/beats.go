package heartbeat

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
)

const (
	// busyRetry is how soon a beat that found its session busy is tried again.
	busyRetry = 2 * time.Second
	// An alert is not sent again within repeatAfter.
	repeatAfter = 24 * time.Hour
)

// setTimers starts the timer anew for each agent whose interval has changed.
func (s *Service) setTimers(ctx context.Context, cfg *config.Config) error {
	for _, agent := range cfg.Agents {
		every := agent.Heartbeat.Every
		if !cfg.Cron.Enabled {
			every = 0
		}
		_, err := s.DB.ChangeHeartbeat(ctx, agent.ID, func(rec *storev1.HeartbeatRecord) error {
			setInterval(rec.GetHeartbeat(), every, time.Now())
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func setInterval(view *broodv1.Heartbeat, every time.Duration, now time.Time) {
	switch every {
	case view.GetEvery().AsDuration():
	case 0:
		view.Every = nil
		view.NextAt = nil
	default:
		view.Every = durationpb.New(every)
		view.NextAt = timestamppb.New(now.Add(every))
	}
}

// postponeIfDue moves the next beat to a whole interval after a time, if it was due by then.
func postponeIfDue(view *broodv1.Heartbeat, by time.Time) {
	if view.GetNextAt() != nil && !view.GetNextAt().AsTime().After(by) {
		view.NextAt = timestamppb.New(by.Add(view.GetEvery().AsDuration()))
	}
}

// startBeat stores a due beat's command, and on a later pass submits it. What
// went into a beat is thus settled before any replica can start it.
func (s *Service) startBeat(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord) error {
	var err error
	if rec.GetPending() == nil {
		err = s.prepare(ctx, cfg, rec, time.Now())
	} else {
		err = s.submitPending(ctx, cfg, rec)
	}
	if err != nil {
		return err
	}
	return s.DB.SaveHeartbeat(ctx, rec)
}

func (s *Service) submitPending(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord) error {
	pending := rec.GetPending()
	submission := &busv1.Submit{
		Run:   pending.GetRun(),
		Spec:  pending.GetSpec(),
		Input: pending.GetInput(),
		Mode:  busv1.QueueMode_QUEUE_MODE_IF_IDLE,
	}
	agent := cfg.Agent(rec.GetHeartbeat().GetAgentId())
	if agent != nil { // else its worker ends it
		_ = submit.ExpectFirstCall(cfg, agent, submission)
	}
	runID, err := s.submit(ctx, "beat:"+submission.GetRun().GetId(), submission)
	current := rec.GetHeartbeat().GetCurrent()
	switch {
	case err == nil:
		current.Outcome = broodv1.BeatOutcome_BEAT_OUTCOME_RUNNING
		current.Detail = ""
		current.RunId = runID
		rec.Pending = nil
		rec.RetryAt = nil
	case refusal.Reason(err) != 0:
		current.Detail = err.Error()
		rec.RetryAt = timestamppb.New(time.Now().Add(busyRetry))
		return s.dropIfErased(ctx, rec)
	default:
		return err
	}
	return nil
}

// dropIfErased gives up a pending beat, with its events, if its user has been erased. It would never be accepted.
func (s *Service) dropIfErased(ctx context.Context, rec *storev1.HeartbeatRecord) error {
	exists, err := s.DB.UserExists(ctx, rec.GetPending().GetSpec().GetRights().GetUserId())
	if err != nil || exists {
		return err
	}
	rec.Pending = nil
	rec.RetryAt = nil
	rec.Heartbeat.Current.Outcome = broodv1.BeatOutcome_BEAT_OUTCOME_SKIPPED
	closeBeat(rec, &broodv1.Run{State: record.Cancelled, EndedAt: timestamppb.Now()})
	return nil
}

func (s *Service) settleBeat(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord) error {
	current := rec.GetHeartbeat().GetCurrent()
	ended, err := s.endedRun(ctx, current.GetRunId())
	if err != nil {
		return err
	}
	var settings config.Heartbeat
	if agent := cfg.Agent(rec.GetHeartbeat().GetAgentId()); agent != nil {
		settings = agent.Heartbeat
	}
	outcome, text := outcomeOf(ended, settings.AckMaxChars)
	if outcome == broodv1.BeatOutcome_BEAT_OUTCOME_ALERT {
		outcome, err = s.alert(ctx, cfg, settings, ended, text)
		if err != nil {
			return err
		}
	}
	current.Outcome = outcome
	current.Detail = job.Summary(text)
	closeBeat(rec, ended.GetRun())
	return s.DB.SaveHeartbeat(ctx, rec)
}

// outcomeOf returns what a beat's run came to, with its error or its alert.
func outcomeOf(ended *storev1.RunRecord, ackMaxChars int) (broodv1.BeatOutcome, string) {
	run := ended.GetRun()
	alert, quiet := outgoing.Alert(run.GetReply(), ackMaxChars)
	switch {
	case ended.GetEndedInOutage():
		return broodv1.BeatOutcome_BEAT_OUTCOME_SKIPPED, run.GetError()
	case run.GetState() != record.OK:
		return broodv1.BeatOutcome_BEAT_OUTCOME_FAILED, run.GetError()
	case quiet:
		return broodv1.BeatOutcome_BEAT_OUTCOME_QUIET, ""
	default:
		return broodv1.BeatOutcome_BEAT_OUTCOME_ALERT, alert
	}
}

// closeBeat makes the current beat the last one.
func closeBeat(rec *storev1.HeartbeatRecord, run *broodv1.Run) {
	// The events of a beat that failed wait for the next.
	if run.GetState() == record.OK || run.GetState() == record.Cancelled {
		rec.Events = rec.GetEvents()[rec.GetTaken():]
	}
	rec.Taken = 0
	view := rec.GetHeartbeat()
	if !rec.GetEventsOnly() { // a beat that fell due during this one would only repeat it
		postponeIfDue(view, run.GetEndedAt().AsTime())
	}
	rec.EventsOnly = false
	view.Last = view.GetCurrent()
	view.Current = nil
}

// alert lists what a beat said and sends it to its chat, unless it was said lately. It is safe to repeat.
func (s *Service) alert(
	ctx context.Context, cfg *config.Config, settings config.Heartbeat, ended *storev1.RunRecord, text string,
) (broodv1.BeatOutcome, error) {
	run := ended.GetRun()
	chat, err := job.AlertChat(ctx, cfg, s.DB, run.GetAgentId(), settings)
	if err != nil {
		return 0, err
	}
	alert := &broodv1.Alert{RunId: run.GetId(), AgentId: run.GetAgentId(), At: run.GetEndedAt(), Text: text}
	if chat != nil {
		alert.Destination = chat.GetChannel() + ":" + chat.GetAccountId() + ":" + chat.GetPeerId()
	}
	fresh, err := s.DB.AddAlert(ctx, alert, repeatAfter)
	if err != nil || !fresh {
		return broodv1.BeatOutcome_BEAT_OUTCOME_REPEAT, err
	}
	if chat != nil {
		to := address.OfChat(chat)
		sender := rights.UserOnly(ended.GetSpec().GetRights())
		post := &busv1.Post{Id: record.AnnounceID(run), Address: to, Text: text, Run: run, Rights: sender}
		cmd := &busv1.Command{Key: "alert:" + run.GetId(), Kind: &busv1.Command_Post{Post: post}}
		_, err = s.Commands.Do(ctx, cmd)
	}
	return broodv1.BeatOutcome_BEAT_OUTCOME_ALERT, err
}
