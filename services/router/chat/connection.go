package chat

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/store"
)

const (
	renewEvery = store.ClaimTerm / 4

	shortestPause = 500 * time.Millisecond
	longestPause  = 15 * time.Second
	// pauseAfterRefusal is long enough for a platform that bans those who keep trying a bad token.
	pauseAfterRefusal = 2 * time.Minute
	// steadyAfter is how long a connection must last for the next to be tried at once.
	steadyAfter = time.Minute
)

// A connection keeps one account connected to its platform, whenever this router has the claim on it.
type connection struct {
	claim    store.AccountClaim
	listener channel.Listener
	inbox    channel.Inbox
	log      *slog.Logger

	loggedFault string // so that one which lasts is logged once
}

func (c *Chats) newConnection(account config.Connection, listener channel.Listener) *connection {
	return &connection{
		claim:    store.AccountClaim{DB: c.db, Account: account.Name(), Router: c.routerName},
		listener: listener,
		inbox:    c.inbox(),
		log:      c.log.With("account", account.Name()),
	}
}

// run keeps asking for the claim, and is connected for as long as it has it. If the database does not answer,
// it hangs up just before the claim can have run out. Should two routers overlap all the same,
// a message that both hear is still stored once.
func (c *connection) run(ctx context.Context) {
	var hangUp func() // nil unless it is connected
	var renewedAt time.Time
	for ctx.Err() == nil {
		askedAt := time.Now()
		claimed, err := c.renew(ctx)
		if claimed {
			renewedAt = askedAt
		}
		lostToAnother := !claimed && err == nil
		aboutToRunOut := !claimed && time.Since(renewedAt) > store.ClaimTerm-renewEvery
		switch {
		case claimed && hangUp == nil:
			hangUp = background(ctx, c.stayConnected)
		case (lostToAnother || aboutToRunOut) && hangUp != nil:
			hangUp()
			hangUp = nil
		}
		channel.Sleep(ctx, renewEvery)
	}
	if hangUp != nil {
		hangUp()
	}
	releaseCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	_ = c.claim.Release(releaseCtx) // it also runs out by itself
}

func (c *connection) renew(ctx context.Context) (claimed bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	return c.claim.Renew(ctx)
}

func (c *connection) stayConnected(ctx context.Context) {
	c.loggedFault = ""
	c.report(ctx, "", "")
	backoff := shortestPause
	for ctx.Err() == nil {
		began := time.Now()
		err := c.listen(ctx)
		if time.Since(began) > steadyAfter {
			backoff = shortestPause
		}
		pause := backoff
		if err != nil && ctx.Err() == nil {
			fault := channel.AsError(err)
			c.noteFault(ctx, fault.Message)
			pause = max(backoff, fault.RetryAfter)
			if !fault.Temporary {
				pause = pauseAfterRefusal
			}
		}
		channel.Sleep(ctx, pause)
		backoff = min(2*backoff, longestPause)
	}
}

// listen lasts as long as one connection to the platform.
func (c *connection) listen(ctx context.Context) error {
	bookmark, err := c.claim.Bookmark(ctx)
	if err != nil {
		return err
	}
	up := func(bot string) {
		c.loggedFault = ""
		c.log.Info("connected to a chat platform", "bot", bot)
		c.report(ctx, cmp.Or(bot, c.claim.Account), "")
	}
	warn := func(advice string) { c.log.Warn("a chat account may miss messages", "advice", advice) }
	receiver := channel.Receiver{Inbox: c.inbox, Up: up, Warn: warn, Bookmark: bookmark, Save: c.claim.Save}
	return c.listener.Listen(ctx, receiver)
}

func (c *connection) noteFault(ctx context.Context, fault string) {
	c.report(ctx, "", fault)
	if fault != c.loggedFault {
		c.loggedFault = fault
		c.log.Warn("a chat connection failed", "error", fault)
	}
}

func (c *connection) report(ctx context.Context, bot, fault string) {
	_ = c.claim.Report(ctx, bot, fault) // it is only for people to read
}
