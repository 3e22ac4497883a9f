package models

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/json5"
)

// Where a model's window or price comes from.
const (
	fromConfig  = broodv1.ProvenanceKind_PROVENANCE_KIND_CONFIG
	fromCatalog = broodv1.ProvenanceKind_PROVENANCE_KIND_CATALOG
	assumed     = broodv1.ProvenanceKind_PROVENANCE_KIND_ASSUMED
	byDefault   = broodv1.ProvenanceKind_PROVENANCE_KIND_DEFAULT
	unknown     = broodv1.ProvenanceKind_PROVENANCE_KIND_UNKNOWN
)

// cost is a model's price in the file: an object, or "free".
type cost struct {
	price Price
	free  bool
}

// Decode prices cached tokens as plain input unless the file says otherwise, so that a budget counts them.
func (c *cost) Decode(r *document.Reader, v document.Value) {
	if v.Node.Kind == json5.String {
		v.Tag = `enum:"free"`
		c.free = r.DecodeString(v) == "free"
		return
	}
	var file struct {
		Input      float64  `key:"input"`
		Output     float64  `key:"output"`
		CacheRead  *float64 `key:"cacheRead"`
		CacheWrite *float64 `key:"cacheWrite"`
	}
	r.Decode(v, &file)
	c.price = Price{
		Input:      file.Input,
		Output:     file.Output,
		CacheRead:  *cmp.Or(file.CacheRead, &file.Input),
		CacheWrite: *cmp.Or(file.CacheWrite, &file.Input),
	}
}

// isPlaceholder says whether every price is zero. OpenClaw's setup writes that for any model, paid or not.
func (c *cost) isPlaceholder() bool { return c != nil && !c.free && c.price == Price{} }

func provenance(kind broodv1.ProvenanceKind, listed *catalog.Model) *broodv1.Provenance {
	source := &broodv1.Provenance{Kind: kind, AsOf: timestamppb.New(listed.AsOf)}
	if kind == assumed {
		source.Like = listed.ID
	}
	return source
}

// abilities returns the catalogue's entry that says what a model can do: its own, its maker's, or
// that of the nearest in its family. The entry is empty if there is none.
func (g *Registry) abilities(provider, id string) (*catalog.Model, *broodv1.Provenance) {
	host := g.catalogID(provider)
	id = requestID(provider, id)
	if listed := g.catalog.Find(host, id); listed != nil {
		return listed, provenance(fromCatalog, listed)
	}
	var like *catalog.Model
	// A local server's models can be given any name.
	if _, local := localServers[provider]; !local {
		maker := catalog.Maker(id)
		like = cmp.Or(
			g.catalog.Find(maker, id),
			g.catalog.Family(host, id).Nearest,
			g.catalog.Family(maker, id).Nearest,
		)
	}
	if like == nil {
		return &catalog.Model{}, &broodv1.Provenance{Kind: byDefault}
	}
	return like, provenance(assumed, like)
}

// setPrice gives a model the price in the file, or else what the catalogue makes of it.
// A placeholder holds only where the catalogue knows of no charge. Where it does, that counts as an estimate.
func (g *Registry) setPrice(model *Model, written *cost) {
	var listed *catalog.Cost
	var source *broodv1.Provenance
	if written == nil || written.isPlaceholder() {
		listed, source = g.catalogPrice(model.Provider, model.RequestID())
	}
	switch {
	case written == nil:
	case listed == nil || listed.Free():
		listed = &catalog.Cost{Price: written.price}
		source = &broodv1.Provenance{Kind: fromConfig}
	default:
		source.Kind = assumed
		source.Like = cmp.Or(source.GetLike(), model.ID)
	}
	model.priceSource = source
	if listed != nil {
		model.Priced = true
		model.Price = listed.Price
		model.Tiers = listed.Tiers
	}
}

// catalogPrice returns a model's listed price, or one that is assumed for it. It is nil if there is neither.
func (g *Registry) catalogPrice(provider, id string) (*catalog.Cost, *broodv1.Provenance) {
	if _, local := localServers[provider]; local || strings.HasSuffix(id, ":free") {
		return &catalog.Cost{}, &broodv1.Provenance{Kind: byDefault}
	}
	host := g.catalogID(provider)
	if listed := g.catalog.Find(host, id); listed != nil && listed.Cost != nil {
		return listed.Cost, provenance(fromCatalog, listed)
	}
	if like := cmp.Or(g.catalog.Family(host, id).Dearest, g.catalog.Dearest(host)); like != nil {
		return like.Cost, provenance(assumed, like)
	}
	return nil, &broodv1.Provenance{Kind: unknown}
}

// priceDoubt says why a model's cost may be wrong, or returns "".
func (g *Registry) priceDoubt(model *Model) string {
	p := cmp.Or(g.providers[model.Provider], &provider{})
	own, _ := p.model(model.ID)
	ref, source := model.Ref(), model.priceSource
	where := "models.providers." + model.Provider + ".models"
	switch {
	case !model.Priced:
		return fmt.Sprintf("%s has no known price, so dollar budgets do not count it and a caller's dollar limit "+
			"is refused; give it a cost in %s", ref, where)
	case own.Cost.isPlaceholder() && source.GetKind() == assumed:
		return fmt.Sprintf("%s has a cost of zero, but %s charges, so its cost is estimated from the catalogue; "+
			`remove the cost, or write cost: "free" if you pay nothing for each call`, ref, model.Provider)
	case own.Cost.isPlaceholder() && g.mayCharge(p, model):
		return fmt.Sprintf("%s has a cost of zero, so dollar budgets do not count it; "+
			`give its price in %s, or write cost: "free" if you pay nothing for each call`, ref, where)
	case source.GetKind() == assumed:
		return fmt.Sprintf("%s has no listed price, so its cost is estimated at that of %s; unless "+
			"`brood models refresh` brings one, give it a cost in %s", ref, source.GetLike(), where)
	}
	return ""
}

// mayCharge guesses at a provider that the catalogue lacks. One that is on another
// machine and wants a key probably charges, and so does one that sells a maker's model.
func (g *Registry) mayCharge(p *provider, model *Model) bool {
	if listed, _ := g.catalogPrice(model.Provider, model.RequestID()); listed != nil {
		return !listed.Free()
	}
	isRemoteWithKey := p.APIKey.At.IsSet() && !document.URL(model.BaseURL).IsLoopback()
	return isRemoteWithKey || catalog.Maker(model.ID) != ""
}
