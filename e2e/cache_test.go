package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/brood-agents/brood/e2e/rig"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// caching makes the default model one whose provider has a cache.
func caching(api, modelKeys, defaults string) string {
	path := map[string]string{"openai-responses": "/v1", "openai-completions": "/v1"}[api]
	return fmt.Sprintf(`models: {providers: {p: {baseUrl: "{{model}}%s", apiKey: "none", api: %q, models: [
		{id: "gpt-5-c", cost: {input: 4, output: 20, cacheRead: 0.4, cacheWrite: 5}, %s}]}}},
		agents: {defaults: {model: "p/gpt-5-c", %s}}`, path, api, modelKeys, defaults)
}

const anthropicAPI = "anthropic-messages"

// cached has a response say that all of its request was read from the cache.
func cached(call *scripted.Call, response scripted.Response) scripted.Response {
	response.Usage = scripted.Usage{CacheRead: int64(len(call.Body) / 4), Output: 1}
	return response
}

func isFork(call *scripted.Call) bool { return strings.Contains(call.Text(), "You are a sub-agent") }

func TestAForkStartsAsItsParentDidAndGainsNoRights(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case isFork(call) && call.Replies() == 0:
			return scripted.Use(scripted.Tool("write", `{"path": "a.txt", "content": "x"}`), scripted.Spawn("deeper"))
		case call.Replies() == 0:
			return scripted.Use(spawnWith(`{"task": "look", "context": "fork", "tools": ["read"]}`), scripted.Yield())
		default:
			return scripted.Say("done")
		}
	}})
	tree := c.Tree(c.Ask("go"))

	calls := c.Model.Calls()
	require.Len(t, calls, 4)
	assert.Equal(t, calls[0].System, calls[1].System)
	assert.Equal(t, calls[0].Tools, calls[1].Tools)
	assert.True(t, strings.HasPrefix(calls[1].Text(), calls[0].Text()))
	assert.Regexp(t, `You are a sub-agent(?s:.*)You may not call: .*\bwrite\b`, calls[1].Text())
	assert.Len(t, tree, 2, "the fork has spawned nothing")
	assert.NoFileExists(t, c.Dir+"/workspace/a.txt")
	assert.Contains(t, calls[2].Last(), "sessions_spawn")
}

// nearExpiry makes it time for a waiting run's keep-alive, which would take minutes.
func nearExpiry(c *rig.Cluster, run *broodv1.Run) {
	until := timestamppb.New(time.Now().Add(20 * time.Second))
	change, err := proto.Marshal(&storev1.RunRecord{Prompt: &storev1.PromptSize{CachedUntil: until}})
	require.NoError(c.T, err)
	runSQL(c, fmt.Sprintf(`UPDATE runs SET record = record || '\x%x' WHERE id = '%s'`, change, run.GetId()))
	c.Restart()
}

func TestAWaitingParentKeepsItsPromptCached(t *testing.T) {
	t.Parallel()
	script := once(callFromBelow, scripted.Spawn(`look_up {"order": 1}`))
	c := rig.Start(t, rig.Options{
		Config: caching(anthropicAPI, "", `budget: {maxSteps: 2}`),
		Script: func(call *scripted.Call) scripted.Response {
			if call.MaxTokens == 1 {
				return cached(call, scripted.Response{Text: "unwanted", Finish: scripted.FinishLength})
			}
			return cached(call, script(call))
		},
	})
	root := sendWithTool(c, filler(0, 40_000), lookUpTool(t))
	nearExpiry(c, root)
	c.AwaitTree(root, func(runs []*broodv1.Run) bool { return runs[0].GetUsage().GetModelCalls() == 2 })
	giveResult(c, root.GetPendingCalls()[0], "the child's result")

	reply := c.Reply(root)
	assert.Contains(t, reply, "the child's result")
	assert.NotContains(t, reply, "unwanted")
	calls := c.Model.Calls()
	keepAlive := calls[slices.IndexFunc(calls, func(call *scripted.Call) bool { return call.MaxTokens == 1 })]
	assert.Equal(t, calls[0].System, keepAlive.System)
	assert.Equal(t, calls[0].Tools, keepAlive.Tools)
	assert.Equal(t, calls[0].Task(), keepAlive.Task())
	assert.EqualValues(t, 3, c.Wait(root).GetUsage().GetModelCalls(), "it is paid for, but is none of maxSteps")
	var recorded int
	require.NoError(t, c.DB.Pool.QueryRow(c.Ctx, "SELECT count(*) FROM model_calls WHERE keep_alive").Scan(&recorded))
	assert.Equal(t, 1, recorded)
}

func TestASummaryIsAskedForAtTheEndOfTheCachedConversation(t *testing.T) {
	t.Parallel()
	isAtEnd := func(call *scripted.Call) bool { return strings.Contains(call.Last(), "Call no tool now") }
	for name, obeys := range map[string]bool{"the model obeys": true, "the model calls a tool": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := caching(anthropicAPI, "contextWindow: 16000", "") + `, tools: {allow: ["read"]}`
			c := rig.Start(t, rig.Options{Config: config, Script: func(call *scripted.Call) scripted.Response {
				switch {
				case isSummary(call), isAtEnd(call) && obeys:
					return cached(call, scripted.Say("they took notes"))
				case isAtEnd(call):
					return cached(call, scripted.Use(scripted.Tool("read", `{"path": "a"}`)))
				default:
					return cached(call, scripted.Say("noted"))
				}
			}})
			for sent := 0; !slices.ContainsFunc(c.Model.Calls(), isAtEnd); sent++ {
				require.Less(t, sent, 30)
				assert.Equal(t, "noted", c.Reply(c.Post(filler(sent, 4000))))
			}
			calls := c.Model.Calls()
			at := slices.IndexFunc(calls, isAtEnd)
			assert.Equal(t, calls[at-1].System, calls[at].System)
			assert.True(t, strings.HasPrefix(calls[at].Text(), calls[at-1].Text()))
			assert.Equal(t, obeys, summaries(c) == 0)
			assert.Contains(t, calls[len(calls)-1].Task(), "they took notes")
		})
	}
}

