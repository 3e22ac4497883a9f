package hooks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	// These limit the events that may wait for one agent's beat.
	maxEvents     = 1000
	maxEventBytes = 512 << 10
	// wakeGap is the least time between two beats that events start.
	wakeGap = 30 * time.Second
)

type wakeMode string

const (
	wakeNow      wakeMode = "now"
	wakeNextBeat wakeMode = "next-heartbeat"
)

// wake stores an event for the agent's next beat.
func (s *Server) wake(ctx context.Context, in *call) (answer, error) {
	out := answer{Mode: cmp.Or(in.Mode, wakeNow)}
	text := strings.TrimSpace(in.Text)
	err := validate.Text("text", text)
	switch {
	case err != nil:
		return out, err
	case out.Mode != wakeNow && out.Mode != wakeNextBeat:
		return out, refusal.New(refusal.Invalid, "mode must be now or next-heartbeat")
	case in.SessionKey != "":
		return out, refusal.New(refusal.Invalid,
			"a wake goes to the heartbeat's session; for another, use /hooks/agent")
	}
	_, err = s.Trees.DB.ChangeHeartbeat(ctx, in.agent.ID, func(rec *storev1.HeartbeatRecord) (err error) {
		if out.Mode == wakeNow {
			scheduleBeat(rec, time.Now())
		}
		out.EventOutcome, err = addEvent(rec, text)
		return err
	})
	return out, err
}

// scheduleBeat asks for a beat as soon as wakeGap allows, unless one has been asked for.
func scheduleBeat(rec *storev1.HeartbeatRecord, now time.Time) {
	if rec.GetWakeAt() != nil {
		return
	}
	sinceLast := now.Sub(rec.GetWokenAt().AsTime())
	rec.WakeAt = timestamppb.New(now.Add(max(0, wakeGap-sinceLast)))
}

// addEvent does not add a text again that no beat has taken yet.
func addEvent(rec *storev1.HeartbeatRecord, text string) (outcome string, _ error) {
	waiting := rec.GetEvents()[rec.GetTaken():]
	if slices.Contains(waiting, text) {
		return "coalesced", nil
	}
	rec.Events = append(rec.Events, text)
	if len(rec.GetEvents()) > maxEvents || len(strings.Join(rec.GetEvents(), "")) > maxEventBytes {
		return "", refusal.New(refusal.QueueFull,
			"%d events or 512 KiB already wait for a beat; try again later", maxEvents)
	}
	return "queued", nil
}
