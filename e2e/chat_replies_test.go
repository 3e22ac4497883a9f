package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// obeyOrEcho carries out orders, and otherwise answers with the message itself.
func obeyOrEcho(call *scripted.Call) scripted.Response {
	if call.Messages[len(call.Messages)-1].Role == scripted.RoleTool || strings.HasPrefix(call.Last(), "!") {
		return obey(call)
	}
	return scripted.Say(call.Last())
}

func TestAReplyCarriesItsFilesAsTheyWereWhenItWasWritten(t *testing.T) {
	const picture = "\x89PNG\r\n\x1a\n and so on"
	onEachPlatform(t, func(t *testing.T, name string) {
		c := startChat(t, name, "allowFrom: [1]", rig.Options{
			Script: obeyOrEcho,
			Files:  map[string]string{"workspace/chart.png": picture, "workspace/out/a b.csv": "1,2"},
		})
		c.chat.Fail(platform.None, platform.RateLimit)
		assert.Equal(t, "Here.", c.talk(direct("1", "Here.\nMEDIA:chart.png\nMEDIA: out/a b.csv")))
		require.NoError(t, os.Remove(filepath.Join(c.Dir, "workspace/chart.png")))
		c.Write("workspace/out/a b.csv", "changed")
		c.awaitDelivery("it waits", func(d *broodv1.Delivery) bool { return d.GetLastError() != "" })
		c.Restart()
		assert.Equal(t, platform.File{Name: "chart.png", Content: picture}, c.next().File)
		assert.Equal(t, platform.File{Name: "a b.csv", Content: "1,2"}, c.next().File)

		c.chat.Fail(platform.Refuse)
		assert.Equal(t, "The file a b.csv is not attached: the platform refused it.",
			c.talk(direct("1", "MEDIA:out/a b.csv")))
	})
}

func TestTheMessageToolSendsAFileThatTheRunHasJustMade(t *testing.T) {
	t.Parallel()
	for _, name := range folderStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := `workspaces: {store: "` + name + `"},`
			c := startChat(t, "telegram", knownPeople, rig.Options{Config: config, Script: obeyOrEcho})
			file := platform.File{Name: "report.txt", Content: "all is well"}
			send := order("message", "message", "Attached.", "media", file.Name)
			assert.Equal(t, "Attached.", c.talk(direct("1", orderWrite(file.Name, file.Content)+send)))
			assert.Equal(t, file, c.next().File)
			assert.Contains(t, c.next().Text, "accepted")

			c.chat.Say(direct("1", "MEDIA:report.txt"))
			assert.Equal(t, file, c.next().File)
			assert.Contains(t, c.talk(direct("2", "MEDIA:report.txt")), "there is no such file")
		})
	}
}

func TestAHeartbeatsAlertCarriesItsFile(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", "allowFrom: [1]", rig.Options{
		Config: `agents: {defaults: {heartbeat: {every: "24h", target: "owner"}}},`,
		Files:  map[string]string{"workspace/disk.txt": "99%"},
		Script: func(*scripted.Call) scripted.Response { return scripted.Say("The disk is full.\nMEDIA:disk.txt") },
	})
	beatWith(c.Cluster, "Check the disk.")
	assert.Equal(t, "The disk is full.", c.next().Text)
	assert.Equal(t, platform.File{Name: "disk.txt", Content: "99%"}, c.next().File)
}

func TestOnlyAFileOfTheRunsOwnFolderIsSent(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople+`, groups: {"100": {tools: {deny: ["read"]}}}`, rig.Options{
		Config: `commands: {ownerAllowFrom: ["telegram:1"]},`,
		Files:  map[string]string{"outside.txt": "private", "workspace/plans.txt": "plans", "workspace/empty": ""},
		Script: obeyOrEcho,
	})
	outside, plans := filepath.Join(c.Dir, "outside.txt"), filepath.Join(c.Dir, "workspace/plans.txt")
	require.NoError(t, os.Symlink(outside, filepath.Join(c.Dir, "workspace/link.txt")))
	for _, path := range []string{outside, "../outside.txt", "link.txt"} {
		assert.Regexp(t, `^The file \w+\.txt is not attached: it is not in`, c.talk(direct("1", "MEDIA:"+path)))
	}
	assert.Contains(t, c.talk(direct("2", "MEDIA:"+plans)), "is not attached: it is not in")
	assert.Contains(t, c.talk(direct("1", "MEDIA:empty")), "it is empty")
	assert.Contains(t, c.talk(direct("1", order("message", "media", outside))), "nothing was sent")

	c.talk(platform.Message{From: "1", Room: "100", Mention: true, Text: "see\nMEDIA:plans.txt"})
	assert.Contains(t, c.next().Text, "may not read files")
	for _, post := range c.chat.Posts(c.Ctx, 0) {
		assert.Zero(t, post.File)
	}
}

