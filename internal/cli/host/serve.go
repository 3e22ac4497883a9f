package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/node"
)

const (
	// joinPatience allows for a `brood up` that was started a moment ago, and has not locked its folder yet.
	joinPatience  = 3 * time.Second
	joinPollEvery = 200 * time.Millisecond
)

// Serve runs the services until ctx ends. What the environment does not say of Postgres and NATS,
// it takes from the `brood up` on the data folder, and then also that one's config if it has none.
func (h *Host) Serve(ctx context.Context) error {
	err := h.ReadServerURLs()
	if err != nil {
		return err
	}
	if h.DatabaseURL == "" || h.NATSURL == "" {
		up, err := awaitUp(ctx, h.Folder)
		if err != nil {
			return err
		}
		h.joined = true
		h.DatabaseURL = cmp.Or(h.DatabaseURL, up.DatabaseURL)
		h.NATSURL = cmp.Or(h.NATSURL, up.NATSURL)
		h.ConfigPath = cmp.Or(h.ConfigPath, up.Config)
	}
	err = h.OpenConfig()
	if err != nil {
		return err
	}
	err = h.openListeners()
	if err != nil {
		return err
	}
	// The router checks the token, and both open the vault with it.
	if h.runs(node.Router) || h.runs(node.Announcer) {
		err = h.followToken(ctx, nil)
		if err != nil {
			return err
		}
	}
	return h.runServices(ctx)
}

// awaitUp returns the addresses of the `brood up` on the folder, once its servers have started.
func awaitUp(ctx context.Context, folder local.Folder) (local.Addresses, error) {
	start := time.Now()
	for {
		running := folder.Running()
		up, err := folder.Addresses()
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return up, err
		case running && up.DatabaseURL != "":
			return up, nil
		case !running && time.Since(start) > joinPatience:
			const advice = "start one, or set both BROOD_DATABASE_URL and BROOD_NATS_URL"
			return up, fmt.Errorf("no `brood up` is running on %s; %s", folder, advice)
		}
		select {
		case <-ctx.Done():
			return up, ctx.Err()
		case <-time.After(joinPollEvery):
		}
	}
}
