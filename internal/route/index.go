package route

import "github.com/brood-agents/brood/internal/config"

// An index finds the best binding in a number of look-ups that does not depend on how many there are.
type index struct {
	bindings map[condition]match
	links    map[string]int // a linked peer to its first place in names
	names    []string
	isName   map[string]bool
}

// A condition is all that a binding asks for, with one of its roles. Empty fields ask nothing.
type condition struct {
	channel, account, guild, team, role string
	peer                                peer
}

type match struct {
	tier     Tier
	position int // in the file
}

// class lets the kinds group and channel match each other.
func (p peer) class() peer {
	if p.kind == config.PeerChannel {
		p.kind = config.PeerGroup
	}
	return p
}

func newIndex(cfg *config.Config) *index {
	x := &index{bindings: map[condition]match{}, links: map[string]int{}, isName: map[string]bool{}}
	for position, b := range cfg.Routing.Bindings {
		roles := b.Roles
		if len(roles) == 0 {
			roles = []string{""}
		}
		for _, role := range roles {
			if role == "" && len(b.Roles) > 0 {
				continue // nobody holds a blank role
			}
			key := condition{b.Channel, b.Account, b.Guild, b.Team, role, peer{b.PeerKind, b.PeerID}.class()}
			if _, taken := x.bindings[key]; !taken {
				x.bindings[key] = match{tierOf(b), position}
			}
		}
	}
	for _, link := range cfg.Routing.Links {
		if _, taken := x.links[link.Peer]; !taken {
			x.links[link.Peer] = len(x.names)
			x.names = append(x.names, link.Name)
		}
		x.isName[link.Name] = true
	}
	return x
}

func tierOf(b config.Binding) Tier {
	switch {
	case b.PeerID == "*":
		return TierAnyPeer
	case b.PeerID != "":
		return TierPeer
	case b.Guild != "" && len(b.Roles) > 0:
		return TierGuildRoles
	case b.Guild != "":
		return TierGuild
	case b.Team != "":
		return TierTeam
	case b.Account != "*":
		return TierAccount
	}
	return TierChannel
}

func (m match) beats(other match) bool {
	return m.tier < other.tier || m.tier == other.tier && m.position < other.position
}

// match tries every condition that the message meets.
func (x *index) match(in inbound) match {
	best := match{tier: TierDefault}
	roles := append([]string{""}, in.roles...)
	try := func(p peer, weakest Tier) {
		for _, account := range []string{in.account, "*"} {
			for _, guild := range orNone(in.guild) {
				for _, team := range orNone(in.team) {
					for _, role := range roles {
						found, ok := x.bindings[condition{in.channel, account, guild, team, role, p.class()}]
						found.tier = max(found.tier, weakest)
						if ok && found.beats(best) {
							best = found
						}
					}
				}
			}
		}
	}
	if in.peer.id != "" {
		try(in.peer, TierPeer)
		try(peer{in.peer.kind, "*"}, TierAnyPeer)
	}
	if in.parent.id != "" && in.parent.id != "*" {
		try(in.parent, TierParentPeer)
	}
	try(peer{}, TierGuildRoles)
	return best
}

func orNone(id string) []string {
	if id == "" {
		return []string{""}
	}
	return []string{id, ""}
}
