package lease

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/bus"
)

const (
	// pullBytes bounds the orders that a holder has asked for and not yet read. The rest wait in the stream.
	pullBytes = 4 << 20
	// NATS signals this often that a consumer with no orders is still there. After two missed signals it is made anew.
	idleSignalInterval = time.Second
	setUpTimeout       = 2 * time.Second
	// Orders and consumers that nobody has come for in this long belong to a dead holder.
	abandonedAfter = 30 * time.Second
	maxStreamBytes = 64 << 20
)

// A stream holds the orders for one kind of holder. Each holder has a subject of its own.
type stream struct{ name, subjectPrefix string }

func streamOf(kind busv1.HolderKind) stream {
	if kind == busv1.HolderKind_HOLDER_KIND_WORKER {
		return stream{"TURNS_" + bus.Format, bus.SubjectPrefix + "turns."}
	}
	return stream{"ANNOUNCES_" + bus.Format, bus.SubjectPrefix + "announces."}
}

// SendOrders publishes one holder's orders. It waits for no acknowledgement:
// the holder's renewals tell the scheduler what has arrived.
func SendOrders(ctx context.Context, b *bus.Bus, holder string, orders *busv1.Orders) error {
	return b.Publish(ctx, streamOf(orders.GetKind()).subjectPrefix+holder, orders)
}

// keepPulling reads a holder's orders until ctx ends. The stream and the consumer live
// in NATS's memory, so after any trouble it makes sure of both, and starts again.
func (h *holder) keepPulling(ctx context.Context, name string) {
	const firstWarning, warningInterval = 3, 20 // in attempts
	attempts := time.NewTicker(RenewalInterval)
	defer attempts.Stop()
	failures := 0
	for ctx.Err() == nil {
		err := h.pull(ctx, name)
		if err == nil {
			failures = 0
		} else {
			failures++
		}
		if failures%warningInterval == firstWarning {
			h.Log.Warn("cannot take work until NATS is reachable and has JetStream on", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-attempts.C:
		}
	}
}

// pull reads orders until ctx ends or the consumer may be gone. It returns an error only if it could not begin.
func (h *holder) pull(ctx context.Context, name string) error {
	conn := h.Bus.JetStream().Conn()
	disconnected := conn.StatusChanged(nats.RECONNECTING)
	defer conn.RemoveStatusListener(disconnected)
	consumer, err := streamOf(h.Kind).consumerFor(ctx, h.Bus.JetStream(), name)
	if err != nil {
		return err
	}
	failed := make(chan struct{}, 1)
	pulling, err := consumer.Consume(h.readOrders,
		jetstream.PullMaxBytes(pullBytes),
		jetstream.PullHeartbeat(idleSignalInterval),
		jetstream.ConsumeErrHandler(func(jetstream.ConsumeContext, error) { signal(failed) }))
	if err != nil {
		return err
	}
	defer pulling.Stop()

	h.update(func(s *State) { s.SetConnected(true) })
	select {
	case <-ctx.Done():
	case <-disconnected:
	case <-failed:
	}
	h.update(func(s *State) { s.SetConnected(false) })
	return nil
}

func (h *holder) readOrders(msg jetstream.Msg) {
	orders := &busv1.Orders{}
	if h.Bus.Decode(&nats.Msg{Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data()}, orders) {
		h.update(func(s *State) { s.Obey(orders, time.Now()) })
	}
}

// consumerFor returns a holder's consumer. It makes that, and the stream, if need be.
func (s stream) consumerFor(ctx context.Context, js jetstream.JetStream, holder string) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	_, err := js.Stream(ctx, s.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = js.CreateStream(ctx, s.config(js.Conn().ConnectedClusterName() != ""))
	}
	if err != nil {
		return nil, err
	}
	return js.CreateOrUpdateConsumer(ctx, s.name, jetstream.ConsumerConfig{
		Durable:           holder,
		FilterSubject:     s.subjectPrefix + holder,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: abandonedAfter,
	})
}

func (s stream) config(clustered bool) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name:     s.name,
		Subjects: []string{s.subjectPrefix + "*"},
		// Postgres has all that is here, so a disk would add nothing but a copy of users' text.
		Storage:   jetstream.MemoryStorage,
		Retention: jetstream.InterestPolicy,
		MaxAge:    abandonedAfter,
		MaxBytes:  maxStreamBytes,
	}
	if clustered {
		config.Replicas = 3
	}
	return config
}
