package agent

import (
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/window"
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
	maker     *stepMaker
	view      *window.View
	req       *model.Request
	startedAt time.Time
	received  atomic.Int64 // bytes

	mu       sync.Mutex // guards the rest
	timer    *time.Timer
	stopped  bool
	begunAt  time.Time
	limits   model.RateLimits
	reported *broodv1.Usage
	request  []byte // a StoredRequest
}

// reportProgress hooks into a request. It reports until stop is called.
func (s *stepMaker) reportProgress(view *window.View, req *model.Request) *progress {
	p := &progress{maker: s, view: view, req: req, startedAt: time.Now()}
	req.OnSend = p.noteRequest
	req.OnBegin = p.begin
	req.Received = &p.received
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(firstProgress, p.sendAndRepeat)
	return p
}

func (p *progress) noteRequest(form *storev1.RequestForm) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.request, _ = (&storev1.StoredRequest{View: p.view.Recipe(), Form: form}).MarshalVT() // no field of it can fail
}

func (p *progress) begin(limits model.RateLimits, reported *broodv1.Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.begunAt = time.Now()
	p.limits = limits
	p.reported = reported
	awaited := p.maker.Record.GetModelCall().GetPermit().GetAwaited()
	if awaited || limits != (model.RateLimits{}) {
		p.send()
	}
}

func (p *progress) sendAndRepeat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopped {
		p.send()
		p.timer.Reset(progressInterval)
	}
}

// stop returns the start of the call's report: its times, and what the provider said of its limits.
func (p *progress) stop() *busv1.ModelReport {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.timer.Stop()
	report := &busv1.ModelReport{StartedAt: timestamppb.New(p.startedAt), Allowances: allowancesOf(p.limits)}
	report.Request = p.request
	if !p.begunAt.IsZero() {
		report.FirstTokenAt = timestamppb.New(p.begunAt)
	}
	return report
}

func (p *progress) send() {
	p.maker.turn.ReportProgress(&busv1.Progress{
		Usage:      p.usageSoFar(),
		Begun:      !p.begunAt.IsZero(),
		Allowances: allowancesOf(p.limits),
		StartedAt:  timestamppb.New(p.startedAt),
		Request:    p.request,
	})
}

func (p *progress) usageSoFar() *broodv1.Usage {
	usage := &broodv1.Usage{
		InputTokens:      p.reported.GetInputTokens(),
		CacheReadTokens:  p.reported.GetCacheReadTokens(),
		CacheWriteTokens: p.reported.GetCacheWriteTokens(),
	}
	if record.Tokens(usage) == 0 {
		size := p.maker.expectedPrompt(p.view, p.req.Model)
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
