package chat

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/store"
)

const (
	renewEvery = store.ClaimTerm / 4

	firstRetry = 500 * time.Millisecond
	lastRetry  = 15 * time.Second
	// afterRefusal is slow enough for a platform that bans those who keep trying a bad token.
	afterRefusal = 2 * time.Minute
	// steady is how long a connection must last for the next to be tried at once.
	steady = time.Minute
)

// A line is this router's bid for one account's connection.
type line struct {
	lease    store.AccountClaim
	listener channel.Listener
	accept   channel.Accept
	log      *slog.Logger
}

func (c *Chats) newLine(conn config.Connection, listener channel.Listener) *line {
	return &line{store.AccountClaim{DB: c.db, Account: conn.Name(), Router: c.holder}, listener, c.accept, c.log.With("account", conn.Name())}
}

// contend is connected for as long as it has the lease. Should two routers
// overlap all the same, a message that both hear is still stored once.
func (l *line) contend(ctx context.Context) {
	var hangUp func()
	var renewed time.Time
	for more := true; more; more = channel.Sleep(ctx, renewEvery) {
		asked := time.Now()
		soon, cancel := context.WithTimeout(ctx, renewEvery)
		held, err := l.lease.Renew(soon)
		cancel()
		if held {
			renewed = asked
		}
		switch {
		case held && hangUp == nil:
			hangUp = background(ctx, l.stayConnected)
		case !held && hangUp != nil && (err == nil || time.Since(renewed) > store.ClaimTerm-renewEvery):
			hangUp()
			hangUp = nil
		}
	}
	if hangUp != nil {
		hangUp()
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	_ = l.lease.Release(last) // it also runs out by itself
}

func (l *line) stayConnected(ctx context.Context) {
	said := "" // the last fault logged
	report := func(bot, fault string) {
		_ = l.lease.Report(ctx, withoutNUL(bot), withoutNUL(fault)) // it is only for people to read
	}
	up := func(bot string) {
		said = ""
		l.log.Info("connected to a chat platform", "bot", bot)
		report(cmp.Or(bot, l.lease.Account), "")
	}
	report("", "")
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		began := time.Now()
		bookmark, err := l.lease.Bookmark(ctx)
		if err == nil {
			err = l.listener.Listen(ctx, channel.Receiver{Accept: l.accept, Up: up, Bookmark: bookmark, Save: l.lease.Save})
		}
		if time.Since(began) > steady {
			retry = firstRetry
		}
		wait := retry
		if err != nil && ctx.Err() == nil {
			fault := channel.AsError(err)
			if wait = max(wait, fault.RetryAfter); !fault.Temporary {
				wait = afterRefusal
			}
			if report("", fault.Message); fault.Message != said {
				said = fault.Message
				l.log.Warn("a chat connection failed", "error", said)
			}
		}
		if !channel.Sleep(ctx, wait) {
			return
		}
	}
}

// withoutNUL makes text fit for a text column.
func withoutNUL(text string) string { return strings.ReplaceAll(text, "\x00", "") }
