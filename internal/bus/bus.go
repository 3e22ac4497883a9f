// Package bus carries messages between services over NATS. Nothing here is the
// only copy of anything: what the bus loses is sent again from Postgres.
//
// This package has the connection and plain messages. Package commands adds
// requests to the scheduler, and package lease the work that it hands out.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/brood-agents/brood/internal/store"
)

// Bus is one connection, which reconnects for ever.
type Bus struct {
	conn      *nats.Conn
	jetStream jetstream.JetStream
	db        *store.Store // for large messages
	log       *slog.Logger
}

// Connect returns at once, even if NATS is not up yet. The address is one server's URL
// or several, a comma apart, and may end in ?ca=FILE&cert=FILE&key=FILE&creds=FILE.
func Connect(address string, db *store.Store, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	servers, query, _ := strings.Cut(address, "?")
	credentials, err := credentialOptions(query)
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(servers, slices.Concat(defaultOptions(log), credentials, options)...)
	if badURL, ok := errors.AsType[*url.Error](err); ok {
		err = badURL.Err // the whole error would quote the password
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	jetStream, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Bus{conn: conn, jetStream: jetStream, db: db, log: log}, nil
}

func defaultOptions(log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("brood"),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		// Senders repeat what matters, and stale renewals must not arrive in a burst.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(2 * time.Second),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("NATS reports a fault", "error", err)
		}),
	}
}

func credentialOptions(query string) ([]nats.Option, error) {
	errUnknown := errors.New(
		"after its ? the NATS URL may have ca, cert, key and creds; a ? in a password is written %3F")
	files, err := url.ParseQuery(query)
	if err != nil {
		return nil, errUnknown // the error might quote a part of the password
	}
	var options []nats.Option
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
			return nil, errUnknown
		}
	}
	return options, nil
}

// Close ends the connection.
func (b *Bus) Close() { b.conn.Close() }

// Flush returns once the server has read all that was sent, subscriptions included.
func (b *Bus) Flush(timeout time.Duration) error { return b.conn.FlushTimeout(timeout) }

// JetStream gives access to streams and consumers.
func (b *Bus) JetStream() jetstream.JetStream { return b.jetStream }

// CheckJetStream fails unless the server has JetStream for this account.
func (b *Bus) CheckJetStream(ctx context.Context) error {
	_, err := b.jetStream.AccountInfo(ctx)
	return err
}

// Ports returns those of the servers known so far.
func (b *Bus) Ports() []uint16 {
	var ports []uint16
	for _, server := range b.conn.Servers() {
		address, err := url.Parse(server)
		if err != nil {
			continue
		}
		port, err := strconv.ParseUint(address.Port(), 10, 16)
		if err == nil {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}
