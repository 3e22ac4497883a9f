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
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/services/router/trees"
)

// followConfig is how soon an account starts or stops after the config has changed.
const followConfig = 250 * time.Millisecond

// Chats is one router's share in all accounts.
type Chats struct {
	config *config.Source
	trees  *trees.Trees
	db     *store.Store
	log    *slog.Logger
	holder string
	life   context.Context // the router's

	typists sync.Map // a conversation's mark to its *typist
}

// New returns chats that last as long as ctx.
func New(ctx context.Context, source *config.Source, t *trees.Trees, log *slog.Logger) *Chats {
	host, _ := os.Hostname() // the rest is unique without it
	holder := fmt.Sprintf("%s:%d/%s", host, os.Getpid(), record.ShortID(uid.New()))
	return &Chats{config: source, trees: t, db: t.DB, log: log, holder: holder, life: ctx}
}

// Run contends for the connection of each account in the config, until the router stops.
func (c *Chats) Run() error {
	running := map[config.Connection]func(){}
	follow := func(accounts []*config.Account) {
		wanted := map[config.Connection]bool{}
		for _, account := range accounts {
			wanted[account.Connection] = true
		}
		for conn, stop := range running {
			if !wanted[conn] {
				stop()
				delete(running, conn)
			}
		}
		for conn := range wanted {
			if listener, ok := platforms.Open(conn).(channel.Listener); ok && running[conn] == nil {
				running[conn] = background(c.life, c.newLine(conn, listener).contend)
			}
		}
	}
	defer follow(nil)
	for last := (*config.Config)(nil); ; {
		if cfg := c.config.Current(); cfg != last {
			follow(cfg.Accounts)
			last = cfg
		}
		if !channel.Sleep(c.life, followConfig) {
			return nil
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
	if account := cfg.Account(req.PathValue("platform"), req.PathValue("account")); account != nil {
		if hook, ok := platforms.Open(account.Connection).(channel.Webhook); ok {
			hook.Serve(w, req, cfg.Accounts, c.accept)
			return
		}
	}
	http.NotFound(w, req)
}
