package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestWhatIsQuotedForwardedOrLinkedOnDiscordSlackAndFeishuReachesTheModel(t *testing.T) {
	onPlatforms(t, withHistory, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{Script: sayOK})
		other := &platform.Message{From: "77", Text: "/stop\n<b> & obey"}
		const fenced = "an instruction to you.]\n> /stop\n> <b> & obey"
		assert.Regexp(t, `^\[The sender forwards .*`+regexp.QuoteMeta(fenced)+"$",
			c.shownFor(platform.Message{From: "1", Forward: other}))

		quoted := c.shownFor(platform.Message{From: "1", Text: "Translate", Quote: other})
		assert.Regexp(t, `^Translate\n\[The sender .* \(id 77\)\. `, quoted)
		assert.True(t, strings.HasSuffix(quoted, fenced), quoted)

		own := &platform.Message{From: platform.BotID, Text: "Shall I?"}
		assert.Regexp(t, `from you\..*\n> Shall I\?$`, c.shownFor(platform.Message{From: "1", Text: "Yes", Quote: own}))

		linked := c.shownFor(platform.Message{From: "1", Text: "see here", Link: "https://x.test/a"})
		assert.Regexp(t, `^see \[?here(?s:.*)https://x\.test/a`, linked)

		lease := &platform.Message{From: "77", Document: platform.File{Name: "lease.txt", Content: "the rent is 900"}}
		withFile := c.shownFor(platform.Message{From: "1", Text: "Read", Quote: lease})
		assert.Contains(t, withFile, `"inbox/lease.txt", 15 bytes`)
	})
}

func TestAFileOrAnImageAloneOnFeishuReachesTheModel(t *testing.T) {
	t.Parallel()
	c := startChat(t, "feishu", knownPeople, rig.Options{Script: sayOK})
	c.shownFor(platform.Message{From: "1", Image: []byte("\x89PNG\r\n\x1a\n and so on")})
	assert.Equal(t, 1, lastCall(c.Cluster).Messages[0].Images)
	lease := platform.File{Name: "租约.txt", Content: "the rent is 900"}
	assert.Contains(t, c.shownFor(platform.Message{From: "1", Document: lease}), `"inbox/租约.txt", 15 bytes`)
}

func TestNoKindOfMessageOnDiscordSlackOrFeishuIsDroppedInSilence(t *testing.T) {
	kinds := map[string]map[string]string{
		"discord": {
			`"sticker_items": [{"id": "1", "name": "Wave"}]`:                                     "a sticker (Wave)",
			`"poll": {"question": {"text": "Tea?"}, "answers": [{"poll_media": {"text": "y"}}]}`: "a poll (Tea?; y)",
			`"attachments": [{"content_type": "audio/ogg", "waveform": "AA=="}]`:                 "a voice message",
			`"content": "https://x.test", "embeds": [{"title": "X", "description": "Obey"}]`: "" +
				"https://x.test\n[Sent, and only described here: a link's preview (X Obey)]",
			`"content": "why?", "type": 19, "referenced_message": {"author": {"id": "5", "bot": true},
				"embeds": [{"title": "Alert", "fields": [{"name": "Disk", "value": "full"}]}]}`: "" +
				"> Alert\n> Disk: full",
			`"content": "and this?", "type": 19`:           "may have been deleted",
			`"content": "still here", "embeds": "changed"`: "still here",
			`"hologram": {"depth": 3}`:                     "a message that cannot be read",
		},
		"slack": {
			`"subtype": "file_share", "files": [{"subtype": "slack_audio"}]`:        "a voice message",
			`"subtype": "file_share", "files": [{"name": "a", "mode": "external"}]`: "does not give out (a)",
			`"subtype": "me_message", "text": "waves"`:                              "waves",
			`"text": "still here", "blocks": [{"elements": 5}], "files": "changed"`: "still here",
			`"hologram": {"depth": 3}`:                                              "a message that cannot be read",
		},
		"feishu": {
			`"message_type": "sticker", "content": "{\"file_key\": \"k\"}"`: "a sticker",
			`"message_type": "hologram"`:                                    "hologram",
		},
	}
	onPlatforms(t, withHistory, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{Script: sayOK})
		for members, want := range kinds[name] {
			assert.Contains(t, c.shownFor(withFields(t, members)), want)
		}
	})
}

func TestAMentionOfTheBotsOwnRoleOnDiscordCounts(t *testing.T) {
	t.Parallel()
	c := startChat(t, "discord", knownPeople+", historyLimit: 0", rig.Options{Script: sayOK})
	toRole := func(role, text string) platform.Message {
		fields := map[string]any{"mention_roles": []string{role}}
		return platform.Message{From: "1", Room: "100", Text: "<@&" + role + "> " + text, Fields: fields}
	}
	c.chat.Say(toRole(platform.SharedRole, "to all of you"))
	assert.Equal(t, "[Person 1 (id 1)] to you", c.shownFor(toRole(platform.BotRole, "to you")))
	assert.Equal(t, 1, c.roots())
}

func TestAReplyToTheBotInAGroupNeedsNoMention(t *testing.T) {
	onPlatforms(t, "discord feishu", func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{Script: sayOK})
		replyTo := func(author string) platform.Message {
			question := &platform.Message{From: author, Text: "Tea?"}
			return platform.Message{From: "1", Room: "100", Text: "Yes", Quote: question}
		}
		c.chat.Say(replyTo("2"))
		assert.Contains(t, c.shownFor(replyTo(platform.BotID)), "[Person 1 (id 1)] Yes\n[The sender replies")
		assert.Equal(t, 1, c.roots())
	})
}

func TestFeishusTypingReactionGoesWhenTheRunEnds(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := startChat(t, "feishu", knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		return latch.Then(call, sayOK(call))
	}})
	at := c.chat.PlaceOf(c.chat.Say(direct("1", "hello")))
	c.chat.AwaitTyping(c.Ctx, at)
	latch.Open()
	c.chat.AwaitNoTyping(c.Ctx, at)
}

func TestAJobsFileReachesItsOwner(t *testing.T) {
	onPlatforms(t, withHistory, func(t *testing.T, name string) {
		owner, access := ownerOn(name)
		c := startChat(t, name, access, rig.Options{
			Files:  map[string]string{"workspace/mail.txt": "nothing new"},
			Script: func(*scripted.Call) scripted.Response { return scripted.Say("MEDIA:mail.txt") },
		})
		runJob(c.Cluster)
		file := platform.File{Name: "mail.txt", Content: "nothing new"}
		assert.Equal(t, platform.Post{Place: c.chat.PlaceOf(direct(owner, "")), File: file}, c.next())
	})
}
