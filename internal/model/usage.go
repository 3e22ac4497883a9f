package model

import (
	"encoding/json"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const (
	// maxCount is above any real count of tokens, and keeps sums from overflowing.
	maxCount = 1 << 32
	// maxCost, in dollars, is above the cost of any real call.
	maxCost = 10_000
	// These estimate usage when a provider reports none.
	bytesPerToken  = 4
	tokensPerImage = 1600
)

// tokens is usage as a provider reports it. input leaves out what was cached.
type tokens struct{ input, output, cacheRead, cacheWrite int64 }

// cachedTokens is the part of a prompt that was read from or written to a cache, in both of OpenAI's protocols.
type cachedTokens struct {
	Read    int64 `json:"cached_tokens"`
	Written int64 `json:"cache_write_tokens"`
}

func (c cachedTokens) within(prompt, output int64) tokens {
	return tokens{input: prompt - c.Read - c.Written, output: output, cacheRead: c.Read, cacheWrite: c.Written}
}

// statedCost holds the fields of a usage object in which providers say what a call cost.
type statedCost struct {
	// Cost is OpenRouter's number of dollars, or Perplexity's object.
	Cost json.RawMessage `json:"cost"`
	// OwnKey says that OpenRouter used the account's own key at the upstream provider, which bills apart.
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
	// Ticks is xAI's figure, in ten-billionths of a dollar.
	Ticks float64 `json:"cost_in_usd_ticks"`
}

func (s *statedCost) dollars() (dollars float64, stated bool) {
	if !present(s.Cost) {
		return s.Ticks / 1e10, s.Ticks > 0
	}
	if s.Cost[0] == '{' {
		var parts struct {
			Total float64 `json:"total_cost"`
		}
		err := json.Unmarshal(s.Cost, &parts)
		return parts.Total, err == nil
	}
	err := json.Unmarshal(s.Cost, &dollars)
	if s.OwnKey {
		dollars += s.CostDetails.Upstream
	}
	return dollars, err == nil
}

// noteCost believes a stated cost. Zero is believed only of OpenRouter, which has free
// models: other proxies say zero for a model whose price they do not know.
func (d *draft) noteCost(s *statedCost) {
	dollars, stated := s.dollars()
	if !stated || dollars < 0 || dollars > maxCost {
		return
	}
	if dollars > 0 || vendorOf(d.req.Model) == openRouter {
		d.cost = new(dollars)
	}
}

// reported is the usage that the provider has stated so far, or nil.
func (d *draft) reported() *broodv1.Usage {
	if d.usage == (tokens{}) && d.cost == nil {
		return nil
	}
	return d.priced(d.usage)
}

// finalUsage is the usage of a whole reply. What the provider left out is estimated.
func (d *draft) finalUsage() *broodv1.Usage {
	used := d.usage
	if d.lacksInput() {
		used.input = estimateInput(d.req)
	}
	if used.output <= 0 {
		used.output = d.estimateOutput()
	}
	usage := d.priced(used)
	usage.ModelCalls = 1
	if used != d.usage {
		guessed := usage.GetCostUsd() - d.priced(d.usage).GetCostUsd()
		usage.EstimatedCostUsd = max(usage.GetEstimatedCostUsd(), guessed)
	}
	return usage
}

// unreported estimates what a broken stream used beyond what was reported.
func (d *draft) unreported() *broodv1.Usage {
	if d.cost != nil {
		return &broodv1.Usage{} // the bill has come
	}
	rest := tokens{output: d.estimateOutput() - max(d.usage.output, 0)}
	if d.lacksInput() {
		rest.input = estimateInput(d.req)
	}
	usage := d.priced(rest)
	// The price of the rest depends on the size of the whole prompt.
	whole := d.usage
	whole.input += rest.input
	whole.output += rest.output
	usage.CostUsd = max(d.priced(whole).GetCostUsd()-d.priced(d.usage).GetCostUsd(), 0)
	usage.EstimatedCostUsd = usage.GetCostUsd()
	if d.usage != (tokens{}) {
		usage.UnpricedCalls = 0 // the reported part counts the call
	}
	return usage
}

func (d *draft) lacksInput() bool {
	return d.usage.input <= 0 && d.usage.cacheRead <= 0 && d.usage.cacheWrite <= 0
}

func (d *draft) estimateOutput() int64 {
	if d.req.MaxTokens > 0 {
		return min(estimate(d.size), int64(d.req.MaxTokens))
	}
	return estimate(d.size)
}

// usage has no cost yet.
func (t tokens) usage() *broodv1.Usage {
	sane := func(n int64) int64 { return min(max(n, 0), maxCount) }
	return &broodv1.Usage{
		InputTokens: sane(t.input), OutputTokens: sane(t.output),
		CacheReadTokens: sane(t.cacheRead), CacheWriteTokens: sane(t.cacheWrite),
	}
}

func (d *draft) priced(used tokens) *broodv1.Usage {
	usage := used.usage()
	if d.cost != nil {
		usage.CostUsd = *d.cost
		return usage
	}
	d.req.Model.Charge(usage)
	return usage
}

func estimate(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

func estimateInput(req *Request) int64 {
	size := req.Preamble.Size()
	for _, message := range req.Messages {
		for _, part := range message.GetParts() {
			size += len(part.GetText()) + len(part.GetReasoning().GetText()) + len(part.GetToolResult().GetText()) +
				len(part.GetToolCall().GetName()) + len(part.GetToolCall().GetArguments())
			if part.GetImage() != nil {
				size += tokensPerImage * bytesPerToken
			}
		}
	}
	return estimate(size)
}
