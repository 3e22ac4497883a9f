package model

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestRoundTrip(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Response{
			Thinking: "two parts", Text: "on it, 好",
			Calls: []scripted.ToolCall{scripted.Spawn("a b"), scripted.Yield()},
			Usage: scripted.Usage{Input: 1000, Output: 200, CacheRead: 30},
		})
		r.Model.Price = config.Price{Input: 1, Output: 10, CacheRead: 100, CacheWrite: 1000}
		r.MaxTokens, r.Key = 500, testKey+"\n"
		var shown []string
		r.OnText = func(s string) { shown = append(shown, s) }

		reply := r.ask()
		assert.Equal(t, []string{"on it, 好", `sessions_spawn{"task":"a b"}`, "sessions_yield{}"}, outline(reply))
		assert.Equal(t, []string{"on ", "it, ", "好"}, shown)
		assert.Equal(t, "p/m", reply.Message.GetModel())
		assert.Equal(t, record.Assistant, reply.Message.GetRole())
		usage := reply.Message.GetUsage()
		assert.Equal(t, tokens{1000, 200, 30, 0}, tokensOf(usage))
		assert.InDelta(t, 0.006, usage.GetCostUsd(), 1e-12)
		assert.Zero(t, usage.GetEstimatedCostUsd())
		assert.EqualValues(t, 1, usage.GetModelCalls())

		r.follow(reply)
		sent := r.sent()
		assert.Equal(t, []any{"m", testKey, "Be brief.", []string{"read"}, 500},
			[]any{sent.Model, sent.Key, sent.System, sent.Tools, sent.MaxTokens})
		assert.Regexp(t, `two parts|"encrypted_content"`, string(sent.Body))
	})
}

func TestCallIDsAreNineCharactersAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, seq := range []int32{0, 1, 36, math.MaxInt32} {
		for position := range maxBlocks {
			id := CallID(seq, position)
			require.True(t, len(id) == 9 && safeName(id) == id && !seen[id], id)
			seen[id] = true
		}
	}
}

func TestCutAndStalledStreamsAreTransient(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		t.Parallel()
		assert.Equal(t, Transient, answering(t, api, scripted.Response{Text: "a b", Cut: true}).fail().Kind)
		assert.Equal(t, Transient, answering(t, api, scripted.Response{Cut: true}).fail().Kind)

		silent := serve(t, api, scripted.New(func(call *scripted.Call) scripted.Response {
			<-call.Context.Done()
			return scripted.Response{}
		}))
		for _, r := range []*rig{answering(t, api, scripted.Response{Stall: true}), silent} {
			r.Model.StallTimeout = 300 * time.Millisecond
			failure := r.fail()
			if r == silent {
				assert.Nil(t, failure.Unreported, "no stream began")
			}
			failure.Unreported = nil
			const message = "the model sent nothing for 300ms; models.providers.p.timeoutSeconds sets this limit"
			assert.Equal(t, &Error{Kind: Transient, Message: message}, failure)
		}
	})
}

// keepAlive sends the start of a stream, and then only comments.
func keepAlive(start string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for send(w, start); r.Context().Err() == nil; send(w, ": alive\n\n") {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func TestCommentsHoldOffTheStallButNotTheDeadline(t *testing.T) {
	r := serve(t, chat, keepAlive(""))
	r.Model.StallTimeout = time.Second
	ctx, cancel := context.WithTimeout(t.Context(), 1200*time.Millisecond)
	defer cancel()
	_, err := r.client.Call(ctx, r.Request)
	assert.Equal(t, context.DeadlineExceeded, err)
}

func TestReplyArrivesThoughTheStreamNeverCloses(t *testing.T) {
	assert.Equal(t, []string{"a"}, outline(serve(t, chat, keepAlive(sse(text("a"), stopped, "[DONE]"))).ask()))
}

func TestCancellingEndsTheCallAtTheServer(t *testing.T) {
	r := answering(t, chat, scripted.Response{Text: strings.Repeat("a ", 250), Pace: 50 * time.Millisecond})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.OnText = func(string) { cancel() }
	_, err := r.client.Call(ctx, r.Request)
	assert.Equal(t, context.Canceled, err)
	require.NoError(t, r.server.Await(t.Context(), func() bool { return r.server.Open() == 0 }))
	assert.Zero(t, r.server.Usage())
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := answering(t, chat, scripted.Say("ok"))
	redirect := http.RedirectHandler(elsewhere.Model.BaseURL+"/chat/completions", http.StatusTemporaryRedirect)
	failure := serve(t, chat, redirect).fail()
	assert.Equal(t, Rejected, failure.Kind)
	assert.Contains(t, failure.Message, "baseUrl")
	assert.Empty(t, elsewhere.server.Calls())
}

func TestBadSettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	r := answering(t, chat, scripted.Say("ok"))
	r.Key = "sk-one\nline"
	assert.Equal(t, Auth, r.fail().Kind)

	r.Key = testKey
	r.Model.Headers = map[string]config.Secret{"X-Token": "hunter22\nline"}
	assert.Equal(t, Rejected, r.fail().Kind, "no wait would mend it")
	assert.NotContains(t, r.fail().Message, "hunter22")

	r.Model.BaseURL = "http://me:hunter22@127.0.0.1:port"
	failure := r.fail()
	assert.Equal(t, Rejected, failure.Kind)
	assert.NotContains(t, failure.Message, "hunter22")
}

func TestConnectionIsReused(t *testing.T) {
	for _, response := range []scripted.Response{{Text: strings.Repeat("a ", 200)}, scripted.Fail(503, "busy")} {
		r := answering(t, chat, response)
		var reused []bool
		trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused = append(reused, c.Reused) }}
		for range 2 {
			_, _ = r.client.Call(httptrace.WithClientTrace(t.Context(), trace), r.Request)
		}
		assert.Equal(t, []bool{false, true}, reused)
	}
}

func TestManyCallsAtOnce(t *testing.T) {
	const calls = 200
	release := make(chan struct{})
	server := scripted.New(func(call *scripted.Call) scripted.Response {
		<-release
		return scripted.Say(call.Task())
	})
	r := serve(t, chat, server)
	var group sync.WaitGroup
	for i := range calls {
		req := requestTo(r.Model.BaseURL, config.APIs[i%len(config.APIs)])
		req.Preamble, req.Messages[0] = r.Preamble, user(CallID(0, i))
		group.Go(func() {
			reply, err := r.client.Call(t.Context(), req)
			if assert.NoError(t, err) {
				assert.Equal(t, CallID(0, i), record.Text(reply.Message))
			}
		})
	}
	assert.NoError(t, server.Await(t.Context(), func() bool { return server.Open() == calls }))
	close(release)
	group.Wait()
}
