package config

import (
	"cmp"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
)

// Routing decides which agent and session a message from a channel goes to.
type Routing struct {
	Bindings []Binding // those of type acp, then the others, each in the file's order
	Scopes   Scopes
	Links    []Link // in the file's order
}

// A Binding sends what fits all of its fields to one agent. An empty field fits anything.
type Binding struct {
	Agent       *Agent
	Channel     string
	Account     string // never empty; "*" fits any
	PeerKind    PeerKind
	PeerID      string // "*" fits any of its kind
	Guild, Team string
	Roles       []string    // one is enough
	Scopes      Scopes      // the global ones unless it has its own
	ACP         *ACPRuntime // set for type acp
}

// A Link says that a peer is the person with this name. All is in lower case.
type Link struct {
	Name string
	Peer string // "channel:id", or an id on any channel
}

// Scopes say which conversations share a session.
type Scopes struct {
	DM    Scope `key:"dmScope" enum:"main,per-peer,per-channel-peer,per-account-channel-peer"`
	Group Scope `key:"groupScope" enum:"main,per-group"`
}

// Scope is what a session is kept for.
type Scope string

// The scopes.
const (
	ScopeMain                  Scope = "main"
	ScopePerPeer               Scope = "per-peer"
	ScopePerChannelPeer        Scope = "per-channel-peer"
	ScopePerAccountChannelPeer Scope = "per-account-channel-peer"
	ScopePerGroup              Scope = "per-group"
)

// PeerKind is the kind of a conversation.
type PeerKind string

// The kinds of peer.
const (
	PeerDirect  PeerKind = "direct"
	PeerGroup   PeerKind = "group"
	PeerChannel PeerKind = "channel"
)

// ParsePeerKind reads a kind as people type it.
func ParsePeerKind(text string) (PeerKind, error) {
	kind, err := document.Choose("direct,group,channel,dm=direct", text)
	return PeerKind(kind), err
}

func (l *loader) readRouting() {
	var file struct {
		Bindings []document.Value `key:"bindings"`
		Session  struct {
			Scopes
			Links document.Value `key:"identityLinks" as:"id"`
		} `key:"session"`
	}
	file.Session.Scopes = Scopes{ScopePerChannelPeer, ScopePerGroup}
	l.Decode(l.Root, &file)
	routing := &l.cfg.Routing
	routing.Scopes = file.Session.Scopes
	for name, v := range l.Each(file.Session.Links) {
		var peers []string
		l.Decode(v, &peers)
		for _, peer := range peers {
			if fold(name) != "" && peer != "" {
				routing.Links = append(routing.Links, Link{fold(name), fold(peer)})
			}
		}
	}
	for _, v := range file.Bindings {
		l.readBinding(v)
	}
}

func (l *loader) readBinding(v document.Value) {
	var file struct {
		Type    string                   `key:"type" enum:"route,acp"`
		Comment document.Value           `key:"comment"`
		Agent   document.Located[string] `key:"agentId" as:"id"`
		Session Scopes                   `key:"session"`
		Match   struct {
			Channel document.Located[string] `key:"channel" as:"id"`
			Account string                   `key:"accountId" as:"id"`
			Peer    document.Located[struct {
				Kind string `key:"kind"`
				ID   string `key:"id" as:"id"`
			}] `key:"peer"`
			Guild string   `key:"guildId" as:"id"`
			Team  string   `key:"teamId" as:"id"`
			Roles []string `key:"roles" as:"id"`
		} `key:"match"`
	}
	file.Session = l.cfg.Routing.Scopes
	l.Decode(v, &file)
	match := file.Match
	if file.Agent.V == "" || match.Channel.V == "" {
		l.Fail(v, "a binding needs agentId and match.channel")
		return
	}
	binding := Binding{
		Agent:   l.namedAgent(file.Agent),
		Channel: strings.ToLower(match.Channel.V),
		Account: match.Account,
		PeerID:  match.Peer.V.ID,
		Guild:   match.Guild,
		Team:    match.Team,
		Roles:   match.Roles,
		Scopes:  file.Session,
	}
	if binding.Account != "*" {
		binding.Account = NormalizeAccount(binding.Account)
	}
	if binding.Channel == "*" {
		l.Warn(match.Channel.At, "* is no wildcard here; write a binding for each channel")
	}
	if peer := match.Peer.At; peer.IsSet() {
		var err error
		binding.PeerKind, err = ParsePeerKind(match.Peer.V.Kind)
		if err != nil {
			l.Fail(cmp.Or(peer.Peek("kind"), peer), "the kind %v", err)
		}
		if binding.PeerID == "" {
			l.Warn(peer, "has no id, so the binding never matches")
			return
		}
	}
	// Dropping a misspelt condition would hand the agent more than was meant.
	for key, condition := range v.Peek("match").Members() {
		if !l.IsUsed(condition) {
			l.WarnBroken(v, "is off, as brood cannot check match.%s", key)
			return
		}
	}
	if file.Type == "acp" {
		l.addACPBinding(v, binding)
		return
	}
	l.cfg.Routing.Bindings = append(l.cfg.Routing.Bindings, binding)
}
