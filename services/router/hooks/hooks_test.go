package hooks

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/auth"
)

func TestWrongTokensAreLoggedAndSlowedAndLockNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		server := &Server{WrongTokens: &auth.WrongTokens{Log: slog.New(slog.NewTextHandler(&log, nil))}}
		try := func(address, token string) broodv1.ErrorReason {
			req := httptest.NewRequest(http.MethodPost, "/hooks/wake", nil)
			req.RemoteAddr = address + ":1"
			req.Header.Set("X-Openclaw-Token", token)
			return refusal.Reason(server.admit(req, config.Hooks{Enabled: true, Token: "right"}))
		}
		start := time.Now()
		for range auth.FreeWrongTokens {
			assert.Equal(t, refusal.Unauthenticated, try("first", "guess"))
		}
		assert.Zero(t, try("first", "right"))
		assert.Equal(t, refusal.Unauthenticated, try("second", "guess"))
		assert.Equal(t, refusal.QueueFull, try("first", "guess"))
		assert.Zero(t, time.Since(start), "the same token again is no guess")
		assert.Equal(t, refusal.QueueFull, try("first", "another guess"))
		assert.Positive(t, time.Since(start))
		assert.Zero(t, try("first", "right"))
		assert.Equal(t, 2, strings.Count(log.String(), "from=first"))
		assert.NotContains(t, log.String(), "guess")
		time.Sleep(time.Minute + time.Second)
		assert.Equal(t, refusal.Unauthenticated, try("first", "guess"))
	})
}

func TestAnEventIsCoalescedOnlyWithOneThatStillWaits(t *testing.T) {
	rec := &storev1.HeartbeatRecord{Events: []string{"taken", "waiting"}, Taken: 1}
	for text, want := range map[string]string{"waiting": "coalesced", "taken": "queued"} {
		outcome, err := addEvent(rec, text)
		require.NoError(t, err)
		assert.Equal(t, want, outcome)
	}
	_, err := addEvent(rec, strings.Repeat("x", maxEventBytes))
	assert.Equal(t, refusal.QueueFull, refusal.Reason(err))
}

func TestBeatsThatEventsStartKeepTheirGap(t *testing.T) {
	now := time.Now()
	for sinceLast, want := range map[time.Duration]time.Duration{time.Hour: 0, time.Second: wakeGap - time.Second} {
		rec := &storev1.HeartbeatRecord{WokenAt: timestamppb.New(now.Add(-sinceLast))}
		scheduleBeat(rec, now)
		scheduleBeat(rec, now.Add(time.Minute)) // a later event does not put it off
		assert.Equal(t, want, rec.GetWakeAt().AsTime().Sub(now))
	}
}
