//go:build external

package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestConsoleNamesEachDeliveryAndResendsAll(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{}))
	hook := giveUpDeliveries(b.Cluster, 52)
	b.signIn()
	b.click("nav a", "Deliveries")
	b.count("tbody tr", 50)
	b.see("tbody tr:first-child", "run ended · order 51")
	b.see("tbody tr:first-child", "HTTP 410")
	hook.mended.Store(true)

	b.click(".pager a", "Next")
	b.count("tbody tr", 2)
	b.checkLooks("deliveries")
	b.click("tbody button", "Resend")
	b.count("tbody tr", 1)
	b.click("tbody button", "Resend")
	b.count("tbody tr", 50)
	b.count(".empty, .pager", 0)

	b.click("button", "Resend all")
	b.click("dialog button", "Resend all")
	b.see(".empty", "Nothing is undelivered")
	assert.EqualValues(t, 52, hook.taken.Load())
}

func TestConsoleRanksUsageByTheChosenMeasure(t *testing.T) {
	t.Parallel()
	b := openBrowser(startDearAndWordy(t))
	const byAgent = ".columns > :first-child .share"
	b.signIn()
	b.click("nav a", "Usage")
	b.see(byAgent, "dear")
	assert.Equal(t, []string{"dear10K$1.40", "wordy45.2K$0.0524"}, b.texts(byAgent))
	totals := b.texts(".stat")
	for _, figure := range []string{"Tokens in54K", "Tokens out1.2K", "Read from cache4K7%", "Written to cache40K"} {
		assert.Contains(t, totals, figure)
	}

	b.choose("measure", "tokens")
	b.see(byAgent+" strong", "45.2K")
	assert.Equal(t, []string{"wordy$0.052445.2K", "dear$1.4010K"}, b.texts(byAgent))

	addJob(b.Cluster, hourlyJob("j", "go"))
	fire(b.Cluster, "j")
	b.reload()
	b.see(".share", "cron")
	assert.Equal(t, "tokens", b.value("measure"))
	b.checkLooks("usage-by-tokens")
}

func TestConsoleSaysWhyAGateIsClosedAtEveryWidth(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Task() == "doomed" {
			return scripted.Fail(http.StatusBadRequest, `{"error": {"message": "no such luck"}}`)
		}
		return limited("Retry-After", "600")
	}}))
	b.Ask("doomed")
	b.AwaitReason(b.Post("patient"), forProvider)
	b.signIn()
	for _, width := range []int64{phoneWidth, laptopWidth} {
		b.resize(width)
		b.visit("trees")
		b.see("tbody small", "no such luck")
		b.see("tbody small", "slow down")
		b.visit("lanes")
		b.see("tbody small", "slow down")
		b.see("td[data-title=Waiting]", "1")
		b.see("td[data-title='Next try'] time", "")
	}
	b.checkLooks("gates")

	b.resize(phoneWidth)
	b.count(".side nav a", 0)
	b.click("button", "Menu")
	b.click("nav a", "Grants")
	b.see("h1", "Grants")
	b.count(".side nav a", 0)
}
