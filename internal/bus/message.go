package bus

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/brood-agents/brood/internal/store"
)

// A message that is too large for NATS goes through Postgres, and NATS carries only its digest.
const (
	// maxInlineBytes leaves room for headers under NATS's default limit of 1 MiB.
	maxInlineBytes      = 900 << 10
	digestHeader        = "Brood-Payload"
	largeMessageTimeout = 30 * time.Second
)

// ErrCannotStore says that a large message was not sent, and that another try would fail too.
var ErrCannotStore = errors.New("the database refuses a large message; the sender's log has the cause")

// A Message is one of package busv1's. Its generated methods are much faster than package proto, but
// do not check that text is valid UTF-8. That is checked once, where a command enters the bus.
type Message interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// Publish sends a message, at most once.
func (b *Bus) Publish(ctx context.Context, subject string, m Message) error {
	data, err := m.MarshalVT()
	if err != nil {
		return err
	}
	return b.PublishRaw(ctx, &nats.Msg{Subject: subject, Data: data})
}

// PublishRaw sends a message that is already encoded, of any size.
func (b *Bus) PublishRaw(ctx context.Context, msg *nats.Msg) error {
	if len(msg.Data) <= maxInlineBytes {
		return b.conn.PublishMsg(msg)
	}
	ctx, cancel := context.WithTimeout(ctx, largeMessageTimeout)
	defer cancel()
	digest, err := b.db.PutLargeMessage(ctx, msg.Data)
	if err != nil {
		return b.storeError(err)
	}
	header := nats.Header{digestHeader: {hex.EncodeToString(digest)}}
	return b.conn.PublishMsg(&nats.Msg{Subject: msg.Subject, Reply: msg.Reply, Header: header})
}

func (b *Bus) storeError(err error) error {
	if store.IsAway(err) {
		return fmt.Errorf("storing a large message: %w", err)
	}
	b.log.Error("the database refuses a large message", "error", err)
	return ErrCannotStore
}

// Request sends a small message to all who listen on a subject, at most once, and returns the first answer.
func (b *Bus) Request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	answer, err := b.conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return nil, err
	}
	return answer.Data, nil
}

// AnswerPings gives each Request on a subject an empty answer, until stop is called.
func (b *Bus) AnswerPings(subject string) (stop func(), err error) {
	return b.SubscribeRaw(subject, func(msg *nats.Msg) {
		_ = msg.Respond(nil) // whoever asked takes silence for absence, and asks again
	})
}

// Subscribe calls handle for each message on a subject, one at a time, until stop is called.
func Subscribe[T any, P interface {
	*T
	Message
}](b *Bus, subject string, handle func(P)) (stop func(), err error) {
	return b.SubscribeRaw(subject, func(msg *nats.Msg) {
		m := P(new(T))
		if b.Decode(msg, m) {
			handle(m)
		}
	})
}

// SubscribeRaw is Subscribe for a handler that reads messages itself, with Body or Decode.
func (b *Bus) SubscribeRaw(subject string, handle nats.MsgHandler) (stop func(), err error) {
	subscription, err := b.conn.Subscribe(subject, handle)
	if err != nil {
		return nil, err
	}
	return func() { _ = subscription.Unsubscribe() }, nil
}

// IsLarge reports whether a message's body has to be read from Postgres.
func IsLarge(msg *nats.Msg) bool { return msg.Header.Get(digestHeader) != "" }

// Body returns a message's bytes.
func (b *Bus) Body(msg *nats.Msg) ([]byte, error) {
	if !IsLarge(msg) {
		return msg.Data, nil
	}
	digest, err := hex.DecodeString(msg.Header.Get(digestHeader))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), largeMessageTimeout)
	defer cancel()
	return b.db.LargeMessage(ctx, digest)
}

// Decode reads a message, and reports whether it could. One that it cannot read is logged, and counts as lost.
func (b *Bus) Decode(msg *nats.Msg, into Message) bool {
	data, err := b.Body(msg)
	if err == nil {
		err = into.UnmarshalVT(data)
	}
	if err != nil {
		b.log.Warn("dropped a message that could not be read", "subject", msg.Subject, "error", err)
	}
	return err == nil
}
