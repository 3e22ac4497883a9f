package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const (
	verdictSchema = `{"type":"object","properties":{"why":{"type":"string"},"score":{"type":"integer","maximum":5}},` +
		`"required":["why","score"]}`
	goodVerdict = `{"why": "[[reply_to_current]] NO_REPLY", "score": 3}`
)

func askForVerdict(c *rig.Cluster, text string) *broodv1.Run {
	c.T.Helper()
	return c.Submit(&broodv1.SendRequest{Text: text, OutputSchemaJson: verdictSchema, Wait: true})
}

func isEnforced(call *scripted.Call) bool {
	return strings.Contains(string(call.Body), `"required":["why","score"],"additionalProperties":false`)
}

func TestAReplyIsRepairedUntilItFits(t *testing.T) {
	eachProtocol(t, func(t *testing.T, api config.API) {
		replies := []string{"Three, I think.", `{"why": "", "score": 9}`, "```json\n" + goodVerdict + "\n```"}
		c := rig.Start(t, rig.Options{
			Config: onProtocol(api, ""),
			Script: func(call *scripted.Call) scripted.Response { return scripted.Say(replies[call.Replies()]) },
		})
		run := askForVerdict(c, "judge")
		assert.Equal(t, goodVerdict, c.Reply(run)) //nolint:testifylint // it must be the very text
		assert.InDelta(t, 3, run.GetOutput().GetStructValue().GetFields()["score"].GetNumberValue(), 0)
		calls := c.Model.Calls()
		require.Len(t, calls, 3)
		assert.Contains(t, calls[0].System, verdictSchema)
		assert.Contains(t, calls[2].Last(), "$.score must be at most 5")
		// An unknown model under a grammar could call no tool, so only its last try is held to one.
		assert.Equal(t, []bool{false, true}, []bool{isEnforced(calls[1]), isEnforced(calls[2])})
		assert.NotEmpty(t, calls[1].Tools)
		assert.Empty(t, calls[2].Tools)
	})
}

func TestAFormatIsEnforcedBesideToolsUntilTheProviderRefusesIt(t *testing.T) {
	for model, field := range map[string]string{
		`api: "openai-completions", models: [{id: "gpt-4o"}]`:        `"response_format":{"type":"json_schema"`,
		`api: "openai-responses", models: [{id: "gpt-4o"}]`:          `"text":{"format":{"type":"json_schema","name"`,
		`api: "anthropic-messages", models: [{id: "claude-opus-5"}]`: `"format":{"type":"json_schema","schema"`,
	} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{
				Config: fmt.Sprintf(`agents: {defaults: {model: "own/%s"}}, models: {providers: {own: {`+
					`baseUrl: "{{model}}/v1", %s}}}`, strings.Split(model, `"`)[3], model),
				Script: func(call *scripted.Call) scripted.Response {
					if isEnforced(call) && call.Last() != "first" {
						return scripted.Fail(http.StatusBadRequest, `{"error":{"message":"no such feature"}}`)
					}
					return scripted.Say(goodVerdict)
				},
			})
			for _, text := range []string{"first", "second", "third"} {
				assert.JSONEq(t, goodVerdict, c.Reply(askForVerdict(c, text)))
			}
			calls := c.Model.Calls()
			require.Len(t, calls, 4, "the refusal is remembered")
			assert.Contains(t, string(calls[0].Body), field)
			assert.NotEmpty(t, calls[0].Tools)
		})
	}
}

func TestARunThatCannotFitItsSchemaFails(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: outsiders(t, ""), Script: func(*scripted.Call) scripted.Response {
		return scripted.Say(`{"why": "no"}`)
	}})
	run := askForVerdict(c, "judge")
	assert.Equal(t, broodv1.EndReason_END_REASON_OUTPUT, run.GetEndReason())
	assert.Contains(t, run.GetError(), `lacks the required property "score"`)
	assert.Nil(t, run.GetOutput())
	assert.Len(t, c.Model.Calls(), 3)

	outside := c.Wait(spawnOutsider(c, "able", "talk", func(req *broodv1.SpawnRequest) {
		req.OutputSchemaJson = verdictSchema
	}))
	assert.Equal(t, broodv1.EndReason_END_REASON_OUTPUT, outside.GetEndReason(), outside.GetError())
	assert.EqualValues(t, 300, outside.GetUsage().GetInputTokens(), "three prompts")
	outside = c.Wait(spawnOutsider(c, "able", "json", func(req *broodv1.SpawnRequest) {
		req.OutputSchemaJson = `{"type":"array"}`
	}))
	assert.Len(t, outside.GetOutput().GetListValue().GetValues(), 2, outside.GetError())

	status, answer := c.HTTP(http.MethodPost, "/v1/runs", `{"task": "x", "outputSchema": {"type": "text"}}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, answer, "#/type")
}

func TestAParentThatOnlyStopsTalkingIsNotRepaired(t *testing.T) {
	t.Parallel()
	spoken := rig.NewLatch()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() == "part":
			return spoken.Then(call, scripted.Say(goodVerdict))
		case call.Replies() == 0:
			return scripted.Use(scripted.Tool("sessions_spawn", `{"task": "part", "schema": `+verdictSchema+`}`))
		case len(rig.Results(call)) == 0:
			return scripted.Say("I will wait.")
		default:
			return scripted.Say(rig.Results(call)[0])
		}
	}})
	root := c.Submit(&broodv1.SendRequest{Text: "judge", OutputSchemaJson: verdictSchema})
	c.AwaitReason(root, broodv1.WaitReason_WAIT_REASON_CHILDREN)
	spoken.Open()
	assert.JSONEq(t, goodVerdict, c.Reply(root))
	child := c.Tree(root)[1]
	assert.Equal(t, record.OK, child.GetState())
	assert.NotNil(t, child.GetOutput())
	assert.Len(t, c.Model.Calls(), 4)

	printed, err := c.Command("spawn", "--schema", verdictSchema, "part").Output()
	require.NoError(t, err)
	assert.JSONEq(t, goodVerdict, string(printed))
	assert.Contains(t, string(lastCall(c).Body), strings.Trim(strconv.Quote(verdictSchema), `"`))
}
