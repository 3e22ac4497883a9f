package policy

import (
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

// chatRules returns the "tools" of the closest entry that covers a conversation,
// and every rule on the way there that brood cannot aim more closely.
func chatRules(cfg *config.Config, origin *broodv1.Origin) []config.ToolRule {
	if len(cfg.Chats) == 0 {
		return nil
	}
	var rules []config.ToolRule
	found := false
	for _, chat := range coveringChats(origin) {
		entry := cfg.Chats[chat]
		// Rules for rooms known only by name have no space or peer, and hold whatever else was found.
		if !found || chat.Space == "" && chat.Peer == "" {
			rules = append(rules, entry.Always...)
		}
		if !found && entry.Tools != nil {
			rules = append(rules, *entry.Tools)
			found = true
		}
	}
	return rules
}

// coveringChats lists the keys of all entries that could cover a conversation, the closest first.
func coveringChats(origin *broodv1.Origin) []config.Chat {
	kind, _ := config.ParsePeerKind(origin.GetPeer().GetKind()) // an unknown kind gets a group's limits
	peer := fold(origin.GetPeer().GetId())
	forum, _, _ := strings.Cut(peer, ":topic:")
	peers := withWildcards(peer, forum+":topic:*", forum, fold(origin.GetParentPeer().GetId()))
	spaces := withWildcards(fold(origin.GetGuildId()), fold(origin.GetTeamId()))

	var chats []config.Chat
	for _, account := range []string{config.NormalizeAccount(origin.GetAccountId()), ""} {
		for _, space := range spaces {
			for _, id := range peers {
				chats = append(chats, config.Chat{
					Channel: fold(origin.GetChannel()),
					Account: account,
					Space:   space,
					Peer:    id,
					Direct:  kind == config.PeerDirect,
				})
			}
		}
	}
	return chats
}

func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// withWildcards lists the ids that are not empty, and then the two keys that cover any id.
func withWildcards(ids ...string) []string {
	var keys []string
	for _, id := range ids {
		if id != "" {
			keys = append(keys, id)
		}
	}
	return append(keys, "*", "")
}
