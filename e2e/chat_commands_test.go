package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestMessagesDuringARunFollowTheQueueMode(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string][]string{
		"collect":   {"a", "a b c"},
		"followup":  {"a", "a b", "a b c"},
		"steer":     {"a", "a b c"},
		"interrupt": {"a b c"},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			latch := rig.NewLatch()
			c := startChat(t, "telegram", knownPeople, rig.Options{
				Config: `messages: {queue: {cap: 2, byChannel: {telegram: "` + mode + `"}}},`,
				Script: func(call *scripted.Call) scripted.Response {
					var heard []string
					for _, m := range call.Messages {
						if m.Role == scripted.RoleUser {
							heard = append(heard, strings.Fields(m.Text)...)
						}
					}
					return latch.Then(call, scripted.Say(strings.Join(heard, " ")))
				},
			})
			c.chat.Say(direct("1", "a"))
			c.AwaitOpen(1)
			c.chat.Say(direct("1", "b"))
			c.chat.Say(direct("1", "c"))
			if mode == "interrupt" {
				assert.Contains(t, c.talk(direct("1", "/status")), ": c")
			} else {
				assert.Contains(t, c.talk(direct("1", "d")), "2 messages are already queued")
			}
			latch.Open()
			for _, text := range want {
				assert.Equal(t, text, c.next().Text)
			}
			assert.Equal(t, map[string]int{"collect": 2, "followup": 3, "steer": 1, "interrupt": 3}[mode], c.roots())
		})
	}
}

func TestChatCommands(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", `dmPolicy: "open", allowFrom: ["*", 1]`, rig.Options{
		Config: `agents: {defaults: {maxConcurrent: 1}},`,
		Script: func(call *scripted.Call) scripted.Response {
			switch last := call.Last(); {
			case last == "delegate":
				return rig.FanOut(1)
			case last == "hang" || last == "part 0":
				return rig.Hang(call)
			case last == "break":
				return scripted.Fail(400, `{"error":{"message":"no such thing"}}`)
			case strings.Contains(last, "the numbers"):
				return scripted.Say("a summary")
			default:
				return scripted.Say(call.Model + " after " + strings.Fields(call.Task())[0])
			}
		},
	})
	say := func(text string) string { return c.talk(direct("1", text)) }
	assert.Equal(t, "m after /etc/hosts", say("/etc/hosts is a file"))
	assert.Contains(t, say("/model nowhere/x"), "Not done")
	assert.Equal(t, "The model is `mock/other`.", say("/MODEL mock/other"))
	assert.Equal(t, "other after /etc/hosts", say("two"))
	assert.Contains(t, say("/usage"), "model calls: 2")
	assert.Contains(t, say("/compact the numbers"), "now a summary")
	renew := c.chat.Say(direct("1", "/new default"))
	assert.Equal(t, "Started afresh.", c.next().Text)
	assert.Equal(t, "m after three", say("three"))
	c.chat.Repeat(renew)
	assert.Equal(t, "m after three", say("four"))
	assert.Regexp(t, `^Run \w+ failed: the model gave no answer`, say("break"))
	assert.Equal(t, "Started afresh.", c.talk(platform.Message{From: "1", Text: "reset", Slash: true}))

	c.chat.Say(direct("1", "delegate"))
	c.AwaitOpen(1)
	c.chat.Say(direct("3", "hang"))
	c.AwaitOpen(2) // the main lane is full
	assert.Contains(t, say("/status"), "waiting (children): delegate")
	assert.Contains(t, say("/subagents"), "running: part 0")
	assert.Contains(t, c.talk(direct("3", "/stop")), "you may not use /stop")
	assert.NotContains(t, c.talk(direct("3", "/help")), "/stop")
	assert.Equal(t, "Stopped.", say("/stop"))
	c.AwaitOpen(1)
	assert.Equal(t, "Nothing is running.", say("/stop"))
}

func TestChatCommandsCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{Config: `commands: {text: false},`, Script: echo})
	assert.Equal(t, "/new", c.talk(direct("1", "/new")))
}

