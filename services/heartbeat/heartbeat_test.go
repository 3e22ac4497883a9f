package heartbeat

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestATimerStartsAnewOnlyWhenItsIntervalChanges(t *testing.T) {
	view := &broodv1.Heartbeat{}
	setInterval(view, time.Hour, noon)
	setInterval(view, time.Hour, noon.Add(time.Minute))
	assert.Equal(t, noon.Add(time.Hour), view.GetNextAt().AsTime())
	setInterval(view, time.Minute, noon)
	assert.Equal(t, noon.Add(time.Minute), view.GetNextAt().AsTime())
	setInterval(view, 0, noon)
	assert.Nil(t, view.GetNextAt())
}

func TestWhatABeatComesTo(t *testing.T) {
	check := func(ended *storev1.RunRecord, want broodv1.BeatOutcome, wantText string) {
		t.Helper()
		outcome, text := outcomeOf(ended, 10)
		assert.Equal(t, want, outcome)
		assert.Equal(t, wantText, text)
	}
	replied := func(reply string) *storev1.RunRecord {
		return &storev1.RunRecord{Run: &broodv1.Run{State: record.OK, Reply: reply}}
	}
	failed := &broodv1.Run{State: record.Error, Error: "503"}
	check(replied("Fine. HEARTBEAT_OK"), broodv1.BeatOutcome_BEAT_OUTCOME_QUIET, "")
	check(replied("The disk is full."), broodv1.BeatOutcome_BEAT_OUTCOME_ALERT, "The disk is full.")
	check(&storev1.RunRecord{Run: failed}, broodv1.BeatOutcome_BEAT_OUTCOME_FAILED, "503")
	check(&storev1.RunRecord{Run: failed, EndedInOutage: true}, broodv1.BeatOutcome_BEAT_OUTCOME_SKIPPED, "503")
}

func TestAFailedBeatLeavesItsEventsForTheNext(t *testing.T) {
	for state, want := range map[broodv1.RunState][]string{record.OK: {"late"}, record.Error: {"taken", "late"}} {
		view := &broodv1.Heartbeat{Current: &broodv1.Beat{RunId: "r"}}
		setInterval(view, time.Minute, noon)
		rec := &storev1.HeartbeatRecord{Heartbeat: view, Events: []string{"taken", "late"}, Taken: 1}
		closeBeat(rec, &broodv1.Run{State: state, EndedAt: timestamppb.New(noon.Add(time.Hour))})
		assert.Equal(t, want, rec.GetEvents())
		assert.Equal(t, "r", view.GetLast().GetRunId())
		assert.Nil(t, view.GetCurrent())
		assert.Equal(t, noon.Add(61*time.Minute), view.GetNextAt().AsTime(), "missed beats are dropped")
	}
}

func agentWith(t *testing.T, fileName, text string) *config.Agent {
	agent := &config.Agent{Workspace: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(agent.Workspace, fileName), []byte(text), 0o600))
	return agent
}

func TestAChecklistIsReadAsAWindowsEditorSavesIt(t *testing.T) {
	const utf16 = "\xff\xfea\x00\r\x00\n\x00b\x00"
	checklist, err := checklistFor(agentWith(t, "heartbeat.md", utf16))
	require.NoError(t, err)
	assert.Equal(t, "a\nb", checklist)
}

func TestWhenAChecklistSkipsTheBeat(t *testing.T) {
	_, err := checklistFor(agentWith(t, checklistName, "# Tasks\n- [ ]\n"))
	assert.ErrorContains(t, err, "asks for nothing")
	_, err = checklistFor(agentWith(t, checklistName, strings.Repeat("x", maxChecklistBytes+1)))
	assert.ErrorContains(t, err, "at most 256 KiB")

	agent := agentWith(t, "other.md", "")
	_, err = checklistFor(agent)
	assert.NoError(t, err, "a heartbeat block in the config is reason enough")
	agent.Heartbeat.NeedsChecklist = true
	_, err = checklistFor(agent)
	assert.ErrorContains(t, err, "there is no HEARTBEAT.md")

	outside := filepath.Join(agentWith(t, "private", "not for the model").Workspace, "private")
	require.NoError(t, os.Symlink(outside, filepath.Join(agent.Workspace, checklistName)))
	_, err = checklistFor(agent)
	assert.ErrorContains(t, err, "cannot be read")
}

func TestHowLongToRest(t *testing.T) {
	running := store.Agenda{Running: true}
	assert.Equal(t, idleInterval, restAfter(noon, noon, store.Agenda{}))
	assert.Equal(t, busyInterval, restAfter(noon, noon, running))
	assert.Equal(t, 600*time.Millisecond, restAfter(noon.Add(-30*time.Millisecond), noon, running))
	assert.Equal(t, time.Millisecond, restAfter(noon, noon, running, store.Agenda{Next: noon.Add(time.Millisecond)}))
}

func TestOneRecordsTroubleHoldsUpNoOther(t *testing.T) {
	var started atomic.Int32
	advance := func(next time.Time, outcomes ...error) (bool, error) {
		table := timetable[error]{
			due: func(context.Context, time.Time, int) ([]error, error) { return outcomes, nil },
			start: func(_ context.Context, _ *config.Config, outcome error) error {
				started.Add(1)
				return outcome
			},
		}
		return table.advance(t.Context(), nil, store.Agenda{Next: next})
	}
	found, err := advance(time.Now().Add(time.Hour), nil)
	assert.False(t, found)
	assert.NoError(t, err)

	found, err = advance(time.Now(), store.ErrStale, nil)
	assert.True(t, found)
	assert.NoError(t, err, "another replica has only been faster")
	_, err = advance(time.Now(), assert.AnError, nil, nil)
	assert.ErrorIs(t, err, assert.AnError)
	assert.EqualValues(t, 5, started.Load())
}
