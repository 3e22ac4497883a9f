package route

import (
	"cmp"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/rights"
)

// UserOf says whose work a message from a chat is, as far as the config knows; package
// chatuser adds the pairings. An origin with no peer is the operator's. Errors are refusals.
func UserOf(cfg *config.Config, origin *broodv1.Origin) (rights.User, error) {
	in, err := read(origin)
	if err != nil {
		return rights.User{}, err
	}
	index := config.Derive(cfg, newIndex)
	scopes := cfg.Routing.Scopes
	if best := index.match(in); best.tier != TierDefault {
		scopes = cfg.Routing.Bindings[best.position].Scopes
	}
	if in.goesToMain(scopes) {
		return rights.OperatorUser, nil
	}
	conversation := cmp.Or(in.parent, in.peer) // a thread belongs to its room
	if conversation.kind != config.PeerDirect {
		return chatUser(rights.KindRoom, in.channel+":"+string(conversation.kind)+":"+conversation.id), nil
	}
	if isOwner(cfg, in.channel, conversation.id) {
		return rights.OperatorUser, nil
	}
	name, linked := index.linkedName(in.channel, conversation.id)
	switch {
	case !linked:
		return chatUser(rights.KindSender, in.channel+":"+conversation.id), nil
	case linksOwner(cfg, name):
		return rights.OperatorUser, nil
	default:
		return chatUser(rights.KindLinked, name), nil
	}
}

func chatUser(kind rights.Kind, name string) rights.User {
	return rights.User{Project: rights.DefaultProject, Kind: kind, Name: shortened(escape(name), MaxKeyBytes)}
}

// SenderOf returns the id under which a direct chat's person is listed and paired. A phone number loses its plus.
func SenderOf(peerID string) string { return strings.TrimPrefix(peerID, "+") }

func isOwner(cfg *config.Config, channel, peerID string) bool {
	return cfg.Messages.Owners.Name(config.Platform(channel), SenderOf(peerID))
}

// linksOwner reports whether identityLinks say that the person with this name is an owner.
func linksOwner(cfg *config.Config, name string) bool {
	for _, link := range cfg.Routing.Links {
		channel, peerID, _ := strings.Cut(link.Peer, ":")
		if link.Name == name && isOwner(cfg, channel, peerID) {
			return true
		}
	}
	return false
}

// HookUser says whose work the inbound hooks start.
func HookUser(cfg *config.Config) rights.User {
	switch name := strings.TrimSpace(cfg.Hooks.User); name {
	case "operator":
		return rights.OperatorUser
	case "", "hook":
		return rights.User{Project: rights.DefaultProject, Kind: rights.KindHook, Name: "hook"}
	default:
		return rights.User{Project: rights.DefaultProject, Kind: rights.KindNamed, Name: name}
	}
}
