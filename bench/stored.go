package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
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
	fmt.Println()
	consolePages(b, oldest)
	fmt.Println()
	searches(b, filledFrom)
}

// consolePages needs Chromium on the PATH.
func consolePages(b *installation, runID string) {
	tab, closeTab := b.signedInTab()
	defer closeTab()
	check(chromedp.Do(tab, runOnEachLoad(measuringScript), chromedp.Navigate(b.url()+"/#/grants"),
		chromedp.WaitVisible(chromedp.CSS(".account"))))
	session := must(b.GetRun(ctx, &broodv1.GetRunRequest{Id: runID})).GetRun().GetSessionKey()
	pages := []string{
		"chat", "chat/default/" + session, "trees", "trees?query=" + wordOf(0), "trees?query=" + wordOf(rareRank),
		"trees?user=user7", "trees?state=error", "trees/" + runID, "inspect/" + runID + "?call=2",
		"compare/" + runID + "/" + b.tree(usual), "approvals", "lessons", "files", "jobs", "alerts", "deliveries",
		"usage", "lanes", "keys", "users", "audit", "grants",
	}
	times := map[string][]time.Duration{}
	for range 5 {
		for _, page := range pages {
			times[page] = append(times[page], durationsOf(tab, fmt.Sprintf("timeOfVisit(%q)", "#/"+page))...)
		}
	}
	header("A page of the console", "From the click until it is painted")
	for _, page := range pages {
		row(page, middle(times[page]))
	}
}
