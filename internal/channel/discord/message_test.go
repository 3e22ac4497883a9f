package discord

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/backlog"
	"github.com/brood-agents/brood/internal/config"
)

func TestAMessageInAThreadIsKnownByItsThreadAndItsChannel(t *testing.T) {
	var m *channel.Message
	accept := func(_ context.Context, accepted *channel.Message) error {
		m = accepted
		return nil
	}
	g := &gateway{
		Bot:      New(config.Connection{Platform: config.Discord}),
		bookmark: bookmark{Me: user{ID: "7"}, Last: map[string]snowflake{}},
		receiver: channel.Receiver{Inbox: channel.Inbox{Accept: accept}},
		rooms:    map[string]room{"thread": {Type: 11, Parent: "general"}},
	}
	const event = `{"id": "10", "channel_id": "thread", "guild_id": "g", "content": "<@7> hi",
		"mentions": [{"id": "7"}], "member": {"roles": ["mod"]}}`
	var in message
	require.NoError(t, json.Unmarshal([]byte(event), &in))
	require.NoError(t, g.accept(t.Context(), &in))
	assert.Equal(t, "hi", m.Text)
	assert.True(t, m.Mentioned)
	assert.Equal(t, [][]string{{"g"}, {"thread", "general"}}, m.Rooms)
	assert.Equal(t, "general", m.Origin.GetParentPeer().GetId())
	assert.Equal(t, []string{"mod"}, m.Origin.GetRoles())
	assert.EqualValues(t, "10", g.Last["thread"])
}

func TestABookmarkNeverGoesBackAndDropsTheQuietestConversation(t *testing.T) {
	b := bookmark{Last: map[string]snowflake{}}
	for i := range backlog.MaxFollowed + 1 {
		b.noteStored(fmt.Sprint("room ", i), snowflake(fmt.Sprint(i+9)))
	}
	assert.Len(t, b.Last, backlog.MaxFollowed)
	assert.NotContains(t, b.Last, "room 0")
	b.noteStored("room 1", "9")
	assert.EqualValues(t, "10", b.Last["room 1"])
}
