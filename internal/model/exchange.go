package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brood-agents/brood/internal/config"
)

const (
	maxErrorBody = 64 << 10
	// defaultStall applies to a model that sets no StallTimeout.
	defaultStall = 5 * time.Minute
	// drainGrace is how long a finished stream may take to close before its connection is given up.
	drainGrace = 250 * time.Millisecond
)

// A protocol is one API's half of a call.
type protocol struct {
	encode    func(*Request) (*requestBody, error)
	authorize func(*Request, http.Header)
	decoder   func(*draft) decoder
	// jsonLines says that the stream has a JSON object on each line, in place of server-sent events.
	jsonLines bool
}

// A decoder adds one event to a draft, and reports whether it was the last.
type decoder func(data []byte) (last bool, err error)

func protocolOf(m *config.Model) *protocol {
	switch m.API {
	case config.AnthropicMessages:
		return &messagesProtocol
	case config.OpenAIResponses:
		return &responsesProtocol
	case config.Ollama:
		return &ollamaProtocol
	}
	return &chatProtocol
}

// exchange sends the request and reads the answer into d.
func (c *Client) exchange(ctx context.Context, d *draft) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	api := protocolOf(d.req.Model)
	var link connection
	link.upload.encode = func() (*requestBody, error) { return api.encode(d.req) }
	post, err := api.newPost(link.traced(ctx), d.req, d.req.Model.API.Path(), nil)
	if err != nil {
		return unsendable(err)
	}
	body, err := link.upload.encode()
	if err != nil {
		return unsendable(err)
	}
	if d.req.OnSend != nil {
		d.req.OnSend(d.req.form(body))
	}
	err = link.upload.attach(post, body)
	if err != nil {
		return unsendable(err)
	}

	silence := watchSilence(d, cancel)
	defer silence.timer.Stop()
	resp, err := c.transport.RoundTrip(post)
	if err != nil {
		return link.explain(silence.explain(ctx, err))
	}
	defer resp.Body.Close()
	silence.stream = resp.Body
	d.limits = rateLimitsOf(resp.Header, d.req.Model)
	if resp.StatusCode != http.StatusOK {
		// The status is enough to go on if the body breaks off.
		silence.timer.Reset(silence.stall)
		text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
		return responseError(resp, text)
	}

	d.accepted = true
	d.server = resp.Header.Get("Server")
	switch {
	case resp.ProtoMajor > 1:
		err = d.readGathered(silence, nil, api)
	case resp.TLS == nil:
		err = d.readGathered(silence, link.conn, api)
	default: // TLS gives one record to each read, however many are waiting, so a backlog would not be seen
		err = d.read(silence, api)
	}
	if err != nil {
		return silence.explain(ctx, err)
	}
	silence.timer.Reset(drainGrace)
	_, _ = io.Copy(io.Discard, resp.Body) // frees the connection for the next call
	return nil
}

func unsendable(err error) *Error {
	return &Error{Kind: Rejected, Message: "the request cannot be made: " + err.Error()}
}

// newPost makes a request to a path at the model's provider, with its key and its configured headers.
func (p *protocol) newPost(ctx context.Context, req *Request, path string, body io.Reader) (*http.Request, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, req.Model.URL(path), body)
	if bad, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("baseUrl: %w", bad.Err) // the URL itself may hold a password
	}
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("User-Agent", "brood")
	if !p.jsonLines {
		post.Header.Set("Accept", "text/event-stream")
	}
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

// authorizeBearer sends the key as a bearer token. Azure keeps that for Entra's tokens, and has a header for keys.
func authorizeBearer(req *Request, header http.Header) {
	switch {
	case req.Key == "":
	case atAzure(req.Model) && !req.Model.BearerAuth:
		header.Set("Api-Key", string(req.Key))
	default:
		header.Set("Authorization", "Bearer "+string(req.Key))
	}
}

// A connection notes how far a request got. That sorts the failures of DNS, TCP, TLS and
// proxies from those of a call, which their many types of error would not.
type connection struct {
	sought, made atomic.Bool
	conn         net.Conn
	upload       upload
}

func (c *connection) traced(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) {
			c.sought.Store(true)
			c.made.Store(false) // the transport tries again if an idle connection was dead
		},
		GotConn: func(got httptrace.GotConnInfo) {
			c.made.Store(true)
			c.conn = got.Conn
		},
		WroteRequest: func(httptrace.WroteRequestInfo) { c.upload.written() },
	})
}

// explain gives a kind to the error of a request that got no response.
func (c *connection) explain(err error) error {
	switch {
	case c.made.Load():
		return err
	case c.sought.Load():
		return &Error{Kind: Unreachable, Message: err.Error()}
	}
	return unsendable(err)
}

// A silenceWatch reads a stream, and cancels the call if no byte comes for too long. Keep-alive comments count.
type silenceWatch struct {
	stream io.Reader
	draft  *draft
	timer  *time.Timer
	stall  time.Duration
}

func watchSilence(d *draft, cancel func()) *silenceWatch {
	w := &silenceWatch{draft: d, stall: d.req.Model.StallTimeout}
	if w.stall <= 0 {
		w.stall = defaultStall
	}
	w.timer = time.AfterFunc(w.limit(), cancel)
	return w
}

func (w *silenceWatch) limit() time.Duration {
	if w.draft.answering {
		return w.stall
	}
	return max(w.stall, w.draft.req.Model.QueueTimeout)
}

func (w *silenceWatch) Read(p []byte) (int, error) {
	w.timer.Reset(w.limit())
	return w.stream.Read(p)
}

// explain replaces the error of a call that the watch cancelled.
func (w *silenceWatch) explain(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	const format = "the model sent nothing for %s; models.providers.%s.timeoutSeconds sets this limit"
	return fmt.Errorf(format, w.limit(), w.draft.req.Model.Provider)
}
