package worker

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"

	"github.com/stretchr/testify/assert"
)

// turnWith returns a turn in a session that starts at a seq, with these seqs in its tail.
func turnWith(start int32, tail ...int32) *busv1.Turn {
	turn := &busv1.Turn{Session: &storev1.SessionRecord{Start: start}}
	for _, seq := range tail {
		turn.Tail = append(turn.Tail, &broodv1.Message{Seq: seq})
	}
	return turn
}

func TestATranscriptTakesOnlyWhatFollowsOn(t *testing.T) {
	var tr transcript
	assert.EqualValues(t, 2, tr.extend(turnWith(0, 0, 1)))
	assert.EqualValues(t, 3, tr.extend(turnWith(0, 1, 2)), "an overlap is taken once")
	assert.EqualValues(t, 3, tr.extend(turnWith(0, 5)), "a gap has to be read from the store")

	tr.derived = "of the old messages"
	assert.EqualValues(t, 4, tr.extend(turnWith(2, 3)), "a summary has moved the start")
	assert.Len(t, tr.messages, 2)
	assert.Nil(t, tr.derived)
}

func TestARewoundSessionIsNotServedFromTheCache(t *testing.T) {
	before := &storev1.SessionRecord{Id: "s"}
	after := &storev1.SessionRecord{Id: "s", Rewinds: 1}
	assert.NotEqual(t, cacheKey(before), cacheKey(after))
}

func TestTheCacheLendsATranscriptOnceAndDropsTheOldest(t *testing.T) {
	cache := newTranscriptCache()
	for _, key := range []string{"a", "b", "b", "c"} {
		cache.put(key, transcript{bytes: maxCachedBytes / 2})
	}
	assert.Zero(t, cache.take("a"))
	assert.NotZero(t, cache.take("b"))
	assert.Zero(t, cache.take("b"))
	assert.Equal(t, maxCachedBytes/2, cache.bytes)
}

// streamed returns the deltas of a message whose pieces come a second apart.
func streamed(t *testing.T, pieces ...string) (sent []string) {
	synctest.Test(t, func(t *testing.T) {
		d := &deltas{publish: func(offset int, text string) {
			assert.Len(t, strings.Join(sent, ""), offset)
			sent = append(sent, text)
		}}
		for i, piece := range pieces {
			if i > 0 {
				time.Sleep(time.Second)
			}
			d.add(piece)
		}
		d.end()
	})
	return sent
}

func TestDeltasHoldBackControlWords(t *testing.T) {
	assert.Empty(t, streamed(t, "whole at once"))
	assert.Equal(t, []string{"Hello,", " world"}, streamed(t, "Hello, ", "world"))
	assert.Empty(t, streamed(t, "NO_", "REPLY"))
	assert.Equal(t, []string{"Done."}, streamed(t, "Done. NO_", "REPLY"))
}

func TestATurnWaitsForTheTranscriptOfTheOneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newTranscriptCache()
		cache.take("a")
		var next transcript
		go func() { next = cache.take("a") }()
		synctest.Wait()
		cache.put("a", transcript{bytes: 7})
		cache.release("a")
		synctest.Wait()
		assert.Equal(t, 7, next.bytes)
	})
}
