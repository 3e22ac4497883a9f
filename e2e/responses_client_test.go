package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	orderFunction = `"name": "get_order", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}`
	orderTools    = `"tools": [{"type": "function", ` + orderFunction + `}]`
)

var orderQuestion = regexp.MustCompile(`Where is order ([\w -]+)\?$`)

// orderDesk has a child look up each order that a question names, with the caller's function. The root's
// reply is JSON. To anything else it replies with the number of messages that it was given.
func orderDesk(call *scripted.Call) scripted.Response {
	question := orderQuestion.FindStringSubmatch(call.Last())
	_, id, isChild := strings.Cut(call.Task(), "look up ")
	switch results := rig.Results(call); {
	case question != nil:
		var calls []scripted.ToolCall
		for id := range strings.FieldsSeq(question[1]) {
			calls = append(calls, scripted.Spawn("look up "+id))
		}
		return scripted.Use(append(calls, scripted.Yield())...)
	case isChild && call.Replies() == 0:
		return scripted.Use(scripted.Tool("get_order", fmt.Sprintf(`{"id": %q}`, id)))
	case isChild:
		return scripted.Say(call.Last())
	case len(results) > 0:
		slices.Sort(results)
		return scripted.Say(fmt.Sprintf(`{"status": %q}`, strings.TrimSpace(strings.Join(results, ", "))))
	default:
		return scripted.Say(fmt.Sprint(len(call.Messages), " messages"))
	}
}

// An openAIObject has the fields that tests read of responses, conversations, files and lists.
type openAIObject struct {
	ID, Status   string
	RunID        string `json:"run_id"`
	Output, Data []openAIItem
	HasMore      bool   `json:"has_more"`
	LastID       string `json:"last_id"`
	Usage        struct {
		Total int64 `json:"total_tokens"`
	}
}

type openAIItem struct {
	ID, Type, Status, Phase, Arguments string
	CallID                             string `json:"call_id"`
	Content, Summary                   []struct{ Text string }
}

func itemTexts(items []openAIItem) (texts []string) {
	for _, item := range items {
		for _, part := range item.Content {
			texts = append(texts, part.Text)
		}
	}
	return texts
}

func (o openAIObject) text() string { return strings.Join(itemTexts(o.Output), "|") }

func (o openAIObject) calls() []openAIItem {
	return slices.DeleteFunc(slices.Clone(o.Output), func(item openAIItem) bool { return item.Type != "function_call" })
}

// results writes the items by which a client gives each of a response's calls back, with an output.
func (o openAIObject) results(output string) string {
	var items []string
	for _, call := range o.calls() {
		items = append(items, fmt.Sprintf(`
			{"type": "function_call", "call_id": %q, "name": "get_order", "arguments": %q},
			{"type": "function_call_output", "call_id": %[1]q, "output": %[3]q}`, call.CallID, call.Arguments, output))
	}
	return strings.Join(items, ",")
}

func userSays(text string) string { return fmt.Sprintf(`{"role": "user", "content": %q}`, text) }

// An openAIClient calls one router with one key.
type openAIClient struct {
	*rig.Cluster
	url, token string
}

func openAIOf(c *rig.Cluster) openAIClient { return openAIClient{c, c.URL, rig.Token} }

// open sends a request, with pairs of header names and values.
func (c openAIClient) open(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return http.DefaultClient.Do(req)
}

func (c openAIClient) call(method, path, body string, headers ...string) (int, string) {
	c.T.Helper()
	resp, err := c.open(c.Ctx, method, path, body, headers...)
	require.NoError(c.T, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(c.T, err)
	return resp.StatusCode, string(answer)
}

func (c openAIClient) must(method, path, body string, headers ...string) (object openAIObject) {
	c.T.Helper()
	status, answer := c.call(method, path, body, headers...)
	require.Equal(c.T, http.StatusOK, status, answer)
	require.NoError(c.T, json.Unmarshal([]byte(answer), &object))
	return object
}

func (c openAIClient) respond(fields string, args ...any) openAIObject {
	c.T.Helper()
	return c.must("POST", "/v1/responses", "{"+fmt.Sprintf(fields, args...)+"}")
}

// refuses requires an error with a status, and some words in it.
func (c openAIClient) refuses(status int, words, method, path, body string) {
	c.T.Helper()
	got, answer := c.call(method, path, body)
	require.Equal(c.T, status, got, "%.200s: %s", body, answer)
	require.Contains(c.T, answer, words)
}

func uploadForm(name, content string) (body, contentType string) {
	var buffer bytes.Buffer
	form := multipart.NewWriter(&buffer)
	_ = form.WriteField("purpose", "user_data") // a buffer takes all
	file, _ := form.CreateFormFile("file", name)
	_, _ = io.WriteString(file, content)
	_ = form.Close()
	return buffer.String(), form.FormDataContentType()
}

func (c openAIClient) upload(query, name, content string) openAIObject {
	c.T.Helper()
	body, contentType := uploadForm(name, content)
	return c.must("POST", "/v1/files"+query, body, "Content-Type", contentType)
}

type responseEvent struct {
	Type, Delta string
	Number      int `json:"sequence_number"`
	Item        openAIItem
	Response    openAIObject
}

// An eventReader reads a response's stream, and keeps what it has read.
type eventReader struct {
	c      openAIClient
	body   io.Closer
	lines  *bufio.Scanner
	data   []string
	events []responseEvent
}

func (c openAIClient) stream(method, path, body string) *eventReader {
	c.T.Helper()
	resp, err := c.open(c.Ctx, method, path, body) //nolint:bodyclose // the cleanup does
	require.NoError(c.T, err)
	c.T.Cleanup(func() { _ = resp.Body.Close() })
	require.Equal(c.T, http.StatusOK, resp.StatusCode)
	return &eventReader{c: c, body: resp.Body, lines: bufio.NewScanner(resp.Body)}
}

// until reads up to the next event of a type.
func (r *eventReader) until(kind string) responseEvent {
	r.c.T.Helper()
	for r.lines.Scan() {
		data, isData := strings.CutPrefix(r.lines.Text(), "data: ")
		if !isData {
			continue
		}
		var event responseEvent
		require.NoError(r.c.T, json.Unmarshal([]byte(data), &event))
		r.data = append(r.data, data)
		r.events = append(r.events, event)
		if event.Type == kind {
			return event
		}
	}
	require.FailNow(r.c.T, "the stream ended without "+kind, "%v", r.data)
	return responseEvent{}
}

// text joins the deltas so far.
func (r *eventReader) text() (text string) {
	for _, event := range r.events {
		if event.Type == "response.output_text.delta" {
			text += event.Delta
		}
	}
	return text
}
