package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

func narratedTree(call *scripted.Call) scripted.Response {
	switch results := rig.Results(call); {
	case call.Last() == "fail":
		return scripted.Fail(http.StatusBadRequest, `{"error": {"message": "no"}}`)
	case len(results) > 0:
		return scripted.Say(fmt.Sprint(len(results), " parts"))
	case call.Last() == "go":
		response := rig.FanOut(2)
		response.Text = "narration"
		return response
	}
	return scripted.Say("fine")
}

func countRoots(c *rig.Cluster) (n int) {
	require.NoError(c.T, c.DB.QueryRow(c.Ctx, "SELECT count(*) FROM runs WHERE parent_id IS NULL").Scan(&n))
	return n
}

// postWith sends a body with a token and pairs of header names and values.
func postWith(c *rig.Cluster, path, token, body string, headers ...string) (int, string) {
	req, err := http.NewRequestWithContext(c.Ctx, http.MethodPost, c.URL+path, strings.NewReader(body))
	require.NoError(c.T, err)
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(c.T, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(c.T, err)
	return resp.StatusCode, string(answer)
}

func completeChat(c *rig.Cluster, fields string, headers ...string) (int, string) {
	return postWith(c, "/v1/chat/completions", rig.Token, "{"+fields+"}", headers...)
}

func latestCall(c *rig.Cluster) *scripted.Call {
	calls := c.Model.Calls()
	return calls[len(calls)-1]
}

func TestChatCompletionsAnswerOnceWithTheWholeTree(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: narratedTree})
	const ask = `"model": "openclaw/main", "messages": [{"role": "user", "content": "go"}]`
	_, plain := completeChat(c, ask, "Idempotency-Key", "k")
	assert.Contains(t, plain, `"content":"2 parts"`)
	assert.Contains(t, plain, fmt.Sprintf(`"total_tokens":%d`, c.Model.Usage().Total()))
	_, again := completeChat(c, ask, "Idempotency-Key", "k")
	assert.Equal(t, plain, again)

	_, stream := completeChat(c, ask+`, "stream": true, "stream_options": {"include_usage": true}`)
	assert.Regexp(t, `(?s)Finished: part 1.*parts".*"finish_reason":"stop".*"total_tokens".*\[DONE\]\n\n$`, stream)
	_, repeat := completeChat(c, ask, "X-Stainless-Retry-Count", "1")
	assert.Contains(t, repeat, "2 parts")
	assert.Equal(t, 2, countRoots(c), "a client's own repeat finds its run")

	for fields, want := range map[string]int{
		`"messages": [{"role": "user", "content": "fail"}]`:                 http.StatusFailedDependency,
		`"model": "gpt-5", "messages": [{"role": "user", "content": "hi"}]`: http.StatusNotFound,
		`"messages": []`: http.StatusBadRequest,
		`"messages": [{"role": "user", "content": [{"type": "image_url", ` +
			`"image_url": {"url": "a.png"}}]}]`: http.StatusBadRequest,
	} {
		status, body := completeChat(c, fields)
		assert.Equal(t, want, status, body)
		assert.Contains(t, body, `{"error":{"message":`)
	}
	status, _ := postWith(c, "/v1/chat/completions", "wrong", "{"+ask+"}")
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestChatCompletionsPassHistoryOnceAndImages(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	const earlier = `{"role": "user", "content": "one"}, {"role": "assistant", "content": "two"}`
	completeChat(c, `"messages": [{"role": "system", "content": "be brief"}, `+earlier+`, {"role": "user", "content": [
		{"type": "text", "text": "three"}, {"type": "image_url", "image_url": {"url": "data:image/gif;base64,`+
		`R0lGODlhAQABAAAAACw="}}]}]`)
	call := latestCall(c)
	assert.Regexp(t, `(?s)be brief.*one.*two.*three`, call.Text())
	assert.Equal(t, []int{1, 1}, []int{call.Replies(), call.Messages[len(call.Messages)-1].Images})

	const session = "x-openclaw-session-key"
	completeChat(c, `"user": "u", "messages": [{"role": "user", "content": "one"}]`, session, "s")
	completeChat(c, `"user": "u", "messages": [`+earlier+`, {"role": "user", "content": "three"}]`, session, "s")
	assert.Equal(t, "one\nhello\nthree", latestCall(c).Text())
	completeChat(c, `"user": "v", "messages": [{"role": "user", "content": "four"}]`, session, "s")
	assert.Equal(t, "four", latestCall(c).Text(), "another user has another session of that name")
	completeChat(c, `"user": "u", "messages": [`+earlier+`, {"role": "user", "content": "five"}]`)
	assert.Equal(t, "one\ntwo\nfive", latestCall(c).Text(), "user names a person, and not a session")
}

