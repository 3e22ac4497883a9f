// Package intake takes files from a disk into the store. It only reads the disk.
//
// A folder that an installation had before it had a store is imported once. An agent's
// instructions ship with the config, and are followed for as long as the operator edits them.
// Every process that sees those folders does this, one at a time, so none of them is special.
package intake

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/store"
)

const (
	// The disk is looked at this often, but for no more than a twentieth of the time.
	lookInterval = time.Second
	restFactor   = 20
)

// An Intake is one process's. It is not safe for concurrent use.
type Intake struct {
	DB      *store.Store
	Store   *stored.Store
	Config  func() *config.Config
	Private []string // paths that are never taken
	Log     *slog.Logger

	imported map[string]bool
	followed map[string]stamps // by workspace, as they were last taken
}

// Take looks at the disk once.
func (in *Intake) Take(ctx context.Context) error {
	if in.imported == nil {
		in.imported = map[string]bool{}
		in.followed = map[string]stamps{}
	}
	cfg := in.Config()
	errs := []error{in.importOldInstallation(ctx, cfg), in.importUsers(ctx, "users", cfg.UsersDir)}
	for _, agent := range cfg.Agents {
		if cfg.OwnerOfWorkspace(agent) == agent {
			errs = append(errs, in.importShipped(ctx, cfg, agent), in.follow(ctx, cfg, agent))
		}
	}
	return errors.Join(errs...)
}

// Run goes on taking until ctx ends.
func (in *Intake) Run(ctx context.Context) {
	rest, lastFault := lookInterval, ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		start := time.Now()
		err := in.Take(ctx)
		rest = min(max(lookInterval, restFactor*time.Since(start)), 10*lookInterval)
		if err != nil && err.Error() != lastFault && ctx.Err() == nil {
			lastFault = err.Error()
			in.Log.Warn("files cannot be taken into the store; trying again", "error", err)
		}
	}
}

// alone calls take while no other process takes anything. What it notes with q is kept only if it succeeds.
func (in *Intake) alone(ctx context.Context, take func(q *queries.Queries) error) error {
	return pgx.BeginFunc(ctx, in.DB, func(tx pgx.Tx) error {
		q := queries.New(tx)
		if err := q.Lock(ctx, "intake"); err != nil {
			return err
		}
		return take(q)
	})
}