func TestCommandsWorkInTheTerminalAndNotInPlainMessages(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		assert.NotContains(t, call.Tools, "message")
		assert.NotContains(t, call.System, "NO_REPLY")
		return scripted.Say("first was " + call.Task())
	}})
	assert.Equal(t, "first was /new", c.Ask("/new").GetReply())
	_, answer := c.HTTP("POST", "/v1/commands", `{"text":"/status"}`)
	assert.Contains(t, answer, "Nothing is running.")
	cmd := c.Command("chat")
	cmd.Stdin = strings.NewReader("/new\n/tmp is full\n/model\n/compact\n")
	out, err := cmd.Output()
	require.NoError(t, err)
	assert.Regexp(t, "^Started afresh.\nfirst was /tmp is full\nThe model is `mock/m`.\n"+
		"The conversation is now a summary", string(out))
}

func TestOnlyAnOwnerApprovesInChat(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{
		Config: `commands: {ownerAllowFrom: ["slack:2"]}, tools: {exec: {ask: "always"}},`,
		Script: func(call *scripted.Call) scripted.Response {
			if call.Replies() == 0 {
				return scripted.Use(scripted.Tool("exec", `{"command":"echo $((6*7))"}`))
			}
			return repeatLast(call)
		},
	})
	c.chat.Say(direct("1", "work it out"))
	asked := c.next().Text
	assert.Equal(t, asked, c.next().Text, "both the one who asks and the owner are told")
	assert.Contains(t, asked, "echo $((6*7))")
	assert.NotContains(t, asked, "/approve", "Slack would keep that from the bot")
	approve := regexp.MustCompile(`/brood (approve \w+ allow-once)`).FindStringSubmatch(asked)
	require.NotNil(t, approve, asked)
	assert.Contains(t, c.talk(platform.Message{From: "1", Slash: true, Text: approve[1]}), "only an owner")
	c.chat.Say(platform.Message{From: "2", Slash: true, Text: approve[1]})
	texts := map[string]string{}
	for _, post := range []platform.Post{c.next(), c.next()} {
		texts[post.Room] = post.Text
	}
	assert.Contains(t, texts["D1"], "42")
	assert.Contains(t, texts["D2"], "allow-once")
}

func TestSilenceTokens(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := startChat(t, "whatsapp", knownPeople, rig.Options{
		Config: `messages: {queue: {mode: "followup"}},`,
		Script: func(call *scripted.Call) scripted.Response {
			switch last := call.Last(); {
			case last == "delegate":
				assert.NotContains(t, call.System, "ANNOUNCE_SKIP")
				assert.Contains(t, call.System, "NO_REPLY")
				return scripted.Use(scripted.Spawn("ANNOUNCE_SKIP"), scripted.Spawn("NO_REPLY"), scripted.Yield())
			case last == "slowly":
				return latch.Then(call, scripted.Response{
					Text: "NO_REPLY NO_REPLY NO_REPLY", Pace: 60 * time.Millisecond,
				})
			case len(rig.Results(call)) > 0:
				return scripted.Say(strings.Join(rig.Results(call), " and "))
			default:
				return scripted.Say(last)
			}
		},
	})
	c.chat.Say(direct("1", "NO_REPLY"))
	c.chat.Say(direct("1", `"no_reply." NO_REPLY`))
	assert.Equal(t, "I say NO_REPLY here", c.talk(direct("1", "I say NO_REPLY here")))
	assert.Equal(t, "(no output) and (no output)", c.talk(direct("1", "delegate")))

	stream, err := c.Watch(c.Ctx, &broodv1.WatchRequest{Id: c.Post("slowly").GetId(), Messages: true})
	require.NoError(t, err)
	for event, err := stream.Recv(); err == nil; event, err = stream.Recv() {
		latch.Open()
		assert.Nil(t, event.GetDelta())
	}
}

