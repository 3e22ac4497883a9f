package chat

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/validate"
)

func TestTheModelIsToldWhoSpeaksAndWhatItDoesNotGet(t *testing.T) {
	fails := func(context.Context) ([]byte, error) { return nil, errors.New("HTTP 404") }
	isLarge := func(context.Context) ([]byte, error) { return make([]byte, channel.MaxFileBytes), nil }
	text, got := contentOf(t.Context(), &channel.Message{
		Origin:   channel.Origin(config.Connection{}, config.PeerGroup, "10"),
		SenderID: "1",
		Content: channel.Content{
			Text:      "look",
			Images:    []channel.Fetch{fails, isLarge},
			Documents: []channel.Document{{Name: "a", Fetch: isLarge}, {Name: "b", Fetch: isLarge}},
		},
		Quoted: func(context.Context) ([]channel.Excerpt, error) { return nil, errors.New("gone") },
	})
	assert.Empty(t, got.images)
	assert.Len(t, got.documents, 1)
	assert.Equal(t, []string{
		"[Someone (id 1)] look",
		"[An image is left out: HTTP 404]",
		"[An image is left out: it is not a PNG, JPEG, GIF or WebP]",
		`[The file "b" is left out: a message's files can have 20 MiB in all]`,
		"[The sender replies to a message that could not be fetched: gone]",
	}, strings.Split(text, "\n"))
}

func TestForwardsAreBounded(t *testing.T) {
	long := channel.Excerpt{Content: channel.Content{Text: strings.Repeat("line\n", 8000)}}
	text, _ := contentOf(t.Context(), &channel.Message{Forwarded: channel.Given(long, long, long)})
	assert.Less(t, len(text), maxExcerptsBytes+1000)
	assert.True(t, strings.HasSuffix(text, "[The rest of it is left out.]\n[1 more messages are left out.]"))
}

func TestAnyDocumentGetsANameThatAFolderTakes(t *testing.T) {
	for _, name := range []string{"", "..", "../a\\b\x00\xff", strings.Repeat("é", 300) + ".pdf"} {
		assert.NoError(t, validate.FileName("name", fileName(channel.Document{Name: name})))
	}
}

func TestAThreadShowsOnlyTheBotAndThoseWhoAreHeard(t *testing.T) {
	cfg := configtest.Parse(t, `{channels: {discord: {token: "t", guilds: {"5": {users: [1, 2], roles: [8]}}}}}`)
	account := cfg.Accounts[0]
	m := &channel.Message{
		Origin: channel.Origin(account.Connection, config.PeerChannel, "10"), Rooms: [][]string{{"5"}}, SenderID: "1",
	}
	m.Origin.Roles = []string{"8"}
	heard := (&request{cfg: cfg}).heardOf([]channel.Excerpt{
		{FromMe: true, FromBot: true}, {SenderID: "2"}, {SenderID: "3"}, {SenderID: "4", Roles: []string{"8"}},
		{SenderID: "2", FromBot: true},
	}, account, m)
	want := []string{"[From you:]\n> ", "[From Someone (id 2):]\n> ", "[From Someone (id 4):]\n> "}
	assert.Equal(t, want, heard)
	assert.Equal(t, slices.Concat([]string{"[2 messages are left out here.]"}, want[2:]), latest(heard, 30))
}
