package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/submit"
)

const peers = `tools: {sessions: {visibility: "all"}, agentToAgent: {enabled: true, allow: ["a", "b", "c"], ` +
	`maxPingPongTurns: 2}},
	agents: {defaults: {maxConcurrent: 1, subagents: {maxConcurrent: 1}}, entries: {a: {}, b: {}, c: {}, ` +
	`outsider: {}}},`

func agentOf(call *scripted.Call) string {
	return regexp.MustCompile(`You are (\w+)`).FindStringSubmatch(call.System)[1]
}

func TestAPeersReplyIsTheResultOfTheSend(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: peers})
	root := c.Ask(order("sessions_send", "agentId", "b", "message", "How far are you?"))
	assert.Regexp(t, `"status":"ok".*"reply":"heard \[This message is from the agent a, `+
		`.* not from the user.*How far are you\?"`, root.GetReply())
	peer := c.Tree(root)[1]
	assert.Equal(t, []string{"agent:b:main", root.GetTraceId()}, []string{peer.GetSessionKey(), peer.GetTraceId()})
	assert.EqualValues(t, 3, root.GetTreeUsage().GetModelCalls())

	assert.Contains(t, tell(c, "", order("sessions_send", "agentId", "outsider", "message", "hi")),
		`"status":"forbidden"`)
	assert.Contains(t, tell(c, "", order("sessions_send", "sessionKey", "main", "message", "hi")),
		"cannot send to itself")
	assert.Contains(t, tell(c, "", order("sessions_send", "agentId", "b", "message", " ")), "message is empty")
}

func TestALateReplyArrivesAsAResult(t *testing.T) {
	t.Parallel()
	for status, seconds := range map[string]int{"accepted": 0, "timeout": 1} {
		t.Run(status, func(t *testing.T) {
			t.Parallel()
			latch := rig.NewLatch()
			c := rig.Start(t, rig.Options{Config: peers, Script: func(call *scripted.Call) scripted.Response {
				if agentOf(call) == "b" {
					return latch.Then(call, scripted.Say("late"))
				}
				if strings.Contains(call.Last(), `"status":"`+status) {
					latch.Open()
				}
				return obey(call)
			}})
			tell(c, "", order("sessions_send", "agentId", "b", "message", "hi", "timeoutSeconds", seconds))
			assert.Equal(t, []string{"late"}, rig.Results(lastCall(c)))
		})
	}
}

func TestSendingBetweenAgentsIsOffByDefault(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: obey, Config: `agents: {entries: {a: {}, b: {tools: {deny: ["sessions_spawn"]}}}}`,
	})
	assert.Contains(t, tell(c, "", order("sessions_send", "agentId", "b", "message", "hi")), `"status":"forbidden"`)
	tell(c, "agent:b:main", "hi")
	assert.NotContains(t, lastCall(c).Tools, "sessions_send")
}

func TestPeersThatWaitForEachOtherInALaneOfOneAllEnd(t *testing.T) {
	t.Parallel()
	latch := rig.NewLatch()
	c := rig.Start(t, rig.Options{
		Config: peers, Script: func(call *scripted.Call) scripted.Response { return latch.Then(call, obey(call)) },
	})
	send := func(to string) string {
		return order("sessions_send", "agentId", to, "message", "hi", "timeoutSeconds", 3600)
	}
	a, b := c.Post(send("b")), c.Submit(&broodv1.SendRequest{AgentId: "b", Text: send("a")})
	latch.Open()
	for _, root := range []*broodv1.Run{a, b} {
		assert.Contains(t, c.Reply(root), "heard [This message is from the agent")
	}
}

func TestAChainOfSendsEnds(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		next    map[string]string
		sends   int
		refusal string
	}{
		"around three": {map[string]string{"a": "b", "b": "c", "c": "a"}, submit.MaxHops, "hops"},
		"between two":  {map[string]string{"a": "b", "b": "a"}, 3, "maxPingPongTurns"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: peers, Script: func(call *scripted.Call) scripted.Response {
				if strings.HasSuffix(call.Last(), "pass it on") {
					return scripted.Use(scripted.Tool("sessions_send",
						`{"message":"pass it on","timeoutSeconds":3600,"agentId":"`+test.next[agentOf(call)]+`"}`))
				}
				return scripted.Say("done")
			}})
			tree := c.Tree(c.Ask("pass it on"))
			require.Len(t, tree, test.sends+1)
			for _, run := range tree {
				assert.Equal(t, record.OK, run.GetState())
			}
			assert.Contains(t, everythingSent(c, ""), test.refusal)
		})
	}
}

func TestASendWidensNobodysRights(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: `
		tools: {sessions: {visibility: "all"}, agentToAgent: {enabled: true},
		subagents: {tools: {alsoAllow: ["sessions_send"]}}},
		channels: {telegram: {groups: {"7": {tools: {deny: ["web_fetch"]}}}}}, session: {groupScope: "main"},
		agents: {entries: {a: {}, b: {}, jailed: {sandbox: {mode: "all"}}}}`})
	// received returns the call that a message with this text led to.
	received := func(text string) *scripted.Call {
		for _, call := range c.Model.Calls() {
			if strings.HasSuffix(call.Last(), "that agent.]\n\n"+text) {
				return call
			}
		}
		require.FailNow(t, "no session got "+text)
		return nil
	}
	toB := func(text string) string { return order("sessions_send", "agentId", "b", "message", text) }

	tell(c, "", toB("plain"))
	assert.Subset(t, received("plain").Tools, []string{"web_fetch", "agents_list"})
	assert.Contains(t, tell(c, "agent:jailed:main", toB("out")), `"status":"forbidden"`)

	tell(c, "", order("sessions_spawn", "task", toB("narrowed"), "tools", []string{
		"sessions_send", "memory_get", "agents_list",
	}))
	assert.Equal(t, []string{"memory_get", "sessions_send"}, received("narrowed").Tools)

	tell(c, "", order("sessions_spawn", "task", "wait", "label", "Helper", "tools", []string{"memory_get"}, "model",
		"mock/other"))
	tell(c, "", order("sessions_send", "label", "helper", "message", "follow up"))
	assert.Equal(t, []any{"other", []string{"memory_get"}}, []any{
		received("follow up").Model, received("follow up").Tools,
	})

	group := c.Submit(&broodv1.SendRequest{
		Text:       toB("from a group"),
		SessionKey: "room",
		Origin:     &broodv1.Origin{Channel: "telegram", Peer: &broodv1.Peer{Kind: "group", Id: "7"}},
	})
	c.Reply(group)
	tell(c, "", order("sessions_send", "sessionKey", group.GetSessionKey(), "message", "to a group"))
	assert.NotContains(t, received("from a group").Tools, "web_fetch")
	assert.NotContains(t, received("to a group").Tools, "web_fetch")
}
