package scheduler

import (
	"context"
	"errors"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
)

const (
	choreInterval  = 10 * time.Second
	expiryInterval = time.Hour
)

// chores keeps the database tidy while this scheduler leads.
func (l *leader) chores(ctx context.Context) {
	var expired, sweptBlobs time.Time
	for {
		cfg, now := l.Config.Current(), time.Now()
		err := errors.Join(l.findFullTenants(ctx, cfg), l.term.ClearErased(ctx), l.term.Tidy(ctx, now))
		if cfg.ArchiveAfter > 0 {
			archived, archiveErr := l.term.Archive(ctx, now.Add(-cfg.ArchiveAfter))
			err = errors.Join(err, archiveErr)
			if archived > 0 {
				l.Log.Debug("archived child sessions", "count", archived)
			}
		}
		if cfg.Retention > 0 && now.Sub(expired) > expiryInterval {
			expired = now
			err = errors.Join(err, l.expire(ctx, now.Add(-cfg.Retention)))
		}
		if now.Sub(sweptBlobs) > expiryInterval {
			sweptBlobs = now
			err = errors.Join(err, l.term.DeleteUnusedBlobs(ctx, now))
		}
		if err != nil && ctx.Err() == nil {
			l.Log.Warn("a chore failed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(choreInterval):
		}
	}
}

// findFullTenants leaves word for the core of who stores too much.
func (l *leader) findFullTenants(ctx context.Context, cfg *config.Config) error {
	full, err := l.term.FullTenants(ctx, cfg.Limits.User.StoredMiB<<20, cfg.Limits.Project.StoredMiB<<20)
	if err == nil {
		l.full.Store(&full)
	}
	return err
}

func (l *leader) expire(ctx context.Context, cutoff time.Time) error {
	for {
		names, err := l.term.IdleSessions(ctx, cutoff)
		if err != nil {
			return err
		}
		if len(names) == 0 {
			break
		}
		expire := record.Expire(names, cutoff)
		if _, err := l.Commands.Do(ctx, &busv1.Command{Kind: &busv1.Command_Expire{Expire: expire}}); err != nil {
			return err
		}
	}
	trees, err := l.term.Expire(ctx, cutoff)
	if trees > 0 {
		l.Log.Info("removed trees past their retention", "count", trees)
	}
	return err
}

// collectFiles runs beside the other chores, since a large store or a slow S3 makes it take long.
func (l *leader) collectFiles(ctx context.Context) {
	for l.Folders != nil {
		if err := l.Folders.Collect(ctx, time.Now()); err != nil && ctx.Err() == nil {
			l.Log.Warn("unused files could not be collected", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(expiryInterval):
		}
	}
}
