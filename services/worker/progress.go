package worker

import (
	"sync"
	"sync/atomic"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/window"
)

const (
	// A call that ends sooner than firstProgress sends no word of its progress.
	firstProgress    = 100 * time.Millisecond
	progressInterval = 3 * time.Second
	// thinkingRate is the tokens a second assumed of a model whose thinking is not streamed.
	thinkingRate = 50
)

// A progress tells the scheduler of a model call in flight: when the provider
// begins to answer, and what the call would cost if it were lost now.
type progress struct {
	turn     *turn
	view     *window.View
	req      *model.Request
	received atomic.Int64 // bytes

	mu       sync.Mutex // guards the rest
	timer    *time.Timer
	stopped  bool
	begunAt  time.Time
	limits   model.RateLimits
	reported *broodv1.Usage
}

// reportProgress hooks into a request. The turn must not change until stop is called.
func (t *turn) reportProgress(view *window.View, req *model.Request) *progress {
	p := &progress{turn: t, view: view, req: req}
	req.OnBegin = p.begin
	req.Received = &p.received
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(firstProgress, p.tick)
	return p
}

func (p *progress) begin(limits model.RateLimits, reported *broodv1.Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.begunAt = time.Now()
	p.limits = limits
	p.reported = reported
	awaited := p.turn.rec.GetModelCall().GetPermit().GetAwaited()
	if awaited || limits != (model.RateLimits{}) {
		p.send()
	}
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopped {
		p.send()
		p.timer.Reset(progressInterval)
	}
}

// stop returns what the provider said of its limits.
func (p *progress) stop() model.RateLimits {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.timer.Stop()
	return p.limits
}

func (p *progress) send() {
	t := p.turn
	message := &busv1.Progress{
		Lease: t.lease.Proto(), Step: t.rec.GetStep(), Usage: p.usageSoFar(),
		Begun: !p.begunAt.IsZero(), Allowances: allowancesOf(p.limits),
	}
	// If it is lost, the next one or the call's step makes that good.
	_ = t.lease.Notify(&busv1.Command{Kind: &busv1.Command_Progress{Progress: message}})
}

func (p *progress) usageSoFar() *broodv1.Usage {
	usage := &broodv1.Usage{
		InputTokens:      p.reported.GetInputTokens(),
		CacheReadTokens:  p.reported.GetCacheReadTokens(),
		CacheWriteTokens: p.reported.GetCacheWriteTokens(),
	}
	if record.Tokens(usage) == 0 {
		size := p.turn.expectedPrompt(p.view, p.req.Model)
		usage.InputTokens = int64(size.GetTokens() - size.GetCached())
		usage.CacheReadTokens = int64(size.GetCached())
	}
	output := record.TokensIn(int(p.received.Load()))
	if output == 0 && p.req.Model.Reasoning && !p.begunAt.IsZero() {
		output = int64(time.Since(p.begunAt).Seconds() * thinkingRate)
	}
	usage.OutputTokens = min(output, int64(p.req.MaxTokens))
	p.req.Model.Charge(usage)
	return usage
}
