package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/scripted"
)

// A chatRig is a cluster with the account "work" on one platform.
type chatRig struct {
	*rig.Cluster
	broodv1.ChatServiceClient
	chat *platform.Server
	read int // posts that next has returned
}

// knownPeople lets 1 and 2 write directly, and anyone in a group.
const knownPeople = `allowFrom: [1, 2], groupPolicy: "open"`

func startChat(t *testing.T, name, access string, o rig.Options) *chatRig {
	server := platform.Start(t, name)
	o.Config += fmt.Sprintf("\nchannels: {%s: {accounts: {work: {%s, %s}}}},", name, server.Account(), access)
	c := &chatRig{Cluster: rig.Start(t, o), chat: server}
	c.ChatServiceClient = broodv1.NewChatServiceClient(c.Conn)
	server.CallAt(c.URL + "/channels/whatsapp/work")
	c.awaitAccount("the account listens", listening)
	t.Cleanup(func() {
		logs := c.Log().String()
		for _, p := range slices.Concat(c.Live(node.Router), c.Live(node.Announcer)) {
			logs += p.Log.String()
		}
		assert.NotContains(t, logs, platform.Token)
	})
	return c
}

func listening(a *broodv1.ChannelAccount) bool {
	return a.GetState() == broodv1.ChannelState_CHANNEL_STATE_CONNECTED ||
		a.GetState() == broodv1.ChannelState_CHANNEL_STATE_WEBHOOK
}

func (c *chatRig) awaitAccount(what string, holds func(*broodv1.ChannelAccount) bool) {
	c.T.Helper()
	c.Eventually(what, func() bool {
		list, _ := c.ListChannels(c.Ctx, &broodv1.ListChannelsRequest{})
		return slices.ContainsFunc(list.GetAccounts(), holds)
	})
}

// next waits for the bot's next message.
func (c *chatRig) next() platform.Post {
	c.T.Helper()
	c.read++
	return c.chat.Posts(c.Ctx, c.read)[c.read-1]
}

// talk writes a message, and returns the bot's next, which must be in the same place.
func (c *chatRig) talk(m platform.Message) string {
	c.T.Helper()
	c.chat.Say(m)
	post := c.next()
	require.Equal(c.T, c.chat.PlaceOf(m), post.Place, post.Text)
	return post.Text
}

func direct(from, text string) platform.Message { return platform.Message{From: from, Text: text} }

// roots counts the trees that have been started.
func (c *chatRig) roots() (n int) {
	require.NoError(c.T, c.DB.QueryRow(c.Ctx, "SELECT count(*) FROM runs WHERE parent_id IS NULL").Scan(&n))
	return n
}

func (c *chatRig) awaitDelivery(what string, holds func(*broodv1.Delivery) bool) (found *broodv1.Delivery) {
	c.T.Helper()
	c.Eventually(what, func() bool {
		list, _ := c.ListDeliveries(c.Ctx, &broodv1.ListDeliveriesRequest{}) // the router may just have been killed
		all := list.GetDeliveries()
		if i := slices.IndexFunc(all, holds); i >= 0 {
			found = all[i]
		}
		return found != nil
	})
	return found
}

func repeatLast(call *scripted.Call) scripted.Response { return scripted.Say("heard " + call.Last()) }

func onEachPlatform(t *testing.T, test func(t *testing.T, name string)) {
	onPlatforms(t, strings.Join(platform.Names, " "), test)
}

