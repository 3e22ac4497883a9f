package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

func TestSessionsAreListedAsConversations(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		if call.Task() == "split it" && call.Replies() == 0 {
			return rig.FanOut(2)
		}
		return scripted.Say("done")
	}})
	c.Ask("split it")
	c.Submit(&broodv1.SendRequest{Text: "Two\n lines", User: "ann", Wait: true})
	c.Submit(&broodv1.SendRequest{Text: "a second message", User: "ann", Wait: true})
	_, err := c.ResetSession(c.Ctx, &broodv1.ResetSessionRequest{SessionKey: "main", User: "ann"})
	require.NoError(t, err)

	all, err := c.ListSessions(c.Ctx, &broodv1.ListSessionsRequest{})
	require.NoError(t, err)
	require.Len(t, all.GetSessions(), 4)
	assert.Empty(t, all.GetSessions()[0].GetOpening())

	top, err := c.ListSessions(c.Ctx, &broodv1.ListSessionsRequest{TopLevel: true, Openings: true})
	require.NoError(t, err)
	require.Len(t, top.GetSessions(), 2)
	anns, operators := top.GetSessions()[0], top.GetSessions()[1]
	assert.Equal(t, "Two lines", anns.GetOpening())
	assert.Equal(t, "named", anns.GetUserKind())
	assert.EqualValues(t, 4, anns.GetContextFrom())
	assert.Equal(t, "split it", operators.GetOpening())
	assert.Equal(t, "operator", operators.GetUserKind())
	assert.Zero(t, operators.GetContextFrom())
}

func TestTheRunsOfOneSessionAreNotThoseOfItsNamesakes(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	shop := appOf(c, "shop")
	c.Ask("before the deletion")
	_, err := c.DeleteSession(c.Ctx, &broodv1.DeleteSessionRequest{SessionKey: "main"})
	require.NoError(t, err)
	c.Ask("first")
	shop.send(&broodv1.SendRequest{Text: "from ann", User: "ann", Wait: true})
	c.Ask("second")

	tasks := func(caller keyHolder, project, user string) (found []string, _ error) {
		listed, err := caller.ListRuns(c.Ctx, &broodv1.ListRunsRequest{
			SessionKey: "main", OneSession: true, Project: project, User: user,
		})
		for _, run := range listed.GetRuns() {
			found = append(found, run.GetTask())
		}
		return found, err
	}
	admin := holderOf(c, rig.Token)
	found, err := tasks(admin, "", "")
	require.NoError(t, err)
	assert.Equal(t, []string{"second", "first"}, found)
	found, err = tasks(admin, "shop", "ann")
	require.NoError(t, err)
	assert.Equal(t, []string{"from ann"}, found)
	_, err = tasks(shop.keyForUser("bob"), "", "ann")
	require.ErrorContains(t, err, "there is no session")
}

func TestAMessageInTheHistoryNamesItsAttachments(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	for _, content := range []string{"one", "another"} {
		attachment := &broodv1.Attachment{Name: "a.txt", Data: []byte(content)}
		run := c.Submit(&broodv1.SendRequest{Attachments: []*broodv1.Attachment{attachment}, Wait: true})
		history, err := c.GetHistory(c.Ctx, &broodv1.GetHistoryRequest{RunId: run.GetId()})
		require.NoError(t, err)
		assert.Equal(t, "agent:main:main", history.GetSession().GetKey())
		files := history.GetMessages()[0].GetAttachments()
		require.Len(t, files, 1)
		assert.EqualValues(t, len(content), files[0].GetSize())
		_, stored := c.HTTP("GET", "/v1/agents/main/files/"+files[0].GetPath(), "")
		assert.Equal(t, content, stored)
	}
}
