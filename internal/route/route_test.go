package route_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/route"
)

func from(channel, kind, id string) *broodv1.Origin {
	return &broodv1.Origin{Channel: channel, Peer: &broodv1.Peer{Kind: kind, Id: id}}
}

func resolve(t *testing.T, cfg *config.Config, origin *broodv1.Origin) route.Route {
	t.Helper()
	got, err := route.Resolve(cfg, origin)
	require.NoError(t, err)
	return got
}

func TestTheStrongestTierWinsWhateverTheOrder(t *testing.T) {
	tiers := []struct{ name, match string }{
		{"binding.channel", `accountId: "*"`},
		{"binding.account", ``},
		{"binding.team", `teamId: "T"`},
		{"binding.guild", `guildId: "G"`},
		{"binding.guild+roles", `guildId: "G", roles: ["x", "mod"]`},
		{"binding.peer.wildcard", `peer: {kind: "group", id: "*"}`},
		{"binding.peer.parent", `peer: {kind: "channel", id: "room"}`},
		{"binding.peer", `peer: {kind: "group", id: "thread"}`},
	}
	origin := from(" Discord", "channel", "thread")
	origin.ParentPeer = &broodv1.Peer{Kind: "channel", Id: "room"}
	origin.GuildId = "G"
	origin.TeamId = "T"
	origin.Roles = []string{"mod"}
	bindings := ""
	for _, tier := range tiers {
		// The second of each pair ties with the first, and so must lose.
		for _, agent := range []string{"first", "second"} {
			bindings += fmt.Sprintf(`{agentId: %q, match: {channel: "discord", %s}},`, agent, tier.match)
		}
		cfg := configtest.Parse(t, `{agents: {entries: {home: {}, first: {}, second: {}}}, bindings: [`+bindings+`]}`)
		got := resolve(t, cfg, origin)
		assert.Equal(t, tier.name, got.MatchedBy.String())
		assert.Equal(t, "agent:first:discord:channel:thread", got.SessionKey)
		assert.Equal(t, "home", resolve(t, cfg, from("slack", "channel", "thread")).Agent.ID)
	}
}

func TestABindingWithoutAnAccountCoversOnlyTheDefaultOne(t *testing.T) {
	cfg := configtest.Parse(t, `{agents: {entries: {home: {}, work: {}}},
		bindings: [{agentId: "work", match: {channel: "discord", peer: {kind: "dm", id: 123456789012345678901}}}]}`)
	origin := from("discord", "direct", "123456789012345678901")
	assert.Equal(t, route.TierPeer, resolve(t, cfg, origin).MatchedBy, "a number keeps every digit")
	origin.AccountId = "biz"
	assert.Equal(t, route.TierDefault, resolve(t, cfg, origin).MatchedBy)
}

func TestAMisspeltConditionDoesNotWidenABinding(t *testing.T) {
	cfg := configtest.Parse(t, `{agents: {entries: {home: {}, admin: {}}},
		bindings: [{agentId: "admin", match: {channel: "discord", guild: "G"}}]}`)
	assert.Equal(t, "home", resolve(t, cfg, from("discord", "group", "1")).Agent.ID)
	assert.Contains(t, strings.Join(cfg.Warnings, "\n"), "bindings[0]: is off, as brood cannot check match.guild")
}

func TestKeysFollowTheScope(t *testing.T) {
	for session, want := range map[string]string{
		``:                                    "agent:main:slack:direct:U1",
		`dmScope: "main"`:                     "agent:main:main",
		`dmScope: "per-peer"`:                 "agent:main:direct:U1",
		`dmScope: "per-account-channel-peer"`: "agent:main:slack:default:direct:U1",
		`identityLinks: {Ann: ["u1"], bob: ["slack:U1"]}`: "agent:main:slack:direct:ann",
		`identityLinks: {ann: ["telegram:U1"]}`:           "agent:main:slack:direct:U1",
	} {
		cfg := configtest.Parse(t, `{session: {`+session+`}}`)
		assert.Equal(t, want, resolve(t, cfg, from("slack", "direct", "U1")).SessionKey, session)
	}
}

