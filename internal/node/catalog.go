package node

import (
	"context"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/store"
)

const catalogCheckInterval = 2 * time.Second

// followCatalog puts the operator's last refresh in force before it returns, and each later one until stop is called.
func followCatalog(ctx context.Context, db *store.Store, o Options) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var version int64
	check := func() {
		stored, err := db.ChangedCatalog(ctx, version)
		if err != nil {
			o.Log.Debug("cannot look for a refreshed catalogue yet", "error", err)
		}
		if stored == nil {
			return
		}
		version = stored.Version
		listing, _, err := catalog.Parse([]byte(stored.Listing))
		if err != nil {
			o.Log.Error("the stored catalogue is broken; the last good one stays in force", "error", err)
			return
		}
		o.Config.UseCatalog(catalog.Refreshed(listing, stored.RefreshedAt))
		o.Log.Info("took up the refreshed catalogue", "models", listing.Count(), "refreshed", stored.RefreshedAt)
	}
	check()
	var following sync.WaitGroup
	following.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(catalogCheckInterval):
				check()
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}
