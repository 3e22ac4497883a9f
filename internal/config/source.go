package config

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brood-agents/brood/internal/catalog"
)

// A Source holds the config in force.
type Source struct {
	current   atomic.Pointer[Config]
	stamps    map[string]stamp // as of Open; nil for a static source
	replacing sync.Mutex       // held from reading current to storing what is made from it
}

// Open loads the file at path, as Load does.
func Open(path string) (*Source, error) {
	l := newLoader(path)
	cfg, err := l.load()
	if err != nil {
		return nil, err
	}
	source := Static(cfg)
	source.stamps = l.stamps
	return source, nil
}

// Static returns a source that always gives cfg.
func Static(cfg *Config) *Source {
	source := &Source{}
	source.current.Store(cfg)
	return source
}

// Current returns the config in force. Keep the result for the length of one job, so that the job sees one config.
func (s *Source) Current() *Config { return s.current.Load() }

// UseCatalog puts a refreshed catalogue in force, now and after every reload.
func (s *Source) UseCatalog(models *catalog.Catalog) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	cfg := *s.Current()
	cfg.catalog = models
	cfg.derived = &sync.Map{}
	s.current.Store(&cfg)
}

// Watch reloads the config whenever one of its files changes, until ctx ends.
// A broken file is logged once and leaves the last good config in force.
func (s *Source) Watch(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for stamps := s.stamps; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if changed(stamps) {
			stamps = s.reload(log)
		}
	}
}

func changed(stamps map[string]stamp) bool {
	for path, old := range stamps {
		if _, now, _ := readStamped(path); now != old {
			return true
		}
	}
	return false
}

// reload returns the files that this attempt depended on, whether or not it worked.
func (s *Source) reload(log *slog.Logger) map[string]stamp {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	old := s.Current()
	l := newLoader(old.Path)
	l.cfg.catalog = old.catalog
	cfg, err := l.load()
	if err != nil {
		log.Error("the config is broken; the last good one stays in force", "error", err)
		return l.stamps
	}
	s.current.Store(cfg)
	log.Info("reloaded the config", "path", cfg.Path)
	known := map[string]bool{}
	for _, warning := range old.Warnings {
		known[warning] = true
	}
	for _, warning := range cfg.Warnings {
		if !known[warning] {
			log.Warn(warning)
		}
	}
	return l.stamps
}
