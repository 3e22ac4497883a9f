package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/scripted"
)

// withHistory are the platforms on which brood can look other messages up.
const withHistory = "discord slack feishu"

func TestAThreadUnderTheBotsAnswerGoesOnFromWhatThePersonHasSeen(t *testing.T) {
	onPlatforms(t, withHistory, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople+", historyLimit: 3", rig.Options{
			Script: func(call *scripted.Call) scripted.Response {
				if strings.HasSuffix(call.Last(), "when?") {
					return scripted.Say("On Friday.")
				}
				return sayOK(call)
			},
		})
		c.chat.Say(mentionIn("", "when?"))
		thread := c.chat.ThreadUnder(c.next())
		for _, text := range []string{"one", "two", "three"} {
			c.chat.Say(platform.Message{From: "2", Room: "100", Thread: thread, Bot: true, Text: "a bot's " + text})
		}
		// On Slack and Feishu a person's message here counts as a reply to the bot.
		why := platform.Message{From: "1", Room: "100", Thread: thread, Mention: name == "discord", Text: "why then?"}
		assert.Regexp(t, `\]\n\[From you:\]\n> On Friday\.\n\n\[[\w ]+ \(id 1\)\] why then\?$`, c.shownFor(why))
		assert.NotContains(t, c.shownFor(why), "On Friday", "the session has it by now")
	})
}

func TestAMentionInAThreadBringsItsLatestMessages(t *testing.T) {
	onPlatforms(t, withHistory, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople+", historyLimit: 4", rig.Options{Script: sayOK})
		first := c.chat.Say(platform.Message{From: "2", Room: "100", Text: "The build fails."})
		thread := c.chat.ThreadOn(first)
		for _, text := range []string{"a", "b", "c", "d", "e"} {
			c.chat.Say(platform.Message{From: "2", Room: "100", Thread: thread, Text: text})
		}
		var quoted []string
		for line := range strings.Lines(c.shownFor(mentionIn(thread, "sum this up"))) {
			if text, isQuoted := strings.CutPrefix(line, "> "); isQuoted {
				quoted = append(quoted, strings.TrimSpace(text))
			}
		}
		assert.Equal(t, []string{"The build fails.", "c", "d", "e"}, quoted)
	})
}

func TestAChildsThreadHangsOnAMessageWithItsName(t *testing.T) {
	onPlatforms(t, withHistory, func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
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
		c.chat.Say(mentionIn("", "hand over"))
		title := c.next()
		assert.Equal(t, platform.Post{Place: platform.Place{Room: "100"}, Text: "be the expert"}, title)
		inThread := platform.Message{From: "2", Room: "100", Thread: c.chat.ThreadUnder(title), Text: "with no mention"}
		if name == "feishu" {
			assert.Equal(t, platform.Post{Place: c.chat.PlaceOf(inThread), Text: "Reply in this thread."}, c.next())
		}
		assert.Equal(t,
			map[platform.Place][]string{title.Place: {"parent"}, c.chat.PlaceOf(inThread): {"expert"}}, c.answers(2))
		assert.Equal(t, "expert", c.talk(inThread))
		assert.Equal(t, "parent", c.talk(mentionIn("", "and here?")))
	})
}

func TestAThreadThatIsOpenedAgainIsTheSameOne(t *testing.T) {
	onPlatforms(t, "discord feishu", func(t *testing.T, name string) {
		server := platform.Start(t, name)
		server.Say(mentionIn("", "the room exists"))
		account := accountOn(t, server)
		opener := platforms.Open(account).(channel.ThreadOpener)
		first, err := opener.OpenThread(t.Context(), account.Chat("100", ""), "title", "key")
		require.NoError(t, err)
		posts := server.Posts(t.Context(), 1)
		again, err := opener.OpenThread(t.Context(), account.Chat("100", ""), "title", "key")
		require.NoError(t, err)
		assert.Equal(t, first.String(), again.String())
		assert.Equal(t, posts, server.Posts(t.Context(), 0))

		within, err := opener.OpenThread(t.Context(), first, "title", "another key")
		require.NoError(t, err)
		assert.Nil(t, within, "a thread has no threads")
	})
}
