//go:build external

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// inZone puts the browser in a time zone, for the pages that it loads from now on.
func (b *browser) inZone(zone string) {
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		params := emulation.SetTimezoneOverrideParams{TimezoneID: zone}
		_, err := cdp.Call(ctx, target, emulation.SetTimezoneOverride, params)
		return err
	}))
}

func TestConsoleShowsJobsWithTheirTimesAndHistory(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(*scripted.Call) scripted.Response {
		return scripted.Say("A good year.")
	}}))
	addJob(b.Cluster, &broodv1.Job{
		Id: "a", Name: "Yearly report", Message: "Sum up the year.",
		Schedule: &broodv1.Schedule{Cron: "0 9 1 1 *", Timezone: "UTC"},
	})
	weekly := &broodv1.Schedule{Every: durationpb.New(7 * 24 * time.Hour)}
	addJob(b.Cluster, &broodv1.Job{Id: "b", Message: "Tidy up.", Schedule: weekly})
	year := storedJob(b.Cluster, "a").GetStatus().GetNextRunAt().AsTime().Year()
	b.inZone("Asia/Tokyo")
	b.signIn()
	b.click("nav a", "Jobs")
	b.see(".heading", "Times are in Asia/Tokyo")
	b.see("tbody", "0 9 1 1 * in UTC")
	b.see("tbody", fmt.Sprintf("Jan 1, %d, 18:00 GMT+9", year))
	b.see("tbody", "every week")
	b.see("td[data-title=Last]", "never")

	b.click("button", "Run now")
	b.see("td[data-title=Last]:has(time) .badge", "ok")
	b.doubleClick("button", "Disable", func() { b.aim("button", "Enable") })
	b.awaitActions()
	assert.True(t, storedJob(b.Cluster, "a").GetDisabled())
	b.see("tbody .badge", "disabled")
	b.checkLooks("jobs")

	b.click("tbody a", "Yearly report")
	b.see(".facts", "Sum up the year.")
	b.see("tbody", "A good year.")
	b.checkLooks("job")
	b.click("button", "Enable")
	b.see(".facts", fmt.Sprint(year))
	b.click("tbody a", "A good year.")
	b.see(".reply", "A good year.")
}

func TestConsoleAddsEditsAndRemovesAJob(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{}))
	b.expected = []string{"400 (Bad Request) " + b.URL + "/v1/jobs", "404 (Not Found) " + b.URL + "/v1/jobs/"}
	b.otherOrigins = []string{"data:"} // the browser's own icon for a date's field
	b.inZone("Asia/Tokyo")
	b.signIn()
	b.click("nav a", "Jobs")
	b.see(".empty", "No jobs")
	b.click("a", "Add a job")
	b.fill("name", "Morning")
	b.fill("message", "Sum up the night.")
	b.choose("kind", "cron")
	b.fill("cron", "at seven")
	b.choose("target", "webhook")
	b.fill("url", b.ModelURL+"/hook")
	b.reload()
	assert.Equal(t, "Sum up the night.", b.value("message"))
	b.fill("secret", hookSecret)
	assert.NotContains(t, evaluate[string](b, "JSON.stringify(localStorage)"), hookSecret)
	b.click("button", "Add the job")
	b.see("dialog .problem", "cron")
	b.checkLooks("job-form")
	b.replace("cron", "0 7 1 1 *")
	b.click("button", "Add the job")
	b.see("h1", "Morning")
	id := strings.TrimPrefix(evaluate[string](b, "location.hash"), "#/jobs/")
	assert.Equal(t, "0 7 1 1 *", storedJob(b.Cluster, id).GetSchedule().GetCron())

	b.click("a", "Edit")
	b.choose("kind", "every")
	b.replace("amount", "2")
	b.choose("unit", "week")
	prints(b.Cluster, "cron", "edit", id, "Changed meanwhile.")
	b.click("button", "Save")
	b.see(".facts", "every 2 weeks")
	edited := storedJob(b.Cluster, id)
	assert.Equal(t, "Changed meanwhile.", edited.GetMessage())
	assert.Equal(t, b.ModelURL+"/hook", edited.GetWebhook().GetUrl())

	b.click("a", "Edit")
	b.choose("kind", "at")
	b.see("[name=at]", "")
	evaluate[bool](b, `{
		const field = document.querySelector("[name=at]");
		field.value = "2099-05-01T09:00";
		field.dispatchEvent(new Event("input"));
	}`)
	b.choose("target", "")
	b.click("button", "Save")
	b.see(".facts", "once, on May 1, 2099, 09:00")
	edited = storedJob(b.Cluster, id)
	assert.Equal(t, time.Date(2099, time.May, 1, 0, 0, 0, 0, time.UTC), edited.GetSchedule().GetAt().AsTime())
	assert.Nil(t, edited.GetWebhook())

	b.click("button", "Remove")
	b.click("dialog button", "Remove")
	b.see(".empty", "No jobs")
}

func TestConsoleShowsHeartbeatsAndTheirAlerts(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{
		Config: `agents: {defaults: {heartbeat: {every: "30m"}}}`,
		Files:  map[string]string{checklistPath: "say The disk is <b>full</b>."},
		Script: obeyChecklist,
	}))
	b.signIn()
	b.click("nav a", "Alerts")
	b.see(".empty", "No alerts")
	b.click("nav a", "Jobs")
	b.see("tbody", "every 30 minutes")
	b.click("button", "Beat now")
	b.see("tbody .badge", "alert")
	b.click("tbody a", "Alerts")
	b.see("article", "The disk is <b>full</b>.")
	assert.Equal(t, "main", b.value("agent"))
	b.checkLooks("alerts")
}

func TestConsoleWarnsOfADeadSchedulerOrHeartbeatService(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Processes: rig.OneOfEach()}))
	b.expected = []string{"status of 503"}
	heartbeat := b.Serve(node.Heartbeat)
	addJob(b.Cluster, hourlyJob("j", "go"))
	fire(b.Cluster, "j")
	b.signIn()
	b.click("nav a", "Jobs")
	b.see("tbody .badge", "ok")
	b.count(".warning", 0)

	heartbeat.Kill()
	b.see(".warning", "No heartbeat service answers")
	b.click("button", "Run now")
	b.see("tbody .badge", "overdue")
	b.Serve(node.Heartbeat)
	b.count(".warning, .badge[data-tone=error]", 0)

	b.click("nav a", "Lanes")
	b.see("tbody", "subagent")
	b.Live(node.Scheduler)[0].Kill()
	b.see(".warning", "No scheduler has answered")
	b.see(".stale", "may be out of date")
	b.checkLooks("no-scheduler")
	b.Serve(node.Scheduler)
	b.count(".warning[role=alert]", 0)
}
