package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// These tests play scripts that are too repetitive to read as files.

func newScript(t *testing.T, limits string) *script {
	s := &script{t: t, holders: map[string]*busv1.Renewal{}, steps: map[string]*busv1.Command{}}
	s.do("limits " + limits)
	s.batch("worker w room=1000")
	return s
}

func (s *script) do(directive string) string {
	cmd, words, err := datadriven.ParseLine(strings.TrimSpace(directive))
	require.NoError(s.t, err)
	return s.play(&datadriven.TestData{Cmd: cmd, CmdArgs: words})
}

func (s *script) batch(format string, values ...any) string {
	return s.play(&datadriven.TestData{Cmd: "batch", Input: fmt.Sprintf(format, values...)})
}

func TestARunFailsAlone(t *testing.T) {
	s := newScript(t, "")
	s.batch("submit A models=p/m\nsubmit B models=p/m")
	s.batch("step A outcome=failed")
	s.batch("step B finish=x")
	var out string
	for i := range maxOwnFailures {
		s.batch("submit h%d models=p/m", i)
		s.batch("step h%d finish=x", i)
		s.do("advance 5s")
		out = s.batch("step A outcome=failed")
	}
	assert.Equal(t, "A error model\n", out)
}

func TestALoneRunWaitsOutAnOutageUnlessItsAttemptsCost(t *testing.T) {
	s := newScript(t, "")
	s.batch("submit A models=p/m")
	for range 100 {
		require.Contains(t, s.batch("step A outcome=failed"), "A waiting provider")
		s.do("advance 1m")
	}
	for range maxOwnFailures - 1 {
		require.Contains(t, s.batch("step A outcome=failed paid"), "A waiting provider")
		s.do("advance 1m")
	}
	assert.Equal(t, "A error model\n", s.batch("step A outcome=failed paid"))
}

func TestALoneRunFallsBackAfterThirtySeconds(t *testing.T) {
	s := newScript(t, "")
	s.batch("submit A models=(p/m,q/m)")
	for range 6 {
		require.Contains(t, s.batch("step A outcome=unavailable"), "A waiting provider")
		require.Contains(t, s.do("advance 5s"), "p/m")
	}
	assert.Contains(t, s.batch("step A outcome=unavailable"), "q/m")
}

func TestAnOwnersLongCommandsAreCapped(t *testing.T) {
	s := newScript(t, "main=1")
	for i := range minLongCallsAtOnce {
		s.batch("submit r%d", i)
		s.batch("step r%d call=c start=c command", i)
		require.Contains(t, s.do("advance 1s"), "slotless")
	}
	s.batch("submit late")
	assert.Equal(t, "late queued lane open=[c]\n", s.batch("step late call=c start=c command"))
	assert.Contains(t, s.batch("submit kim from=kim"), "kim running", "the lane is free")
	assert.Contains(t, s.batch("step kim call=c start=c command"), "started=c", "and so are others' commands")
	s.do("advance 1s")
	assert.Contains(t, s.batch("step r0 result=c"), "late running")
}

func TestBystandersOfCrashesAreClearedAtADoublingRate(t *testing.T) {
	const runs = 63
	s := newScript(t, "main=100")
	for i := range runs {
		s.batch("submit r%02d", i)
	}
	silent := "w"
	for crash := range suspectAfter {
		s.do("ticks 10 silent=(" + silent + ")")
		s.batch("worker w%d", crash)
		silent += fmt.Sprint(",w", crash)
	}
	var waves []int
	for len(s.core.runs) > 0 {
		var steps []string
		for id, r := range s.core.runs {
			if r.lease != nil {
				steps = append(steps, "step "+id+" finish=x")
			}
		}
		waves = append(waves, len(steps))
		s.batch("%s", strings.Join(steps, "\n"))
	}
	assert.Equal(t, []int{1, 2, 4, 8, 16, 32}, waves)
}

func TestALongQueueIsRelabelledInParts(t *testing.T) {
	s := newScript(t, "main=1")
	var submits []string
	for i := range labelsPerBatch + 100 {
		submits = append(submits, fmt.Sprintf("submit r%04d models=p/m", i))
	}
	s.batch("%s", strings.Join(submits, "\n"))
	assert.Equal(t, labelsPerBatch,
		strings.Count(s.batch("step r0000 outcome=rate-limited after=1m"), "waiting provider"))
	assert.Equal(t, 100, strings.Count(s.do("advance 500ms"), "waiting provider"))
}

func TestAHostThatHangsHoldsUpNoOther(t *testing.T) {
	s := newScript(t, "main=100")
	s.batch("announcer n room=%d", maxOutPerHost+1)
	for i := range 2 * maxOutPerHost {
		s.batch("submit r%d hook=slow", i)
		s.batch("step r%d finish=x", i)
	}
	s.batch("submit other hook=quick")
	assert.Contains(t, s.batch("step other finish=x"), "http://quick: pending on n")
}

func TestOneSessionCannotFillTheQueueForOthers(t *testing.T) {
	s := newScript(t, "main=0")
	text := strings.Repeat("x", 1<<20)
	submit := func(id, session string) *busv1.Refusal {
		submit := submitOf(id, broodv1.Lane_LANE_MAIN, nil)
		submit.Run.SessionKey = session
		submit.Input = []*broodv1.Message{record.NewMessage(record.User, text)}
		return s.core.Apply(&busv1.Command{Kind: &busv1.Command_Submit{Submit: submit}}, s.now).GetRefusal()
	}
	accepted := map[string]int{}
	for i := range 12 * 40 {
		if session := fmt.Sprint("flood", i/40); submit(fmt.Sprint("r", i), session) == nil {
			accepted[session]++
		}
	}
	assert.Equal(t, 32, accepted["flood0"])
	assert.Equal(t, 1, accepted["flood11"], "the room that is left is for first messages")
	assert.Nil(t, submit("other", "other"))
}

func TestAPanicNamesItsTree(t *testing.T) {
	s := newScript(t, "")
	s.batch("submit A timeout=5\nsubmit B")
	s.batch("step A spawn=a1")
	s.core.runs["a1"].session = nil
	defer func() { assert.Equal(t, "A", recover().(*Panic).RootRunID) }()
	s.do("advance 5s")
}
