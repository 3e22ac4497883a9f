package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/stored"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/vault"
	"github.com/brood-agents/brood/services/announcer"
	"github.com/brood-agents/brood/services/heartbeat"
	"github.com/brood-agents/brood/services/router"
	"github.com/brood-agents/brood/services/scheduler"
	"github.com/brood-agents/brood/services/worker"
)

// runAll runs services until ctx ends or one of them fails. The
// scheduler stops last, so that the others can hand their work over.
func runAll(ctx context.Context, services []Service, run func(context.Context, Service) error) error {
	schedulerCtx, stopScheduler := context.WithCancel(context.WithoutCancel(ctx))
	defer stopScheduler()
	ctx, stopOthers := context.WithCancel(ctx)
	defer stopOthers()
	var schedulers, others errgroup.Group
	start := func(ctx context.Context, group *errgroup.Group, service Service) {
		group.Go(func() error {
			defer stopOthers()
			return run(ctx, service)
		})
	}
	for _, service := range services {
		if service == Scheduler {
			start(schedulerCtx, &schedulers, service)
		} else {
			start(ctx, &others, service)
		}
	}
	<-ctx.Done()
	err := others.Wait()
	stopScheduler()
	return errors.Join(err, schedulers.Wait())
}

// A node has what the services of one process share.
type node struct {
	Options
	db       *store.Store
	bus      *bus.Bus
	commands *commands.Client
	vault    *vault.Vault
	stored   *stored.Store // nil with plain folders
	folders  folder.Store
}

func (n *node) runService(ctx context.Context, service Service) error {
	log := n.Log.With("service", string(service))
	switch service {
	case Router:
		r := &router.Router{
			Config: n.Config, DB: n.db, Bus: n.bus, Commands: n.commands, Log: log,
			Listener: n.Listener, Token: n.currentToken, Vault: n.vault, Ready: n.Ready, Folders: n.folders,
		}
		return r.Run(ctx)
	case Scheduler:
		ownDB, err := store.OpenForCommits(ctx, n.DatabaseURL) // so that no reader can delay a commit
		if err != nil {
			return err
		}
		defer ownDB.Close()
		s := &scheduler.Scheduler{
			Name: n.schedulerName(), Config: n.Config, DB: ownDB, Bus: n.bus, Commands: n.commands, Log: log,
			Folders: n.stored,
		}
		return s.Run(ctx)
	case Worker:
		w := &worker.Worker{
			Config: n.Config, DB: n.db, Bus: n.bus, Commands: n.commands, Log: log,
			Capacity: n.WorkerCapacity, MemoryBytes: workerMemory(n.Options), Folders: n.folders,
			Private: n.Private, Ports: append(n.db.Ports(), n.bus.Ports()...), Token: n.Token,
			Stored: n.stored, CacheDir: n.CacheDir,
		}
		return w.Run(ctx)
	case Announcer:
		a := &announcer.Announcer{
			Config: n.Config, DB: n.db, Bus: n.bus, Commands: n.commands, Log: log, Vault: n.vault,
		}
		return a.Run(ctx)
	case Heartbeat:
		h := &heartbeat.Service{
			Config: n.Config, DB: n.db, Files: n.folders, Bus: n.bus, Commands: n.commands, Log: log,
		}
		return h.Run(ctx)
	default:
		return fmt.Errorf("%q is not a service", service)
	}
}

// openVault serves the router and the announcer, until ctx ends. No other service can read a webhook's secret.
func (n *node) openVault(ctx context.Context) {
	hasRouter := slices.Contains(n.Services, Router)
	if !hasRouter && !slices.Contains(n.Services, Announcer) {
		return
	}
	n.vault = &vault.Vault{
		DB: n.db, Log: n.Log, Token: n.currentToken, LocalSecret: n.VaultSecret, MakesKeys: hasRouter,
	}
	go n.vault.Run(ctx)
}

func (n *node) currentToken() config.Secret {
	if n.CurrentToken == nil {
		return n.Token
	}
	return n.CurrentToken()
}

func (n *node) schedulerName() string {
	if n.InProcess == nil {
		return uid.New()
	}
	// Whoever held this data folder before is dead. Under the same name there is no term to wait out.
	host, _ := os.Hostname()
	return fmt.Sprint(host, n.Private)
}
