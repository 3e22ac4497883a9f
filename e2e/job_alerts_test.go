package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

func retiredModel(*scripted.Call) scripted.Response {
	return scripted.Fail(400, `{"error":{"message":"that request is no longer taken"}}`)
}

// failTimes has a job fail, on top of the failures that it is made to have had.
func failTimes(c *rig.Cluster, id string, had, more int32) *broodv1.Job {
	c.T.Helper()
	rec, err := c.DB.Job(c.Ctx, id)
	require.NoError(c.T, err)
	rec.Job.Status.Failures = had
	require.NoError(c.T, c.DB.SaveJob(c.Ctx, rec, false))
	for range more {
		fire(c, id)
	}
	job := storedJob(c, id)
	require.Equal(c.T, had+more, job.GetStatus().GetFailures())
	return job
}

func TestFailureAlertsKeepToTheirThresholdCooldownAndChat(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{
		Script: retiredModel, Config: firstIsOwner + `cron: {failureAlert: {channel: "telegram", to: 2}},`,
	})
	heardBy := func(person string) string {
		post := c.next()
		assert.Equal(t, c.chat.PlaceOf(direct(person, "")), post.Place, post.Text)
		return post.Text
	}
	prints(c.Cluster, "cron", "add", "--id", "backup", "--name", "Nightly", "--every", "1d", "Back up")
	failTimes(c.Cluster, "backup", 0, 3)
	alert := heardBy("2")
	assert.Regexp(t, `(?s)Nightly.*backup.* has failed 2 times in a row.*the model gave no answer`, alert)
	assert.NotContains(t, alert, "no longer taken", "a provider's own words stay out of a chat")

	prints(c.Cluster, "cron", "add", "--id", "quiet", "--every", "1d", "--no-alert", "Tidy up")
	failTimes(c.Cluster, "quiet", 0, 2)
	_, err := broodv1.NewJobServiceClient(c.Conn).AddJob(c.Ctx, &broodv1.AddJobRequest{User: "ann", Job: &broodv1.Job{
		Id: "anns", Message: "m", Schedule: &broodv1.Schedule{Every: durationpb.New(time.Hour)},
	}})
	require.NoError(t, err)
	assert.True(t, failTimes(c.Cluster, "anns", 8, 2).GetDisabled())

	prints(c.Cluster, "cron", "edit", "backup", "--alert-cooldown", "0s", "--alert-channel", "owner")
	failTimes(c.Cluster, "backup", 3, 1)
	assert.Contains(t, heardBy("1"), "failed 4 times")

	prints(c.Cluster, "cron", "edit", "backup", "--alert-after", "0")
	assert.True(t, failTimes(c.Cluster, "backup", 9, 1).GetDisabled())
	last := map[string]string{}
	for range 2 {
		post := c.next()
		last[post.Room] = post.Text
	}
	assert.Contains(t, last["1"], "10 times in a row, and is switched off")
	assert.Equal(t, last["1"], last["2"])

	failTimes(c.Cluster, "quiet", 9, 1)
	assert.Regexp(t, `quiet.*switched off`, heardBy("1"))
	assert.Len(t, c.chat.Posts(c.Ctx, 0), c.read)
}

func TestAnAlertIsSentOnceThoughItsReplicaDiesBeforeNotingIt(t *testing.T) {
	t.Parallel()
	url, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Processes: rig.OneOfEach(),
		Script:    func(call *scripted.Call) scripted.Response { return latch.Then(call, retiredModel(call)) },
	})
	doomed := c.Serve(node.Heartbeat)
	prints(c, "cron", "add", "--id", "backup", "--every", "1d",
		"--alert-after", "1", "--alert-cooldown", "0s", "--alert-webhook", url, "Back up")
	prints(c, "cron", "run", "backup")
	c.Eventually("it runs", func() bool { return storedJob(c, "backup").GetStatus().GetCurrent() != nil })
	// The lock stops the replica after the alert, and before the job's record.
	tx, err := c.DB.Begin(c.Ctx)
	require.NoError(t, err)
	defer tx.Rollback(c.Ctx) //nolint:errcheck // it is over by then, unless the test has failed
	_, err = tx.Exec(c.Ctx, "SELECT FROM jobs FOR UPDATE")
	require.NoError(t, err)
	latch.Open()
	nextAlert := func() string {
		var event struct{ Type, Text string }
		require.NoError(t, json.Unmarshal(receive(c, calls).body, &event))
		assert.Equal(t, "text", event.Type)
		return event.Text
	}
	assert.Contains(t, nextAlert(), "The job backup has failed. ")
	doomed.Kill()
	require.NoError(t, tx.Rollback(c.Ctx))
	assert.Zero(t, storedJob(c, "backup").GetStatus().GetFailures())

	c.Serve(node.Heartbeat)
	awaitFirings(c, 1)
	fire(c, "backup")
	assert.Contains(t, nextAlert(), "failed 2 times")
	assert.Empty(t, calls)
}

func TestAKeyBelowAdminCannotSendAlertsToAChatOrAPrivateAddress(t *testing.T) {
	t.Parallel()
	url, calls := webhook(t, func(http.ResponseWriter, *http.Request) {})
	c := rig.Start(t, rig.Options{Script: retiredModel})
	app := appOf(c, "shop")
	withAlert := func(alert *broodv1.FailureAlert) *broodv1.AddJobRequest {
		hourly := &broodv1.Schedule{Every: durationpb.New(time.Hour)}
		return &broodv1.AddJobRequest{Job: &broodv1.Job{Id: "j", Message: "m", Schedule: hourly, FailureAlert: alert}}
	}
	_, err := app.AddJob(c.Ctx, withAlert(&broodv1.FailureAlert{Chat: &broodv1.ChatTarget{Channel: "owner"}}))
	assert.ErrorContains(t, err, "a chat as a job's target")

	app.addJob(withAlert(&broodv1.FailureAlert{After: 1, WebhookUrl: url}))
	app.fire("j")
	c.Eventually("the alert is refused", func() bool {
		found := deliveries(c)
		return len(found) == 1 && strings.Contains(found[0].GetLastError(), "not public")
	})
	assert.Empty(t, calls)
}
