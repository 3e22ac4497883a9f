package main

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A shape is timed at a size and at ten times that size. Its cost should grow no faster than it does.
type shape struct {
	name string
	size int
	time func(b *installation, size int) time.Duration
}

var allShapes = []shape{
	{"A tree by gRPC, children", 5, repeated(treeByGRPC)},
	{"A tree by JSON, children", 5, repeated(treeByJSON)},
	{"A tree by the OpenAI endpoint, children", 5, repeated(treeByOpenAI)},
	{"A tree by `brood send`, children", 5, repeated(treeByCommand)},
	{"A wide tree, children", 100, repeated(treeByJSON)},
	{"Chains 5 deep, side by side", 1, repeated(deepChains)},
	{"Five results, KiB each", 10, repeated(largeResults)},
	{"`brood tree`, runs", 100, printTree},
	{"The console's tree stream, runs", 100, streamTree},
	{"One more message in a session of", 200, oneMoreMessage},
	{"`brood history`, messages", 200, printHistory},
	{"A tree with watchers, beyond its model's time", 100, watchedTree},
	{"A routed message among bindings", 1000, routedMessage},
	{"A workflow of agent steps", 100, workflowOfAgents},
	{"Due cron jobs, until all have run", 1000, dueJobs},
}

func shapes() {
	header("Shape", "Size", "Time", "At 10 times the size", "Growth")
	for _, s := range allShapes {
		if !strings.Contains(s.name, *only) {
			continue
		}
		b := install(`cron: {maxConcurrentRuns: 256}`, nil)
		small := s.time(b, s.size)
		large := s.time(b, 10*s.size)
		b.stop()
		row(s.name, s.size, small, large, growth(small, large))
	}
	if *only == "" {
		fmt.Println()
		settings()
	}
}

func growth(small, large time.Duration) string {
	return fmt.Sprintf("%.1fx", float64(large)/float64(small))
}

func wide(children int) task { return task{width: children, depth: 1, replyBytes: usual.replyBytes} }

func repeated(do func(b *installation, size int)) func(*installation, int) time.Duration {
	return func(b *installation, size int) time.Duration { return median(7, func() { do(b, size) }) }
}

func treeByGRPC(b *installation, children int) {
	b.ask(wide(children), &broodv1.SendRequest{SessionKey: newName()})
}

func treeByJSON(b *installation, children int) { b.tree(wide(children)) }

func chatCompletion(t task, stream bool) string {
	return fmt.Sprintf(`{"model":"brood","stream":%t,"messages":[{"role":"user","content":"%s"}]}`, stream, t)
}

func treeByOpenAI(b *installation, children int) {
	var answer struct {
		Choices []struct{ Message struct{ Content string } }
	}
	check(json.Unmarshal(b.http("POST", "/v1/chat/completions", chatCompletion(wide(children), false)), &answer))
	expect(usual, answer.Choices[0].Message.Content)
}

func treeByCommand(b *installation, children int) {
	expect(usual, b.cli("send", "--session", newName(), wide(children).String()))
}

func deepChains(b *installation, chains int) {
	spread(chains, chains, func() { b.tree(task{width: 1, depth: 5, replyBytes: usual.replyBytes}) })
}

func largeResults(b *installation, kib int) { b.tree(task{width: 5, depth: 1, replyBytes: kib << 10}) }

func printTree(b *installation, runs int) time.Duration {
	id := b.tree(wide(runs))
	return median(7, func() { b.cli("tree", id) })
}

func streamTree(b *installation, runs int) time.Duration {
	id := b.tree(wide(runs))
	return median(7, func() { b.http("GET", "/v1/runs/"+id+"/events", "") })
}

// filledSession returns the name of a new session that has this many messages.
func (b *installation) filledSession(messages int) string {
	name := newName()
	for range messages / 2 {
		b.ask(leaf, &broodv1.SendRequest{SessionKey: name})
	}
	return name
}

func oneMoreMessage(b *installation, messages int) time.Duration {
	name := b.filledSession(messages)
	return median(21, func() { b.ask(leaf, &broodv1.SendRequest{SessionKey: name}) })
}

func printHistory(b *installation, messages int) time.Duration {
	name := b.filledSession(messages)
	return median(7, func() { b.cli("history", "--session", name) })
}

func watchedTree(b *installation, watchers int) time.Duration {
	const callsInARow = 3
	slow := usual.taking(500 * time.Millisecond)
	taken := median(3, func() {
		id := b.post(slow)
		spread(watchers, watchers, func() { b.watchToEnd(id) })
	})
	return taken - callsInARow*slow.delay
}

func routedMessage(_ *installation, bindings int) time.Duration {
	var config strings.Builder
	for i := range bindings {
		fmt.Fprintf(&config, `{agentId: "main", match: {channel: "slack", peer: {kind: "channel", id: "c%d"}}},`, i)
	}
	b := install("bindings: ["+config.String()+"]", nil)
	defer b.stop()
	binding := bindings
	return median(101, func() {
		binding--
		peer := &broodv1.Peer{Kind: "channel", Id: fmt.Sprint("c", binding)}
		b.ask(leaf, &broodv1.SendRequest{Origin: &broodv1.Origin{Channel: "slack", Peer: peer}})
	})
}

func workflowOfAgents(b *installation, steps int) time.Duration {
	const flow = `steps: [{id: all, for_each: [%s], concurrency: 10, steps: [{id: one, agent: main, prompt: "%s"}]}]`
	text := fmt.Sprintf(flow, strings.Repeat("0,", steps-1)+"0", leaf)
	return median(3, func() {
		run := must(b.RunWorkflow(ctx, &broodv1.RunWorkflowRequest{Text: text, Wait: true})).GetRun()
		if strings.Count(run.GetReply(), leaf.reply()) != steps {
			log.Panicf("wrong output: %.200q", run.GetReply())
		}
	})
}

// dueJobs adds jobs that all fall due at one moment, and times them from then.
func dueJobs(b *installation, count int) time.Duration {
	due := time.Now().Add(2*time.Second + time.Duration(count)*time.Millisecond)
	calls := func() int { return int(must(b.GetUsage(ctx, &broodv1.GetUsageRequest{})).GetTotal().GetModelCalls()) }
	goal := calls() + count
	spread(count, 8, func() {
		once := &broodv1.Schedule{At: timestamppb.New(due)}
		job := &broodv1.Job{Name: newName(), Message: leaf.String(), Schedule: once}
		must(b.AddJob(ctx, &broodv1.AddJobRequest{Job: job}))
	})
	for calls() < goal {
		time.Sleep(50 * time.Millisecond)
	}
	return time.Since(due)
}
