package bus

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
)

// A stream holds the orders for one kind of holder, each on a subject of its
// own, so that they wait out a holder's reconnection.
type stream struct{ name, prefix string }

func streamOf(kind busv1.HolderKind) stream {
	if kind == busv1.HolderKind_HOLDER_KIND_WORKER {
		return stream{"TURNS_2", "brood.2.turns."}
	}
	return stream{"ANNOUNCES_2", "brood.2.announces."}
}

// SendOrders publishes one holder's orders. It waits for no acknowledgement:
// the holder's heartbeats tell the scheduler what arrived.
func (b *Bus) SendOrders(ctx context.Context, holder string, orders *busv1.Orders) error {
	return b.Publish(ctx, streamOf(orders.GetKind()).prefix+holder, orders)
}

const (
	idleSignal = time.Second
	// A consumer that has sent neither orders nor its idle signal for this long is taken to be gone.
	consumerSilence = 2500 * time.Millisecond
)

// A mailbox is one holder's consumer.
type mailbox struct {
	bus        *Bus
	stream     stream
	holder     string
	heard      atomic.Int64  // when, in Unix nanoseconds
	reconnects atomic.Uint64 // the connection's count when the consumer was last made
}

func (m *mailbox) inbox() string { return "brood.2.inbox." + m.holder }

func (m *mailbox) listen(handle func(*busv1.Orders)) (stop func(), err error) {
	return m.bus.subscribe(m.inbox(), func(msg *nats.Msg) {
		m.heard.Store(time.Now().UnixNano())
		if orders := (&busv1.Orders{}); msg.Header.Get("Status") == "" && m.bus.decode(msg, orders) {
			handle(orders)
		}
	})
}

func (m *mailbox) isOpen() bool {
	return time.Since(time.Unix(0, m.heard.Load())) < consumerSilence && m.reconnects.Load() == m.bus.conn.Stats().Reconnects
}

// open makes the stream and the consumer, whether or not they exist.
func (m *mailbox) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reconnects := m.bus.conn.Stats().Reconnects
	js, err := jetstream.New(m.bus.conn)
	if err != nil {
		return err
	}
	cfg := jetstream.StreamConfig{
		Name: m.stream.name, Subjects: []string{m.stream.prefix + "*"},
		// Postgres has all that is here, so a disk would add nothing but a copy of users' text.
		Storage: jetstream.MemoryStorage, Retention: jetstream.InterestPolicy, MaxAge: 30 * time.Second, MaxBytes: 64 << 20,
	}
	if m.bus.conn.ConnectedClusterName() != "" {
		cfg.Replicas = 3
	}
	if _, err := js.Stream(ctx, cfg.Name); err != nil {
		if _, err := js.CreateStream(ctx, cfg); err != nil {
			return err
		}
	}
	if _, err := js.CreateOrUpdatePushConsumer(ctx, cfg.Name, jetstream.ConsumerConfig{
		Durable: m.holder, FilterSubject: m.stream.prefix + m.holder, DeliverSubject: m.inbox(),
		AckPolicy: jetstream.AckNonePolicy, IdleHeartbeat: idleSignal, InactiveThreshold: 30 * time.Second,
	}); err != nil {
		return err
	}
	m.reconnects.Store(reconnects)
	m.heard.Store(time.Now().UnixNano())
	return nil
}
