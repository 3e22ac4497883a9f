package lease

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/local"
)

// A fixture is a real holder on a real NATS. The test plays the scheduler.
type fixture struct {
	*testing.T
	bus      *bus.Bus
	renewals chan *busv1.Renewal
	leases   chan *Lease // the work under each lasts until the lease is stopped, or finish is closed
	finish   chan struct{}
	drain    context.CancelFunc
	drained  chan struct{}
}

func startHolder(t *testing.T) *fixture {
	server, err := local.StartNATS(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	log := slog.New(slog.DiscardHandler)
	b, err := bus.Connect(server.URL, nil, log)
	require.NoError(t, err)
	t.Cleanup(b.Close)
	client, err := commands.NewClient(b)
	require.NoError(t, err)

	ctx, drain := context.WithCancel(t.Context())
	f := &fixture{
		T: t, bus: b, drain: drain,
		renewals: make(chan *busv1.Renewal, 1000), leases: make(chan *Lease, 1000),
		finish: make(chan struct{}), drained: make(chan struct{}),
	}
	_, err = commands.Serve(b, f.receive)
	require.NoError(t, err)
	go func() {
		defer close(f.drained)
		assert.NoError(t, Hold(ctx, Options{
			Bus: b, Commands: client, Log: log, Kind: worker, Room: Room{Leases: 100},
			DrainPatience: 50 * time.Millisecond, Work: f.work,
		}))
	}()
	t.Cleanup(func() { <-f.drained })
	return f
}

func (f *fixture) receive(request commands.Request) {
	cmd := &busv1.Command{}
	if proto.Unmarshal(request.Data, cmd) == nil && cmd.GetRenewal() != nil {
		f.renewals <- cmd.GetRenewal()
	}
}

func (f *fixture) work(lease *Lease, _ Assignment) {
	f.leases <- lease
	select {
	case <-lease.Context().Done():
	case <-f.finish:
	case <-f.Context().Done():
	}
}

func (f *fixture) awaitRenewal(wanted func(*busv1.Renewal) bool) *busv1.Renewal {
	for {
		renewal := <-f.renewals
		if wanted(renewal) {
			return renewal
		}
	}
}

func hasRoom(renewal *busv1.Renewal) bool   { return renewal.GetCapacity() > 0 }
func hasNoRoom(renewal *busv1.Renewal) bool { return renewal.GetCapacity() == 0 }

// give waits for the holder to state room, and returns its name and the lease that it then takes.
func (f *fixture) give(key Key) (string, *Lease) {
	renewal := f.awaitRenewal(hasRoom)
	f.send(renewal.GetHolder(), giving(1, renewal.GetNumber(), key))
	return renewal.GetHolder(), <-f.leases
}

func (f *fixture) send(holder string, orders *busv1.Orders) {
	require.NoError(f, SendOrders(f.Context(), f.bus, holder, orders))
}

func TestOrdersStartWakeAndDropWork(t *testing.T) {
	f := startHolder(t)
	holder, lease := f.give(runA)
	assert.Equal(t, runA, lease.Key)
	assert.True(t, lease.Live())

	f.send(holder, &busv1.Orders{Kind: worker, Serial: 2, Wake: []*busv1.Lease{runA.Proto()}})
	<-lease.News()
	f.send(holder, &busv1.Orders{Kind: worker, Serial: 3, Drop: []*busv1.Lease{runA.Proto()}})
	<-lease.Context().Done()
	assert.ErrorIs(t, context.Cause(lease.Context()), ErrDropped)
	assert.False(t, lease.Live())
}

func TestOrdersBeyondOnePullAllArriveInOrder(t *testing.T) {
	f := startHolder(t)
	holder := f.awaitRenewal(hasRoom).GetHolder()
	const orderBytes = 700 << 10
	const count = 4 * pullBytes / orderBytes
	for serial := 1; serial <= count; serial++ {
		orders := giving(uint64(serial), 0, Key{strconv.Itoa(serial), 1})
		orders.Turns[0].Record.Run.Task = strings.Repeat("x", orderBytes)
		f.send(holder, orders)
	}
	renewal := f.awaitRenewal(func(renewal *busv1.Renewal) bool { return renewal.GetSerial() == count })
	assert.Len(t, renewal.GetLeases(), count)

	consumer, err := f.bus.JetStream().Consumer(t.Context(), "TURNS_2", holder)
	require.NoError(t, err)
	assert.Empty(t, consumer.CachedInfo().Config.DeliverSubject, "nothing is pushed")
	assert.Equal(t, "brood.2.turns."+holder, consumer.CachedInfo().Config.FilterSubject)
}

func TestADeletedStreamIsMadeAgain(t *testing.T) {
	f := startHolder(t)
	f.awaitRenewal(hasRoom)
	require.NoError(t, f.bus.JetStream().DeleteStream(t.Context(), "TURNS_2"))
	require.Eventually(t, func() bool {
		stream, err := f.bus.JetStream().Stream(t.Context(), "TURNS_2")
		return err == nil && stream.CachedInfo().State.Consumers == 1
	}, time.Minute, 10*time.Millisecond)
	_, lease := f.give(runA)
	assert.Equal(t, runA, lease.Key)
}

func TestADrainWaitsForWorkHoweverLongItTakes(t *testing.T) {
	f := startHolder(t)
	_, lease := f.give(runA)
	f.drain()
	// Two more renewals take ten times DrainPatience.
	first := f.awaitRenewal(hasNoRoom).GetNumber()
	renewal := f.awaitRenewal(func(renewal *busv1.Renewal) bool { return renewal.GetNumber() >= first+2 })
	assert.Equal(t, []Key{runA}, listed(renewal))
	assert.True(t, lease.Draining())
	assert.True(t, lease.Live())

	close(f.finish)
	<-f.drained
	f.awaitRenewal(func(renewal *busv1.Renewal) bool { return len(renewal.GetLeases()) == 0 })
}

func TestADrainGivesUpOnAReportThatNobodyAnswers(t *testing.T) {
	f := startHolder(t)
	_, lease := f.give(runA)
	f.drain()
	_, err := lease.Report(&busv1.Command{Kind: &busv1.Command_Step{Step: &busv1.Step{}}})
	assert.ErrorIs(t, err, ErrDropped)
	<-f.drained
}
