package node

import (
	"context"
	"time"

	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/store"
)

const catalogCheckInterval = 2 * time.Second

// followCatalog puts the operator's last refresh in force before it returns, and each later one until stop is called.
func followCatalog(ctx context.Context, db *store.Store, o Options) (stop func()) {
	var version int64
	check := func(ctx context.Context) error {
		stored, err := db.ChangedCatalog(ctx, version)
		if err != nil || stored == nil {
			return err
		}
		version = stored.Version
		useCatalog(o, stored.Listing, stored.RefreshedAt)
		return nil
	}
	const warning = "cannot look for a refreshed catalogue"
	return chore{do: check, interval: catalogCheckInterval, warning: warning}.start(ctx, o.Log)
}

func useCatalog(o Options, text string, refreshedAt time.Time) {
	listing, _, err := catalog.Parse([]byte(text))
	if err != nil {
		o.Log.Error("the stored catalogue is broken; the last good one stays in force", "error", err)
		return
	}
	o.Config.UseCatalog(catalog.Refreshed(listing, refreshedAt))
	o.Log.Info("took up the refreshed catalogue", "models", listing.Count(), "refreshed", refreshedAt)
}
