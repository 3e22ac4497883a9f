// Package chat is the way in from chat platforms: it holds their connections,
// decides who is heard, and turns messages into runs and commands.
package chat

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/router/files"
	"github.com/brood-agents/brood/services/router/trees"
)

// configPollEvery is how soon an account starts or stops after the config has changed.
const configPollEvery = 250 * time.Millisecond

// Chats is one router's share in all accounts.
type Chats struct {
	config     *reload.Source
	trees      *trees.Trees
	files      *files.Server
	db         *store.Store
	log        *slog.Logger
	routerName string          // HOST:PID/RANDOM, under which it claims accounts
	routerCtx  context.Context // ends when the router stops

	typists sync.Map // a conversation's mark to its *typist
}

// New returns chats that last as long as ctx.
func New(ctx context.Context, source *reload.Source, t *trees.Trees, f *files.Server, log *slog.Logger) *Chats {
	host, _ := os.Hostname() // the rest is unique without it
	name := fmt.Sprintf("%s:%d/%s", host, os.Getpid(), record.ShortID(uid.New()))
	return &Chats{config: source, trees: t, files: f, db: t.DB, log: log, routerName: name, routerCtx: ctx}
}

// Run competes with other routers for the connection of each account in the config, until this one stops.
func (c *Chats) Run() error {
	stops := map[config.Connection]func(){}
	defer c.matchAccounts(stops, nil)
	var applied *config.Config
	for c.routerCtx.Err() == nil {
		cfg := c.config.Current()
		if cfg != applied {
			c.matchAccounts(stops, cfg.Accounts)
			applied = cfg
		}
		channel.Sleep(c.routerCtx, configPollEvery)
	}
	return nil
}

// matchAccounts starts and stops connections until they are those of accounts. stops has one for each that runs.
func (c *Chats) matchAccounts(stops map[config.Connection]func(), accounts []*config.Account) {
	wanted := map[config.Connection]bool{}
	for _, account := range accounts {
		wanted[account.Connection] = true
	}
	for conn, stop := range stops {
		if !wanted[conn] {
			stop()
			delete(stops, conn)
		}
	}
	for conn := range wanted {
		listener, isListener := platforms.Open(conn).(channel.Listener)
		if isListener && stops[conn] == nil {
			stops[conn] = background(c.routerCtx, c.newConnection(conn, listener).run)
		}
	}
}

// background starts work, and returns what ends it and waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	return func() {
		cancel()
		done.Wait()
	}
}

// WebhookPattern is where ServeHTTP is served. It needs no API token: each platform signs its calls.
const WebhookPattern = "/channels/{platform}/{account}"

func (c *Chats) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	cfg := c.config.Current()
	account := cfg.Account(req.PathValue("platform"), req.PathValue("account"))
	if account == nil {
		http.NotFound(w, req)
		return
	}
	hook, isWebhook := platforms.Open(account.Connection).(channel.Webhook)
	if !isWebhook {
		http.NotFound(w, req)
		return
	}
	hook.Serve(w, req, cfg.Accounts, c.inbox())
}
