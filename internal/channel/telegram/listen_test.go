package telegram

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

var testReader = newReader(New(config.Connection{Platform: config.Telegram}), user{ID: "7", Username: "Our_bot"})

func converted(t *testing.T, text string) *channel.Message {
	var in message
	require.NoError(t, json.Unmarshal([]byte(text), &in))
	return testReader.convert(&in)
}

func TestTheBotsNameIsRemovedOnlyWhereItAddressesTheBot(t *testing.T) {
	for text, want := range map[string]string{
		"@our_bot hello":     "hello",
		"/status@Our_bot":    "/status",
		"ask @Our_bot later": "ask @Our_bot later",
		"@Our_bot":           "@Our_bot",
		"@Our_bot_two hello": "@Our_bot_two hello",
	} {
		assert.Equal(t, want, testReader.withoutMention(text))
	}
	assert.True(t, testReader.isForOtherBot("/status@other_bot now"))
	assert.False(t, testReader.isForOtherBot("/status@our_bot"))
	assert.False(t, testReader.isForOtherBot("/mail me@a.bot"))
}

func TestAMessageInATopicIsNoReplyToTheBot(t *testing.T) {
	const inTopic = `{"message_id": 3, "chat": {"id": -100, "type": "supergroup"}, "text": "hi",
		"is_topic_message": true, "message_thread_id": 5, "reply_to_message": {"from": {"id": 7}%s}}`
	m := converted(t, fmt.Sprintf(inTopic, `, "forum_topic_created": {}`))
	assert.False(t, m.Mentioned)
	assert.Equal(t, "-100:topic:5", m.Origin.GetPeer().GetId())
	assert.Equal(t, "-100", m.Origin.GetParentPeer().GetId())
	assert.Equal(t, [][]string{{"-100"}, {"5"}}, m.Rooms)
	assert.True(t, converted(t, fmt.Sprintf(inTopic, "")).Mentioned)
}
