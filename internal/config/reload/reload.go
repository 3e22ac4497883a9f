// Package reload keeps a config in force while its files and the catalogue of models change.
package reload

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/policy"
)

// A Source holds the config in force.
type Source struct {
	current   atomic.Pointer[config.Config]
	stamps    document.Stamps // as of Open; nil for a static source
	replacing sync.Mutex      // held from reading current to storing what is made from it
	required  func(*config.Config) error
}

// Open loads the file at path, as policy.Load does.
func Open(path string) (*Source, error) {
	reader := document.NewReader(path)
	cfg, err := read(reader, catalog.BuiltIn())
	if err != nil {
		return nil, err
	}
	source := Static(cfg)
	source.stamps = reader.Stamps()
	return source, nil
}

func read(reader *document.Reader, listing *catalog.Catalog) (*config.Config, error) {
	cfg, err := config.Read(reader, listing)
	if err != nil {
		return nil, err
	}
	return cfg, policy.CheckNames(cfg)
}

// Static returns a source that always gives cfg.
func Static(cfg *config.Config) *Source {
	source := &Source{}
	source.current.Store(cfg)
	return source
}

// Current returns the config in force. Keep the result for one piece of work, so that it sees one config.
func (s *Source) Current() *config.Config { return s.current.Load() }

// UseCatalog puts a refreshed catalogue in force, now and after every reload.
func (s *Source) UseCatalog(models *catalog.Catalog) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	s.current.Store(s.Current().WithCatalog(models))
}

// Require makes a reload fail unless the new config also passes a check that only this process can make.
func (s *Source) Require(check func(*config.Config) error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	s.required = check
}

// Watch reloads the config whenever one of its files changes, until ctx ends.
// A broken file is logged once and leaves the last good config in force.
func (s *Source) Watch(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	stamps := s.stamps
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if stamps.Changed() {
			stamps = s.reload(log)
		}
	}
}

// reload returns the files that this attempt depended on, whether or not it worked.
func (s *Source) reload(log *slog.Logger) document.Stamps {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	old := s.Current()
	reader := document.NewReader(old.Path)
	cfg, err := read(reader, old.Catalog())
	if err == nil && cfg.Workspaces != old.Workspaces {
		err = errors.New("a change of workspaces.store, importFrom or the keys for S3 needs a restart")
	}
	if err == nil && s.required != nil {
		err = s.required(cfg)
	}
	if err != nil {
		log.Error("the config is broken; the last good one stays in force", "error", err)
		return reader.Stamps()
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
	return reader.Stamps()
}
