package main

import (
	"fmt"
	"strings"
	"time"
)

// stored fills the database by running real trees.
func stored() {
	b := install("", nil)
	defer b.stop()
	oldest := b.tree(usual)
	empty := b.throughput().perSecond
	filledFrom := time.Now()
	b.fillWithTopics(*storedRuns / (usual.width + 1))
	header(fmt.Sprintf("With %d finished runs", *storedRuns), "Result")
	full := b.throughput().perSecond
	rowf("Trees a second", "%.0f, which is %.0f%% of the %.0f on an empty database", full, 100*full/empty, empty)
	for _, command := range []string{"ps", "ps --all", "tree", "usage", "usage --by tree", "usage --by session"} {
		row("`brood "+command+"`", median(5, func() { b.cli(strings.Fields(command)...) }))
	}
	shortID := oldest[len(oldest)-8:]
	row("`brood tree`, of the oldest by its short id", median(5, func() { b.cli("tree", shortID) }))
	consoleCalls(b, oldest)
	fmt.Println()
	searches(b, filledFrom)
}

func consoleCalls(b *installation, runID string) {
	var slowest time.Duration
	for _, path := range []string{
		"runs?roots=true&pageSize=50",
		"runs?roots=true&live=true",
		"runs?roots=true&state=RUN_STATE_ERROR",
		"runs/" + runID + "/events",
		"history?runId=" + runID,
		"runs/" + runID + "/calls",
		"runs/" + runID + "/calls/2/request",
		"sessions",
		"sessions?user=user7",
		"users",
		"keys",
		"grants",
		"alerts",
		"audit",
		"approvals",
		"lanes",
		"jobs",
		"deliveries",
		"usage?by=USAGE_GROUP_HOUR",
		"usage?by=USAGE_GROUP_MODEL",
	} {
		taken := median(5, func() { b.http("GET", "/v1/"+path, "") })
		slowest = max(slowest, taken)
		if taken > 100*time.Millisecond {
			row("GET /v1/"+path, taken)
		}
	}
	row("The slowest call that a console page makes", slowest)
}
