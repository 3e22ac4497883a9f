package model

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestAnyHistoryBecomesAValidRequest(t *testing.T) {
	type history = []*broodv1.Message
	for name, tc := range map[string]struct {
		history history
		want    []string
	}{
		"none": {nil, []string{"user Continue."}},
		"runs of one role": {
			history{user("a"), user("b"), assistant("c"), assistant("d"), user("e")},
			[]string{"user a\n\nb", "assistant c\n\nd", "user e"},
		},
		"empty messages":    {history{user("a"), assistant(""), user(" "), user("b")}, []string{"user a\n\nb"}},
		"assistant at ends": {history{assistant("a")}, []string{"user Continue.", "assistant a", "user Continue."}},
		"results out of order, around a user's message": {
			history{user("a"), assistant("", "x", "y"), result("y", "2"), user("b"), result("x", "1")},
			[]string{"user a", "assistant ", "tool 1", "tool 2", "user b"},
		},
		"results missing, empty, doubled and stray": {
			history{
				result("z", "0"), user("a"), assistant("", "x", "y"), result("x", ""), result("x", "again"),
				assistant("b"), result("y", "late"), user("c"),
			},
			[]string{"user a", "assistant ", "tool " + noOutput, "tool " + noResult, "assistant b", "user c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachAPI(t, func(t *testing.T, api config.API) {
				r := answering(t, api, scripted.Say("ok"))
				for _, m := range tc.history {
					r.Messages = append(r.Messages, proto.CloneOf(m))
				}
				r.Messages = r.Messages[1:]
				var got []string
				for _, m := range r.sent().Messages {
					got = append(got, fmt.Sprint(m.Role, " ", m.Text))
				}
				assert.Equal(t, tc.want, got)
				for i, m := range tc.history {
					assert.True(t, proto.Equal(m, r.Messages[i]), "message %d was modified", i)
				}
			})
		})
	}
}

func TestImagesGoOnlyToAModelThatTakesThem(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Say("ok"))
		png := &broodv1.Image{MediaType: "image/png", Data: []byte("png")}
		image := &broodv1.Part{Kind: &broodv1.Part_Image{Image: png}}
		r.Messages = append(r.Messages, &broodv1.Message{Role: record.User, Parts: []*broodv1.Part{image}})
		sent := r.sent()
		assert.Equal(t, []scripted.Message{{Role: scripted.RoleUser, Text: "hi", Images: 1}}, sent.Messages)
		assert.Regexp(t, `(image/png|"images").*cG5n`, string(sent.Body))

		r.Model.Images = false
		assert.Equal(t, []scripted.Message{{Role: scripted.RoleUser, Text: "hi\n\n" + noImage}}, r.sent().Messages)
	})
}

func TestPreambleMayBeEmptyOrBroken(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Say("ok"))
		r.Preamble = nil
		assert.NotRegexp(t, "system|tools", string(r.sent().Body))

		r.Preamble = NewPreamble("", []Tool{{Name: "bare"}})
		assert.Equal(t, []string{"bare"}, r.sent().Tools)

		r.Preamble = NewPreamble("", []Tool{{Name: "bad", Schema: []byte("{")}})
		assert.Equal(t, []string{"bad"}, r.sent().Tools)
	})
}

