package model

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A socket gives a read all that has been written, and blocks it if that is nothing.
type socket chan string

func (s socket) Read(into []byte) (n int, err error) {
	event, isOpen := <-s
	if !isOpen {
		return 0, io.EOF
	}
	n = copy(into, event)
	for len(s) > 0 && n+len(event) <= len(into) {
		n += copy(into[n:], <-s)
	}
	return n, nil
}

// streamAtPace has a model write one letter after each pause, on a simulated clock.
// It returns the longest that a letter took to be shown, and in how many pieces the text came.
func streamAtPace(t *testing.T, pauses []time.Duration) (longest time.Duration, pieces int) {
	synctest.Test(t, func(t *testing.T) {
		stream := make(socket, len(pauses)+1)
		written := make(chan time.Time, len(pauses))
		go func() {
			for _, pause := range pauses {
				time.Sleep(pause)
				written <- time.Now()
				stream <- sse(text("a"))
			}
			stream <- sse(stopped, "[DONE]")
		}()
		req := requestTo("", chat)
		req.OnText = func(shown string) {
			pieces++
			for range shown {
				longest = max(longest, time.Since(<-written))
			}
		}
		d := newDraft(&req)
		require.NoError(t, d.readGathered(stream, nil, &chatProtocol))
		assert.Empty(t, written, "all text is shown")
		assert.Equal(t, []string{strings.Repeat("a", len(pauses))}, outline(d.reply()))
	})
	return longest, pieces
}

func TestFastStreamIsShownOnceATick(t *testing.T) {
	const letters, pace = 1000, 2 * time.Millisecond
	longest, pieces := streamAtPace(t, slices.Repeat([]time.Duration{pace}, letters))
	assert.LessOrEqual(t, longest, gatherTime)
	assert.InDelta(t, readsBeforeGathering+int(letters*pace/gatherTime), pieces, 4)
}

func TestSlowOrShortStreamIsShownAtOnce(t *testing.T) {
	for _, pauses := range [][]time.Duration{
		slices.Repeat([]time.Duration{100 * time.Millisecond}, 100),
		slices.Repeat([]time.Duration{time.Millisecond}, readsBeforeGathering),
	} {
		longest, pieces := streamAtPace(t, pauses)
		assert.Zero(t, longest)
		assert.Len(t, pauses, pieces)
	}
}

func TestNoTextIsHeldThroughAPause(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pauses := make([]time.Duration, 2000)
	for i := range pauses {
		pauses[i] = time.Microsecond << random.IntN(20)
	}
	longest, _ := streamAtPace(t, pauses)
	assert.LessOrEqual(t, longest, gatherTime)
}

// With one event to a tick, this reply would take over eight minutes.
func TestBacklogIsNotReadAnEventAtATime(t *testing.T) {
	const letters = 20_000
	eachTransport(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		r := start(func(w http.ResponseWriter, post *http.Request) {
			_, _ = io.Copy(io.Discard, post.Body)
			for range letters {
				send(w, sse(text("a")))
			}
			send(w, sse(stopped, "[DONE]"))
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		shown := 0
		r.OnText = func(text string) { shown += len(text) }
		_, err := r.client.Call(ctx, r.Request)
		require.NoError(t, err)
		assert.Equal(t, letters, shown)
	})
}

// The model writes each letter only when the last has been shown, so nothing may wait for more to come.
func TestGatheringNeverWaitsForMoreBytes(t *testing.T) {
	const letters = readsBeforeGathering + 8
	eachTransport(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		shown := make(chan string, letters)
		r := start(func(w http.ResponseWriter, post *http.Request) {
			_, _ = io.Copy(io.Discard, post.Body)
			for range letters {
				send(w, sse(text("a")))
				select {
				case <-shown:
				case <-post.Context().Done():
					return
				}
			}
			send(w, sse(stopped, "[DONE]"))
		})
		r.Model.StallTimeout = 20 * time.Second
		r.OnText = func(text string) { shown <- text }
		for range 2 {
			assert.Equal(t, []string{strings.Repeat("a", letters)}, outline(r.ask()))
		}
	})
}
