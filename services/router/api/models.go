package api

import (
	"context"
	"encoding/json"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/trees"
)

// schedulerPatience is how long a list of models waits for the states of their keys.
const schedulerPatience = 2 * time.Second

// Models implements ModelService.
type Models struct {
	broodv1.UnimplementedModelServiceServer
	Config *reload.Source
	Trees  *trees.Trees
}

// ListModels implements ModelService.
func (m *Models) ListModels(ctx context.Context, req *broodv1.ListModelsRequest) (*broodv1.ListModelsResponse, error) {
	cfg := m.Config.Current()
	names, err := cfg.ModelNames(req.GetProvider())
	if err != nil {
		return nil, err
	}
	resp := &broodv1.ListModelsResponse{}
	names, resp.NextPageToken = PageOf(req).OfSorted(names)
	for _, name := range names {
		resp.Models = append(resp.Models, cfg.DescribeModel(name))
	}
	m.addKeyStates(ctx, resp.GetModels())
	return resp, nil
}

// addKeyStates leaves the states unspecified if no scheduler answers. A key that has no gate has met no trouble.
func (m *Models) addKeyStates(ctx context.Context, models []*broodv1.Model) {
	ctx, cancel := context.WithTimeout(ctx, schedulerPatience)
	defer cancel()
	lanes, err := m.Trees.Load(ctx)
	if err != nil {
		return
	}
	type gateID struct{ model, key string }
	gates := map[gateID]*broodv1.Gate{}
	for _, gate := range lanes.GetGates() {
		gates[gateID{gate.GetModel(), gate.GetKeyId()}] = gate
	}
	for _, model := range models {
		for i, key := range model.GetKeys() {
			key.State = broodv1.GateState_GATE_STATE_OPEN
			gate := gates[gateID{key.GetModel(), key.GetKeyId()}]
			if gate != nil {
				model.Keys[i] = gate
			}
		}
	}
}

// RefreshCatalog implements ModelService.
func (m *Models) RefreshCatalog(
	ctx context.Context, req *broodv1.RefreshCatalogRequest,
) (*broodv1.RefreshCatalogResponse, error) {
	listing, faults, err := catalog.Parse([]byte(req.GetListing()))
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "listing: %v", err)
	}
	trimmed, err := json.Marshal(listing)
	if err != nil {
		return nil, err
	}
	at, err := m.Trees.DB.PutCatalog(ctx, string(trimmed))
	if err != nil {
		return nil, err
	}
	// The caller's next request should see it, so this process does not wait to find it in the database.
	m.Config.UseCatalog(catalog.Refreshed(listing, at))
	return &broodv1.RefreshCatalogResponse{
		Providers: int32(len(listing)),
		Models:    int32(listing.Count()),
		LeftOut:   faults,
	}, nil
}
