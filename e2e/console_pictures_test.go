//go:build external

package e2e

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

const auditTask = "Audit all 8 services before the release"

var (
	auditedServices = []string{"billing", "search", "accounts", "checkout", "mail", "uploads", "reports", "gateway"}
	auditedAspects  = []string{"dependencies", "migrations", "error handling", "test coverage", "API changes"}
	auditFindings   = []string{
		"No findings.", "All as documented.", "Two findings, neither blocks the release.",
		"One call has no deadline; a patch is in the report.",
	}
)

func spawnEach(labels []string, taskFormat string) scripted.Response {
	var calls []scripted.ToolCall
	for _, label := range labels {
		calls = append(calls, spawnWith(fmt.Sprintf(`{"label":%q,"task":%q}`, label, fmt.Sprintf(taskFormat, label))))
	}
	return scripted.Use(append(calls, scripted.Yield())...)
}

func auditStep(call *scripted.Call, variant int) scripted.Response {
	switch task := call.Task(); {
	case task == auditTask:
		lead := spawnEach(auditedServices, "Review %s")
		lead.Text = "I will give each service a reviewer of its own."
		return lead
	case strings.HasPrefix(task, "Review") && call.Replies() == 0:
		reviewer := spawnEach(auditedAspects, "Check the %s of "+strings.TrimPrefix(task, "Review "))
		reviewer.Text = "Five checks, side by side."
		return reviewer
	case strings.HasPrefix(task, "Review"):
		return scripted.Say("Ready to release.")
	case task == "Check the migrations of billing":
		return scripted.Use(scripted.Tool("exec", `{"command":"make migrate-dry-run"}`))
	case task == "Check the test coverage of search":
		return scripted.Response{Finish: scripted.FinishFiltered}
	case task == "Check the API changes of billing", task == "Check the error handling of accounts":
		return scripted.Response{Text: strings.Repeat("The retry loop in client.go has no upper bound. ", 2000)}
	default:
		return scripted.Say(auditFindings[variant%len(auditFindings)])
	}
}

// audit plays a team whose calls differ in length and size, the same way each time.
func audit(call *scripted.Call) scripted.Response {
	variant := int(crc32.ChecksumIEEE([]byte(call.Task())) % 100)
	response := auditStep(call, variant)
	response.Pace = time.Duration(60+variant) * time.Millisecond
	response.Usage = scripted.Usage{Input: 412, Output: int64(300 + 9*variant), CacheRead: 11_840, CacheWrite: 2210}
	return response
}

// TestConsolePictures takes the pictures of docs/images, if BROOD_TEST_SCREENSHOTS names a folder.
func TestConsolePictures(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `models: {providers: {scripted: {baseUrl: "{{model}}", apiKey: "k", api: "anthropic-messages",
				models: [{id: "large", cost: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75}}]}}},
			agents: {defaults: {model: "scripted/large",
				subagents: {maxSpawnDepth: 2, maxChildrenPerAgent: 8, maxConcurrent: 12}}},
			tools: {exec: {ask: "always"}}`,
		Script: audit,
	}))
	b.signIn()
	b.do(chromedp.EmulateViewport(1360, 860))
	b.colorScheme("dark")
	root := b.Post(auditTask)
	b.visit("trees/" + root.GetId())
	b.see(treeRows, "needs approval")
	b.see(treeRows, "ok, 1 failed")
	b.see(treeRows+" .draft", "retry loop")
	b.see("#asking", "1")
	b.saveScreenshot("tree")

	b.click(treeRows, "search")
	b.click(".panel a", "Inspect")
	b.see(".request .prose", "<child_result")
	b.saveScreenshot("inspector")
	b.Stop(root)
}
