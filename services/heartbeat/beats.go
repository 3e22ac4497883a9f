package heartbeat

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/submit"
)

const (
	busyRetry   = 2 * time.Second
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
			switch view := rec.GetHeartbeat(); every {
			case view.GetEvery().AsDuration():
			case 0:
				view.Every, view.NextAt = nil, nil
			default:
				view.Every, view.NextAt = durationpb.New(every), timestamppb.New(time.Now().Add(every))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// startBeat stores a due beat's command, and on a later pass submits it. What
// went into a beat is thus settled before any replica can start it.
func (s *Service) startBeat(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord) error {
	view, pending := rec.GetHeartbeat(), rec.GetPending()
	if pending == nil {
		if err := s.prepare(ctx, cfg, rec, time.Now()); err != nil {
			return err
		}
		return s.DB.SaveHeartbeat(ctx, rec)
	}
	submission := &busv1.Submit{
		Run: pending.GetRun(), Spec: pending.GetSpec(), Input: pending.GetInput(), Mode: busv1.QueueMode_QUEUE_MODE_IF_IDLE,
	}
	if agent := cfg.Agent(view.GetAgentId()); agent != nil { // else its worker ends it
		_ = submit.ExpectFirstCall(cfg, agent, submission)
	}
	runID, err := s.submit(ctx, "beat:"+submission.GetRun().GetId(), submission)
	switch current := view.GetCurrent(); {
	case err == nil:
		current.Outcome, current.Detail, current.RunId = broodv1.BeatOutcome_BEAT_OUTCOME_RUNNING, "", runID
		rec.Pending = nil
		rec.RetryAt = nil
	case refusal.Reason(err) != 0:
		current.Detail, rec.RetryAt = err.Error(), timestamppb.New(time.Now().Add(busyRetry))
	default:
		return err
	}
	return s.DB.SaveHeartbeat(ctx, rec)
}

func (s *Service) settleBeat(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord) error {
	view := rec.GetHeartbeat()
	last := view.GetCurrent()
	ended, err := s.ended(ctx, last.GetRunId())
	if err != nil {
		return err
	}
	run := ended.GetRun()
	var settings config.Heartbeat
	if agent := cfg.Agent(view.GetAgentId()); agent != nil {
		settings = agent.Heartbeat
	}
	switch text, quiet := outgoing.Alert(run.GetReply(), settings.AckMaxChars); {
	case ended.GetEndedInOutage():
		last.Outcome, last.Detail = broodv1.BeatOutcome_BEAT_OUTCOME_SKIPPED, record.Clip(run.GetError(), job.SummaryBytes)
	case run.GetState() != record.OK:
		last.Outcome, last.Detail = broodv1.BeatOutcome_BEAT_OUTCOME_FAILED, record.Clip(run.GetError(), job.SummaryBytes)
	case quiet:
		last.Outcome = broodv1.BeatOutcome_BEAT_OUTCOME_QUIET
	default:
		if last.Outcome, err = s.alert(ctx, cfg, settings, run, text); err != nil {
			return err
		}
		last.Detail = record.Clip(text, job.SummaryBytes)
	}
	// The events of a beat that failed wait for the next.
	if run.GetState() == record.OK || run.GetState() == record.Cancelled {
		rec.Events = rec.GetEvents()[rec.GetTaken():]
	}
	// A beat that fell due during this one would only repeat it.
	if view.GetNextAt() != nil && view.GetNextAt().AsTime().Before(run.GetEndedAt().AsTime()) {
		view.NextAt = timestamppb.New(run.GetEndedAt().AsTime().Add(view.GetEvery().AsDuration()))
	}
	rec.Taken, view.Current, view.Last = 0, nil, last
	return s.DB.SaveHeartbeat(ctx, rec)
}

// alert lists what a beat said and sends it to its chat, unless it was said lately. It is safe to repeat.
func (s *Service) alert(ctx context.Context, cfg *config.Config, settings config.Heartbeat, run *broodv1.Run, text string) (broodv1.BeatOutcome, error) {
	chat, err := job.Chat(ctx, cfg, s.DB, settings.Target, run.GetAgentId(), settings.Session)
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
		to := &storev1.Address{Kind: &storev1.Address_Chat{Chat: chat}}
		post := &busv1.Post{Id: record.AnnounceID(run), Address: to, Text: text, Run: run, Rights: rights.Operator()}
		_, err = s.Commands.Do(ctx, &busv1.Command{Key: "alert:" + run.GetId(), Kind: &busv1.Command_Post{Post: post}})
	}
	return broodv1.BeatOutcome_BEAT_OUTCOME_ALERT, err
}
