package config

import (
	"sync"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config/models"
)

// What package models makes of the file is part of a Config, and has these names here.
type (
	Model          = models.Model
	API            = models.API
	Price          = models.Price
	CacheRetention = models.CacheRetention
	Credential     = models.Credential
	RateLimits     = models.RateLimits
)

// The values of API and CacheRetention.
const (
	OpenAICompletions = models.OpenAICompletions
	OpenAIResponses   = models.OpenAIResponses
	AnthropicMessages = models.AnthropicMessages
	Ollama            = models.Ollama

	CacheNone  = models.CacheNone
	CacheShort = models.CacheShort
	CacheLong  = models.CacheLong
)

// APIs lists the protocols that brood speaks.
var APIs = models.APIs

const defaultPatience = 6 * time.Hour

func (l *loader) readModels() {
	patience := interval(defaultPatience)
	l.Decode(l.Get(l.Root, "models", "patience"), &patience)
	l.cfg.Patience = time.Duration(patience)

	registry := models.Read(l.Reader, l.catalog, l.cfg.Patience)
	for _, agent := range l.cfg.Agents {
		agent.models = models.NewAgent(l.Reader, agent.ID, agent.Dir)
	}
	defaults := registry.ReadDefaults(l.Reader, l.defaults)
	for _, agent := range l.cfg.Agents {
		registry.ReadChoices(l.Reader, agent.models, defaults, l.entries[agent])
		agent.Models = agent.models.Models
		agent.Subagents.Models = agent.models.SubagentModels
	}
	l.cfg.models = registry
}

// Catalog returns the catalogue from which models get what the file leaves open.
func (c *Config) Catalog() *catalog.Catalog { return c.models.Catalog() }

// WithCatalog returns the same settings with another catalogue.
func (c *Config) WithCatalog(listing *catalog.Catalog) *Config {
	changed := *c
	changed.models = c.models.WithCatalog(listing)
	changed.derived = &sync.Map{}
	return &changed
}

// Model resolves provider/model or an alias, with the agent's params applied. An empty
// ref is the agent's primary. The result is shared: do not change it. Errors are refusals.
func (c *Config) Model(agent *Agent, ref string) (*Model, error) {
	return c.models.Model(agent.models, ref)
}

// SplitModel returns the provider and id that a ref or alias stands for. The provider is empty if it names none.
func (c *Config) SplitModel(agent *Agent, ref string) (provider, id string) {
	return c.models.Split(agent.models, ref)
}

// Credentials lists the keys that an agent may use with a provider, in rotation order. It
// has one empty key for a provider that needs none, and is empty if a needed key is missing.
func (c *Config) Credentials(agent *Agent, provider string) []Credential {
	return c.models.Credentials(agent.models, provider)
}

// RateLimits returns the limits that the file sets, by provider.
func (c *Config) RateLimits() map[string]RateLimits { return c.models.RateLimits() }

// ModelsToName lists the names by which an agent can choose a model that the config mentions and has a key for.
// With listedOnly it keeps to those for which ListsModel holds.
func (c *Config) ModelsToName(agent *Agent, listedOnly bool) []string {
	return c.models.Nameable(agent.models, listedOnly)
}

// ListsModel reports whether an agent's own settings name a model, or its modelPolicy.allow does.
func (c *Config) ListsModel(agent *Agent, model *Model) bool {
	return c.models.Lists(agent.models, model)
}

// ModelNames lists, in order, the models that the file names. With a
// provider it lists that provider's alone, and adds those in the catalogue.
func (c *Config) ModelNames(provider string) ([]string, error) {
	var used []string
	for _, agent := range c.Agents {
		used = append(used, agent.models.Mentioned()...)
		used = append(used, agent.Compaction.Model)
		if agent.Heartbeat.Every > 0 {
			used = append(used, agent.Heartbeat.Model)
		}
	}
	return c.models.Names(used, provider)
}

// DescribeModel says what is believed of one of ModelNames, before any agent's params. Its keys have no state.
func (c *Config) DescribeModel(name string) *broodv1.Model {
	agents := make([]*models.Agent, len(c.Agents))
	for i, agent := range c.Agents {
		agents[i] = agent.models
	}
	return c.models.Describe(name, agents)
}
