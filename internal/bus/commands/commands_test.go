package commands

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/local/localtest"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/store/migrate"
)

func TestMain(m *testing.M) { localtest.Main(m) }

// connect returns a client whose commands go to answer. A nil answer is not sent.
func connect(t *testing.T, answer func(*busv1.Command) *busv1.Answer) *Client {
	client, _ := connectWithStore(t, answer)
	return client
}

func connectWithStore(t *testing.T, answer func(*busv1.Command) *busv1.Answer) (*Client, *store.Store) {
	log := slog.New(slog.DiscardHandler)
	db, err := store.Open(t.Context(), localtest.Database(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	require.NoError(t, migrate.Up(t.Context(), db.Pool, nil, log))
	server, err := local.StartNATS(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	b, err := bus.Connect(server.URL, db, log)
	require.NoError(t, err)
	t.Cleanup(b.Close)

	_, err = Serve(b, func(request Request) {
		cmd := &busv1.Command{}
		assert.NoError(t, proto.Unmarshal(request.Data, cmd))
		if answered := answer(cmd); answered != nil {
			assert.NoError(t, b.Publish(t.Context(), request.ReplyTo, answered))
		}
	})
	require.NoError(t, err)
	client, err := NewClient(b)
	require.NoError(t, err)
	return client, db
}

func echo(cmd *busv1.Command) *busv1.Answer {
	return &busv1.Answer{Run: &broodv1.Run{Task: cmd.GetKey()}}
}

func TestACommandIsRepeatedUntilItIsAnswered(t *testing.T) {
	var tries atomic.Int32
	client := connect(t, func(cmd *busv1.Command) *busv1.Answer {
		if tries.Add(1) == 1 {
			return nil
		}
		return echo(cmd)
	})
	answer, err := client.Do(t.Context(), &busv1.Command{Key: "k"})
	require.NoError(t, err)
	assert.Equal(t, "k", answer.GetRun().GetTask())
}

func TestARefusalIsAnError(t *testing.T) {
	client := connect(t, func(*busv1.Command) *busv1.Answer {
		return &busv1.Answer{Refusal: &busv1.Refusal{Reason: refusal.NotFound, Message: "no such run"}}
	})
	_, err := client.Do(t.Context(), &busv1.Command{})
	assert.Equal(t, &refusal.Error{Reason: refusal.NotFound, Message: "no such run"}, err)
}

func TestAnUnansweredCommandEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	client := connect(t, func(*busv1.Command) *busv1.Answer {
		cancel(assert.AnError)
		return nil
	})
	_, err := client.Do(ctx, &busv1.Command{})
	assert.ErrorIs(t, err, assert.AnError)
}

func TestCommandsAndAnswersMayBeTooLargeForNATS(t *testing.T) {
	large := strings.Repeat("x", 3<<20)
	answer, err := connect(t, echo).Do(t.Context(), &busv1.Command{Key: large})
	require.NoError(t, err)
	assert.Equal(t, len(large), len(answer.GetRun().GetTask()))
}

func TestALargeCommandThatCanNeverBeStoredIsRefused(t *testing.T) {
	client, db := connectWithStore(t, echo)
	_, err := db.Exec(t.Context(), "ALTER TABLE large_messages ADD CHECK (false)")
	require.NoError(t, err)
	_, err = client.Do(t.Context(), &busv1.Command{Key: strings.Repeat("x", 3<<20)})
	assert.Equal(t, refusal.Internal, refusal.Reason(err))
}
