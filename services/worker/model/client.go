// Package model calls language models over two streaming protocols: OpenAI's
// chat completions and Anthropic's messages. A call is one attempt. Retries,
// failover and compaction belong to the caller, which an Error's Kind guides.
package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

const (
	maxIdleConns = 8192
	maxErrorBody = 64 << 10
	// defaultStall applies to a model that sets no StallTimeout.
	defaultStall = 5 * time.Minute
	// drainGrace is how long a finished stream may take to close before its connection is given up.
	drainGrace = 250 * time.Millisecond
)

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
	// Seq is the reply's place in the transcript. The ids of its tool calls are made from it.
	Seq int32
	// OnText, if set, gets the visible text as it streams, on the caller's goroutine.
	OnText func(string)
	// OnBegin, if set, is called once, when the provider has read the prompt and begins to answer.
	// The usage is what it has reported by then, or nil.
	OnBegin func(limits RateLimits, usage *broodv1.Usage)
	// Received, if set, is kept at the size in bytes of the reply so far, for other goroutines to read.
	Received *atomic.Int64
}

// A Reply is a complete answer. It may have no text and no calls.
type Reply struct {
	Message *broodv1.Message
	Stop    Stop
}

// Stop is why a reply ended.
type Stop int

// The ways in which a reply ends.
const (
	StopDone     Stop = iota // the model finished, with or without tool calls
	StopLength               // it ran out of tokens
	StopFiltered             // the provider withheld or refused it
)

// A Client is safe for concurrent use. It keeps connections alive and follows
// no redirect, which would carry the key to an address that the config does not name.
type Client struct{ transport *http.Transport }

// NewClient returns a client with its own pool of connections.
func NewClient() *Client {
	return &Client{transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, every retry would go down the same dead HTTP/2 connection.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    maxIdleConns,
		IdleConnTimeout:        90 * time.Second,
		DisableCompression:     true,
		WriteBufferSize:        8 << 10,
		MaxResponseHeaderBytes: 1 << 20,
	}}
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// A protocol is one API's half of a call.
type protocol struct {
	path      string
	encode    func(*Request) ([]byte, error)
	authorize func(*Request, http.Header)
	decoder   func(*draft) decoder
}

// A decoder adds one event to a draft, and reports whether it was the last.
type decoder func(data []byte) (last bool, err error)

func protocolOf(m *config.Model) *protocol {
	if m.API == config.AnthropicMessages {
		return &anthropic
	}
	return &openAI
}

// Call makes one attempt. It fails with ctx's error if ctx ended, and otherwise with an *Error.
func (c *Client) Call(ctx context.Context, req Request) (*Reply, error) {
	if req.MaxTokens <= 0 {
		req.MaxTokens = req.Model.MaxTokens
	}
	if req.Preamble == nil {
		req.Preamble = NewPreamble("", nil)
	}
	req.Key = config.Secret(strings.TrimSpace(string(req.Key)))
	if strings.ContainsFunc(string(req.Key), unicode.IsControl) {
		return nil, &Error{Kind: Auth, Message: "the key holds a line break or another control character"}
	}
	d := &draft{req: &req}
	err := c.exchange(ctx, d)
	if err == nil {
		return d.reply(), nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var failure *Error
	refused := errors.As(err, &failure)
	if !refused {
		failure = &Error{Kind: Transient, Message: err.Error()}
	}
	failure.Message = presentable(failure.Message, &req)
	failure.Usage = d.reported()
	failure.Limits = d.limits
	// An error in place of any output is a refusal, even inside a 200.
	if d.began && (!refused || d.size > 0) {
		failure.Unreported = d.unreported()
	}
	return nil, failure
}

// exchange sends the request and reads the answer into d.
func (c *Client) exchange(ctx context.Context, d *draft) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	api := protocolOf(d.req.Model)
	post, err := api.request(ctx, d.req)
	if err != nil {
		return &Error{Kind: Rejected, Message: "the request cannot be made: " + err.Error()}
	}

	body := &watched{limit: d.req.Model.StallTimeout}
	if body.limit <= 0 {
		body.limit = defaultStall
	}
	body.timer = time.AfterFunc(body.limit, cancel)
	defer body.timer.Stop()

	resp, err := c.transport.RoundTrip(post)
	if err == nil {
		defer resp.Body.Close()
		body.Reader = resp.Body
		body.timer.Reset(body.limit)
		d.limits = rateLimitsOf(resp.Header)
		if resp.StatusCode != http.StatusOK {
			// The status is enough to go on if the body breaks off.
			text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
			return responseError(resp, text)
		}
		d.began = true
		err = d.read(body, api.decoder(d))
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return &Error{Kind: Unreachable, Message: err.Error()}
	}
	if err == nil {
		body.timer.Reset(drainGrace)
		_, _ = io.Copy(io.Discard, resp.Body) // frees the connection for the next call
	} else if ctx.Err() != nil {
		return fmt.Errorf("the model sent nothing for %s", body.limit)
	}
	return err
}

func (p *protocol) request(ctx context.Context, req *Request) (*http.Request, error) {
	body, err := p.encode(req)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, req.Model.BaseURL+p.path, bytes.NewReader(body))
	if bad := (*url.Error)(nil); errors.As(err, &bad) {
		return nil, fmt.Errorf("baseUrl: %w", bad.Err) // the URL itself may hold a password
	} else if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Accept", "text/event-stream")
	post.Header.Set("User-Agent", "brood")
	if user := post.URL.User; user != nil {
		password, _ := user.Password()
		post.SetBasicAuth(user.Username(), password)
	}
	p.authorize(req, post.Header)
	for name, value := range req.Model.Headers {
		if strings.EqualFold(name, "Anthropic-Beta") { // a list, to which the protocol may have added
			value = config.Secret(strings.Join(append(post.Header.Values(name), string(value)), ","))
		}
		post.Header.Set(name, string(value))
	}
	return post, nil
}

// watched restarts a timer whenever bytes arrive, keep-alive comments included.
type watched struct {
	io.Reader
	timer *time.Timer
	limit time.Duration
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if n > 0 {
		w.timer.Reset(w.limit)
	}
	return n, err
}
