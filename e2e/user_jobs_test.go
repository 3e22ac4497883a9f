package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

// firstIsOwner makes person 1 of knownPeople the operator.
const firstIsOwner = `commands: {ownerAllowFrom: [1]},`

// addHourly is a message for relayToCron, with further fields of the job.
func addHourly(message, fields string) string {
	const format = `{"action": "add", "job": {"schedule": {"everyMs": 3600000}, "payload": {"message": %q}%s}}`
	return fmt.Sprintf(format, message, fields)
}

func jobIDIn(t *testing.T, reply string) string {
	t.Helper()
	found := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(strings.ReplaceAll(reply, "&#34;", `"`))
	require.NotNil(t, found, reply)
	return found[1]
}

// fire runs a job now, and returns it once that time is in its history.
func fire(c *rig.Cluster, id string) *broodv1.Job {
	c.T.Helper()
	before := storedJob(c, id).GetStatus().GetLast().GetDueAt().AsTime()
	prints(c, "cron", "run", id)
	c.Eventually("the job has fired", func() bool {
		return storedJob(c, id).GetStatus().GetLast().GetDueAt().AsTime().After(before)
	})
	return storedJob(c, id)
}

// reconfigure replaces text in the config, and waits until that is in force.
func reconfigure(c *rig.Cluster, from, to string) {
	c.T.Helper()
	reloads := func() int { return strings.Count(c.Log().String(), "reloaded the config") }
	before := reloads()
	text := contentOfFile(c.T, c.ConfigPath())
	require.Contains(c.T, text, from)
	c.Write("brood.json5", strings.Replace(text, from, to, 1))
	c.Eventually("the config is reloaded", func() bool { return reloads() > before })
}

func TestAUserSeesAndCountsOnlyTheirOwnJobs(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: relayToCron})
	addJob(c, &broodv1.Job{Message: "the operator's", Schedule: &broodv1.Schedule{Every: durationpb.New(time.Hour)}})
	id := jobIDIn(t, tellAs(c, "alice", addHourly("of Alice", "")))
	made := fire(c, id)
	assert.Equal(t, []string{"default", "web:alice"}, []string{made.GetProject(), made.GetUser()})
	assert.Contains(t, prints(c, "cron"), "web:alice")
	_, err := broodv1.NewJobServiceClient(c.Conn).AddJob(c.Ctx, &broodv1.AddJobRequest{Job: made, Replace: true})
	assert.ErrorContains(t, err, "belongs to whoever adds it", "or her text would run with the operator's rights")

	assert.Contains(t, tellAs(c, "bob", `{"action": "list"}`), `"jobs":[]`)
	assert.NotContains(t, tell(c, "", `{"action": "list"}`), "of Alice")
	for _, action := range []string{"runs", "run", "update", "remove"} {
		call := fmt.Sprintf(`{"action": %q, "jobId": %q}`, action, id)
		assert.Contains(t, tellAs(c, "bob", call), "there is no job")
		assert.Contains(t, tell(c, "", call), "there is no job")
	}
	for range store.MaxAgentJobs - 1 {
		jobIDIn(t, tellAs(c, "alice", addHourly("more", "")))
	}
	assert.Contains(t, tellAs(c, "alice", addHourly("more", "")), "which is the limit")
	jobIDIn(t, tellAs(c, "bob", addHourly("of Bob", "")))
}

func TestAReminderMadeOutsideAChatGoesIntoItsMakersSession(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{Script: relayToCron, Config: firstIsOwner})
	history := func() string {
		_, body := c.HTTP(http.MethodGet, "/v1/history?sessionKey=oven", "")
		return body
	}
	fire(c.Cluster, jobIDIn(t, tell(c.Cluster, "oven", addHourly("the oven", ""))))
	assert.Contains(t, history(), "is due")

	toOwner := `, "delivery": {"channel": "owner"}`
	strangers := fire(c.Cluster, jobIDIn(t, tellAs(c.Cluster, "carol", addHourly("of Carol", toOwner))))
	assert.Equal(t, "agent:main:web:direct:carol", strangers.GetSessionKey())
	assert.Contains(t, tellAs(c.Cluster, "carol", addHourly("m", `, "delivery": {"channel": "telegram", "to": 1}`)),
		"cannot be sent elsewhere")
	assert.Contains(t, tell(c.Cluster, "", addHourly("m", `, "sessionTarget": "isolated"`)), "go to nobody")

	fire(c.Cluster, jobIDIn(t, tell(c.Cluster, "oven", addHourly("asked for", toOwner))))
	assert.Contains(t, c.next().Text, "asked for", "it is the first that the owner is sent")
}

func TestAJobIsSwitchedOffWhenItsMakerIsNoLongerLetIn(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{Script: relayToCron, Config: firstIsOwner})
		makers := map[string]platform.Message{
			"no longer does":   direct("1", addHourly("m", "")),
			"no longer let in": direct("2", addHourly("m", "")),
		}
		if name != "whatsapp" {
			makers["is no longer let in"] = platform.Message{
				From: "2", Room: "10", Thread: "7", Mention: true, Text: addHourly("m", ""),
			}
		}
		jobs := map[string]string{}
		for why, m := range makers {
			jobs[why] = jobIDIn(t, c.talk(m))
			assert.False(t, fire(c.Cluster, jobs[why]).GetDisabled())
			assert.Equal(t, c.chat.PlaceOf(m), c.next().Place)
		}

		reconfigure(c.Cluster, knownPeople, `allowFrom: [1, 3], groupPolicy: "disabled"`)
		reconfigure(c.Cluster, firstIsOwner, `commands: {ownerAllowFrom: [3]},`)
		roots := c.roots()
		for why, id := range jobs {
			stopped := fire(c.Cluster, id)
			assert.True(t, stopped.GetDisabled())
			assert.Contains(t, stopped.GetStatus().GetDisabledBecause(), why)
		}
		assert.Equal(t, roots, c.roots())
	})
}

