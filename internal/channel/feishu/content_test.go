package feishu

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

func read(k kind, content string) channel.Content {
	l := New(config.Connection{AppID: "cli_1"}).newListener(channel.Receiver{}, bot{ID: "ou_bot"})
	in := message{kind: k, content: content}
	in.Mentions = []mention{{"@_user_1", "brood", "ou_bot"}, {"@_user_10", "李明", "ou_2"}}
	return l.contentOf(in)
}

func TestMentionsBecomeNamesAndTheBotsOwnMakesWayForACommand(t *testing.T) {
	for text, want := range map[string]string{
		"@_user_1 /status":         "/status",
		"@_user_1":                 "@brood",
		"@_user_10 ask @_user_1":   "@李明 ask @brood",
		"hi @_user_1 and @_user_2": "hi @brood and @_user_2",
	} {
		assert.Equal(t, want, read(kindText, `{"text": "`+text+`"}`).Text)
	}
}

func TestRichTextKeepsItsWordsLinksCodeAndImages(t *testing.T) {
	const body = `{"title": "Plan", "content": [
		[{"tag": "at", "user_id": "ou_2"}, {"tag": "a", "text": "see", "href": "https://a.test"}],
		[{"tag": "code_block", "language": "GO", "text": "x := 1\n"}],
		[{"tag": "img", "image_key": "k"}, {"tag": "media"}, {"tag": "emotion", "emoji_type": "SMILE"}]]}`
	for _, content := range []string{body, `{"en_us": ` + body + `}`} {
		got := read(kindPost, content)
		assert.Equal(t, "Plan\n@李明 see\n```\nx := 1\n```\n[SMILE]", got.Text)
		assert.Equal(t, []channel.Link{{Words: "see", URL: "https://a.test"}}, got.Links)
		assert.Len(t, got.Images, 1)
		assert.Equal(t, []string{"a video"}, got.Unreadable)
	}
}

func TestNoKindOfMessageIsEmpty(t *testing.T) {
	for _, test := range []struct {
		kind          kind
		content, want string
	}{
		{"audio", `{"file_key": "k", "duration": 2000}`, "a voice message"},
		{"media", `{"file_name": "a.mp4"}`, "a video (a.mp4)"},
		{"todo", `{"summary": {"title": ""}}`, "a task"},
		{kindLocation, `{"name": "Pier", "latitude": "1.5", "longitude": "2"}`, "a location: 1.5, 2 (Pier)"},
		{kindCard, `{"elements": [{"tag": "div"}]}`, "a card"},
		{"hologram", `not JSON`, `a message of the type "hologram"`},
	} {
		assert.Equal(t, channel.Content{Unreadable: []string{test.want}}, read(test.kind, test.content))
	}
}

func TestAReplyKeepsItsLinesPingsNobodyAndFitsARequest(t *testing.T) {
	style := New(config.Connection{}).Style()
	shown := func(markdown string) string { return postOf(style.Render(markdown)[0]).Body.Rows[0][0].Text }
	assert.Equal(t, "a  \n**b**\n\n```go\nc\nd\n```", shown("a\n**b**\n\n```go\nc\nd\n```"))
	assert.Equal(t, "[a](https://x.test/b%281%29)", shown("[a](https://x.test/b(1))"))
	assert.NotContains(t, shown("<at user_id=\"all\"></at> `<at id=all>`"), "<at")

	for _, piece := range style.Render("```\n" + strings.Repeat("<", 3*style.Limit) + "\n```") {
		content, err := json.Marshal(postOf(piece))
		require.NoError(t, err)
		request, err := json.Marshal(outgoing{Content: string(content)})
		require.NoError(t, err)
		assert.Less(t, len(request), 29_000)
	}
}
