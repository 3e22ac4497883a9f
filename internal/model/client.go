// Package model calls language models over four streaming protocols: OpenAI's
// chat completions and Responses, Anthropic's messages, and Ollama's chat. A call
// is one attempt. Retries, failover and compaction belong to the caller, which an
// Error's Kind guides.
package model

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

const maxIdleConns = 8192

// A Request is one call to a model.
type Request struct {
	Model    *config.Model
	Key      config.Secret
	Preamble *Preamble
	// Messages holds user, assistant and tool messages. They are never modified.
	Messages []*broodv1.Message
	Thinking config.Thinking
	// MaxTokens caps the output, thinking included. Zero means the model's own cap.
	MaxTokens int
	// Format and Demand, if set, are enforced where the provider can do that. The caller must check the reply.
	Format *Format
	Demand *ToolDemand
	// FormatBeforeTools leaves the tools out if the format cannot be enforced beside them.
	FormatBeforeTools bool
	// CacheKey is the same for requests that have a long start in common. It holds nobody's text.
	CacheKey string
	// Seq is the reply's place in the transcript. The ids of its tool calls are made from it.
	Seq int32
	// OnText, if set, gets the visible text as it streams, on the caller's goroutine.
	OnText func(string)
	// OnSend, if set, is told all that the body depends on besides the messages, each time that one is sent.
	// If the provider refuses a format, a demand or old reasoning, a call sends another body without that.
	OnSend func(*storev1.RequestForm)
	// OnBegin, if set, is called once, when the provider has read the prompt and begins to answer.
	// The usage is what it has reported by then, or nil.
	OnBegin func(limits RateLimits, usage *broodv1.Usage)
	// Received, if set, is kept at the size in bytes of the reply so far, for other goroutines to read.
	Received *atomic.Int64

	// withoutReasoning leaves the model's own earlier reasoning out of the history.
	withoutReasoning bool
	enforced         constraint
	digests          Parts[Digest] // of the preamble as the caller gave it
}

// complete fills in the defaults, and leaves out the tools of a model that takes none.
func (req *Request) complete() {
	if req.MaxTokens <= 0 {
		req.MaxTokens = req.Model.MaxTokens
	}
	if req.Preamble == nil {
		req.Preamble = NewPreamble("", nil)
	}
	req.digests = req.Preamble.digests
	if req.Model.NoTools && len(req.Preamble.tools) > 0 {
		req.Preamble = NewPreamble(req.Preamble.system, nil)
	}
}

// A Reply is a complete answer. It may have no text and no calls.
type Reply struct {
	Message *broodv1.Message
	Stop    Stop
	// StopDetail is the provider's reason for StopFiltered, as one short line. It is empty for other stops.
	StopDetail string
	// AnsweredBy is the model that the provider says has answered. It is empty if it named none.
	AnsweredBy string
}

// Stop is why a reply ended.
type Stop int

// The ways in which a reply ends.
const (
	StopDone     Stop = iota // the model finished, with or without tool calls
	StopLength               // it ran out of tokens or was paused, and can be asked to go on
	StopFiltered             // the provider withheld or refused it
)

// A Client is safe for concurrent use. It keeps connections alive and follows
// no redirect, which would carry the key to an address that the config does not name.
type Client struct {
	transport *http.Transport
	ollama    ollamaModels
	refusals  *lru.Cache[refusalKey, time.Time]
}

// NewClient returns a client with its own pool of connections.
func NewClient() *Client {
	refusals, _ := lru.New[refusalKey, time.Time](rememberedRefusals) // it fails only for a size below 1
	return &Client{refusals: refusals, transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, every retry would go down the same dead HTTP/2 connection.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    maxIdleConns,
		IdleConnTimeout:        90 * time.Second,
		DisableCompression:     true,
		WriteBufferSize:        smallBody,
		MaxResponseHeaderBytes: 1 << 20,
	}}
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Call makes one attempt. It fails with ctx's error if ctx ended, and otherwise with an *Error.
func (c *Client) Call(ctx context.Context, req Request) (*Reply, error) {
	req.complete()
	req.Key = config.Secret(strings.TrimSpace(string(req.Key)))
	if strings.ContainsFunc(string(req.Key), unicode.IsControl) {
		return nil, &Error{Kind: Auth, Message: "the key holds a line break or another control character"}
	}

	attempt := c.attempt
	if req.Format != nil || req.Demand != nil {
		attempt = c.attemptConstrained
	}
	d, err := attempt(ctx, req)
	if err == nil {
		return d.reply(), nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, d.failure(err)
}

func (c *Client) attempt(ctx context.Context, req Request) (*draft, error) {
	d := newDraft(&req)
	err := c.exchange(ctx, d)
	if refusesReasoning(err) && !d.answering {
		// Only the account that wrote encrypted reasoning can read it, so a change of key would end the session.
		req.withoutReasoning = true
		d = newDraft(&req)
		err = c.exchange(ctx, d)
	}
	return d, err
}

// failure describes the error that ended a draft, with what the call used.
func (d *draft) failure(err error) *Error {
	failure, refused := errors.AsType[*Error](err)
	if !refused {
		failure = &Error{Kind: Transient, Message: err.Error()}
	}
	failure.Message = presentable(failure.Message, d.req)
	failure.Usage = d.reported()
	failure.Limits = d.limits
	// An error in place of any output is a refusal, even inside a 200.
	if d.accepted && (!refused || d.size > 0) {
		failure.Unreported = d.unreported()
	}
	return failure
}