func TestLastFallsBackOnNobody(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{
		Script: obeyChecklist,
		Config: firstIsOwner + `agents: {defaults: {heartbeat: {target: "last"}}},`,
		Files: map[string]string{"jobs.json": `[{"id": "mail", "schedule": {"everyMs": 86400000},
			"payload": {"message": "m"}, "delivery": {"mode": "announce"}}]`},
	})
	c.talk(direct("2", "hello"))
	beatWith(c.Cluster, "say for nobody")
	c.talk(direct("1", "hello"))
	c.talk(platform.Message{From: "2", Room: "10", Mention: true, Text: "hello"})

	_, said := exits(t, 0, c.Command("cron", "import", filepath.Join(c.Dir, "jobs.json")))
	assert.Contains(t, said, "job mail names no chat")
	fire(c.Cluster, "mail")
	beatWith(c.Cluster, "say for the owner")
	post := c.next()
	assert.Equal(t, c.chat.PlaceOf(direct("1", "")), post.Place)
	assert.Equal(t, "for the owner", post.Text)
}

func TestAWakeRunsAsTheHooksUserAndTheChecklistAsTheOperator(t *testing.T) {
	t.Parallel()
	const token = "token-of-the-hooks-0123456789"
	c := rig.Start(t, rig.Options{
		Config: `hooks: {enabled: true, token: "` + token + `"},`,
		Files:  map[string]string{"workspace/MEMORY.md": "PRIVATE-NOTE", checklistPath: "PRIVATE-CHECKLIST"},
	})
	tell(c, "", "PRIVATE-TALK")
	status, _ := postWith(c, "/hooks/wake", token, `{"text": "AN-EVENT", "mode": "next-heartbeat"}`)
	require.Equal(t, http.StatusOK, status)
	prints(c, "heartbeat", "run")
	awaitHeartbeat(c, "the event is taken", func(h *broodv1.Heartbeat) bool { return h.GetEvents() == 0 })

	calls := c.Model.Calls()
	require.Len(t, calls, 3)
	assert.Contains(t, calls[1].Last(), "PRIVATE-CHECKLIST")
	assert.NotContains(t, calls[1].Text(), "AN-EVENT")
	assert.Contains(t, calls[2].Last(), "AN-EVENT")
	assert.NotContains(t, calls[2].System+calls[2].Text(), "PRIVATE")
}

func TestARunThatWasAskedForOutlastsADisable(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Processes: rig.OneOfEach()})
	prints(c, "cron", "add", "--id", "once", "--every", "1s", "work")
	prints(c, "cron", "run", "once")
	prints(c, "cron", "disable", "once")
	c.Serve(node.Heartbeat)
	awaitFirings(c, 1)
	j := storedJob(c, "once")
	assert.True(t, j.GetDisabled())
	assert.Nil(t, j.GetStatus().GetNextRunAt())
	assert.Equal(t, 1, countRoots(c))
}

func TestImportNamesWhatItDropsAndALongTextIsMarked(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: relayToCron, Files: map[string]string{"jobs.json": `[{"id": "k",
		"schedule": {"kind": "cron", "expr": "0 7 * * *", "timezone": "Asia/Tokyo"}, "state": {}, "createdAtMs": 1,
		"payload": {"message": "` + strings.Repeat("x", 600) + `", "fallbacks": ["mock/m"]}, "quietHours": "22-06"}]`}})
	_, said := exits(t, 0, c.Command("cron", "import", filepath.Join(c.Dir, "jobs.json")))
	assert.Contains(t, said, "jobs.json:1:2: job k is imported without payload.fallbacks, quietHours\n")
	assert.Equal(t, "Asia/Tokyo", storedJob(c, "k").GetSchedule().GetTimezone())
	assert.Contains(t, tell(c, "", `{"action": "list"}`), "x… [100 more bytes]")
}

func TestAJobSpendsWithinItsMakersDayAndEndsWithTheirKey(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if strings.Contains(call.Last(), "scheduled job") {
			return scripted.Response{Text: "dear", Usage: scripted.Usage{Input: 2_000_000}}
		}
		return relayToCron(call)
	}})
	keys := broodv1.NewKeyServiceClient(c.Conn)
	made, err := keys.CreateKey(c.Ctx, &broodv1.CreateKeyRequest{
		Name: "shop", Role: broodv1.KeyRole_KEY_ROLE_APP, Project: "shop", UserDailyCostUsd: 3,
	})
	require.NoError(t, err)
	_, answer := postWith(c, "/v1/messages", made.GetSecret(),
		fmt.Sprintf(`{"user": "ann", "wait": true, "text": %q}`, addHourly("m", `, "sessionTarget": "isolated"`)))
	id := jobIDIn(t, strings.ReplaceAll(answer, `\"`, `"`))

	first := fire(c, id)
	assert.Equal(t, []string{"shop", "ann"}, []string{first.GetProject(), first.GetUser()})
	assert.Equal(t, "dear", fire(c, id).GetStatus().GetLast().GetSummary())
	third := fire(c, id).GetStatus().GetLast()
	if first.GetStatus().GetLast().GetDueAt().AsTime().YearDay() == third.GetEndedAt().AsTime().YearDay() {
		assert.Contains(t, third.GetSummary(), "daily budget")
	}

	_, err = keys.RevokeKey(c.Ctx, &broodv1.RevokeKeyRequest{Id: made.GetKey().GetId()})
	require.NoError(t, err)
	assert.Contains(t, fire(c, id).GetStatus().GetDisabledBecause(), "expired or been revoked")
}
