package slack

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

func heard(t *testing.T, event string) *channel.Message {
	s := &socket{App: New(config.Connection{Platform: config.Slack, APIURL: "https://slack.example/api"})}
	s.me.ID = "UBOT"
	var in message
	require.NoError(t, json.Unmarshal([]byte(event), &in))
	return s.convert(in, "T1")
}

func TestTheAppsCommandStandsForAnyOther(t *testing.T) {
	for text, want := range map[string]string{" status": "/status", "/new fast": "/new fast", "": "/help"} {
		assert.Equal(t, want, payload{Command: appCommand, Text: text}.commandAsMention().Text)
	}
}

func TestTextIsAsItsReaderSeesIt(t *testing.T) {
	m := heard(t, `{"channel": "C1", "text": "<@UBOT> a &lt;b|c&gt; <@U2> <#C2|news> <!here> <!subteam^S1|@ops> `+
		`<https://a.test> <http://b.test|b.test> <mailto:c@d.test|c@d.test> <https://e.test/?f&amp;g|R&amp;D>"}`)
	assert.Equal(t, "a <b|c> @U2 #news @here @ops https://a.test b.test c@d.test R&D", m.Text)
	assert.Equal(t, []channel.Link{{Words: "R&D", URL: "https://e.test/?f&g"}}, m.Links)
	assert.True(t, m.Mentioned)
	assert.False(t, m.Direct())
}

func TestAPastedTableIsReadAndALinksPreviewIsNot(t *testing.T) {
	m := heard(t, `{"channel": "D1", "text": "see", "attachments": [
		{"from_url": "https://a.test", "text": "what the site says"},
		{"blocks": [{"type": "table", "rows": [
			[{"type": "raw_text", "text": "a"}, {"type": "rich_text", "elements": [{"elements": [{"text": "b"}]}]}],
			[{"type": "raw_text", "text": ""}, {"type": "raw_text", "text": "2"}]]}]}]}`)
	assert.Equal(t, "see\na | b\n | 2", m.Text)
	assert.Equal(t, "Disk full", heard(t, `{"blocks": [{"text": {"type": "mrkdwn", "text": "Disk full"}}]}`).Text)
}

func TestOnlyFilesThatSlackHostsAreFetched(t *testing.T) {
	m := heard(t, `{"channel": "D1", "files": [
		{"mimetype": "image/png", "url_private": "https://files.slack.example/a"},
		{"mimetype": "image/png", "url_private": "http://files.slack.example/a"},
		{"mimetype": "image/png", "url_private": "https://elsewhere.example/a"},
		{"mimetype": "image/png", "url_private": "https://files.slack.example/large", "size": 9000000},
		{"mimetype": "text/plain", "url_private": "https://files.slack.example/b"}]}`)
	assert.Len(t, m.Images, 1)
	assert.Len(t, m.Documents, 2)
	assert.Len(t, m.Unreadable, 2)
}