func TestDifferentConversationsNeverShareAKey(t *testing.T) {
	for _, scope := range []string{"per-peer", "per-channel-peer", "per-account-channel-peer"} {
		cfg := configtest.Parse(t, `{session: {dmScope: "`+scope+`", identityLinks: {ann: ["telegram:1"]}}}`)
		seen := map[string]bool{}
		for _, origin := range []*broodv1.Origin{
			from("telegram", "direct", "1"), from("telegram", "direct", "ann"), from("telegram", "direct", "%-ann"),
			from("irc", "direct", "telegram:1"), from("irc", "group", "direct:z"),
			{Channel: "irc", AccountId: "group", Peer: &broodv1.Peer{Kind: "direct", Id: "z"}},
			from("signal", "group", "aB+c/D=="), from("signal", "group", "ab+c/d=="),
			from("direct", "group", "x"), from("irc", "direct", "group:x"), from("irc", "direct", "group%3Ax"),
			from("a:group:b", "group", "c"), from("a", "group", "b:group:c"), from("a", "group", "line\nbreak\x00"),
			from("a", "group", strings.Repeat("x", 512)), from("a", "group", strings.Repeat("x", 511)),
		} {
			key := resolve(t, cfg, origin).SessionKey
			assert.False(t, seen[key], key)
			seen[key] = true
			same, _, err := route.SessionKey("other", key)
			require.NoError(t, err)
			assert.Equal(t, key, same)
		}
		assert.True(t, seen["agent:main:signal:group:aB+c/D=="])
	}
}

func TestABadOriginIsRefused(t *testing.T) {
	cfg := configtest.Parse(t, `{}`)
	for _, origin := range []*broodv1.Origin{
		from("slack", "direct", " "), from("slack", "room", "1"), from("slack", "", "1"), from("", "direct", "1"),
		from("slack", "direct", strings.Repeat("x", 513)), {Channel: "slack", Roles: make([]string, 1001)},
	} {
		_, err := route.Resolve(cfg, origin)
		assert.Equal(t, refusal.Invalid, refusal.Reason(err), origin.String())
	}
	assert.Equal(t, "agent:main:main", resolve(t, cfg, nil).SessionKey)
}

func TestAChosenAgentTakesOnlyItsOwnBindingsScope(t *testing.T) {
	cfg := configtest.Parse(t, `{agents: {entries: {a: {}, b: {}}},
		bindings: [{agentId: "a", match: {channel: "slack"}, session: {dmScope: "main"}}]}`)
	for id, want := range map[string]string{"a": "agent:a:main", "b": "agent:b:slack:direct:U1"} {
		key, err := route.KeyFor(cfg, cfg.Agent(id), from("slack", "direct", "U1"))
		require.NoError(t, err)
		assert.Equal(t, want, key)
	}
}

func TestSessionKey(t *testing.T) {
	for name, want := range map[string][2]string{
		"":               {"agent:ops:main", "ops"},
		"Trip:1":         {"agent:ops:Trip:1", "ops"},
		"agent:Home:x:Y": {"agent:home:x:Y", "home"},
	} {
		key, owner, err := route.SessionKey("OPS", name)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{key, owner})
	}
	for _, name := range []string{
		"agent:", "agent:a", "agent::x", "agent:a b:x", "a\x1b[0m", "\xff", strings.Repeat("x", 503),
	} {
		_, _, err := route.SessionKey("ops", name)
		assert.Equal(t, refusal.Invalid, refusal.Reason(err), name)
	}
}

func TestRoutesAsOpenClawDoes(t *testing.T) {
	type input struct {
		Channel, AccountID, GuildID, TeamID string
		Peer, ParentPeer                    *broodv1.Peer
		MemberRoleIDs                       []string
	}
	type want struct{ AgentID, SessionKey, MatchedBy string }
	for _, v := range configtest.Vectors[input, want](t, "routes.jsonl") {
		t.Run(v.ID, func(t *testing.T) {
			in := v.Input
			got := resolve(t, configtest.Parse(t, string(v.Config)), &broodv1.Origin{
				Channel: in.Channel, AccountId: in.AccountID, GuildId: in.GuildID, TeamId: in.TeamID,
				Peer: in.Peer, ParentPeer: in.ParentPeer, Roles: in.MemberRoleIDs,
			})
			v.Want.SessionKey = strings.ToLower(v.Want.SessionKey)
			answer := want{got.Agent.ID, strings.ToLower(got.SessionKey), got.MatchedBy.String()}
			assert.Equal(t, v.Want, answer, "%s\n%s\n%+v", v.Note, v.Config, in)
		})
	}
}

func BenchmarkResolve(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		var bindings strings.Builder
		for i := range count {
			fmt.Fprintf(&bindings, `{agentId: "main", match: {channel: "slack", peer: {kind: "group", id: "C%d"}}},`, i)
		}
		cfg := configtest.Parse(b, `{bindings: [`+bindings.String()+`]}`)
		origin := from("slack", "group", fmt.Sprint("C", count-1))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if got, _ := route.Resolve(cfg, origin); got.MatchedBy != route.TierPeer {
					b.Fatal(got)
				}
			}
		})
	}
}
