package main

import (
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

const mapArguments = `{"task": "Say how the writer of this review feels.", "from": "reviews.txt", "outputSchema":
	{"type": "object", "properties": {"mood": {"enum": ["good", "bad"]}}, "required": ["mood"]}}`

// mapOfItems maps short reviews, with the default tools and lanes. Its model counts a token for every
// four bytes and has no cache, so that the parent's share of the cost is what a provider would make of it.
func mapOfItems() {
	header("Items", "Watched", "Time", "CPU an item", "Cost", "The parent's share", "`brood up`, peak MiB")
	for _, watched := range []bool{false, true} {
		for _, count := range []int{1000, 10_000} {
			measureMap(count, watched)
		}
	}
}

func measureMap(count int, watched bool) {
	model := httptest.NewServer(scripted.New(playMap))
	defer model.Close()
	b := install(fmt.Sprintf(`models: {providers: {mock: {baseUrl: "%s/v1"}}}, tools: {allow: ["*"]},
		agents: {defaults: {workspace: "work", subagents: {maxConcurrent: 8}}}`, model.URL), nil)
	defer b.stop()
	const review = "It came a day early, and works as the listing said it would. I would buy it again.\n"
	reviews := strings.Repeat(review, count)
	check(os.MkdirAll(filepath.Join(b.dir, "work"), 0o700))
	check(os.WriteFile(filepath.Join(b.dir, "work", "reviews.txt"), []byte(reviews), 0o600))

	up := b.processes[0]
	cpuBefore := up.cpuWithChildren()
	start := time.Now()
	id := must(b.Send(ctx, &broodv1.SendRequest{Text: "Sort the reviews."})).GetRun().GetId()
	if watched {
		b.watchToEnd(id)
	}
	root := must(b.GetRun(ctx, &broodv1.GetRunRequest{Id: id, Wait: true})).GetRun()
	took := time.Since(start)
	cpu := (up.cpuWithChildren() - cpuBefore) / time.Duration(count)
	if len(root.GetFiles()) != 1 {
		log.Panicf("no results: %s%s", root.GetReply(), root.GetError())
	}
	results := must(os.ReadFile(filepath.Join(b.dir, "work", root.GetFiles()[0].GetPath())))
	if strings.Count(string(results), `"output":{"mood":"good"}`) != count {
		log.Panicf("results are missing: %s", root.GetReply())
	}
	cost := root.GetTreeUsage().GetCostUsd()
	share := fmt.Sprintf("%.2f%%", 100*root.GetUsage().GetCostUsd()/cost)
	row(count, watched, fmt.Sprintf("%.1f s", took.Seconds()), cpu, fmt.Sprintf("$%.2f", cost), share, up.peakMemory())
}

func playMap(call *scripted.Call) scripted.Response {
	switch {
	case len(call.Tools) == 0:
		return scripted.Say(`{"mood": "good"}`)
	case call.Replies() == 0:
		return scripted.Use(scripted.Tool("sessions_map", mapArguments), scripted.Yield())
	default:
		return scripted.Say(call.Last())
	}
}
