// Package provider simulates what Anthropic's messages API charges and refuses, and how long it takes.
// The rules for its cache and its rate limits are those that Anthropic publishes. Its speeds are assumed.
package provider

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/scripted"
)

const (
	timeToFirstToken     = time.Second
	timeForUncachedToken = time.Second / 20_000
	timeForOutputToken   = time.Second / 80

	statusOverloaded = 529

	// A long reply is never silent for longer than this.
	timeBetweenPings = 10 * time.Second
	pingEvent        = "event: ping\ndata: {\"type\": \"ping\"}\n\n"
)

// A Reply is what the model says, if its call is admitted.
type Reply struct {
	scripted.Response
	// Delay follows the first token. It stands for long work.
	Delay time.Duration
}

// A Bill sums a provider's calls.
type Bill struct {
	Tokens
	Refusals int
}

// A Provider is an http.Handler for /v1/messages.
type Provider struct {
	script func(*scripted.Call) Reply

	mu        sync.Mutex // guards all below
	cache     cache
	buckets   buckets
	downUntil time.Time
	bill      Bill
}

// New returns a provider with an empty cache. The script is also asked about calls that are then refused.
func New(limits Limits, script func(*scripted.Call) Reply) *Provider {
	return &Provider{script: script, cache: cache{}, buckets: newBuckets(limits)}
}

// Bill is the sum so far. A call is charged in full when it is admitted.
func (p *Provider) Bill() Bill {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bill
}

// FailFor refuses every new call for a time, as overloaded.
func (p *Provider) FailFor(length time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.downUntil = time.Now().Add(length)
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	stream := &pacedStream{ResponseWriter: w, ctx: r.Context()}
	answer := func(call *scripted.Call) scripted.Response {
		prompt, err := prefixesOf(call.Body)
		if err != nil {
			return refusal(http.StatusBadRequest, "invalid_request_error")
		}
		reply := p.script(call)
		response, replyAt := p.admit(prompt, reply.Response, time.Now())
		sleep(r.Context(), time.Until(replyAt))
		stream.pause = reply.Delay + time.Duration(response.Usage.Output)*timeForOutputToken
		return response
	}
	scripted.New(answer).ServeHTTP(stream, r)
}

// admit charges a call and returns its response with the time of its first token, or else returns a refusal.
func (p *Provider) admit(prompt []prefix, response scripted.Response, now time.Time) (scripted.Response, time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Before(p.downUntil) {
		p.bill.Refusals++
		return refusal(statusOverloaded, "overloaded_error"), now
	}
	hit := p.cache.longestHit(prompt, now)
	tokens := inputOf(prompt, hit)
	if wait := p.buckets.admit(tokens.uncached(), now); wait > 0 {
		p.bill.Refusals++
		refused := refusal(http.StatusTooManyRequests, "rate_limit_error")
		refused.Header = p.buckets.headers(now)
		refused.Header.Set("Retry-After", fmt.Sprint(math.Ceil(wait.Seconds())))
		return refused, now
	}
	response.Header = p.buckets.headers(now)
	tokens.Output = outputOf(response)
	p.buckets.output.take(tokens.Output, now)
	p.bill.add(tokens)
	replyAt := now.Add(timeToFirstToken + time.Duration(tokens.uncached())*timeForUncachedToken)
	p.cache.store(prompt, hit, now, replyAt)
	response.Usage = scripted.Usage{
		Input: tokens.Plain, Output: tokens.Output,
		CacheRead: tokens.Read, CacheWrite: tokens.Written + tokens.WrittenForLong,
	}
	return response, replyAt
}

func outputOf(response scripted.Response) int64 {
	tokens := tokensOf(response.Text)
	for _, call := range response.Calls {
		tokens += tokensOf(call.Name + call.Arguments)
	}
	return tokens
}

func refusal(status int, kind string) scripted.Response {
	return scripted.Fail(status, fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%[1]q}}`, kind))
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

// A pacedStream is given a reply whole. It sends the first token at once, and the rest after a pause.
type pacedStream struct {
	http.ResponseWriter
	ctx   context.Context
	pause time.Duration
}

func (s *pacedStream) Write(events []byte) (int, error) {
	delta := bytes.Index(events, []byte("event: content_block_delta"))
	if delta < 0 {
		return s.ResponseWriter.Write(events)
	}
	const eventEnd = "\n\n"
	cut := delta + bytes.Index(events[delta:], []byte(eventEnd)) + len(eventEnd)
	// If these fail, so does the last write.
	_, _ = s.ResponseWriter.Write(events[:cut])
	for left := s.pause; left > 0 && s.ctx.Err() == nil; left -= timeBetweenPings {
		_, _ = io.WriteString(s.ResponseWriter, pingEvent)
		_ = http.NewResponseController(s.ResponseWriter).Flush()
		sleep(s.ctx, min(left, timeBetweenPings))
	}
	n, err := s.ResponseWriter.Write(events[cut:])
	return cut + n, err
}
