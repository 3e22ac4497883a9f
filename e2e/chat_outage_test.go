package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// aRunEach gives each message a run of its own.
const aRunEach = `messages: {queue: {mode: "followup"}},`

func repeatLastWord(call *scripted.Call) scripted.Response {
	return scripted.Say("heard " + regexp.MustCompile(`\w*$`).FindString(call.Last()))
}

func mentionIn(thread, text string) platform.Message {
	return platform.Message{From: "1", Room: "100", Thread: thread, Mention: true, Text: text}
}

// missWhileDead kills the router, and has the platform give up on passing these messages on.
func (c *chatRig) missWhileDead(messages ...platform.Message) {
	c.chat.AwaitAcknowledged(c.Ctx)
	c.Live(node.Router)[0].Kill()
	for _, m := range messages {
		c.chat.Say(m)
	}
	c.chat.GiveUp()
}

// answers returns the texts of the bot's next posts, by place.
func (c *chatRig) answers(count int) map[platform.Place][]string {
	texts := map[platform.Place][]string{}
	for range count {
		post := c.next()
		texts[post.Place] = append(texts[post.Place], post.Text)
	}
	return texts
}

func TestWhatAPlatformHasGivenUpOnIsReadBackInOrderAndOnce(t *testing.T) {
	onPlatforms(t, "slack feishu", func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople,
			rig.Options{Processes: rig.OneOfEach(), Config: aRunEach, Script: repeatLastWord})
		c.talk(direct("1", "before"))
		c.talk(mentionIn("7", "before"))
		c.missWhileDead(direct("1", "a"), direct("1", "b"), direct("1", "c"), direct("1", "d"),
			mentionIn("7", "threaded"))
		live := c.chat.Say(direct("1", "live"))
		c.Serve(node.Router)

		assert.Equal(t, map[platform.Place][]string{
			c.chat.PlaceOf(live):               {"heard a", "heard b", "heard c", "heard d", "heard live"},
			c.chat.PlaceOf(mentionIn("7", "")): {"heard threaded"},
		}, c.answers(6))
		assert.Equal(t, "heard last", c.talk(direct("1", "last")))
		assert.Equal(t, 9, c.roots())
	})
}

func TestSlackReadsBackChatsAndThreadsThatBeganDuringAnOutage(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{Processes: rig.OneOfEach(), Script: repeatLastWord})
	c.chat.Say(mentionIn("", "before"))
	underAnswer := platform.Message{From: "1", Room: "100", Thread: c.chat.ThreadUnder(c.next()), Text: "under"}
	inNewRoom := platform.Message{From: "1", Room: "200", Mention: true, Text: "welcome"}
	c.missWhileDead(
		underAnswer,
		direct("2", "first"),
		platform.Message{From: "1", Room: "200", Mention: true, Text: "before the bot was invited"},
		platform.Message{From: platform.BotID, Room: "200", Fields: map[string]any{"subtype": "channel_join"}},
		inNewRoom,
	)
	c.Serve(node.Router)
	assert.Equal(t, map[platform.Place][]string{
		c.chat.PlaceOf(underAnswer): {"heard under"},
		c.chat.PlaceOf(inNewRoom):   {"heard welcome"},
		{Room: "D2"}:                {"heard first"},
	}, c.answers(3))
	assert.Equal(t, 4, c.roots())
}

func TestASlackAppThatMayNotListItsRoomsReadsBackThoseItKnows(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{Processes: rig.OneOfEach(), Script: repeatLastWord})
	c.chat.WithholdScopes()
	c.talk(direct("1", "before"))
	c.missWhileDead(direct("1", "missed"))
	router := c.Serve(node.Router)
	assert.Equal(t, "heard missed", c.next().Text)
	c.Eventually("the log names the scope", func() bool {
		return strings.Contains(router.Log.String(), "the app needs channels:read")
	})
}

func TestAMessageThatAskedForPairingIsNotReadBack(t *testing.T) {
	onPlatforms(t, "slack feishu", func(t *testing.T, name string) {
		c := startChat(t, name, "", rig.Options{Processes: rig.OneOfEach(), Script: repeatLastWord})
		code := regexp.MustCompile(`approve (\w+)`).FindStringSubmatch(c.talk(direct("5", "hello")))[1]
		_, err := c.ApprovePairing(c.Ctx, &broodv1.ApprovePairingRequest{Code: code})
		require.NoError(t, err)
		c.missWhileDead(direct("5", "missed"))
		c.Serve(node.Router)
		assert.Equal(t, "heard missed", c.next().Text)
		assert.Equal(t, 1, c.roots())
	})
}

// accountOn is for a test of an adapter alone, with no cluster.
func accountOn(t *testing.T, server *platform.Server) config.Connection {
	cfg := configtest.Parse(t, fmt.Sprintf("{channels: {%s: {%s}}}", server.Name, server.Account()))
	return cfg.Accounts[0].Connection
}

func TestAnEventIsAcknowledgedOnlyOnceItIsStored(t *testing.T) {
	onPlatforms(t, "slack feishu", func(t *testing.T, name string) {
		server := platform.Start(t, name)
		listen := func(ctx context.Context, outcome error) error {
			return platforms.Open(accountOn(t, server)).(channel.Listener).Listen(ctx, channel.Receiver{
				Inbox: channel.Inbox{Accept: func(context.Context, *channel.Message) error { return outcome }},
				Up:    func(string) {},
				Save:  func(context.Context, []byte) error { return nil },
			})
		}
		server.Say(direct("1", "hello"))
		notStored := errors.New("the database is down")
		for range 2 {
			require.ErrorIs(t, listen(t.Context(), notStored), notStored)
		}
		assert.Equal(t, 1, server.Unacknowledged())
		go func() { _ = listen(t.Context(), nil) }()
		server.AwaitAcknowledged(t.Context())
	})
}

func TestADiscordSessionThatIsClosedWith4003IsReplaced(t *testing.T) {
	t.Parallel()
	c := startChat(t, "discord", knownPeople, rig.Options{Script: repeatLast})
	c.talk(direct("1", "one"))
	c.chat.InvalidateSession()
	c.chat.SetDown(true)
	c.awaitAccount("the connection is lost", func(a *broodv1.ChannelAccount) bool { return !listening(a) })
	c.chat.SetDown(false)
	assert.Equal(t, "heard two", c.talk(direct("1", "two")))
}

func TestFeishusTokenIsKeptUntilItIsRefused(t *testing.T) {
	t.Parallel()
	c := startChat(t, "feishu", knownPeople+", typingIndicator: false", rig.Options{Script: repeatLast})
	c.talk(direct("1", "one"))
	issued := c.chat.TokensIssued()
	c.talk(direct("1", "two"))
	assert.Equal(t, issued, c.chat.TokensIssued())
	c.chat.ExpireSession()
	assert.Equal(t, "heard three", c.talk(direct("1", "three")))
	assert.Equal(t, issued+1, c.chat.TokensIssued())
}