func onPlatforms(t *testing.T, names string, test func(t *testing.T, name string)) {
	t.Parallel()
	for name := range strings.FieldsSeq(names) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func TestATreeAnswersInItsThreadThroughAKilledRouterAndAnOutage(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		latch := rig.NewLatch()
		c := startChat(t, name, knownPeople, rig.Options{
			Processes: rig.OneOfEach(),
			Config: fmt.Sprintf(`agents: {list: [{id: "main"}, {id: "desk", name: "Desk"}]},
				bindings: [{agentId: "desk", match: {channel: %q, accountId: "work"}}],`, name),
			Script: func(call *scripted.Call) scripted.Response {
				assert.Contains(t, call.System, "You are Desk")
				switch {
				case strings.HasPrefix(call.Task(), "part"):
					return latch.Then(call, scripted.Say(call.Task()+" done"))
				case !strings.Contains(call.Task(), "split it"):
					return scripted.Say("noted")
				case call.Replies() == 0:
					return rig.FanOut(2)
				default:
					return scripted.Say(strings.Join(slices.Sorted(slices.Values(rig.Results(call))), ", "))
				}
			},
		})
		first := c.chat.Say(platform.Message{From: "1", Room: "100", Thread: "7", Mention: true, Text: "split it"})
		c.AwaitOpen(2)
		c.chat.AwaitTyping(c.Ctx, c.chat.PlaceOf(first))

		c.Live(node.Router)[0].Kill()
		c.chat.SetDown(true)
		c.chat.Repeat(first)
		second := c.chat.Say(platform.Message{
			From: "2", Room: "100", Thread: "8", Mention: true, Text: "while it was dead",
		})
		c.Serve(node.Router)
		latch.Open()
		failed := c.awaitDelivery("an attempt has failed", func(d *broodv1.Delivery) bool {
			return d.GetLastError() != ""
		})
		assert.NotContains(t, failed.GetLastError(), platform.Token)
		c.chat.SetDown(false)

		assert.ElementsMatch(t, []platform.Post{
			{Place: c.chat.PlaceOf(first), Text: "part 0 done, part 1 done"}, {
				Place: c.chat.PlaceOf(second), Text: "noted",
			},
		}, []platform.Post{c.next(), c.next()})
		assert.Equal(t, 2, c.roots())
		c.Eventually("all is delivered", func() bool { return len(deliveries(c.Cluster)) == 0 })
		assert.Len(t, c.chat.Posts(c.Ctx, 0), 2)
	})
}

func TestALongReplyGoesOnAfterARateLimitAndPingsNobody(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		var lines []string
		for i := range 900 {
			lines = append(lines, fmt.Sprintf("line%d 🦊", i))
		}
		c := startChat(t, name, knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
			assert.Equal(t, 1, call.Messages[0].Images)
			assert.Equal(t, "look", call.Task())
			return scripted.Say("@everyone <!channel> [all](!here)\n\n```\n" + strings.Join(lines,
				"\n") + "\n```\n\nend")
		}})
		c.chat.Fail(platform.None, platform.RateLimit)
		c.chat.Say(platform.Message{From: "1", Text: "look", Image: []byte("\x89PNG\r\n\x1a\n and so on")})
		var got []string
		for text := ""; !strings.HasSuffix(text, "end"); {
			text = c.next().Text
			assert.Equal(t, 2, strings.Count(text, "```")+strings.Count(text, "pre>"), "a code block is broken")
			for line := range strings.SplitSeq(strings.NewReplacer("<pre>", "", "</pre>", "").Replace(text), "\n") {
				if strings.HasPrefix(line, "line") {
					got = append(got, line)
				}
			}
		}
		assert.Greater(t, c.read, 2)
		assert.Equal(t, lines, got)
	})
}

