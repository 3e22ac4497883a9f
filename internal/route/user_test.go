package route_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
)

func user(kind rights.Kind, name string) rights.User {
	return rights.User{Project: rights.DefaultProject, Kind: kind, Name: name}
}

func TestEachChatHasItsUser(t *testing.T) {
	const (
		owned  = `commands: {ownerAllowFrom: ["telegram:1", "whatsapp:+49 30"]},`
		linked = `session: {identityLinks: {ann: ["telegram:2", "slack:U2"], boss: ["telegram:1", "slack:U1"]}},`
	)
	telegram := func(accounts string) string { return `channels: {telegram: {accounts: {` + accounts + `}}},` }
	first := from("telegram", "direct", "1")
	thread := from("telegram", "group", "-100:topic:5")
	thread.ParentPeer = &broodv1.Peer{Kind: "group", Id: "-100"}
	operator := rights.OperatorUser
	for name, test := range map[string]struct {
		config string
		origin *broodv1.Origin
		want   rights.User
	}{
		"no origin":             {"", nil, operator},
		"no peer":               {"", &broodv1.Origin{Channel: "web"}, operator},
		"a sender":              {owned, from("Telegram", "dm", "2"), user(rights.KindSender, "telegram:2")},
		"an owner":              {owned, first, operator},
		"an owner's number":     {owned, from("whatsapp", "direct", "+4930"), operator},
		"the id elsewhere":      {owned, from("discord", "direct", "1"), user(rights.KindSender, "discord:1")},
		"a room with that id":   {owned, from("telegram", "group", "1"), user(rights.KindRoom, "telegram:group:1")},
		"a thread":              {owned, thread, user(rights.KindRoom, "telegram:group:-100")},
		"a link":                {owned + linked, from("slack", "direct", "u2"), user(rights.KindLinked, "ann")},
		"a link to an owner":    {owned + linked, from("slack", "direct", "U1"), operator},
		"a link's name as id":   {linked, from("slack", "direct", "ann"), user(rights.KindSender, "slack:ann")},
		"one session for all":   {`session: {dmScope: "main"}`, first, operator},
		"one session for rooms": {`session: {groupScope: "main"}`, thread, operator},
		"the only person":       {telegram(`a: {botToken: "1:a", allowFrom: [1]}`), first, operator},
		"one of two people": {
			telegram(`a: {botToken: "1:a", allowFrom: [1, 2]}`), first, user(rights.KindSender, "telegram:1"),
		},
		"a bot for each": {
			telegram(`a: {botToken: "1:a", allowFrom: [1]}, b: {botToken: "2:b", allowFrom: [2]}`), first,
			user(rights.KindSender, "telegram:1"),
		},
		"the only person, with another owner": {
			telegram(`a: {botToken: "1:a", allowFrom: [1]}`) + `commands: {ownerAllowFrom: [2]}`, first,
			user(rights.KindSender, "telegram:1"),
		},
	} {
		got, err := route.UserOf(configtest.Parse(t, "{"+test.config+"}"), test.origin)
		require.NoError(t, err, name)
		assert.Equal(t, test.want, got, name)
	}
}

func TestAnyPeerGivesANameThatCanBeStored(t *testing.T) {
	cfg := configtest.Parse(t, "{}")
	names := map[string]bool{}
	long := strings.Repeat("\x01", route.MaxKeyBytes-1)
	for _, id := range []string{"a\x00b", "a%00b", long + "a", long + "b"} {
		got, err := route.UserOf(cfg, from("web", "direct", id))
		require.NoError(t, err)
		assert.LessOrEqual(t, len(got.Name), route.MaxKeyBytes)
		assert.Regexp(t, `^[[:print:]]+$`, got.Name)
		names[got.Name] = true
	}
	assert.Len(t, names, 4)
}

func TestHooksHaveAUserOfTheirOwnUnlessTheConfigNamesOne(t *testing.T) {
	for setting, want := range map[string]rights.User{
		``:                 user(rights.KindHook, "hook"),
		`user: "mailroom"`: user(rights.KindNamed, "mailroom"),
		`user: "operator"`: rights.OperatorUser,
	} {
		assert.Equal(t, want, route.HookUser(configtest.Parse(t, "{hooks: {"+setting+"}}")), setting)
	}
}
