package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/scripted"
)

// A hostedSearch is one provider's side of a search, which uses 10,000 tokens in and 100 out.
type hostedSearch struct{ provider, api, keyHeader, tool, answer string }

var hostedSearches = []hostedSearch{
	{
		"anthropic", "anthropic-messages", "X-Api-Key",
		`{"type":"web_search_20250305","name":"web_search","max_uses":1}`,
		`{"type": "message", "stop_reason": "end_turn", "content": [
			{"type": "text", "text": "I will search."},
			{"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "cod"}},
			{"type": "web_search_tool_result", "tool_use_id": "s1", "content": [
				{"type": "web_search_result", "url": "https://example.org/", "title": "", "encrypted_content": "x"},
				{"type": "web_search_result", "url": "https://example.com/", "title": "Cod", "page_age": null}]},
			{"type": "text", "text": "Cod is a fish.", "citations": [
				{"type": "web_search_result_location", "url": "https://example.com/", "title": "Cod"}]}],
		"usage": {"input_tokens": 10000, "output_tokens": 100, "server_tool_use": {"web_search_requests": 1}}}`,
	},
	{
		"openai", "openai-responses", "Authorization",
		`{"type":"web_search","search_context_size":"low"}`,
		`{"status": "completed", "error": null, "output": [
			{"type": "reasoning", "summary": []},
			{"type": "web_search_call", "status": "completed", "action": {"type": "search", "sources": [
				{"type": "url", "url": "https://example.org/"}, {"type": "url", "url": "https://example.com/"}]}},
			{"type": "message", "content": [{"type": "output_text", "text": "Cod is a fish.", "annotations": [
				{"type": "url_citation", "url": "https://example.com/", "title": "Cod"}]}]}],
		"usage": {"input_tokens": 10000, "output_tokens": 100, "input_tokens_details": {"cached_tokens": 0}}}`,
	},
}

// start gives a cluster on the provider's model "big". All its models cost $1 a million tokens in and $2 out.
// answer plays the searches, and the scripted model all other calls.
func (h hostedSearch) start(t *testing.T, config string, answer func(w http.ResponseWriter, body []byte)) *rig.Cluster {
	loop := scripted.New(func(call *scripted.Call) scripted.Response {
		response := obey(call)
		response.Usage = scripted.Usage{Input: 1000, Output: 10}
		return response
	})
	url, _ := website(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !bytes.Contains(body, []byte(h.tool)) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			loop.ServeHTTP(w, r)
			return
		}
		assert.Contains(t, r.Header.Get(h.keyHeader), "key-of-the-maker")
		answer(w, body)
	})
	const format = `models: {providers: {%s: {api: %q, baseUrl: "%s/v1", apiKey: "key-of-the-maker", models: [
			{id: "big", maxTokens: 1000, cost: {input: 1, output: 2}}, {id: %q, cost: {input: 1, output: 2}}]}}},
		agents: {defaults: {model: "%[1]s/big"}, list: [{id: "main"}, {id: "thrifty", budget: {dailyCostUsd: 0.1}}]}, `
	return rig.Start(t, rig.Options{Config: fmt.Sprintf(format, h.provider, h.api, url, h.smallModel()) + config})
}

func (h hostedSearch) smallModel() string {
	_, id, _ := models.CutRef(models.SmallModel(h.provider))
	return id
}

func modelIn(t *testing.T, body []byte) string {
	var request struct{ Model string }
	assert.NoError(t, json.Unmarshal(body, &request))
	return request.Model
}

