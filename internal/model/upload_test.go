package model

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// eachTransport runs a test against a handler over plain HTTP/1.1, over TLS, and over HTTP/2.
func eachTransport(t *testing.T, test func(t *testing.T, start func(http.HandlerFunc) *rig)) {
	for _, way := range []struct {
		name       string
		tls, http2 bool
	}{{"plain", false, false}, {"TLS", true, false}, {"HTTP2", true, true}} {
		t.Run(way.name, func(t *testing.T) {
			test(t, func(handler http.HandlerFunc) *rig {
				if !way.tls {
					return serve(t, chat, handler)
				}
				server := httptest.NewUnstartedServer(handler)
				server.EnableHTTP2 = way.http2
				server.StartTLS()
				t.Cleanup(server.Close)
				r := &rig{t: t, client: NewClient(), Request: requestTo(server.URL, chat)}
				r.client.transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
				t.Cleanup(r.client.Close)
				return r
			})
		})
	}
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	eachTransport(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		received := make(chan []byte, 1)
		r := start(func(w http.ResponseWriter, post *http.Request) {
			body, err := io.ReadAll(post.Body)
			assert.NoError(t, err)
			assert.Len(t, body, int(post.ContentLength))
			received <- body
			send(w, sse(text("a"), stopped, "[DONE]"))
		})
		r.MaxTokens = r.Model.MaxTokens
		r.Messages = []*broodv1.Message{user(`"`)}
		least := len(encoded(t, &r.Request))
		for _, size := range []int{least, smallBody - 1, smallBody, smallBody + 1, 1 << 20, least} {
			r.Messages = []*broodv1.Message{user(strings.Repeat("x", size-least) + `"`)}
			r.ask()
			body := <-received
			require.Len(t, body, size)
			require.Equal(t, encoded(t, &r.Request), body)
		}
	})
}

func TestBodyCanBeSentAgainAfterItWasLetGo(t *testing.T) {
	for _, size := range []int{100, 1 << 20} {
		req := requestTo("", chat)
		req.Messages = []*broodv1.Message{user(strings.Repeat("x", size))}
		sending := upload{encode: func() (*requestBody, error) { return encodeChat(&req) }}
		var post http.Request
		body, err := sending.encode()
		require.NoError(t, err)
		require.NoError(t, sending.attach(&post, body))
		first, err := io.ReadAll(post.Body)
		require.NoError(t, err)
		sending.written()
		assert.Nil(t, sending.buffer)

		again, err := post.GetBody()
		require.NoError(t, err)
		second, err := io.ReadAll(again)
		require.NoError(t, err)
		assert.Len(t, second, int(post.ContentLength))
		assert.Equal(t, first, second)
	}
}
