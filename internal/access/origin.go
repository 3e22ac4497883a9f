package access

import (
	"cmp"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/route"
)

// These functions judge a conversation by its origin alone, when no message from it is at hand.

// SenderOf returns the id of the person in a direct chat, as their messages have it, or "" for a room.
func SenderOf(origin *broodv1.Origin) string {
	if kind, _ := config.ParsePeerKind(origin.GetPeer().GetKind()); kind != config.PeerDirect {
		return ""
	}
	return route.SenderOf(cmp.Or(origin.GetParentPeer(), origin.GetPeer()).GetId())
}

// ListensIn reports whether an account listens in a room, to anyone at all.
func ListensIn(account *config.Account, origin *broodv1.Origin) bool {
	_, listens := roomOf(account, &channel.Message{Rooms: roomsOf(origin)})
	return listens
}

// roomsOf gives what a platform's adapter puts in channel.Message.Rooms.
func roomsOf(origin *broodv1.Origin) [][]string {
	peer, parent := origin.GetPeer().GetId(), origin.GetParentPeer().GetId()
	_, topic, inTopic := strings.Cut(peer, ":topic:")
	switch isDiscord := config.Platform(origin.GetChannel()) == config.Discord; {
	case isDiscord && parent != "":
		return [][]string{{origin.GetGuildId()}, {peer, parent}}
	case isDiscord:
		return [][]string{{origin.GetGuildId()}, {peer}}
	case inTopic:
		return [][]string{{parent}, {topic}}
	case parent != "":
		return [][]string{{parent}}
	default:
		return [][]string{{peer}}
	}
}