func TestOpenAIsCacheKeyIsOneForAConversationAndNamesNobody(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"openai-responses", "openai-completions"} {
		c := rig.Start(t, rig.Options{
			Config: caching(api, "", ""),
			Script: func(*scripted.Call) scripted.Response { return scripted.Say("ok") },
		})
		var keys []string
		for i, user := range []string{"alice", "alice", "bob"} {
			c.Reply(c.Submit(&broodv1.SendRequest{Text: "hi", User: user}))
			var body struct {
				Key string `json:"prompt_cache_key"`
			}
			require.NoError(t, json.Unmarshal(c.Model.Calls()[i].Body, &body))
			assert.Regexp(t, `^[0-9a-f-]{16,64}$`, body.Key)
			keys = append(keys, body.Key)
		}
		assert.Equal(t, keys[0], keys[1])
		assert.NotEqual(t, keys[0], keys[2])
	}
}

func TestUsageSaysWhatTheCacheSavedAndWhyACallMissed(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: caching(anthropicAPI, "", ""),
		Script: func(call *scripted.Call) scripted.Response {
			if call.Last() == "hit" {
				return scripted.Response{Text: "ok", Usage: scripted.Usage{CacheRead: 10_000, Output: 1}}
			}
			return scripted.Response{Text: "ok", Usage: scripted.Usage{CacheWrite: 10_000, Output: 1}}
		},
	})
	c.Ask("first")
	c.Ask("hit")
	c.Ask("dropped")
	c.Write("workspace/AGENTS.md", "Be kind.")
	c.Restart()
	c.Ask("changed")

	printed, err := c.Command("usage").Output()
	require.NoError(t, err)
	assert.Contains(t, string(printed), "25% of the input came from the cache, which has saved $0.0060.")
	assert.Regexp(t, `1 call missed it, with 10\S+ tokens: the provider had dropped it`, string(printed))
	assert.Regexp(t, `1 call missed it, with 10\S+ tokens: instructions or notes had changed`, string(printed))
}

func TestPruningClearsOldResultsInBatchesAndTheyCanBeReadAgain(t *testing.T) {
	t.Parallel()
	const reads = 9
	c := rig.Start(t, rig.Options{
		Config: `agents: {defaults: {contextPruning: {keepLastAssistants: 2, minPrunableToolChars: 6000}}}`,
		Files:  map[string]string{"workspace/a.txt": strings.Repeat("a line of the file\n", 110)},
		Script: func(call *scripted.Call) scripted.Response {
			switch {
			case call.Replies() < reads:
				return scripted.Use(scripted.Tool("read", `{"path": "a.txt"}`))
			case call.Replies() == reads:
				return scripted.Use(scripted.Tool("result_get", fmt.Sprintf(`{"id": %q}`, call.Messages[2].CallID)))
			default:
				return scripted.Say(call.Last())
			}
		},
	})
	reply := c.Reply(c.Post("go"))

	calls := c.Model.Calls()
	var cleared []int
	for _, call := range calls[:reads+1] {
		cleared = append(cleared, strings.Count(call.Text(), "are cleared"))
	}
	assert.Equal(t, []int{0, 0, 0, 0, 0, 3, 3, 3, 6, 6}, cleared)
	assert.Equal(t, strings.TrimSpace(calls[1].Last()), strings.TrimSpace(reply))
}

func TestCallsShareABudgetAndALongReplyGetsItsWholeCap(t *testing.T) {
	t.Parallel()
	const children = 150
	all := rig.NewLatch()
	var lowered atomic.Int32
	child := func(call *scripted.Call) scripted.Response {
		response := scripted.Say("whole")
		switch {
		case call.Task() == "short":
		case call.MaxTokens < 16384:
			lowered.Add(1)
			response = scripted.Response{Text: "the first half of the ", Finish: scripted.FinishLength}
			if call.Task() == "long call" {
				response.Calls = []scripted.ToolCall{scripted.Tool("write", `{"path": "a`)}
			}
		}
		return all.Then(call, response)
	}
	spawns := slices.Repeat([]scripted.ToolCall{scripted.Spawn("short")}, children-2)
	spawns = append(spawns, scripted.Spawn("long call"), scripted.Spawn("long text"))
	c := rig.Start(t, rig.Options{
		Config: caching(anthropicAPI, "", `params: {cacheRetention: "none"}, budget: {maxCostUsd: 20},
			subagents: {maxConcurrent: 200, maxChildrenPerAgent: 200}`),
		Script: once(child, spawns...),
	})
	root := c.Post("go")
	c.AwaitOpen(children) // whole caps would let fewer than 60 in
	all.Open()
	c.Reply(root)
	tree := c.Tree(root)
	for _, run := range tree[1:children] {
		assert.Equal(t, "whole", run.GetReply())
	}
	assert.Equal(t, "the first half of the whole", tree[children].GetReply(), "text is not paid for twice")
	assert.EqualValues(t, 2, lowered.Load())
}
