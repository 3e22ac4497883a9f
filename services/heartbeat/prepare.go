package heartbeat

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/beat"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/job"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	checklistName     = "HEARTBEAT.md"
	maxChecklistBytes = 256 << 10
)

func skip(format string, args ...any) error { return refusal.New(refusal.WrongState, format, args...) }

// prepare answers all that is due in a record with one beat, or with the reason why there is none.
func (s *Service) prepare(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord, now time.Time) error {
	view, stamp := rec.GetHeartbeat(), timestamppb.New(now)
	submission, err := s.planBeat(ctx, cfg, rec, now)
	if err != nil && refusal.Reason(err) == 0 {
		return err
	}
	if next := view.GetNextAt(); next != nil && !next.AsTime().After(now) {
		view.NextAt = timestamppb.New(now.Add(view.GetEvery().AsDuration()))
	}
	if rec.GetWakeAt() != nil {
		rec.WokenAt = stamp
	}
	if asked := rec.GetAskedAt(); asked.AsTime().After(now) { // by a clock that is ahead of this one
		stamp = asked
	}
	rec.WakeAt, rec.AskedAt = nil, nil
	if err != nil {
		view.Last = &broodv1.Beat{At: stamp, Outcome: broodv1.BeatOutcome_BEAT_OUTCOME_SKIPPED, Detail: record.Clean(err.Error())}
		return nil
	}
	view.Current = &broodv1.Beat{At: stamp, Outcome: broodv1.BeatOutcome_BEAT_OUTCOME_WAITING}
	rec.Pending = &storev1.PendingRun{Run: submission.GetRun(), Spec: submission.GetSpec(), Input: submission.GetInput()}
	rec.RetryAt = timestamppb.New(now)
	rec.Taken = int32(len(rec.GetEvents()))
	return nil
}

// planBeat returns a refusal for a beat that is to be skipped.
func (s *Service) planBeat(ctx context.Context, cfg *config.Config, rec *storev1.HeartbeatRecord, now time.Time) (*busv1.Submit, error) {
	agent, err := validate.Agent(cfg, rec.GetHeartbeat().GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	settings, asked := agent.Heartbeat, rec.GetAskedAt() != nil
	if !asked && !settings.Hours.Contain(now) {
		return nil, skip("outside the active hours")
	}
	checklist, err := readChecklist(agent.Workspace)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case len(rec.GetEvents()) > 0:
	case missing && settings.NeedsChecklist:
		return nil, skip("there is no %s in %s, and no heartbeat block in the config", checklistName, agent.Workspace)
	case missing:
	case err != nil:
		return nil, skip("%s cannot be read: %v", checklistName, err)
	case beat.Empty(checklist):
		return nil, skip("%s asks for nothing", checklistName)
	}

	name := settings.Session
	if settings.Isolated {
		name = "heartbeat:" + uid.New()
	}
	key, err := submit.OwnSession(agent, name)
	if err != nil {
		return nil, err
	}
	if _, err := cfg.Model(agent, settings.Model); err != nil {
		settings.Model = ""
	}
	request := beat.Request{
		Prompt: settings.Prompt, Checklist: checklist, Events: rec.GetEvents(), CanHandOver: settings.Model != "", Now: now.In(agent.Zone()),
	}
	submission, err := submit.Root(cfg, submit.Message{Agent: agent, SessionKey: key, Text: request.Text(), Label: "heartbeat", Model: settings.Model})
	if err != nil {
		return nil, err
	}
	spec := submission.GetSpec()
	if request.CanHandOver {
		spec.Models = append(spec.Models, agent.Models...)
	}
	submission.Run.Task = "heartbeat"
	spec.Scheduled = &storev1.Scheduled{Heartbeat: true, AckMaxChars: int32(settings.AckMaxChars)}
	spec.TimeoutSeconds, spec.DeleteSession = int32(math.Ceil(settings.Timeout.Seconds())), settings.Isolated
	spec.Chat, err = job.Chat(ctx, cfg, s.DB, settings.Target, agent.ID, settings.Session)
	return submission, err
}

// readChecklist finds the file in any letter case. An agent can write it, so no link may lead out of the workspace.
func readChecklist(workspace string) (string, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return "", err
	}
	name := checklistName
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), checklistName) {
			name = entry.Name()
			break
		}
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxChecklistBytes {
		return "", errors.New("it is not a plain file of at most 256 KiB")
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxChecklistBytes), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	return strings.ReplaceAll(record.Clean(string(text)), "\r\n", "\n"), err
}
