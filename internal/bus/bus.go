// Package bus carries messages between services over NATS. Nothing here is the
// only copy of anything: what the bus loses is sent again from Postgres.
package bus

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	neturl "net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/internal/store"
)

// Subjects are built from brood's own ids, never from a user's. They carry the
// stored format's number, so a process that knows only an older format hears nothing, and is not heard.
const (
	Commands = "brood.2.commands"
	Changes  = "brood.2.changes"
	// Hail is where a new leader asks all holders for a heartbeat.
	Hail = "brood.2.hail"
)

// Deltas is the subject for the text that one tree's models are writing.
func Deltas(rootRunID string) string { return "brood.2.deltas." + rootRunID }

const (
	// maxInline leaves room for headers under NATS's default limit of 1 MiB.
	maxInline     = 900 << 10
	payloadHeader = "Brood-Payload"
	payloadWait   = 30 * time.Second
)

// Bus is one connection, which reconnects for ever.
type Bus struct {
	conn     *nats.Conn
	payloads *store.Store
	log      *slog.Logger
	calls    calls
}

// Connect returns at once, even if NATS is not up yet. url is one server's or
// several, a comma apart, and may end in ?ca=FILE&cert=FILE&key=FILE&creds=FILE.
func Connect(url string, payloads *store.Store, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	url, query, _ := strings.Cut(url, "?")
	files, err := credentialFiles(query)
	if err != nil {
		return nil, err
	}
	options = append(files, options...)
	conn, err := nats.Connect(url, append([]nats.Option{
		nats.Name("brood"),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		// Senders repeat what matters, and stale heartbeats must not arrive in a burst.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(2 * time.Second),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports a fault", "error", err) }),
	}, options...)...)
	if err != nil {
		if bad, ok := errors.AsType[*neturl.Error](err); ok {
			err = bad.Err // the whole would quote the password
		}
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	b := &Bus{conn: conn, payloads: payloads, log: log}
	if err := b.listenForAnswers(); err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

func credentialFiles(query string) (options []nats.Option, err error) {
	files, err := neturl.ParseQuery(query)
	for name := range files {
		switch name {
		case "ca":
			options = append(options, nats.RootCAs(files.Get("ca")))
		case "cert":
			options = append(options, nats.ClientCert(files.Get("cert"), files.Get("key")))
		case "key":
		case "creds":
			options = append(options, nats.UserCredentials(files.Get("creds")))
		default:
			return nil, errors.New("after its ? the NATS URL may have ca, cert, key and creds; a ? in a password is written %3F")
		}
	}
	return options, err
}

// CheckJetStream fails unless the server has JetStream for this account.
func (b *Bus) CheckJetStream(ctx context.Context) error {
	js, err := jetstream.New(b.conn)
	if err == nil {
		_, err = js.AccountInfo(ctx)
	}
	return err
}

// Close ends the connection.
func (b *Bus) Close() { b.conn.Close() }

// Flush returns once the server has read all that was sent, subscriptions included.
func (b *Bus) Flush(timeout time.Duration) error { return b.conn.FlushTimeout(timeout) }

// Publish sends a message, at most once.
func (b *Bus) Publish(ctx context.Context, subject string, m proto.Message) error {
	data, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	return b.publish(ctx, &nats.Msg{Subject: subject, Data: data})
}

func (b *Bus) publish(ctx context.Context, msg *nats.Msg) error {
	if len(msg.Data) > maxInline {
		ctx, cancel := context.WithTimeout(ctx, payloadWait)
		defer cancel()
		digest, err := b.payloads.PutLargeMessage(ctx, msg.Data)
		if err != nil {
			return fmt.Errorf("storing a large message: %w", err)
		}
		msg.Header, msg.Data = nats.Header{payloadHeader: {hex.EncodeToString(digest)}}, nil
	}
	return b.conn.PublishMsg(msg)
}

func isLarge(msg *nats.Msg) bool { return msg.Header.Get(payloadHeader) != "" }

// body returns a message's bytes, from Postgres if it is large.
func (b *Bus) body(msg *nats.Msg) ([]byte, error) {
	if !isLarge(msg) {
		return msg.Data, nil
	}
	digest, err := hex.DecodeString(msg.Header.Get(payloadHeader))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), payloadWait)
	defer cancel()
	return b.payloads.LargeMessage(ctx, digest)
}

func (b *Bus) decode(msg *nats.Msg, into proto.Message) bool {
	data, err := b.body(msg)
	if err == nil {
		err = proto.Unmarshal(data, into)
	}
	if err != nil {
		b.log.Warn("dropped a message that could not be read", "subject", msg.Subject, "error", err)
	}
	return err == nil
}

// Subscribe calls handle for each message on a subject, one at a time, until stop is called.
func Subscribe[T any, P store.Record[T]](b *Bus, subject string, handle func(P)) (stop func(), err error) {
	return b.subscribe(subject, func(msg *nats.Msg) {
		if m := P(new(T)); b.decode(msg, m) {
			handle(m)
		}
	})
}

func (b *Bus) subscribe(subject string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := b.conn.Subscribe(subject, handle)
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil
}