func TestAReplyCannotSendAFileThatItWouldNeedApprovalToRead(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{
		Config: firstIsOwner + `tools: {approve: ["read", "grep"]},`,
		Files:  map[string]string{"workspace/plans.txt": "the plans"},
		Script: func(*scripted.Call) scripted.Response { return scripted.Say("MEDIA:plans.txt") },
	})
	assert.Contains(t, c.talk(direct("1", "send it")), "may not read files")
}

func TestATableAndAProductArriveReadable(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{Script: func(*scripted.Call) scripted.Response {
			return scripted.Say("2*3*4\n\n| item | n |\n|---|--:|\n| tea | 12 |")
		}})
		sent := strings.ReplaceAll(c.talk(direct("1", "go")), `\*`, "*") // as Discord and Feishu show it
		assert.Contains(t, sent, "2*3*4")
		assert.Contains(t, sent, "item   n\n----  --\ntea   12")
	})
}

func TestAFailureThatWhatsAppReportsLaterIsAFailedDelivery(t *testing.T) {
	t.Parallel()
	c := startChat(t, "whatsapp", knownPeople, rig.Options{Script: obeyOrEcho})
	c.talk(direct("1", strings.Repeat("word ", 1000)))
	last := c.next().Text
	failedAt := time.Now().Add(-time.Minute)
	c.chat.ReportFailure(c.Ctx, failedAt)
	failed := deliveries(c.Cluster)
	require.Len(t, failed, 1)
	assert.Equal(t, broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT, failed[0].GetState())
	assert.Contains(t, failed[0].GetLastError(), "Re-engagement message (code 131047)")

	_, err := c.Resend(c.Ctx, &broodv1.ResendRequest{Id: failed[0].GetId()})
	require.NoError(t, err)
	assert.Equal(t, last, c.next().Text, "it goes on from the piece that failed")
	c.Eventually("it is delivered", func() bool { return len(deliveries(c.Cluster)) == 0 })
	c.chat.ReportFailure(c.Ctx, failedAt)
	assert.Empty(t, deliveries(c.Cluster), "the old notice says nothing of the new attempt")
}

func TestOneChatsRateLimitHoldsNoOther(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		latch := rig.NewLatch()
		c := startChat(t, name, knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
			if call.Last() == "two" {
				return latch.Then(call, repeatLast(call))
			}
			return repeatLast(call)
		}})
		c.chat.Fail(platform.ChatLimit)
		c.chat.Say(direct("2", "two"))
		c.chat.Say(direct("1", "one"))
		c.awaitDelivery("it waits", func(d *broodv1.Delivery) bool { return d.GetLastError() != "" })
		latch.Open()
		assert.ElementsMatch(t, []string{"heard one", "heard two"}, []string{c.next().Text, c.next().Text})
		var attempts int
		const ofTheOther = "SELECT attempts FROM deliveries WHERE destination LIKE '%2'"
		require.NoError(t, c.DB.QueryRow(c.Ctx, ofTheOther).Scan(&attempts))
		assert.Equal(t, 1, attempts)
	})
}

func TestAChildInModeSessionGetsAThreadWhereOneCanBeOpened(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Task() == "be the expert":
			return scripted.Say("expert")
		case strings.HasSuffix(call.Last(), "hand over"):
			spawn := scripted.Tool("sessions_spawn", `{"task":"be the expert","mode":"session","thread":true}`)
			return scripted.Use(spawn, scripted.Yield())
		default:
			return scripted.Say("parent")
		}
	}})
	mention := func(room, text string) platform.Message {
		return platform.Message{From: "1", Room: room, Mention: true, Text: text}
	}
	c.chat.Say(mention(platform.Forum, "hand over"))
	assert.ElementsMatch(t, []platform.Post{
		{Place: platform.Place{Room: platform.Forum, Thread: platform.NewTopic}, Text: "expert"},
		{Place: platform.Place{Room: platform.Forum}, Text: "parent"},
	}, []platform.Post{c.next(), c.next()})
	inTopic := platform.Message{From: "2", Room: platform.Forum, Thread: platform.NewTopic, Text: "with no mention"}
	assert.Equal(t, "expert", c.talk(inTopic))
	assert.Equal(t, "parent", c.talk(mention(platform.Forum, "and here?")))

	const withoutTopics = "-200"
	assert.Equal(t, "parent", c.talk(mention(withoutTopics, "hand over")))
	assert.Equal(t, "expert", c.talk(mention(withoutTopics, "and here?")))
}
