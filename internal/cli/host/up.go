package host

import (
	"context"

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
	err = h.chooseToken("")
	if err != nil {
		return err
	}
	err = h.openListeners()
	if err != nil {
		return err
	}
	// The API's address goes out first, so that clients can queue at the listener while Postgres starts.
	cfg := h.Config.Current()
	addresses := local.Addresses{
		API:      h.APIURL(),
		Token:    string(h.Token),
		CertFile: cfg.Gateway.CertFile,
		Config:   cfg.Path,
	}
	err = h.Folder.Publish(addresses)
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
	addresses.DatabaseURL = h.DatabaseURL
	addresses.NATSURL = h.NATSURL
	err = h.Folder.Publish(addresses)
	if err != nil {
		return err
	}
	return h.runServices(ctx)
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
