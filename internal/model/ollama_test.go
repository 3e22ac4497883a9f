package model

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestOllamaSettings(t *testing.T) {
	const always = `"truncate":false,"shift":false,"options":{"num_ctx":32000,"num_predict":8000,"temperature":0.5}`
	for _, tc := range []struct {
		id    string
		level config.Thinking
		think string
	}{
		{"qwen3", "", ``},
		{"qwen3", "off", `,"think":false`},
		{"qwen3", "high", `,"think":true`},
		{"gpt-oss:20b", "off", `,"think":"low"`},
		{"gpt-oss:20b", "max", `,"think":"high"`},
	} {
		r := answering(t, config.Ollama, scripted.Say("ok"))
		r.Model.ID = tc.id
		r.Model.ContextWindow = 9000 // as after an overflow
		r.Model.Temperature = new(0.5)
		r.Thinking = tc.level
		assert.JSONEq(t, "{"+always+tc.think+"}", r.settings(), tc)
	}
}

// showing is an Ollama that answers every question with the same text, and counts them. Empty is an error.
func showing(t *testing.T, answer *string) (*rig, *atomic.Int32) {
	asked := new(atomic.Int32)
	r := serve(t, config.Ollama, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if *answer == "" || r.URL.Path != "/api/show" || r.Header.Get("Authorization") != "Bearer "+testKey {
			w.WriteHeader(http.StatusNotFound)
		}
		send(w, *answer)
	}))
	return r, asked
}

func (r *rig) fit() *config.Model { return r.client.Fit(r.t.Context(), r.Model, r.Key) }

func trained(window string) string {
	return `"model_info":{"general.architecture":"qwen3","qwen3.context_length":` + window + `}`
}

func TestFitFindsTheWindow(t *testing.T) {
	const modelfile = `"parameters":"stop    \"x\"\nnum_ctx    65536\ntop_k    9",`
	for name, tc := range map[string]struct {
		shown  string
		stated bool
		want   int
	}{
		"a large model gets the default":  {trained("262144"), false, 32_000},
		"a small model gets all it has":   {trained("8192"), false, 8192},
		"the Modelfile's choice":          {modelfile + trained("262144"), false, 65_536},
		"the config's choice":             {modelfile + trained("262144"), true, 32_000},
		"the config asks for too much":    {trained("8192"), true, 8192},
		"a hosted model gets all it has":  {`"remote_host":"https://ollama.com",` + trained("262144"), false, 262_144},
		"the server does not know a size": {``, false, 32_000},
	} {
		r, _ := showing(t, new("{"+tc.shown+"}"))
		r.Model.WindowStated = tc.stated
		fitted := r.fit()
		assert.Equal(t, []int{tc.want, tc.want}, []int{fitted.ContextWindow, fitted.OllamaWindow}, name)
		assert.Equal(t, min(8000, tc.want/4), fitted.MaxTokens, name)
	}
}

func TestFitFindsTheAbilities(t *testing.T) {
	abilities := func(m *config.Model) []bool { return []bool{!m.NoTools, m.Reasoning, m.Images} }
	plain, _ := showing(t, new(`{"capabilities":["completion"]}`))
	assert.Equal(t, []bool{false, false, false}, abilities(plain.fit()))

	able, _ := showing(t, new(`{"capabilities":["completion","tools","thinking","vision"]}`))
	able.Model.Reasoning = false
	able.Model.Images = false
	assert.Equal(t, []bool{true, true, true}, abilities(able.fit()))

	able.Model.NoTools = true
	able.Model.ReasoningStated = true
	able.Model.ImagesStated = true
	assert.Equal(t, []bool{false, false, false}, abilities(able.fit()), "the config switches them off")
}

func TestFitRemembersAnswersButNotFailures(t *testing.T) {
	answer := ""
	r, asked := showing(t, &answer)
	assert.Same(t, r.Model, r.fit())

	answer = "{" + trained("8192") + "}"
	assert.Equal(t, 8192, r.fit().ContextWindow)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { assert.Equal(t, 8192, r.fit().ContextWindow) })
	}
	group.Wait()
	assert.EqualValues(t, 2, asked.Load())

	answer = ""
	r.client.factsOf(t.Context(), r.Model, r.Key).askedAt = time.Time{}
	assert.Equal(t, 8192, r.fit().ContextWindow, "an old answer is better than none")
	assert.EqualValues(t, 3, asked.Load())

	r.Model.API = chat
	assert.Same(t, r.Model, r.fit())
	assert.EqualValues(t, 3, asked.Load())
}
