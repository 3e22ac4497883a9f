package openai

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/record"
)

func converted(t *testing.T, text string, withHistory bool) ([]string, error) {
	var messages []json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(text), &messages))
	items, err := parseList("messages", messages, chatMessage.parse)
	if err != nil {
		return nil, err
	}
	if !withHistory {
		items = afterLastReply(items)
	}
	input, _, err := transcriptOf(items)
	var lines []string
	for _, m := range input {
		parts := m.GetParts()
		lines = append(lines, record.Word(m.GetRole())+": "+parts[len(parts)-1].GetText())
	}
	return lines, err
}

func TestASessionWithAHistoryGetsOnlyWhatFollowsTheLastReply(t *testing.T) {
	const messages = `[
		{"role": "user", "content": "one"},
		{"role": "assistant", "content": "two"},
		{"role": "system", "content": "be brief"},
		{"role": "user", "content": [{"type": "text", "text": "three"}]}]`
	lines, err := converted(t, messages, true)
	require.NoError(t, err)
	assert.Equal(t, []string{"user: be brief", "user: one", "assistant: two", "user: three"}, lines)

	lines, err = converted(t, messages, false)
	require.NoError(t, err)
	assert.Equal(t, []string{"user: be brief", "user: three"}, lines)
}

func TestMessagesThatCannotBeHonouredAreRefusedWithTheirPlace(t *testing.T) {
	for messages, want := range map[string]string{
		`[{"role": "user", "content": "a"}, {"role": "robot"}]`:                   "messages[1]: there is no role",
		`[{"role": "user", "content": [{"type": "input_audio"}]}]`:                "messages[0]: a part can be",
		`[{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]`: "must be a data: URL",
		`[{"role": "user", "content": " "}]`:                                      "must end with one from the user",
	} {
		_, err := converted(t, messages, true)
		assert.ErrorContains(t, err, want)
	}
}
