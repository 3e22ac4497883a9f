package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

func stateOfTree(c *rig.Cluster, response openAIObject) broodv1.RunState {
	return c.Wait(&broodv1.Run{Id: response.RunID}).GetState()
}

func TestResultsFindTheirTreeByTheirCalls(t *testing.T) {
	t.Parallel()
	c := openAIOf(rig.Start(t, rig.Options{Script: orderDesk}))
	question := userSays("Where is order a b c?")
	const ask = `"user": "ann", ` + orderTools + `, "input": [%s]`
	first := c.respond(ask, question)
	require.Len(t, first.calls(), 3, "the calls of all children come together")
	assert.Equal(t, "Started: look up a", first.Output[0].Summary[0].Text)

	one := openAIObject{Output: first.calls()[:1]}
	c.refuses(400, first.calls()[1].CallID, "POST", "/v1/responses", "{"+fmt.Sprintf(ask, one.results("x"))+"}")
	c.refuses(400, "no function call of this user", "POST", "/v1/responses", fmt.Sprintf(`{"user": "bob", "input":
		[{"type": "function_call_output", "call_id": %q, "output": "forged"}]}`, first.calls()[0].CallID))

	title := c.respond(`"model": "brood-plain", "user": "ann", "previous_response_id": %q, "input": "title"`, first.ID)
	history := question + "," + first.results("sent")
	second := c.respond(`"instructions": "be brief", `+ask, history)
	assert.JSONEq(t, `{"status": "sent, sent, sent"}`, second.text())
	assert.Contains(t, latestCall(c.Cluster).Text(), "be brief", "new instructions reach the tree")
	assert.Equal(t, c.Model.Usage().Total(), first.Usage.Total+title.Usage.Total+second.Usage.Total)
	assert.Equal(t, second, c.respond(`"instructions": "be brief", `+ask, history), "the same results again")
	assert.Equal(t, 2, countRoots(c.Cluster), "the tree, and the title's")

	other := c.respond(ask, question+","+first.results("lost"))
	assert.NotEqual(t, first.RunID, other.RunID, "other results are a branch")
	assert.Regexp(t, `(?s)tool get_order, for \{"id": ?"c"\}\]\s+lost`, latestCall(c.Cluster).Text())
}

func TestCompletionsCallFunctionsOneAtATimeIfAsked(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: orderDesk})
	const settings = `"parallel_tool_calls": false, "response_format": {"type": "json_object"},
		"tools": [{"type": "function", "function": {` + orderFunction + `}}]`
	messages := userSays("Where is order a b?")
	var finishes []string
	for range 3 {
		_, body := completeChat(c, settings+`, "messages": [`+messages+`]`)
		var answer struct {
			Choices []struct {
				Message json.RawMessage
				Finish  string `json:"finish_reason"`
			}
		}
		var message struct {
			Calls []struct{ ID string } `json:"tool_calls"`
		}
		require.NoError(t, json.Unmarshal([]byte(body), &answer))
		require.Len(t, answer.Choices, 1, body)
		require.NoError(t, json.Unmarshal(answer.Choices[0].Message, &message))
		finishes = append(finishes, fmt.Sprint(answer.Choices[0].Finish, " ", len(message.Calls)))
		messages += "," + string(answer.Choices[0].Message)
		for _, call := range message.Calls {
			messages += fmt.Sprintf(`, {"role": "tool", "tool_call_id": %q, "content": "sent"}`, call.ID)
		}
	}
	assert.Equal(t, []string{"tool_calls 1", "tool_calls 1", "stop 0"}, finishes)
	assert.Contains(t, messages, "sent, sent")
	assert.Equal(t, 1, countRoots(c))
}

func TestACallerWhoMovesOnIsNotStuckBehindItsCall(t *testing.T) {
	t.Parallel()
	c := openAIOf(rig.Start(t, rig.Options{Script: orderDesk}))
	ask := orderTools + `, "input": "Where is order a?"`
	for name, moveOn := range map[string]func(openAIObject) string{
		"by its id": func(first openAIObject) string {
			return fmt.Sprintf(`"previous_response_id": %q, "input": "never mind"`, first.ID)
		},
		"with the history": func(first openAIObject) string {
			return fmt.Sprintf(`"input": [%s, %s]`, first.results("sent"), userSays("never mind"))
		},
		"to an agent with other tools": func(first openAIObject) string {
			return `"tools": [{"type": "function", "name": "refund"}], "input": [` + first.results("sent") + `]`
		},
	} {
		first := c.respond("%s", ask)
		assert.Contains(t, c.respond("%s", moveOn(first)).text(), "messages", name)
		assert.Equal(t, record.Cancelled, stateOfTree(c.Cluster, first), name)
	}
	inSession := []string{"x-openclaw-session-key", "desk"}
	first := c.must("POST", "/v1/responses", "{"+ask+"}", inSession...)
	assert.Contains(t, c.must("POST", "/v1/responses", `{"input": "never mind"}`, inSession...).text(), "messages")
	c.refuses(424, "stopped", "POST", "/v1/responses", `{"input": [`+first.results("too late")+`]}`)
}

