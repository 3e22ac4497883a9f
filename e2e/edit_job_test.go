package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func TestAnEditChangesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: echo})
	prints(c, "cron", "add", "--id", "j", "--name", "Old", "--every", "1h", "--model", "mock/other", "old words")
	fire(c, "j")
	due := storedJob(c, "j").GetStatus().GetNextRunAt().AsTime()

	assert.Contains(t, prints(c, "cron", "edit", "j", "--model", "", "new", "words"), "Changed job j")
	edited := storedJob(c, "j")
	assert.Equal(t, "Old", edited.GetName())
	assert.Equal(t, "new words", edited.GetMessage())
	assert.Empty(t, edited.GetModel())
	assert.Equal(t, due, edited.GetStatus().GetNextRunAt().AsTime())
	assert.Contains(t, fire(c, "j").GetStatus().GetLast().GetSummary(), "new words")
	assert.Equal(t, []string{"other", "m"}, modelsCalled(c))
	assert.Contains(t, prints(c, "cron", "runs", "j"), "old words", "its history stays")

	prints(c, "cron", "edit", "j", "--every", "7d")
	due = storedJob(c, "j").GetStatus().GetNextRunAt().AsTime()
	assert.WithinDuration(t, time.Now().Add(7*24*time.Hour), due, time.Hour)

	for _, wrong := range [][]string{{}, {"j"}, {"j", "--tz", "UTC"}, {"j", "--to", "1"}} {
		exits(t, 2, c.Command(append([]string{"cron", "edit"}, wrong...)...))
	}
}

func TestAnEditKeepsAWebhooksSecretAndNeverStoresOneInTheClear(t *testing.T) {
	t.Parallel()
	oldURL, _ := webhook(t, func(http.ResponseWriter, *http.Request) {})
	newURL, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := rig.Start(t, rig.Options{})
	addJob(c, hourlyJob("j", "go"))
	setWebhook := func(url string) {
		job := &broodv1.Job{Webhook: &broodv1.Webhook{Url: url, Secret: hookSecret}}
		request := &broodv1.EditJobRequest{Id: "j", Job: job, Fields: []string{"webhook"}}
		answer, err := holderOf(c, rig.Token).EditJob(c.Ctx, request)
		require.NoError(t, err)
		assert.Empty(t, answer.GetJob().GetWebhook().GetSecret())
		assertNotStored(c, hookSecret)
	}

	setWebhook(oldURL)
	prints(c, "cron", "edit", "j", "--webhook", newURL)
	fire(c, "j")
	assertSigned(c, receive(c, calls))

	setWebhook("")
	assert.Nil(t, storedJob(c, "j").GetWebhook())
}

func TestAWrongEditIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	addJob(c, hourlyJob("j", "go"))
	before := storedJob(c, "j")
	for body, words := range map[string]string{
		`{}`: "fields must name",
		`{"fields": ["user"], "job": {"user": "ann"}}`:                                  "can have only",
		`{"fields": ["name"], "job": {"name": "n", "message": "m"}}`:                    "does not name",
		`{"fields": ["message"]}`:                                                       "message",
		`{"fields": ["schedule"]}`:                                                      "schedule",
		`{"fields": ["schedule"], "job": {"schedule": {"every": "0.1s"}}}`:              "at least",
		`{"fields": ["schedule"], "job": {"schedule": {"at": "2001-01-01T00:00:00Z"}}}`: "no time in the future",
		`{"fields": ["agentId"], "job": {"agentId": "absent"}}`:                         "absent",
		`{"fields": ["webhook.url"], "job": {"webhook": {}}}`:                           "is missing",
		`{"fields": ["webhook"], "job": {"webhook": {"url": "nowhere"}}}`:               "http or https",
	} {
		status, answer := c.HTTP(http.MethodPost, "/v1/jobs/j/edit", body)
		assert.Contains(t, []int{http.StatusBadRequest, http.StatusNotFound}, status, body)
		assert.Contains(t, answer, words, body)
	}
	assert.True(t, proto.Equal(before, storedJob(c, "j")))
}

func TestAKeyGainsNothingByEditingAJob(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `agents: {list: [{id: "main"}, {id: "side"}]}`})
	app := appOf(c, "shop")
	added := app.addJob(&broodv1.AddJobRequest{User: "ann", Job: hourlyJob("j", "go")})
	narrow := holderOf(c, rig.Token).makeKey(&broodv1.CreateKeyRequest{
		Name: "narrow", Role: broodv1.KeyRole_KEY_ROLE_APP, Project: "shop", Agents: []string{"main"},
	})
	edit := func(field string, job *broodv1.Job) error {
		request := &broodv1.EditJobRequest{Id: added.GetId(), Job: job, Fields: []string{field}}
		return errorOf(narrow.EditJob(c.Ctx, request))
	}
	assert.ErrorContains(t, edit("agentId", &broodv1.Job{AgentId: "side"}), "side")
	assert.ErrorContains(t, edit("model", &broodv1.Job{Model: "mock/other"}), "mock/other")
	assert.ErrorContains(t, edit("chat", &broodv1.Job{Chat: &broodv1.ChatTarget{Channel: "owner"}}), "admin")
	assert.ErrorContains(t, edit("webhook", &broodv1.Job{Webhook: &broodv1.Webhook{Url: c.ModelURL}}), "admin")

	require.NoError(t, edit("message", &broodv1.Job{Message: "mine now"}))
	prints(c, "keys", "revoke", narrow.id)
	assert.Contains(t, app.fire(added.GetId()).GetSummary(), "expired or been revoked")
	assert.Empty(t, c.Model.Calls())
}
