// Package route turns the origin of a message into an agent and a session key.
package route

import (
	"strings"
	"unicode/utf8"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
)

// A Route says where a message goes, and why.
type Route struct {
	Agent      *config.Agent
	SessionKey string
	MatchedBy  Tier
	ACP        *config.ACPRuntime // set by a binding of type acp
}

// Tier is how closely a binding fits a message. A lower one wins.
type Tier int

// The tiers.
const (
	TierPeer Tier = iota
	TierParentPeer
	TierAnyPeer
	TierGuildRoles
	TierGuild
	TierTeam
	TierAccount
	TierChannel
	TierDefault
)

func (t Tier) String() string {
	return [...]string{
		"binding.peer", "binding.peer.parent", "binding.peer.wildcard", "binding.guild+roles",
		"binding.guild", "binding.team", "binding.account", "binding.channel", "default",
	}[t]
}

// MarshalText gives the tier's name.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Resolve applies the bindings. Errors are refusals.
func Resolve(cfg *config.Config, origin *broodv1.Origin) (Route, error) {
	return resolve(cfg, nil, origin)
}

// KeyFor returns the session key for a message whose sender has chosen the agent.
func KeyFor(cfg *config.Config, agent *config.Agent, origin *broodv1.Origin) (string, error) {
	route, err := resolve(cfg, agent, origin)
	return route.SessionKey, err
}

func resolve(cfg *config.Config, chosen *config.Agent, origin *broodv1.Origin) (Route, error) {
	in, err := read(origin)
	if err != nil {
		return Route{}, err
	}
	index := config.Derive(cfg, newIndex)
	route := Route{Agent: cfg.DefaultAgent, MatchedBy: TierDefault}
	scopes := cfg.Routing.Scopes
	if best := index.match(in); best.tier != TierDefault {
		if binding := cfg.Routing.Bindings[best.position]; chosen == nil || chosen == binding.Agent {
			route = Route{Agent: binding.Agent, MatchedBy: best.tier, ACP: binding.ACP}
			scopes = binding.Scopes
		}
	}
	if chosen != nil {
		route.Agent = chosen
	}
	route.SessionKey = index.key(route.Agent.ID, scopes, in)
	return route, nil
}

// inbound is an origin that has been checked and given one spelling.
type inbound struct {
	channel, account, guild, team string
	peer, parent                  peer
	roles                         []string
}

// The zero peer is an absent one.
type peer struct {
	kind config.PeerKind
	id   string
}

const maxRoles = 1000

// read checks an origin. Of several faults it reports the last.
func read(origin *broodv1.Origin) (in inbound, err error) {
	id := func(field, text string) string {
		if len(text) > MaxKeyBytes || !utf8.ValidString(text) {
			err = refusal.New(refusal.Invalid, "origin.%s must be UTF-8 of at most %d bytes", field, MaxKeyBytes)
		}
		return strings.TrimSpace(text)
	}
	conversation := func(field string, p *broodv1.Peer) peer {
		if p.GetKind() == "" && p.GetId() == "" {
			return peer{}
		}
		kind, kindErr := config.ParsePeerKind(p.GetKind())
		if kindErr != nil {
			err = refusal.New(refusal.Invalid, "origin.%s.kind: %v", field, kindErr)
		} else if strings.TrimSpace(p.GetId()) == "" {
			err = refusal.New(refusal.Invalid, "origin.%s needs an id", field)
		}
		return peer{kind, id(field+".id", p.GetId())}
	}
	if len(origin.GetRoles()) > maxRoles {
		return in, refusal.New(refusal.Invalid, "origin.roles may list at most %d", maxRoles)
	}
	in = inbound{
		channel: strings.ToLower(id("channel", origin.GetChannel())),
		account: config.NormalizeAccount(id("accountId", origin.GetAccountId())),
		guild:   id("guildId", origin.GetGuildId()),
		team:    id("teamId", origin.GetTeamId()),
		peer:    conversation("peer", origin.GetPeer()),
		parent:  conversation("parentPeer", origin.GetParentPeer()),
	}
	for _, role := range origin.GetRoles() {
		in.roles = append(in.roles, id("roles", role))
	}
	if in.channel == "" && in.peer.id != "" {
		err = refusal.New(refusal.Invalid, "an origin with a peer needs a channel")
	}
	return in, err
}
