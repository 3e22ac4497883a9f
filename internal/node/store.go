package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/intake"
	"github.com/brood-agents/brood/internal/folder/stored"
)

// openStore opens the store of folders if the config names one, and takes in what this machine's disk has for it.
// No service starts before that, so no run meets a folder that is still to come. It goes on until ctx ends.
func (n *node) openStore(ctx context.Context) error {
	if !n.Config.Current().Workspaces.IsStored() {
		return nil
	}
	const leastConnections = 4 // whoever holds a lock on files needs a second for their content
	if n.db.Config().MaxConns < leastConnections {
		return fmt.Errorf("workspaces.store needs pool_max_conns=%d or more in the database's URL", leastConnections)
	}
	var err error
	n.stored, err = stored.Open(n.db, n.Config.Current)
	if err != nil {
		return err
	}
	n.folders = folder.Store{Files: n.stored, Copies: n.stored}
	if !slices.ContainsFunc(n.Services, func(s Service) bool { return s != Announcer && s != Heartbeat }) {
		return nil
	}
	in := &intake.Intake{
		DB: n.db, Store: n.stored, Config: n.Config.Current, Log: n.Log,
		Private: append(slices.Clip(n.Private), n.CacheDir),
	}
	if settings := n.Config.Current().Workspaces; settings.Store == config.InS3 {
		// An outage of S3 holds up only the calls that need it.
		if err := stored.CheckBucket(ctx, settings.S3); err != nil && !stored.MayPass(err) {
			return err
		}
	}
	for attempt := 0; ; attempt++ {
		err := in.Take(ctx)
		if err == nil {
			go in.Run(ctx)
			return nil
		}
		if ctx.Err() != nil || !stored.MayPass(err) {
			return err
		}
		if attempt%20 == 0 {
			n.Log.Warn("waiting for the store of files", "error", err)
		}
		sleep(ctx, 250*time.Millisecond)
	}
}