func TestARepeatWithNoHeaderJoinsOnlyARequestWhoseCallerHasLeft(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	script := func(call *scripted.Call) scripted.Response {
		return latch.Then(call, scripted.Say("hello"))
	}
	cluster := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: script})
	first := openAIOf(cluster)
	second := openAIClient{cluster, cluster.Serve(node.Router).AwaitURL(cluster), rig.Token}
	const ask = `{"input": "hi", "stream": true}`
	created := func(stream *eventReader) string { return stream.until("response.created").Response.ID }

	ctx, leave := context.WithCancel(cluster.Ctx)
	go func() {
		_, _ = first.open(ctx, "POST", "/v1/responses", `{"input": "hi"}`) //nolint:bodyclose // it never gets one
	}()
	cluster.AwaitOpen(1)
	twin := second.stream("POST", "/v1/responses", ask)
	twinID := created(twin)
	assert.Equal(t, 2, countRoots(cluster), "a second person who says the same has a tree of their own")

	cluster.Live(node.Router)[0].Kill()
	leave()
	repeat := second.stream("POST", "/v1/responses", ask)
	assert.NotEqual(t, twinID, created(repeat))
	latch.Open()
	assert.Equal(t, "hello", repeat.until("response.completed").Response.text())
	twin.until("response.completed")
	assert.Equal(t, 2, countRoots(cluster), "the repeat has joined the tree whose router was killed")

	second.respond(`"input": "hi"`)
	assert.Equal(t, 3, countRoots(cluster), "what has been answered can be asked again")
}

// words is a text that takes a paced model some time.
func words(word string, count int) string { return strings.TrimSpace(strings.Repeat(word+" ", count)) }

func paced(response scripted.Response, text string) scripted.Response {
	response.Text = text
	response.Pace = 25 * time.Millisecond
	return response
}

func TestAStreamHasTheRootsTextAsItIsWritten(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := openAIOf(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Last() == "endless":
			return paced(scripted.Response{}, words("more", 250))
		case call.Last() == "quiet":
			return paced(scripted.Response{}, "NO_REPLY")
		case call.Last() == "go":
			return paced(scripted.Use(scripted.Spawn("part")), words("plan", 20))
		case strings.HasSuffix(call.Task(), "part"):
			return latch.Then(call, paced(scripted.Response{}, words("child", 10)))
		case len(rig.Results(call)) == 0:
			return paced(scripted.Use(scripted.Yield()), words("meanwhile", 10))
		default:
			return paced(scripted.Response{}, words("answer", 20))
		}
	}}))
	stream := c.stream("POST", "/v1/responses", `{"input": "go", "stream": true}`)
	root := &broodv1.Run{Id: stream.until("response.created").Response.RunID}
	c.AwaitReason(root, broodv1.WaitReason_WAIT_REASON_CHILDREN)
	latch.Open()
	done := stream.until("response.completed").Response
	assert.Equal(t, words("plan", 20)+words("answer", 20), stream.text())
	assert.Equal(t, words("plan", 20)+"|"+words("answer", 20), done.text())
	assert.Equal(t, "commentary", done.Output[0].Phase)
	assert.Equal(t, done, c.must("GET", "/v1/responses/"+done.ID, ""))
	for i, event := range stream.events {
		require.Equal(t, i, event.Number)
	}

	quiet := c.stream("POST", "/v1/responses", `{"input": "quiet", "stream": true}`)
	assert.Equal(t, []string{""}, itemTexts(quiet.until("response.completed").Response.Output))
	assert.Empty(t, quiet.text())
	_, body := completeChat(c.Cluster, `"messages": [`+userSays("quiet")+`]`)
	assert.Contains(t, body, `"content":""`)

	endless := c.stream("POST", "/v1/responses", `{"input": "endless", "stream": true}`)
	id := endless.until("response.created").Response.ID
	endless.until("response.output_text.delta")
	assert.Equal(t, "cancelled", c.must("POST", "/v1/responses/"+id+"/cancel", "").Status, "text came before the end")
	assert.Empty(t, endless.until("response.failed").Response.Output)
}

func TestTextThatALostWorkerHadSentIsMarkedAndLeftOut(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	c := openAIOf(rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: func(*scripted.Call) scripted.Response {
		if calls.Add(1) == 1 {
			return paced(scripted.Response{}, words("lost", 250))
		}
		return paced(scripted.Response{}, words("kept", 10))
	}}))
	stream := c.stream("POST", "/v1/responses", `{"input": "go", "stream": true}`)
	stream.until("response.output_text.delta")
	c.Live(node.Worker)[0].Kill()
	c.Serve(node.Worker)
	assert.Equal(t, "incomplete", stream.until("response.output_item.done").Item.Status)
	assert.Equal(t, words("kept", 10), stream.until("response.completed").Response.text())
	assert.Regexp(t, `^lost[lost ]*\s+\[The reply was interrupted, and starts again\.\](kept ?){10}$`, stream.text())
}

