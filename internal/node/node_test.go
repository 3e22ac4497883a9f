package node

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

const gib = 1 << 30

func TestTurnsGetAShareOfTheMemoryThatIsTheirs(t *testing.T) {
	assert.EqualValues(t, 4*gib, shareForTurns(16*gib, 0, true), "others may use the machine")
	assert.EqualValues(t, 2*gib, shareForTurns(16*gib, 4*gib, true))
	assert.EqualValues(t, 1*gib, shareForTurns(16*gib, 4*gib, false))
	assert.EqualValues(t, 4*gib, shareForTurns(16*gib, 64*gib, true), "a limit beyond the machine is none")
	assert.EqualValues(t, 2*gib, shareForTurns(0, 4*gib, true))
	assert.Zero(t, shareForTurns(0, 0, true))
}

func TestTheOperatorsMemoryLimitWins(t *testing.T) {
	assert.EqualValues(t, 123, workerMemory(Options{WorkerMemoryBytes: 123}))
	assert.Positive(t, workerMemory(Options{}))
}

func TestSmallHeapsMayGrowMoreThanLargeOnes(t *testing.T) {
	assert.Equal(t, maxGCPercent, gcPercent(0, 0, maxHeadroom))
	assert.Equal(t, 100, gcPercent(maxHeadroom/2, 0, maxHeadroom))
	assert.Equal(t, largeGCPercent, gcPercent(8*gib, 4*gib, maxHeadroom))
}

func TestLargeHeapsOfTextGrowLeast(t *testing.T) {
	assert.Equal(t, 20, gcPercent(5*gib, gib, maxHeadroom))
	assert.Equal(t, textGCPercent, gcPercent(8*gib, gib/8, maxHeadroom))
}

func TestTheSchedulerStopsLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stopped := make(chan Service, len(All))
		err := runAll(ctx, All, func(ctx context.Context, service Service) error {
			<-ctx.Done()
			if service == Worker {
				time.Sleep(time.Hour)
			}
			stopped <- service
			return nil
		})
		assert.NoError(t, err)
		var order []Service
		for range All {
			order = append(order, <-stopped)
		}
		assert.Equal(t, []Service{Worker, Scheduler}, order[len(order)-2:])
	})
}

func TestAServiceThatFailsStopsTheRest(t *testing.T) {
	for _, failing := range All {
		err := runAll(t.Context(), All, func(ctx context.Context, service Service) error {
			if service == failing {
				return assert.AnError
			}
			<-ctx.Done()
			return nil
		})
		assert.ErrorIs(t, err, assert.AnError, failing)
	}
}

func TestAFailingChoreIsRetriedSoonAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged bytes.Buffer
		var times []time.Duration
		start := time.Now()
		do := func(context.Context) error {
			times = append(times, time.Since(start))
			if len(times) <= 3 {
				return assert.AnError
			}
			return nil
		}
		log := slog.New(slog.NewTextHandler(&logged, nil))
		stop := chore{do: do, interval: time.Minute, warning: "it fails"}.start(t.Context(), log)
		time.Sleep(90 * time.Second)
		stop()
		assert.Equal(t, []time.Duration{0, time.Second, 2 * time.Second, 3 * time.Second, 63 * time.Second}, times)
		assert.Equal(t, 1, strings.Count(logged.String(), "it fails"))
	})
}
