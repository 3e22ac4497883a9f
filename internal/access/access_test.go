package access

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func TestWhoIsHeardAndMayDoWhat(t *testing.T) {
	group := [][]string{{"10"}}
	topic := [][]string{{"10"}, {"7"}}
	room := [][]string{{"50"}, {"7", "10"}}
	for _, c := range []struct {
		platform       config.Platform
		account, other string
		rooms          [][]string
		want           Rank
		unprompted     bool
	}{
		{platform: config.Telegram, want: Stranger},
		{platform: config.Telegram, account: `allowFrom: ["@1", "discord:1"]`, want: Stranger},
		{platform: config.Telegram, account: `allowFrom: ["TG:1", 9]`, want: Commander},
		{platform: config.Telegram, account: `dmPolicy: "allowlist"`, want: Ignored},
		{platform: config.Telegram, account: `dmPolicy: "open"`, want: Ignored},
		{platform: config.Telegram, account: `dmPolicy: "open", allowFrom: ["*"]`, want: Guest},
		{platform: config.Telegram, account: `dmPolicy: "disabled", allowFrom: [1, 9]`, want: Ignored},
		{platform: config.Discord, account: `dm: {enabled: false, allowFrom: [1, 9]}`, want: Ignored},
		{platform: config.Discord, account: `dm: {allowFrom: ["user:1", 9]}`, want: Commander},
		{platform: config.Telegram, account: `allowFrom: [1]`, want: Owner},
		{platform: config.Telegram, other: `commands: {ownerAllowFrom: [1]}`, want: Owner},
		{platform: config.Telegram, other: `commands: {ownerAllowFrom: ["*", "discord:1"]}`, want: Stranger},
		{
			platform: config.Telegram, account: `allowFrom: [1, 9]`, other: `commands: {allowFrom: {"*": [2]}}`,
			want: Guest,
		},
		{
			platform: config.Telegram,
			account:  `allowFrom: ["*"]`,
			other:    `commands: {allowFrom: {"*": [2], telegram: [1]}}`,
			want:     Commander,
		},

		{platform: config.Telegram, rooms: group, want: Ignored},
		{platform: config.Telegram, account: `groups: {"*": {}}`, rooms: group, want: Ignored},
		{platform: config.Telegram, account: `allowFrom: [1, 9]`, rooms: group, want: Commander},
		{platform: config.Telegram, account: `allowFrom: [1, 9], groupAllowFrom: [2]`, rooms: group, want: Ignored},
		{platform: config.Telegram, account: `allowFrom: [1, 9], groupPolicy: "disabled"`, rooms: group, want: Ignored},
		{platform: config.Telegram, account: `groupPolicy: "open", groups: {"11": {}}`, rooms: group, want: Ignored},
		{
			platform:   config.Telegram,
			account:    `groups: {"10": {groupPolicy: "open", topics: {"7": {requireMention: false}}}}`,
			rooms:      topic,
			want:       Guest,
			unprompted: true,
		},
		{
			platform: config.Telegram,
			account:  `allowFrom: [1, 9], groups: {"10": {topics: {"7": {enabled: false}}}}`,
			rooms:    topic,
			want:     Ignored,
		},
		{platform: config.Discord, account: `allowFrom: [1, 9]`, rooms: room, want: Ignored},
		{platform: config.Discord, account: `guilds: {"50": {}}`, rooms: room, want: Guest},
		{platform: config.Discord, account: `guilds: {"50": {channels: {"11": {}}}}`, rooms: room, want: Ignored},
		{
			platform: config.Discord,
			account:  `guilds: {"50": {roles: [60], channels: {"10": {}}}}`,
			rooms:    room,
			want:     Guest,
		},
		{platform: config.Discord, account: `guilds: {"50": {roles: [61]}}`, rooms: room, want: Ignored},
		{
			platform: config.Discord,
			account:  `guilds: {"50": {users: [1], channels: {"10": {users: [2]}}}}`,
			rooms:    room,
			want:     Ignored,
		},
	} {
		text := fmt.Sprintf(`{channels: {%s: {botToken: "t", %s}}, %s}`, c.platform, c.account, c.other)
		cfg := configtest.Parse(t, text)
		require.Len(t, cfg.Accounts, 1)
		origin := channel.Origin(cfg.Accounts[0].Connection, config.PeerDirect, "1")
		m := &channel.Message{SenderID: "1", Rooms: c.rooms, Origin: origin}
		if c.rooms != nil {
			m.Origin.Peer.Kind = string(config.PeerGroup)
			m.Origin.Roles = []string{"60"}
		}
		got, needsMention := RankOf(cfg, cfg.Accounts[0], m, false)
		assert.Equal(t, c.want, got, text)
		assert.Equal(t, c.rooms != nil && c.want != Ignored && !c.unprompted, needsMention, text)
	}
}
