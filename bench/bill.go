package main

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brood-agents/brood/bench/provider"
	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// billConfig has brood's defaults, but for limits that would refuse a job or cut its brief.
const billConfig = `{
  models: {providers: {anthropic: {baseUrl: %q, apiKey: "none", %s}}},
  agents: {defaults: {model: "anthropic/claude-sonnet-4-6", workspace: %q, bootstrapMaxChars: 30000,
    budget: {maxRuns: 1000}, maxConcurrent: 16, subagents: {maxConcurrent: 256, maxChildrenPerAgent: 1000}, %s}},
}`

const timeBetweenPeople = 15 * time.Second

// A scenario is a job, and the conditions under which it is done.
type scenario struct {
	name string
	job  job
	// These are added to the config.
	providerKeys, agentKeys string
	limits                  provider.Limits
	// outage begins half way through the children's calls.
	outage time.Duration
	// people each write one message while the children work.
	people int
}

var (
	ampleLimits = provider.Limits{Requests: 100_000, InputTokens: 45_000_000, OutputTokens: 9_000_000}

	scenarios = []scenario{
		{name: "fanout", job: job{rounds: 1, children: 20}},
		{name: "fork", job: job{background: 10, rounds: 1, children: 10, fork: true}},
		{name: "wait", job: job{background: 16, rounds: 3, children: 2, childDelay: 237 * time.Second}},
		{name: "coding", job: job{sources: 60}},
		{
			name: "coding, in a 200k window", job: job{sources: 60},
			providerKeys: `models: [{id: "claude-sonnet-4-6", contextWindow: 200000}]`,
		},
		{name: "coding, with contextPruning", job: job{sources: 60}, agentKeys: `contextPruning: {mode: "on"}`},
		{
			name: "limit", job: job{rounds: 1, children: 200}, people: 5,
			limits: provider.Limits{Requests: 1000, InputTokens: 450_000, OutputTokens: 90_000},
		},
		{name: "outage", job: job{rounds: 1, children: 20}, outage: 3 * time.Minute},
	}
)

// bill runs its scenarios side by side, since they mostly sleep. Each has a provider and a brood of its own.
func bill() {
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool {
		isLong := s.job.childDelay > 0
		return !strings.Contains(s.name, *only) || isLong && s.name != *only
	})
	rows := make([][]any, len(chosen))
	var running sync.WaitGroup
	for i, s := range chosen {
		running.Go(func() { rows[i] = s.run() })
	}
	running.Wait()
	header("Scenario", "Bill", "Read from cache", "Refusals", "Failed runs", "Time", "A person's longest wait")
	for _, cells := range rows {
		row(cells...)
	}
}

func (s scenario) run() (cells []any) {
	simulated, childrenBegun := s.newProvider()
	server := httptest.NewServer(simulated)
	defer server.Close()
	workspace := must(os.MkdirTemp(scratch, ""))
	s.job.writeWorkspace(workspace)
	b := installExactly(fmt.Sprintf(billConfig, server.URL, s.providerKeys, workspace, s.agentKeys), nil)
	defer b.stop()

	longestWait := make(chan string, 1)
	go func() { longestWait <- b.hearPeople(s.people, childrenBegun) }()
	var lead *broodv1.Run
	taken := timed(func() { lead = b.send("Do the job in the brief.") })
	waited := <-longestWait

	billed := simulated.Bill()
	dollars := fmt.Sprintf("$%.3f", billed.Dollars())
	if lead.GetReply() != textOf("report", reportTokens) {
		dollars += ", unfinished"
	}
	share := fmt.Sprintf("%.0f%%", 100*billed.CachedShare())
	return []any{s.name, dollars, share, billed.Refusals, b.failedRuns(), taken.Round(time.Second).String(), waited}
}

func (s scenario) newProvider() (simulated *provider.Provider, childrenBegun chan struct{}) {
	childrenBegun = make(chan struct{})
	var childCalls atomic.Int64
	simulated = provider.New(cmp.Or(s.limits, ampleLimits), func(call *scripted.Call) provider.Reply {
		if partOf(call) != "" {
			switch int(childCalls.Add(1)) {
			case 1:
				close(childrenBegun)
			case s.job.children * 3 / 2:
				simulated.FailFor(s.outage)
			}
		}
		return s.job.play(call)
	})
	return simulated, childrenBegun
}

// send runs a message in a new session, to its end.
func (b *installation) send(text string) *broodv1.Run {
	return must(b.Send(ctx, &broodv1.SendRequest{Text: text, SessionKey: newName(), Wait: true})).GetRun()
}

// hearPeople returns the longest time from a person's message to its answer.
func (b *installation) hearPeople(count int, begin <-chan struct{}) string {
	if count == 0 {
		return ""
	}
	<-begin
	waits := make([]time.Duration, count)
	var people sync.WaitGroup
	for i := range waits {
		time.Sleep(timeBetweenPeople)
		question := fmt.Sprintf("I am person %d. %s", i, textOf("question", questionTokens))
		people.Go(func() { waits[i] = timed(func() { b.send(question) }) })
	}
	people.Wait()
	return slices.Max(waits).Round(100 * time.Millisecond).String()
}

func (b *installation) failedRuns() (count int) {
	runs := client.Items(ctx, b.ListRuns, &broodv1.ListRunsRequest{}, (*broodv1.ListRunsResponse).GetRuns)
	for run, err := range runs {
		check(err)
		if run.GetState() != broodv1.RunState_RUN_STATE_OK {
			count++
		}
	}
	return count
}
