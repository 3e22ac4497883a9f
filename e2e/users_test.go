package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

func personOnTheWeb(id string) *broodv1.Origin {
	return &broodv1.Origin{Channel: "web", Peer: &broodv1.Peer{Kind: "direct", Id: id}}
}

func TestASessionHasOneUserWhateverTheVisibility(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: `tools: {sessions: {visibility: "all"}}`})
	say := func(origin *broodv1.Origin, session, text string) *broodv1.Run {
		return c.Wait(c.Submit(&broodv1.SendRequest{Origin: origin, SessionKey: session, Text: text}))
	}
	ann := say(personOnTheWeb("ann"), "diary", "ann's secret")
	say(personOnTheWeb("ann"), "only-hers", order("sessions_spawn", "task", "ann's secret"))
	assert.Equal(t, "web:ann", ann.GetUser())
	seen := len(c.Model.Calls())

	for _, origin := range []*broodv1.Origin{personOnTheWeb("bob"), nil} {
		assert.Equal(t, ann.GetSessionKey(), say(origin, "diary", "hello").GetSessionKey())
		assert.NotContains(t, say(origin, "", order("sessions_list")).GetReply(), "only-hers")
		for _, line := range []string{
			order("sessions_history", "sessionKey", "only-hers"),
			order("sessions_history", "sessionKey", ann.GetId()),
			order("session_status", "sessionKey", "only-hers"),
			order("sessions_send", "sessionKey", "only-hers", "message", "hi"),
		} {
			assert.Regexp(t, `^Error: |"status":"forbidden"`, say(origin, "", line).GetReply(), line)
		}
		say(origin, "only-hers", order("subagents", "action", "list")+order("sessions_history", "sessionKey", "diary"))
	}
	for _, call := range c.Model.Calls()[seen:] {
		assert.NotContains(t, string(call.Body), "secret")
	}
}

func TestSomeoneWhoIsPairedAsAnOwnerIsTheOperator(t *testing.T) {
	t.Parallel()
	c := startChat(t, "telegram", `dmPolicy: "pairing"`, rig.Options{
		Script: obey, Files: map[string]string{"workspace/MEMORY.md": "The door code is 4711."},
	})
	pair := func(sender string, flags ...string) {
		code := regexp.MustCompile(`approve (\w+)`).FindStringSubmatch(c.talk(direct(sender, "hello")))
		require.Len(t, code, 2)
		prints(c.Cluster, append([]string{"pairing", "approve", code[1]}, flags...)...)
	}
	pair("1", "--owner")
	pair("2")
	assert.Regexp(t, `owner .* 1 `, prints(c.Cluster, "pairing"))

	c.talk(direct("1", "hello"))
	assert.Contains(t, lastCall(c.Cluster).System, "4711")
	assert.Contains(t, c.talk(direct("1", "/help")), "/approve")
	c.talk(direct("2", "hello"))
	assert.NotContains(t, lastCall(c.Cluster).System, "4711")
	assert.NotContains(t, c.talk(direct("2", "/help")), "/approve")
}

func TestAUserWhoStoresTooMuchIsRefusedUntilTheyDeleteSome(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Script: func(*scripted.Call) scripted.Response { return scripted.Say("noted") },
		Config: `limits: {user: {storedMiB: 1}, project: {storedMiB: 2}}`,
	})
	send := func(person, session, text string) error {
		request := &broodv1.SendRequest{SessionKey: session, Text: text, Wait: true}
		if person != "" {
			request.Origin = personOnTheWeb(person)
		}
		_, err := c.Send(c.Ctx, request)
		return err
	}
	// A new leader counts at once, and otherwise every ten seconds.
	awaitAnswer := func(what, person, problem string) {
		c.Restart()
		c.Eventually(what, func() bool {
			err := send(person, "small", "hello")
			return problem == "" && err == nil || problem != "" && err != nil && strings.Contains(err.Error(), problem)
		})
	}
	fill := func(person string, sessions ...string) {
		for _, session := range sessions {
			require.NoError(t, send(person, session, strings.Repeat("word ", 60_000)))
		}
	}
	fill("ann", "a1", "a2", "a3", "a4")
	fill("", "o1", "o2", "o3", "o4")
	awaitAnswer("ann is refused", "ann", "this user stores more than 1 MiB (limits.user.storedMiB)")
	require.NoError(t, send("", "small", "hello"), "the operator has no limit")

	prints(c, "sessions", "delete", "a1")
	awaitAnswer("ann is let in again", "ann", "")

	fill("bob", "b1", "b2", "b3")
	fill("cat", "c1", "c2")
	awaitAnswer("the project is full", "dan", "this project stores more than 2 MiB")
}

func TestAUserAndAProjectCanHaveOnlySoManyJobs(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: `limits: {user: {jobs: 1}, project: {jobs: 2}}`})
	add := func(user, id string) error {
		request := &broodv1.AddJobRequest{User: user, Job: hourlyJob(id, "work"), Replace: true}
		return errorOf(broodv1.NewJobServiceClient(c.Conn).AddJob(c.Ctx, request))
	}
	require.NoError(t, add("ann", "a"))
	require.NoError(t, add("ann", "a"), "a replacement takes no more room")
	assert.ErrorContains(t, add("ann", "b"), "limits.user.jobs")
	require.NoError(t, add("", "operators"))
	require.NoError(t, add("bob", "b"))
	assert.ErrorContains(t, add("cat", "c"), "limits.project.jobs")
	require.NoError(t, add("", "another"))
}
