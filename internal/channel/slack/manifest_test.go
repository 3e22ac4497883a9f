package slack

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var historyScopes = []string{"channels:history", "groups:history", "im:history", "mpim:history"}

// The bot scopes that Slack's reference asks for, by method and by event.
var (
	methodScopes = map[string][]string{
		"auth.test":                    nil,
		"apps.connections.open":        nil, // the app-level token's
		"assistant.threads.setStatus":  {"chat:write"},
		"chat.postMessage":             {"chat:write"},
		"conversations.history":        historyScopes,
		"conversations.replies":        historyScopes,
		"conversations.open":           {"im:write"},
		"users.conversations":          {"channels:read", "groups:read", "im:read", "mpim:read"},
		"files.getUploadURLExternal":   {"files:write"},
		"files.completeUploadExternal": {"files:write"},
	}
	eventScopes = map[string]string{
		eventMention:               "app_mentions:read",
		eventMessage + ".channels": "channels:history",
		eventMessage + ".groups":   "groups:history",
		eventMessage + ".im":       "im:history",
		eventMessage + ".mpim":     "mpim:history",
	}
)

// inSource returns what a pattern's group matches in the adapter's source.
func inSource(t *testing.T, pattern string) (found []string) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	files = slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	for _, name := range files {
		source, err := os.ReadFile(name)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(source, -1) {
			found = append(found, string(match[1]))
		}
	}
	require.NotEmpty(t, found)
	return found
}

func TestTheManifestHasJustWhatTheAdapterUses(t *testing.T) {
	var manifest struct {
		Features struct {
			Home struct {
				HasMessages bool `json:"messages_tab_enabled"`
				IsReadOnly  bool `json:"messages_tab_read_only_enabled"`
			} `json:"app_home"`
			Commands []struct{ Command string } `json:"slash_commands"`
		}
		OAuth    struct{ Scopes struct{ Bot []string } } `json:"oauth_config"`
		Settings struct {
			SocketMode    bool `json:"socket_mode_enabled"`
			Subscriptions struct {
				Events []string `json:"bot_events"`
			} `json:"event_subscriptions"`
		}
	}
	text, err := os.ReadFile("../../../deploy/slack-manifest.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &manifest))

	scopes := []string{"commands", "files:read"} // for the slash command, and for a file's address
	for _, method := range inSource(t, `"/(\w+(?:\.\w+)+)`) {
		require.Contains(t, methodScopes, method, "list the method's scopes in this test")
		scopes = append(scopes, methodScopes[method]...)
	}
	var events []string
	for _, handled := range inSource(t, `\bevent\w+ += "(\w+)"`) {
		before := len(events)
		for event, scope := range eventScopes {
			if strings.Split(event, ".")[0] == handled {
				events = append(events, event)
				scopes = append(scopes, scope)
			}
		}
		require.Greater(t, len(events), before, "list the scope of the event %s in this test", handled)
	}
	slices.Sort(scopes)
	assert.ElementsMatch(t, slices.Compact(scopes), manifest.OAuth.Scopes.Bot)
	assert.ElementsMatch(t, events, manifest.Settings.Subscriptions.Events)
	assert.True(t, manifest.Settings.SocketMode)
	home := manifest.Features.Home
	assert.True(t, home.HasMessages && !home.IsReadOnly, "people can write directly")
	assert.Equal(t, []struct{ Command string }{{appCommand}}, manifest.Features.Commands)
}
