package host

import (
	"context"
	"sync"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/local"
)

// Up owns the data folder, starts the servers whose URLs are not set, and runs the services until ctx ends.
// The config must be open.
func (h *Host) Up(ctx context.Context) error {
	unlock, err := h.Folder.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	ctx, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	err = h.openListeners()
	if err != nil {
		return err
	}
	published := &publication{folder: h.Folder}
	publishToken := func(token config.Secret) error {
		return published.change(func(a *local.Addresses) { a.Token = string(token) })
	}
	err = h.followToken(ctx, publishToken)
	if err != nil {
		return err
	}
	// The API's address goes out first, so that clients can queue at the listener while Postgres starts.
	cfg := h.Config.Current()
	err = published.change(func(a *local.Addresses) {
		a.API = h.APIURL()
		a.Token = string(h.CurrentToken())
		a.CertFile = cfg.Gateway.CertFile
		a.Config = cfg.Path
	})
	if err != nil {
		return err
	}
	if h.DatabaseURL == "" {
		postgres, err := local.StartPostgres(ctx, string(h.Folder))
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return err
		}
		defer postgres.Stop()
		h.DatabaseURL = postgres.URL
	}
	if h.NATSURL == "" {
		nats, err := local.StartNATS(string(h.Folder))
		if err != nil {
			return err
		}
		defer nats.Stop()
		h.NATSURL = nats.URL
		h.InProcess = nats.Server
	}
	err = published.change(func(a *local.Addresses) {
		a.DatabaseURL = h.DatabaseURL
		a.NATSURL = h.NATSURL
	})
	if err != nil {
		return err
	}
	return h.runServices(ctx)
}

// A publication is what the data folder tells other processes. The token can change it at any time.
type publication struct {
	folder    local.Folder
	mu        sync.Mutex
	addresses local.Addresses
}

func (p *publication) change(apply func(*local.Addresses)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply(&p.addresses)
	return p.folder.Publish(p.addresses)
}

// UpDuring is Up for as long as use takes, which it calls once the host is ready.
// The host outlives ctx, so that use can stop what it started.
func (h *Host) UpDuring(ctx context.Context, use func(context.Context) error) error {
	hostCtx, stopHost := context.WithCancel(context.WithoutCancel(ctx))
	defer stopHost()
	useCtx, stopUse := context.WithCancel(ctx)
	defer stopUse()
	ready := make(chan struct{})
	h.Ready = func() { close(ready) }
	ended := make(chan error, 1)
	go func() {
		ended <- h.Up(hostCtx)
		stopUse()
	}()
	var useErr error
	select {
	case <-ready:
		useErr = use(useCtx)
	case <-useCtx.Done():
		useErr = useCtx.Err()
	}
	stopHost()
	hostErr := <-ended
	if hostErr != nil {
		return hostErr
	}
	return useErr
}