func TestABackgroundStreamResumesAtAnotherRouterWithTheSameNumbers(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	script := func(call *scripted.Call) scripted.Response {
		if strings.Contains(call.Task(), "part ") {
			return latch.Then(call, scripted.Say("fine"))
		}
		return narratedTree(call)
	}
	cluster := rig.Start(t, rig.Options{Processes: rig.OneOfEach(), Script: script})
	first := openAIOf(cluster)
	second := openAIClient{cluster, cluster.Serve(node.Router).AwaitURL(cluster), rig.Token}
	stream := first.stream("POST", "/v1/responses", `{"input": "go", "stream": true, "background": true}`)
	id := stream.until("response.created").Response.ID
	path := "/v1/responses/" + id
	seen := stream.until("response.reasoning_summary_text.delta").Number
	cluster.Live(node.Router)[0].Kill()
	assert.Equal(t, "in_progress", second.must("GET", path, "").Status)
	second.refuses(400, "in progress", "POST", "/v1/responses", `{"input": "hi", "previous_response_id": "`+id+`"}`)

	resumed := second.stream("GET", fmt.Sprint(path, "?stream=true&starting_after=", seen), "")
	latch.Open()
	assert.Equal(t, "2 parts", resumed.until("response.completed").Response.text())
	whole := second.stream("GET", path+"?stream=true", "")
	whole.until("response.completed")
	assert.Equal(t, whole.data, append(stream.data, resumed.data...))
	assert.Equal(t, "2 parts", whole.text())
}

func TestResponsesHonourAFieldOrRefuseIt(t *testing.T) {
	t.Parallel()
	c := openAIOf(rig.Start(t, rig.Options{
		Files: map[string]string{"workspace/AGENTS.md": "OWN RULES"},
		Script: func(call *scripted.Call) scripted.Response {
			if call.MaxTokens == 16000 {
				return scripted.Response{Text: words("so far", 8000), Finish: scripted.FinishLength}
			}
			return narratedTree(call)
		},
	}))
	for field, named := range map[string]string{
		`"top_p": 0.5`:                          "top_p",
		`"max_tool_calls": 1`:                   "max_tool_calls",
		`"tools": [{"type": "web_search"}]`:     "tools[0].type",
		`"text": {"verbosity": "low"}`:          "text.verbosity",
		`"text": {"format": {"type": "xml"}}`:   "text.format",
		`"reasoning": {"budget": 1}`:            "reasoning.budget",
		`"reasoning": {"effort": "huge"}`:       "reasoning.effort",
		`"include": ["file_search_call.all"]`:   "include",
		`"background": true, "store": false`:    "background",
		`"temperature": "hot"`:                  `"temperature cannot`,
		`"tool_choice": {"type": "function"}`:   "tool_choice",
		`"model": "brood-plain", ` + orderTools: "tools",
		`"input": [{"type": "computer_call"}]`:  "input[0]",
		`"input": []`:                           "must end with",
	} {
		c.refuses(400, named, "POST", "/v1/responses", `{"input": "hi", `+field+`}`)
	}
	assert.Zero(t, countRows(c.Cluster, "responses"))
	c.refuses(424, `"code":"model"`, "POST", "/v1/responses", `{"input": "fail"}`)

	unstored := c.respond(`"input": "hi", "store": false, "include": [], "text": {}, "metadata": {"k": "v"}`)
	assert.Contains(t, latestCall(c.Cluster).System, "OWN RULES")
	assert.Equal(t, "v", c.Wait(&broodv1.Run{Id: unstored.RunID}).GetMetadata()["k"])
	c.refuses(404, "no response", "GET", "/v1/responses/"+unstored.ID, "")
	c.respond(`"input": "a title", "model": "brood-plain"`)
	assert.Empty(t, latestCall(c.Cluster).Tools)
	assert.NotContains(t, latestCall(c.Cluster).System, "OWN RULES")
	cut := c.respond(`"input": "hi", "max_output_tokens": 16000`)
	assert.Equal(t, []string{"incomplete", words("so far", 8000)}, []string{cut.Status, cut.text()})

	c.Configure(`gateway: {http: {endpoints: {responses: {enabled: false}}}},`)
	require.NoError(t, c.Log().Await(c.Ctx, "reloaded the config"))
	c.refuses(http.StatusNotFound, "responses.enabled", "POST", "/v1/responses", `{"input": "hi"}`)
	c.must("GET", "/v1/models", "")
}