func TestSettingsSentToEachModel(t *testing.T) {
	const (
		usage    = `"stream_options":{"include_usage":true},`
		old      = usage + `"max_tokens":8000,"temperature":0.5`
		current  = usage + `"max_completion_tokens":8000,`
		adaptive = `"max_tokens":8000,"thinking":{"type":"adaptive"},"output_config":`
		bound    = `"max_tokens":8000,"thinking":{"type":"adaptive",` +
			`"block_binding":{"prefix_mismatch_behavior":"drop_block"}}`
	)
	for _, tc := range []struct {
		provider, id string
		level        config.Thinking
		want         string
	}{
		{"lmstudio", "qwen3", "", old},
		{"vllm", "gpt-oss-120b", "max", old + `,"reasoning_effort":"high"`},
		{"google", "gemini-3-pro", "minimal", old + `,"reasoning_effort":"low"`},
		{"mistral", "magistral", "high", `"max_tokens":8000,"temperature":0.5`},
		{"deepseek", "deepseek-v4-pro", "off", old + `,"thinking":{"type":"disabled"}`},
		{"deepseek", "deepseek-v4-pro", "max", old + `,"thinking":{"type":"enabled"},"reasoning_effort":"max"`},
		{"openrouter", "anthropic/claude-opus-5", "xhigh",
			old + `,"reasoning":{"effort":"xhigh"},"cache_control":{"type":"ephemeral"}`},
		{"proxy", "o3", "max", current + `"reasoning_effort":"high"`},
		{"openai", "gpt-5-2025-08-07", "off", usage + `"max_completion_tokens":8000`},
		{"openai", "gpt-5.1", "off", current + `"reasoning_effort":"none","temperature":0.5`},
		{"openai", "gpt-5.2", "max", current + `"reasoning_effort":"xhigh"`},
		{"openai", "gpt-5.6-sol", "high", current + `"reasoning_effort":"none","temperature":0.5`},
		{"proxy", "gpt-6-astra", "", current + `"reasoning_effort":"medium"`},
		{"proxy", "gpt-6-astra", "off", current + `"reasoning_effort":"low"`},
		{"proxy", "gpt-6-astra", "max", current + `"reasoning_effort":"xhigh"`},
		{"anthropic", "claude-haiku-4-5", "off", `"max_tokens":8000,"temperature":0.5`},
		{"anthropic", "claude-3-7-sonnet-latest", "low",
			`"max_tokens":8000,"thinking":{"type":"enabled","budget_tokens":2048}`},
		{"anthropic", "claude-opus-4-20250514", "max",
			`"max_tokens":8000,"thinking":{"type":"enabled","budget_tokens":4000}`},
		{"anthropic", "claude-sonnet-4-6", "xhigh", adaptive + `{"effort":"high"}`},
		{"anthropic", "claude-opus-4-7", "xhigh", adaptive + `{"effort":"xhigh"}`},
		{"anthropic", "claude-opus-4-8", "off", `"max_tokens":8000`},
		{"anthropic", "claude-sonnet-5", "ultra", adaptive + `{"effort":"max"}`},
		{"anthropic", "claude-opus-5-5", "", bound},
		{"anthropic", "anthropic.claude-opus-5-6", "", bound},
		{"anthropic", "claude-sonnet-5-6", "off", bound + `,"output_config":{"effort":"low"}`},
	} {
		t.Run(tc.id+" "+string(tc.level), func(t *testing.T) {
			r := answering(t, chat, scripted.Say("ok"))
			if tc.provider == "anthropic" {
				r.Model.API = messages
			}
			r.Model.Provider, r.Model.ID, r.Model.Temperature, r.Thinking = tc.provider, tc.id, new(0.5), tc.level
			assert.JSONEq(t, "{"+tc.want+"}", r.settings())
		})
	}
}

func TestNoThinkingWhereItCannotBeHad(t *testing.T) {
	r := answering(t, messages, scripted.Say("ok"))
	r.Thinking, r.MaxTokens = config.ThinkingHigh, 1500
	assert.NotContains(t, string(r.sent().Body), "thinking", "no room for the least budget")

	r.MaxTokens, r.Model.Reasoning = 8000, false
	for _, r.Model.API = range config.APIs {
		assert.NotRegexp(t, "thinking|reasoning", string(r.sent().Body))
	}
}

func TestOnlyModelsBehindATemplateGetAReplyBetweenResultsAndAMessage(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Say("ok"))
		r.Messages = append(r.Messages, assistant("so", "a"), result("a", "1"), user("more"))
		assert.Contains(t, string(r.sent().Body), noReply)
		for _, r.Model.ID = range []string{"claude-opus-5-6", "openai/gpt-6-sol"} {
			assert.NotContains(t, string(r.sent().Body), noReply)
		}
	})
}

func TestModelWithoutToolsIsSentNoneAndHearsOfCallsAsText(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		r := answering(t, api, scripted.Say("ok"))
		r.Model.NoTools = true
		r.Messages = append(r.Messages, assistant("so", "a"), result("a", "42"), user("more"))
		sent := r.sent()
		assert.NotRegexp(t, `tool|function`, string(sent.Body))
		assert.Equal(t, "Be brief.", sent.System)
		assert.Equal(t, "hi\nso\n\n[Call a: read {}]\n[Result of call a]\n42\n\nmore", sent.Text())
	})
}

func TestCapLeavesRoomForThinking(t *testing.T) {
	large := config.Model{Reasoning: true, MaxTokens: 16_384, OutputLimit: 128_000, ContextWindow: 1_000_000}
	for level, want := range map[config.Thinking]int{
		"": 16_384, "off": 16_384, "medium": 16_384, "high": 32_768, "xhigh": 64_000, "max": 128_000, "ultra": 128_000,
	} {
		assert.Equal(t, want, CapFor(&large, level).MaxTokens, level)
	}
	assert.Equal(t, 16_384, large.MaxTokens, "the model is shared")
	for want, change := range map[int]func(*config.Model){
		20_000: func(m *config.Model) { m.OutputLimit = 20_000 },
		50_000: func(m *config.Model) { m.ContextWindow = 200_000 },
		16_384: func(m *config.Model) { m.Reasoning = false },
	} {
		m := large
		change(&m)
		assert.Equal(t, want, CapFor(&m, config.ThinkingMax).MaxTokens)
	}
}