func TestAStrangerGetsOneCodeAndNoTurnUntilPaired(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, name string) {
		c := startChat(t, name, "", rig.Options{Script: repeatLast})
		offer := c.talk(direct("5", "hello"))
		c.chat.Say(direct("5", "/status"))
		c.talk(direct("6", "hello"))
		list, err := c.ListPairings(c.Ctx, &broodv1.ListPairingsRequest{})
		require.NoError(t, err)
		code := list.GetPairings()[slices.IndexFunc(list.GetPairings(), func(p *broodv1.Pairing) bool {
			return p.GetSenderId() == "5"
		})].GetCode()
		assert.Contains(t, offer, "brood pairing approve "+code)
		assert.Zero(t, c.roots())

		out, err := c.Command("pairing", "approve", strings.ToLower(code)).CombinedOutput()
		require.NoError(t, err, string(out))
		assert.Equal(t, "heard again", c.talk(direct("5", "again")))
		out, _ = c.Command("pairing").CombinedOutput()
		assert.Regexp(t, code+` +approved .*`+name+`:work +5`, string(out))

		require.NoError(t, c.Command("pairing", "revoke", code).Run())
		assert.Contains(t, c.talk(direct("5", "and now")), "pairing approve")
		c.talk(direct("7", "the third who waits"))
		c.chat.Say(direct("8", "one too many"))
		require.Error(t, c.Command("pairing", "approve", code).Run())
		assert.Equal(t, 1, c.roots())
	})
}