func TestTheModelsProviderSearchesAndTheRunPaysForIt(t *testing.T) {
	for _, h := range hostedSearches {
		t.Run(h.provider, func(t *testing.T) {
			t.Parallel()
			searches := make(chan []byte, 10)
			c := h.start(t, "", func(w http.ResponseWriter, body []byte) {
				searches <- body
				fmt.Fprint(w, h.answer)
			})
			search := order("web_search", "query", "cod")
			run := c.Ask("a private remark\n" + search)
			assert.Contains(t, run.GetReply(), `"untrustedResults":[`+
				`{"title":"Cod","url":"https://example.com/","snippet":""},`+
				`{"title":"","url":"https://example.org/","snippet":""}],"untrustedSummary":"Cod is a fish."`)
			body := receive(c, searches)
			assert.Equal(t, h.smallModel(), modelIn(t, body))
			assert.NotContains(t, string(body), "private remark")
			assert.Equal(t, broodv1.CallPurpose_CALL_PURPOSE_SEARCH, callsOf(c, run)[1].GetPurpose())
			stored, err := requestOf(c, run, 2)
			require.NoError(t, err)
			assert.Equal(t, string(body), stored)
			usage := run.GetTreeUsage()
			assert.EqualValues(t, 12_000, usage.GetInputTokens())
			assert.InDelta(t, 0.012+0.00024+0.01, usage.GetCostUsd(), 1e-9)
			assert.Equal(t, []string{"(0.0202)"}, rowsOf(c,
				"SELECT round(cost_usd::numeric, 4) FROM model_calls WHERE model NOT LIKE '%/big'"))

			// The worst case of a search is $0.044, so this leaves room for one.
			short := &broodv1.SendRequest{
				SessionKey: "short", Text: search + order("web_search", "query", "eel"),
				Budget: &broodv1.Budget{MaxCostUsd: 0.06},
			}
			assert.Regexp(t, `(?s)Cod is a fish.*\(maxCostUsd\) has too little left`, c.Reply(c.Submit(short)))
			assert.Len(t, searches, 1)
		})
	}
}

func TestASearchLeavesTheRunsModelAsItIs(t *testing.T) {
	t.Parallel()
	h := hostedSearches[0]
	reached, checked := make(chan struct{}), make(chan struct{})
	defer close(checked)
	c := h.start(t, "", func(w http.ResponseWriter, body []byte) {
		if bytes.Contains(body, []byte(`"eel"`)) {
			close(reached)
			<-checked
		}
		fmt.Fprint(w, h.answer)
	})
	text := order("web_search", "query", "cod") + order("web_search", "query", "eel")
	run := c.Submit(&broodv1.SendRequest{Text: text})
	receive(c, reached)
	assert.Equal(t, "anthropic/big", c.Tree(run)[0].GetModel())
}

func TestSearchesMadeAtOnceStayWithinADailyBudget(t *testing.T) {
	t.Parallel()
	h := hostedSearches[0]
	var searches atomic.Int32
	c := h.start(t, "", func(w http.ResponseWriter, _ []byte) {
		searches.Add(1)
		fmt.Fprint(w, h.answer)
	})
	search := order("web_search", "query", "cod")
	var runs []*broodv1.Run
	for i := range 8 {
		runs = append(runs, c.Submit(&broodv1.SendRequest{AgentId: "thrifty", SessionKey: fmt.Sprint(i), Text: search}))
	}
	replies := ""
	for _, run := range runs {
		replies += c.Reply(run)
	}
	assert.EqualValues(t, 3, searches.Load(), "each costs $0.02, and needs $0.044 to be left")
	assert.Contains(t, replies, "(dailyCostUsd) has too little left for a search")
}

func TestARefusedSearchGoesToTheRunsOwnModelAndAFailedOneIsAnError(t *testing.T) {
	t.Parallel()
	h := hostedSearches[0]
	c := h.start(t, "", func(w http.ResponseWriter, body []byte) {
		if modelIn(t, body) != "big" {
			http.Error(w, `{"error": {"type": "not_found_error", "message": "no such model"}}`, http.StatusNotFound)
			return
		}
		fmt.Fprint(w, `{"content": [{"type": "web_search_tool_result", "content": {
			"type": "web_search_tool_result_error", "error_code": "too_many_requests"}}],
			"usage": {"input_tokens": 500}}`)
	})
	run := c.Ask(order("web_search", "query", "cod"))
	assert.Contains(t, run.GetReply(), "the search at anthropic failed: the search ended with too_many_requests")
	assert.InDelta(t, 0.0025+0.00004, run.GetTreeUsage().GetCostUsd(), 1e-9, "its tokens count, and no fee")
	assert.Equal(t, broodv1.CallOutcome_CALL_OUTCOME_FAILED, callsOf(c, run)[1].GetOutcome())
}

func TestTheProvidersSearchObeysThePolicyAndTheSwitch(t *testing.T) {
	t.Parallel()
	for _, config := range []string{`tools: {deny: ["group:web"]}`, `tools: {web: {search: {enabled: false}}}`} {
		c := hostedSearches[0].start(t, config, func(http.ResponseWriter, []byte) { t.Error("it searched") })
		require.Contains(t, tell(c, "", order("web_search", "query", "cod")), "is not available here")
	}
}
