package e2e

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/bus"
	"github.com/brood-agents/brood/internal/bus/commands"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/submit"
)

// runMessage hands a message to the scheduler as a router would, in a session named by its text, and awaits its end.
func runMessage(c *rig.Cluster, message submit.Message) *broodv1.Run {
	c.T.Helper()
	source, err := reload.Open(c.ConfigPath())
	require.NoError(c.T, err)
	message.Agent = source.Current().DefaultAgent
	message.Rights = rights.Operator()
	message.SessionKey = "agent:main:" + message.Text
	submission, err := submit.Root(source.Current(), message)
	require.NoError(c.T, err)
	connection, err := bus.Connect(c.NATS.URL, c.DB, slog.New(slog.DiscardHandler))
	require.NoError(c.T, err)
	defer connection.Close()
	scheduler, err := commands.NewClient(connection)
	require.NoError(c.T, err)
	command := &busv1.Command{Key: message.Text, Kind: &busv1.Command_Submit{Submit: submission}}
	answer, err := scheduler.Do(c.Ctx, command)
	require.NoError(c.T, err)
	return c.Wait(answer.GetRun())
}

func demanding(text, tool string) submit.Message {
	choice := &storev1.ToolChoice{Mode: storev1.ToolMode_TOOL_MODE_REQUIRED, Name: tool}
	return submit.Message{Text: text, ToolChoice: choice}
}

func TestADemandedCallIsMadeOnEachProtocol(t *testing.T) {
	fields := map[config.API]string{
		config.OpenAICompletions: `"tool_choice":{"type":"function","function":{"name":"session_status"}}`,
		config.OpenAIResponses:   `"tool_choice":{"type":"function","name":"session_status"}`,
		config.AnthropicMessages: `"tool_choice":{"type":"tool","name":"session_status"}`,
		config.Ollama:            "must call the tool session_status",
	}
	eachProtocol(t, func(t *testing.T, api config.API) {
		c := rig.Start(t, rig.Options{Config: onProtocol(api, ""), Script: func(call *scripted.Call) scripted.Response {
			switch {
			case strings.HasPrefix(call.Task(), "refused") && strings.Contains(string(call.Body), "tool_choice"):
				return scripted.Fail(http.StatusBadRequest, `{"error":{"message":"forced tool use is not supported"}}`)
			case call.Replies() == 0:
				return scripted.Use(scripted.Tool("session_status", "{}"))
			default:
				return scripted.Say("done")
			}
		}})
		assert.Equal(t, "done", runMessage(c, demanding("named", "session_status")).GetReply())
		calls := c.Model.Calls()
		require.Len(t, calls, 2)
		assert.Contains(t, string(calls[0].Body), fields[api])
		assert.NotContains(t, string(calls[1].Body), fields[api], "only the first reply is bound")

		assert.Equal(t, "done", runMessage(c, demanding("refused", "")).GetReply())
		calls = c.Model.Calls()
		assert.Contains(t, calls[len(calls)-2].Last(), "must call one of your tools")
	})
}

func TestWhatACallerDemandsOfItsRoot(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch call.Task() {
		case "long":
			return scripted.Response{Text: "as far as", Finish: scripted.FinishLength}
		case "other":
			return scripted.Use(scripted.Tool("write", `{"path": "made", "content": "x"}`))
		default:
			return scripted.Say("words")
		}
	}})
	for _, text := range []string{"stubborn", "other"} {
		run := runMessage(c, demanding(text, "read"))
		assert.Equal(t, broodv1.EndReason_END_REASON_OUTPUT, run.GetEndReason())
		assert.EqualValues(t, 3, run.GetUsage().GetModelCalls())
		assert.Empty(t, run.GetFiles())
	}
	assert.Contains(t, runMessage(c, demanding("missing", "no_such")).GetError(), "offered none")

	none := &storev1.ToolChoice{Mode: storev1.ToolMode_TOOL_MODE_NONE}
	title := runMessage(c, submit.Message{Text: "title", ToolChoice: none, MinimalPrompt: true})
	assert.Equal(t, "words", title.GetReply())
	assert.Empty(t, lastCall(c).Tools)
	assert.Equal(t, "You are main, an AI agent.", lastCall(c).System)

	cut := runMessage(c, submit.Message{Text: "long", MaxOutputTokens: 50})
	assert.Equal(t, broodv1.EndReason_END_REASON_CUT_SHORT, cut.GetEndReason())
	assert.Equal(t, []any{"as far as", 50}, []any{cut.GetPartial(), lastCall(c).MaxTokens})
}