func TestAGroupIsAnsweredOnlyWhenAPersonMentionsTheBot(t *testing.T) {
	t.Parallel()
	for name, access := range map[string]string{
		"telegram": `groups: {"100": {}}, groupAllowFrom: ["tg:1"]`,
		"discord":  `guilds: {"` + platform.Guild + `": {users: [1], channels: {"100": {}}}}`,
		"slack":    `channels: {"100": {users: [1]}}`,
		"feishu":   `groupAllowFrom: ["100"], groupSenderAllowFrom: [1]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startChat(t, name, access, rig.Options{Script: func(call *scripted.Call) scripted.Response {
				assert.Regexp(t, `^\[(Person 1|Someone) \(id 1\)\] for you$`, call.Last())
				return scripted.Say("yes")
			}})
			c.chat.Say(platform.Message{From: "1", Room: "100", Text: "among ourselves"})
			c.chat.Say(platform.Message{From: "1", Room: "100", Mention: true, Bot: true, Text: "from a bot"})
			c.chat.Say(platform.Message{From: "1", Room: "200", Mention: true, Text: "in another room"})
			c.chat.Say(platform.Message{From: "2", Room: "100", Mention: true, Text: "/status"})
			assert.Equal(t, "yes",
				c.talk(platform.Message{From: "1", Room: "100", Thread: "7", Mention: true, Text: "for you"}))
			assert.Equal(t, 1, c.roots())
		})
	}
}

func TestAStandbyRouterTakesOverAndReadsWhatDiscordWillNotReplay(t *testing.T) {
	t.Parallel()
	c := startChat(t, "discord", knownPeople, rig.Options{Processes: rig.OneOfEach(), Script: repeatLast})
	assert.Equal(t, "heard one", c.talk(direct("1", "one")))
	c.Eventually("the bookmark has the conversation", func() (has bool) {
		_ = c.DB.QueryRow(c.Ctx, "SELECT position('771' IN bookmark) > 0 FROM chat_connections").Scan(&has)
		return has
	})
	holder, standby := c.Live(node.Router)[0], c.Serve(node.Router)
	out, _ := c.Command("channels").CombinedOutput()
	assert.Regexp(t, fmt.Sprintf(`discord:work +connected +\S+:%d +brood`, holder.Cmd.Process.Pid), string(out))

	holder.Kill()
	c.chat.ExpireSession()
	assert.Equal(t, "heard two", c.talk(direct("1", "two")))
	assert.Contains(t, standby.Log.String(), "connected to a chat platform")
}

func TestAResendAfterALostAnswerCarriesTheSameKey(t *testing.T) {
	onPlatforms(t, "discord feishu", func(t *testing.T, name string) {
		c := startChat(t, name, knownPeople, rig.Options{Script: repeatLast})
		c.chat.Fail(platform.LoseAnswer)
		assert.Equal(t, "heard one", c.talk(direct("1", "one")))
		assert.Equal(t, "heard two", c.talk(direct("1", "two")))
		assert.Equal(t, 2, c.roots())
	})
}

func TestARefusedReplyIsKeptAndBlocksNoLaterOne(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{Script: repeatLast})
	c.chat.Fail(slices.Repeat([]platform.Fault{platform.Refuse}, 4)...)
	c.chat.Say(direct("1", "one"))
	c.awaitDelivery("it was refused", func(d *broodv1.Delivery) bool {
		return strings.Contains(d.GetLastError(), "not_in_channel")
	})
	assert.Equal(t, "heard two", c.talk(direct("1", "two")))

	kept := c.awaitDelivery("it is given up", func(d *broodv1.Delivery) bool {
		return d.GetState() == broodv1.DeliveryState_DELIVERY_STATE_RETRY_LIMIT
	})
	_, err := c.Resend(c.Ctx, &broodv1.ResendRequest{Id: kept.GetId()})
	require.NoError(t, err)
	assert.Equal(t, "heard one", c.next().Text)
}

func TestAReplyLeavesByTheAccountThatWasWrittenTo(t *testing.T) {
	t.Parallel()
	home, work := platform.Start(t, "telegram"), platform.Start(t, "telegram")
	configWith := func(accounts string) string {
		return fmt.Sprintf(`agents: {list: [{id: "main"}, {id: "desk"}]},
			bindings: [{agentId: "desk", match: {channel: "telegram", peer: {kind: "direct", id: 1}}}],
			channels: {telegram: {%s, allowFrom: [1], accounts: {%s}}}`, home.Account(), accounts)
	}
	c := rig.Start(t, rig.Options{Config: configWith(""), Script: func(call *scripted.Call) scripted.Response {
		return scripted.Say(strings.SplitN(call.System, ",", 2)[0])
	}})
	home.Say(direct("1", "who?"))
	work.Say(direct("1", "who?"))
	assert.Equal(t, "You are desk", home.Posts(c.Ctx, 1)[0].Text)

	c.Configure(configWith("work: {" + work.Account() + "}"))
	assert.Equal(t, "You are main", work.Posts(c.Ctx, 1)[0].Text,
		"a binding with no accountId is for the default account")

	c.Configure(configWith("work: {enabled: false, " + work.Account() + "}"))
	c.Eventually("the account is let go", func() bool {
		held, err := c.DB.ClaimedAccounts(c.Ctx)
		return err == nil && len(held) == 1 && held[0].GetName() == "telegram:default"
	})
}

func TestAnOpaqueIDKeepsItsBytesAndItsOwnHistory(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		return scripted.Say(fmt.Sprint("replies ", call.Replies()))
	}})
	in := func(room string) platform.Message {
		return platform.Message{From: "1", Room: room, Mention: true, Text: "hi"}
	}
	c.chat.Fail(platform.RateLimit)
	c.chat.Say(in("aB+c/D==.*>"))
	c.awaitDelivery("it waits", func(d *broodv1.Delivery) bool { return d.GetLastError() != "" })
	c.Restart()
	assert.Equal(t, platform.Post{Place: platform.Place{Room: "aB+c/D==.*>"}, Text: "replies 0"}, c.next())
	assert.Equal(t, "replies 0", c.talk(in("ab+c/d==.*>")))
	assert.Equal(t, "replies 1", c.talk(in("aB+c/D==.*>")))
}

func TestWhatsAppCallsNeedTheirSecrets(t *testing.T) {
	t.Parallel()
	c := startChat(t, "whatsapp", knownPeople, rig.Options{})
	const hook = "/channels/whatsapp/work"
	status, answer := c.HTTP(http.MethodGet,
		hook+"?hub.mode=subscribe&hub.challenge=42&hub.verify_token="+platform.VerifyToken, "")
	assert.Equal(t, "200 42", fmt.Sprint(status, " ", answer))
	status, _ = c.HTTP(http.MethodGet, hook+"?hub.mode=subscribe&hub.challenge=42&hub.verify_token=wrong", "")
	assert.Equal(t, http.StatusForbidden, status)
	status, _ = c.HTTP(http.MethodPost, hook, `{"entry":[]}`)
	assert.Equal(t, http.StatusUnauthorized, status)
}
