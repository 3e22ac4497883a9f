package worker

import (
	"context"
	"slices"
	"sync"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/services/worker/checkout"
)

// config returns the one in force. With a store, its folders lie in this worker's cache.
func (w *Worker) config() *config.Config {
	cfg := w.Config.Current()
	if w.cache == nil {
		return cfg
	}
	last := w.inCache.Load()
	if last == nil || last.from != cfg {
		last = &cachedConfig{from: cfg, to: cfg.InCache(w.cache.Dir)}
		w.inCache.Store(last)
	}
	return last.to
}

type cachedConfig struct{ from, to *config.Config }

// openCache does nothing with plain folders.
func (w *Worker) openCache(ctx context.Context) (closeCache func(), err error) {
	if w.Stored == nil {
		return func() {}, nil
	}
	w.cache, err = checkout.Open(w.CacheDir, w.Stored, w.Log)
	if err != nil {
		return nil, err
	}
	w.Private = append(slices.Clip(w.Private), w.CacheDir)
	var evictor sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	evictor.Go(func() { w.cache.Run(ctx) })
	return func() {
		cancel()
		evictor.Wait()
		w.cache.Close()
	}, nil
}
