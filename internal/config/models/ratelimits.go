package models

// RateLimits bound the calls to one provider, across the cluster. Zero sets no limit.
type RateLimits struct {
	Concurrent            int     `key:"concurrent" range:"0,1e6"`
	RequestsPerMinute     float64 `key:"requestsPerMinute" range:"0,1e12"`
	InputTokensPerMinute  float64 `key:"inputTokensPerMinute" range:"0,1e12"`
	OutputTokensPerMinute float64 `key:"outputTokensPerMinute" range:"0,1e12"`
}

// RateLimits returns the limits that the file sets, by provider.
func (g *Registry) RateLimits() map[string]RateLimits {
	limits := map[string]RateLimits{}
	for name, p := range g.providers {
		if p.Limits != (RateLimits{}) {
			limits[name] = p.Limits
		}
	}
	return limits
}
