package slack

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

func heard(kind, payload string) *channel.Message {
	s := &socket{App: New(config.Connection{Platform: config.Slack, APIURL: "https://slack.example/api"})}
	s.me.ID = "UBOT"
	return s.messageIn(envelope{Type: kind, Payload: []byte(payload)})
}

func TestSlashCommandsAndMentionsBecomePlainText(t *testing.T) {
	assert.Equal(t, "/status", heard("slash_commands", `{"command": "/brood", "text": " status"}`).Text)
	assert.Equal(t, "/help", heard("slash_commands", `{"command": "/brood"}`).Text)

	m := heard("events_api", `{"event": {"type": "message", "channel": "C1", "text": "<@UBOT> a &lt; b"}}`)
	assert.Equal(t, "a < b", m.Text)
	assert.True(t, m.Mentioned)
	assert.False(t, m.Direct())
	assert.Nil(t, heard("events_api", `{"event": {"type": "message", "subtype": "message_changed"}}`))
}

func TestOnlyImagesThatSlackHostsAreFetched(t *testing.T) {
	m := heard("events_api", `{"event": {"type": "message", "channel": "D1", "files": [
		{"mimetype": "image/png", "url_private": "https://files.slack.example/a"},
		{"mimetype": "image/png", "url_private": "http://files.slack.example/a"},
		{"mimetype": "image/png", "url_private": "https://elsewhere.example/a"},
		{"mimetype": "text/plain", "url_private": "https://files.slack.example/b"}]}}`)
	assert.Len(t, m.Images, 1)
	assert.Len(t, m.Unreadable, 3)
}
