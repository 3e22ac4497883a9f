package model

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const testKey = "sk-test-0123456789"

var (
	testTool = Tool{Name: "read", Description: "Reads.", Schema: []byte(`{"type":"object"}`)}
)

// A rig is a client, a local server and a request that a test may change.
type rig struct {
	t      *testing.T
	client *Client
	server *scripted.Server
	Request
}

func requestTo(url string, api config.API) Request {
	return Request{
		Model: &config.Model{
			Provider: "p", ID: "m", API: api, BaseURL: url,
			ContextWindow: 32_000, OllamaWindow: 32_000, MaxTokens: 8000, Reasoning: true, Images: true,
		},
		Key: testKey, Preamble: NewPreamble("Be brief.", []Tool{testTool}),
		Messages: []*broodv1.Message{user("hi")}, Seq: 1,
	}
}

func serve(t *testing.T, api config.API, handler http.Handler) *rig {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	r := &rig{t: t, client: NewClient(), Request: requestTo(server.URL, api)}
	t.Cleanup(r.client.Close)
	return r
}

// answering gives every call the same response.
func answering(t *testing.T, api config.API, response scripted.Response) *rig {
	server := scripted.New(func(*scripted.Call) scripted.Response { return response })
	r := serve(t, api, server)
	r.server = server
	return r
}

func streaming(t *testing.T, api config.API, raw string) *rig {
	return answering(t, api, scripted.Response{Raw: raw})
}

func eachAPI(t *testing.T, test func(*testing.T, config.API)) {
	for _, api := range config.APIs {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}

func (r *rig) ask() *Reply {
	r.t.Helper()
	reply, err := r.client.Call(r.t.Context(), r.Request)
	require.NoError(r.t, err)
	return reply
}

func (r *rig) fail() *Error {
	r.t.Helper()
	reply, err := r.client.Call(r.t.Context(), r.Request)
	require.Nil(r.t, reply)
	var failure *Error
	require.ErrorAs(r.t, err, &failure)
	return failure
}

// sent makes a call, which the server must accept, and returns what it received.
func (r *rig) sent() *scripted.Call {
	r.t.Helper()
	r.ask()
	calls := r.server.Calls()
	return calls[len(calls)-1]
}

// settings makes a call, and returns its body without the fields that every request has.
func (r *rig) settings() string {
	r.t.Helper()
	fields := as[map[string]json.RawMessage](r.sent().Body)
	for _, common := range []string{"model", "stream", "system", "instructions", "tools", "messages", "input"} {
		delete(fields, common)
	}
	return string(mustMarshal(fields))
}

// encoded returns the body that would be sent.
func encoded(t *testing.T, req *Request) []byte {
	t.Helper()
	body, err := protocolOf(req.Model).encode(req)
	require.NoError(t, err)
	whole, err := io.ReadAll(body)
	require.NoError(t, err)
	require.Len(t, whole, body.size)
	return whole
}

// askAndWatch also returns the text that was streamed.
func (r *rig) askAndWatch() (*Reply, string) {
	r.t.Helper()
	var shown strings.Builder
	r.OnText = func(s string) { shown.WriteString(s) }
	return r.ask(), shown.String()
}

// follow adds a reply to the history, with a result for each of its calls.
func (r *rig) follow(reply *Reply) {
	r.Messages = append(r.Messages, reply.Message)
	for _, call := range record.Calls(reply.Message) {
		r.Messages = append(r.Messages, result(call.GetId(), "ok"))
	}
	r.Seq = int32(len(r.Messages))
}

func user(text string) *broodv1.Message { return record.NewMessage(record.User, text) }

func assistant(text string, callIDs ...string) *broodv1.Message {
	message := record.NewMessage(record.Assistant, text)
	for _, id := range callIDs {
		call := &broodv1.ToolCall{Id: id, Name: "read", Arguments: "{}"}
		message.Parts = append(message.Parts, &broodv1.Part{Kind: &broodv1.Part_ToolCall{ToolCall: call}})
	}
	return message
}

func result(id, text string) *broodv1.Message {
	part := &broodv1.Part{Kind: &broodv1.Part_ToolResult{ToolResult: &broodv1.ToolResult{CallId: id, Text: text}}}
	return &broodv1.Message{Role: record.Tool, Parts: []*broodv1.Part{part}}
}

// outline gives a reply's visible parts. A call that must not run ends in "!".
func outline(reply *Reply) []string {
	var parts []string
	for _, part := range reply.Message.GetParts() {
		if call := part.GetToolCall(); call.GetFault() != "" {
			parts = append(parts, call.GetName()+call.GetArguments()+"!")
		} else if call != nil {
			parts = append(parts, call.GetName()+call.GetArguments())
		} else if part.GetText() != "" {
			parts = append(parts, part.GetText())
		}
	}
	return parts
}

func tokensOf(u *broodv1.Usage) tokens {
	return tokens{u.GetInputTokens(), u.GetOutputTokens(), u.GetCacheReadTokens(), u.GetCacheWriteTokens()}
}

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func send(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}
