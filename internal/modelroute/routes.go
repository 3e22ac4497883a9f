// Package modelroute says which models a run calls, with which keys, and what a call must reserve.
package modelroute

import (
	"crypto/sha256"
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

const cachedRoutes = 4096

// Models returns a run's model and its fallbacks.
func Models(agent *config.Agent, spec *storev1.Spec, session *broodv1.Session) []string {
	switch {
	case len(spec.GetModels()) > 0:
		return spec.GetModels()
	case session.GetModel() != "":
		return []string{session.GetModel()}
	default:
		return agent.Models
	}
}

// Routes are the ways in which an agent can call some models. They are shared, and must not be changed.
type Routes struct {
	// List leaves out the models that the config cannot supply, and those without a key.
	List *storev1.RouteList
	keys [][]config.Credential // as in List
}

// Key returns the key that a permit for this list names.
func (r *Routes) Key(permit *storev1.Permit) config.Secret {
	return r.keys[permit.GetRoute()][permit.GetKey()].Key
}

type routesKey struct{ agent, refs string }

// For returns the routes to some models, in their order.
func For(cfg *config.Config, agent *config.Agent, refs []string) *Routes {
	cache := config.Derive(cfg, func(*config.Config) *lru.Cache[routesKey, *Routes] {
		cache, _ := lru.New[routesKey, *Routes](cachedRoutes) // it fails only for a size below 1
		return cache
	})
	key := routesKey{agent.ID, strings.Join(refs, "\n")}
	routes, cached := cache.Get(key)
	if !cached {
		routes = buildRoutes(cfg, agent, refs)
		cache.Add(key, routes)
	}
	return routes
}

func buildRoutes(cfg *config.Config, agent *config.Agent, refs []string) *Routes {
	routes := &Routes{List: &storev1.RouteList{}}
	listed := map[string]bool{}
	for _, ref := range refs {
		model, err := cfg.Model(agent, ref)
		if err != nil || listed[model.Ref()] {
			continue
		}
		listed[model.Ref()] = true
		keys := cfg.Credentials(agent, model.Provider)
		if len(keys) > 0 {
			routes.List.Routes = append(routes.List.Routes, routeTo(model, keys))
			routes.keys = append(routes.keys, keys)
		}
	}
	return routes
}

func routeTo(model *config.Model, keys []config.Credential) *storev1.ModelRoute {
	price := model.PriceFor(0)
	address := sha256.Sum256([]byte(model.BaseURL)) // it may hold a password
	route := &storev1.ModelRoute{
		Model:       model.Ref(),
		Address:     fmt.Sprintf("%x", address[:4]),
		Caches:      CachesPrompts(model),
		InputPrice:  max(price.Input, price.CacheWrite),
		CachedPrice: price.CacheRead,
		OutputPrice: price.Output,
	}
	for _, key := range keys {
		route.KeyIds = append(route.KeyIds, key.ID)
	}
	return route
}

// CachesPrompts reports whether a model's price list shows that it reads repeated prompts from a cache.
func CachesPrompts(model *config.Model) bool {
	switchedOff := model.Cache == config.CacheNone && model.API == config.AnthropicMessages
	return model.Price.CacheRead < model.Price.Input && !switchedOff
}
