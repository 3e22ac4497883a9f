package telegram

import (
	"encoding/json"
	"fmt"
	"strings"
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

func TestWhatOnePersonSendsInOneGoIsOneSeries(t *testing.T) {
	long := fmt.Sprintf(`"text": %q`, strings.Repeat("a", 4000))
	var updates []update
	for i, members := range []string{
		long, `"from": {"id": 2}, "text": "another's"`, long, `"text": "the rest"`,
		`"text": "a comment"`, `"forward_origin": {}, "text": "/stop"`,
		`"media_group_id": "a"`, `"media_group_id": "a"`, `"media_group_id": "b"`,
		long, `"text": "/stop"`,
		long, `"date": 60, "text": "a minute later"`,
	} {
		u := update{ID: int64(i)}
		require.NoError(t, json.Unmarshal([]byte("{"+members+"}"), &u.Message))
		updates = append(updates, u)
	}
	var got [][]int64
	for _, s := range inSeries(updates) {
		var ids []int64
		for _, u := range s.updates {
			ids = append(ids, u.ID)
		}
		got = append(got, ids)
	}
	assert.Equal(t, [][]int64{{0, 2, 3}, {1}, {4, 5}, {6, 7}, {8}, {9}, {10}, {11}, {12}}, got)
}
