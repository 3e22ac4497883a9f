package mcp

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

func (s *server) connectHTTP(life context.Context, client *sdk.Client) (*sdk.ClientSession, error) {
	web := &http.Client{
		Transport: httpTransport{s.Headers},
		// A redirect would carry the headers to an address that the config does not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	var streamableErr error
	if s.Transport != config.MCPSSE {
		session, err := client.Connect(life, &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: web}, nil)
		if err == nil || s.Transport != "" {
			return session, err
		}
		streamableErr = err
	}
	session, err := client.Connect(life, &sdk.SSEClientTransport{Endpoint: s.URL, HTTPClient: web}, nil)
	if err != nil && streamableErr != nil {
		return nil, streamableErr // most servers speak that, so its error says more
	}
	return session, err
}

// A receipt records what became of one request over HTTP. The SDK's errors cannot tell: it reports a
// missing session in the same way for a request that was turned away and for one that was under way.
type receipt struct {
	posted atomic.Bool
	// sessionGone says that the server turned the request away, because it no longer knows the session.
	sessionGone atomic.Bool
}

type receiptKey struct{}

// httpTransport adds the configured headers to each request, and fills in the receipt in its context.
type httpTransport struct{ headers map[string]config.Secret }

func (t httpTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range t.headers {
		req.Header.Set(name, string(value))
	}
	if run, isCall := req.Context().Value(runKey{}).(*broodv1.Run); isCall {
		addHeadersOf(run, req.Header)
	}
	sent, _ := req.Context().Value(receiptKey{}).(*receipt)
	// Only the first post is the request itself. Any other answers the server, or cancels the request.
	isRequest := sent != nil && req.Method == http.MethodPost && !sent.posted.Swap(true)
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil && isRequest {
		sent.sessionGone.Store(saysSessionIsGone(resp))
	}
	return resp, err
}

// saysSessionIsGone knows the specification's answer, which is 404, and the 400 that many servers give instead.
func saysSessionIsGone(resp *http.Response) bool {
	if resp.StatusCode != http.StatusBadRequest {
		return resp.StatusCode == http.StatusNotFound
	}
	body := bufio.NewReader(resp.Body)
	start, _ := body.Peek(body.Size()) // a shorter body is no fault
	resp.Body = struct {
		io.Reader
		io.Closer
	}{body, resp.Body}
	return bytes.Contains(bytes.ToLower(start), []byte("session"))
}