func TestChatCompletionsHonourAFieldOrRefuseIt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	const hello = `"messages": [{"role": "user", "content": "hello"}], `
	for _, field := range []string{
		`"top_p": 0.1`, `"seed": 1`, `"stop": ["END"]`, `"max_tokens": 0`, `"max_completion_tokens": "5"`, `"n": 2`,
		`"logprobs": true`, `"response_format": {"type": "json_schema"}`, `"tool_choice": "required"`, `"store": true`,
		`"tools": [{"type": "custom", "custom": {"name": "get_weather"}}]`, `"temperature": 3`, `"new_field": 1`,
	} {
		status, body := completeChat(c, hello+field)
		assert.Equal(t, http.StatusBadRequest, status, field)
		assert.Contains(t, body, strings.Split(field, `"`)[1], "the error names the field")
	}
	assert.Empty(t, c.Model.Calls())

	status, body := completeChat(c, hello+`"temperature": 0, "safety_identifier": "ann", "top_p": 1.0, "n": 1,
		"presence_penalty": 0, "frequency_penalty": 0.0, "stop": null, "max_tokens": null, "tools": [ ],
		"tool_choice": "auto", "response_format": { "type": "text" }, "stream": false, "store": false`)
	require.Equal(t, http.StatusOK, status, body)
	assert.Regexp(t, `"temperature":0[,}]`, string(latestCall(c).Body))
	_, runs := c.HTTP(http.MethodGet, "/v1/runs?user=ann", "")
	assert.Contains(t, runs, "hello")
	completeChat(c, hello+`"model": "brood"`)
	assert.NotContains(t, string(latestCall(c).Body), `"temperature"`)
	completeChat(c, hello+`"reasoning_effort": "high"`, "x-openclaw-model", "claude/c")
	assert.Contains(t, string(latestCall(c).Body), `"thinking":{`)

	c.Configure(`gateway: {http: {endpoints: {chatCompletions: {enabled: false}}}},`)
	require.NoError(t, c.Log().Await(c.Ctx, "reloaded the config"))
	status, _ = completeChat(c, hello+`"model": "brood"`)
	assert.Equal(t, http.StatusNotFound, status)
	status, _ = c.HTTP(http.MethodGet, "/v1/models", "")
	assert.Equal(t, http.StatusNotFound, status)
}

const hooksOn = `hooks: {enabled: true, token: "token-of-the-hooks"},`

func TestHooksNeedTheirOwnToken(t *testing.T) {
	t.Parallel()
	const body = `{"message": "look", "waitForCompletion": true}`
	status, _ := postWith(rig.Start(t, rig.Options{}), "/hooks/agent", "", body)
	assert.Equal(t, http.StatusNotFound, status)

	c := rig.Start(t, rig.Options{Config: hooksOn})
	status, _ = postWith(c, "/hooks/agent", rig.Token, body)
	assert.Equal(t, http.StatusUnauthorized, status)
	status, _ = postWith(c, "/hooks/agent", "token-of-the-hooks", `{"message": "look", "sessionKey": "main"}`)
	assert.Equal(t, http.StatusBadRequest, status)
	for range 2 {
		_, answer := postWith(c, "/hooks/agent", "token-of-the-hooks", body, "Idempotency-Key", "k")
		assert.Regexp(t, `^{"ok":true,"runId":"[^"]+","status":"ok"}`, answer)
	}
	assert.Len(t, c.Model.Calls(), 1)
	for range 20 {
		status, _ = postWith(c, "/hooks/agent", "wrong", body)
	}
	assert.Equal(t, http.StatusTooManyRequests, status)
	status, _ = postWith(c, "/hooks/agent", "token-of-the-hooks", body)
	assert.Equal(t, http.StatusOK, status, "wrong tokens do not lock the right one out")
}

func TestSubscribersHearOfEachSubagentAndNoSecretIsStored(t *testing.T) {
	t.Parallel()
	url, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := rig.Start(t, rig.Options{
		Script: narratedTree, Config: `webhooks: {audit: {url: "` + url + `", secret: "private-signing-key"}},`,
	})
	c.Reply(c.Post("go"))
	signer, err := webhooks.NewWebhookRaw([]byte("private-signing-key"))
	require.NoError(t, err)
	heard := map[string][]string{}
	for range 4 {
		call := receive(c, calls)
		assert.NoError(t, signer.Verify(call.body, call.header))
		var event struct {
			Type string
			Run  struct{ Task string }
		}
		require.NoError(t, json.Unmarshal(call.body, &event))
		heard[event.Run.Task] = append(heard[event.Run.Task], event.Type)
	}
	life := []string{"subagent_spawned", "subagent_ended"}
	assert.Equal(t, map[string][]string{"part 0": life, "part 1": life}, heard)
	var stored bool
	require.NoError(t,
		c.DB.QueryRow(c.Ctx, "SELECT bool_or(position('private' IN record) > 0) FROM deliveries").Scan(&stored))
	assert.False(t, stored)
}
