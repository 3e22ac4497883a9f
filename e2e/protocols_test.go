package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/scripted"
)

// onProtocol makes the default model one that the scripted server serves over this protocol.
func onProtocol(api config.API, modelSettings string) string {
	return fmt.Sprintf(`agents: {defaults: {model: "own/m"}},
		models: {providers: {own: {api: %q, baseUrl: "{{model}}/v1", models: [{id: "m", %s}]}}},`, api, modelSettings)
}

func eachProtocol(t *testing.T, test func(*testing.T, config.API)) {
	t.Parallel()
	for _, api := range config.APIs {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			test(t, api)
		})
	}
}

func TestTreeRunsOnEachProtocol(t *testing.T) {
	eachProtocol(t, func(t *testing.T, api config.API) {
		script := fanOutAndIn(2, didPart)
		c := rig.Start(t, rig.Options{
			Config: onProtocol(api, `reasoning: true, cost: {input: 1, output: 2}`) + oddSchemasConfig(t),
			Script: func(call *scripted.Call) scripted.Response {
				response := script(call)
				response.Thinking = "a private thought"
				response.Usage = scripted.Usage{Input: 1000, Output: 500}
				return response
			},
		})
		root := c.Ask("go")
		assert.Equal(t, allParts(2), root.GetReply())
		assert.InDelta(t, 4*0.002, root.GetTreeUsage().GetCostUsd(), 1e-9)
		calls := c.Model.Calls()
		require.Len(t, calls, 4)
		assert.Contains(t, calls[3].URL.Path, api.Path())
		assert.Regexp(t, `a private thought|"encrypted_content"`, string(calls[3].Body), "reasoning goes back")
		assert.Subset(t, calls[0].Tools, []string{"odd__bare", "odd__union", "odd__loose"})
	})
}

// oddSchemasConfig starts an MCP server with tools whose schemas providers refuse as they stand.
func oddSchemasConfig(t *testing.T) string {
	tools := mcp.NewServer(&mcp.Implementation{Name: "odd"}, nil)
	for name, schema := range map[string]string{
		"bare":  `{"type":"object"}`,
		"union": `{"type":"object","oneOf":[{"properties":{"id":{"type":"string"}}},{"required":["name"]}]}`,
		"loose": `{"type":"object","properties":{"any":true,"tags":{"type":"array"},"$top":{"$ref":"#/$defs/gone"},` +
			`"code":{"type":["string","null"],"pattern":"\\d+"}}}`,
	} {
		tools.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{}, nil
			})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return fmt.Sprintf(`mcp: {servers: {odd: {url: %q}}}`, server.URL)
}

func TestSloppyRepliesStillDoTheirWork(t *testing.T) {
	t.Parallel()
	const writtenCall = "<think>a private thought</think>\n" +
		"<tool_call>\n<function=read>\n<parameter=path>a.txt</parameter>\n</function>\n</tool_call>"
	c := rig.Start(t, rig.Options{
		Files: map[string]string{"workspace/a.txt": "apples", "workspace/b.txt": "pears"},
		Script: inTurn(
			scripted.Say(writtenCall),
			scripted.Use(scripted.Tool(" functions.read", `"{\"path\":\"b.txt\"}"`)),
			scripted.Say("<think>another</think>\n\nThe <think> tag hid nothing."),
		),
	})
	assert.Equal(t, "The <think> tag hid nothing.", c.Ask("go").GetReply())
	calls := c.Model.Calls()
	require.Len(t, calls, 3)
	assert.Equal(t, []string{"apples", "pears"}, []string{calls[1].Last(), calls[2].Last()})
}

func TestModelWithoutToolsIsOfferedNone(t *testing.T) {
	eachProtocol(t, func(t *testing.T, api config.API) {
		c := rig.Start(t, rig.Options{Config: onProtocol(api, `compat: {supportsTools: false}`)})
		assert.Equal(t, "hello", c.Ask("go").GetReply())
		assert.NotContains(t, string(c.Model.Calls()[0].Body), "sessions_spawn", "neither as a tool nor in the prompt")
	})
}

func TestStatedCostIsTheRunsCost(t *testing.T) {
	t.Parallel()
	const stream = `data: {"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":9000,"completion_tokens":900,"cost":0.42}}` + "\n\n"
	c := rig.Start(t, rig.Options{
		Config: onProtocol(config.OpenAICompletions, ""), Script: inTurn(scripted.Response{Raw: stream}),
	})
	usage := c.Ask("go").GetUsage()
	assert.InDelta(t, 0.42, usage.GetCostUsd(), 1e-9)
	assert.Zero(t, usage.GetEstimatedCostUsd())
	assert.Zero(t, usage.GetUnpricedCalls())
}

func TestDefaultModelsReasonUnasked(t *testing.T) {
	t.Parallel()
	for provider, tc := range map[string]struct{ api, want string }{
		"openai":    {"openai-responses", `"reasoning":{"effort":"medium"}`},
		"anthropic": {"anthropic-messages", `"thinking":{"type":"adaptive"`},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Idle: true})
			c.Write("brood.json5", fmt.Sprintf(
				`{models: {mode: "replace", providers: {%s: {api: %q, baseUrl: "{{model}}/v1", apiKey: "a-key"}}}}`,
				provider, tc.api))
			c.Restart()
			assert.Equal(t, "hello", c.Ask("go").GetReply())
			assert.Contains(t, string(c.Model.Calls()[0].Body), tc.want)
		})
	}
}

func TestHighEffortGetsRoomToThink(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {defaults: {model: "claude/c", thinkingDefault: "high"}},
		models: {providers: {claude: {maxTokens: 64000}}}`})
	c.Ask("go")
	assert.Equal(t, 32_768, c.Model.Calls()[0].MaxTokens)
}