func TestAResultReturnsToWhereItWasAskedForAndNotToTheLatestChat(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := startChat(t, "slack", knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch {
		case call.Last() == "delegate":
			return rig.FanOut(1)
		case call.Last() == "part 0":
			return latch.Then(call, scripted.Say("done"))
		case call.Last() == "meanwhile":
			return scripted.Say("later")
		default:
			return scripted.Say("the result")
		}
	}})
	// Threads of a direct chat share its session.
	a := c.chat.Say(platform.Message{From: "1", Thread: "7", Text: "delegate"})
	c.AwaitOpen(1)
	b := c.chat.Say(platform.Message{From: "1", Thread: "8", Text: "meanwhile"})
	c.Eventually("the session was last reached from the other thread", func() bool {
		user, _ := c.DB.FindUser(c.Ctx, rights.DefaultProject, "slack:1")
		last, _ := c.DB.LastChatOfUser(c.Ctx, user.GetUserId(), "main")
		return last.GetThreadId() == "8"
	})
	latch.Open()
	assert.ElementsMatch(t, []platform.Post{
		{Place: c.chat.PlaceOf(a), Text: "the result"}, {Place: c.chat.PlaceOf(b), Text: "later"},
	},
		[]platform.Post{c.next(), c.next()})
}

func TestTheMessageToolReachesOnlyWhereTheConfigAllows(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"default": "", "widened": `tools: {message: {crossContext: {allowWithinProvider: true}}},`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startChat(t, "discord", knownPeople, rig.Options{Config: config,
				Script: func(call *scripted.Call) scripted.Response {
					if call.Replies() == 0 {
						return scripted.Use(scripted.Tool("message", `{"message":"here"}`),
							scripted.Tool("message", `{"target":"user:2","message":"there"}`))
					}
					return scripted.Say(regexp.MustCompile(`accepted|forbidden`).FindString(call.Last()))
				}})
			here := c.chat.PlaceOf(c.chat.Say(direct("1", "go")))
			there := c.chat.PlaceOf(direct("2", ""))
			want := []platform.Post{{Place: here, Text: "here"}, {Place: here, Text: "forbidden"}}
			if config != "" {
				want = []platform.Post{want[0], {Place: here, Text: "accepted"}, {Place: there, Text: "there"}}
			}
			assert.ElementsMatch(t, want, c.chat.Posts(c.Ctx, len(want)))
		})
	}
}

func TestABoundSubagentHasItsThreadUntilNewOrIdle(t *testing.T) {
	t.Parallel()
	c := startChat(t, "slack", knownPeople, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		switch last := call.Last(); {
		case call.Task() == "be the expert":
			assert.Equal(t, []string{"read"}, call.Tools)
			return scripted.Say("expert")
		case strings.HasSuffix(last, "hand over"):
			return scripted.Use(scripted.Tool("sessions_spawn",
				`{"task":"be the expert","mode":"session","thread":true,"tools":["read"]}`), scripted.Yield())
		case strings.HasSuffix(last, "no thread"):
			return scripted.Use(scripted.Tool("sessions_spawn", `{"task":"x","mode":"session"}`))
		case strings.Contains(last, "needs thread: true"):
			return scripted.Say("refused")
		default:
			return scripted.Say("parent")
		}
	}})
	say := func(thread, text string) string {
		return c.talk(platform.Message{From: "1", Room: "100", Thread: thread, Mention: true, Text: text})
	}
	assert.Equal(t, "refused", say("7", "no thread"))
	assert.Equal(t, "parent", say("7", "hand over"))
	assert.Equal(t, "expert", c.talk(platform.Message{From: "1", Room: "100", Thread: "7", Text: "with no mention"}))
	assert.Equal(t, "parent", say("8", "elsewhere"))
	assert.Contains(t, say("7", "/new"), "Left the sub-agent")
	assert.Equal(t, "parent", say("7", "again"))

	assert.Equal(t, "parent", say("7", "hand over"))
	assert.Equal(t, "expert", say("7", "again"))
	_, err := c.DB.Exec(c.Ctx, "UPDATE sessions SET updated_at = updated_at - interval '25 hours'")
	require.NoError(t, err)
	assert.Equal(t, "parent", say("7", "a day later"))
}
