package route

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
)

// MaxKeyBytes is the longest session key, and the longest id in an origin.
const MaxKeyBytes = 512

// MainKey returns the key of an agent's main session.
func MainKey(agentID string) string { return "agent:" + agentID + ":main" }

// SessionKey completes a short name, where empty is "main", with agentID. A
// full key names its own agent, which is the owner returned. Errors are refusals.
func SessionKey(agentID, keyOrName string) (key, owner string, err error) {
	name := cmp.Or(strings.TrimSpace(keyOrName), "main")
	owner = config.NormalizeID(agentID)
	if prefix, rest, ok := strings.Cut(name, ":"); ok && strings.EqualFold(prefix, "agent") {
		owner, name, _ = strings.Cut(rest, ":")
		owner = strings.ToLower(owner)
		if name == "" || owner != config.NormalizeID(owner) {
			return "", "", refusal.New(refusal.Invalid, "a full session key has the form agent:AGENT:NAME")
		}
	}
	key = "agent:" + owner + ":" + name
	switch {
	case len(key) > MaxKeyBytes:
		const format = "the session key has %d bytes; the limit is %d"
		return "", "", refusal.New(refusal.Invalid, format, len(key), MaxKeyBytes)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		return "", "", refusal.New(refusal.Invalid, "a session key must be UTF-8 with no control characters")
	}
	return key, owner, nil
}

// key names the session. Two conversations get one key only where a scope or a link says so:
// the peer comes last and may hold colons, and what comes before it can be read in only one way.
func (x *index) key(agentID string, scopes config.Scopes, in inbound) string {
	direct := in.peer.kind == config.PeerDirect
	if in.goesToMain(scopes) {
		return MainKey(agentID)
	}
	var name string
	switch channel := part(in.channel, "direct", "cron"); {
	case !direct:
		name = channel + ":" + string(in.peer.kind) + ":" + escape(in.peer.id)
	case scopes.DM == config.ScopePerPeer:
		name = "direct:" + x.person(in)
	case scopes.DM == config.ScopePerAccountChannelPeer:
		name = channel + ":" + part(in.account, "direct", "group", "channel") + ":direct:" + x.person(in)
	default:
		name = channel + ":direct:" + x.person(in)
	}
	prefix := "agent:" + agentID + ":"
	return prefix + shortened(name, MaxKeyBytes-len(prefix))
}

// shortened returns a name that fits, or else its digest.
func shortened(name string, room int) string {
	if len(name) > room {
		return fmt.Sprintf("long:%x", sha256.Sum256([]byte(name)))
	}
	return name
}

// goesToMain reports whether the message belongs in its agent's main session.
func (in inbound) goesToMain(scopes config.Scopes) bool {
	switch {
	case in.peer.id == "":
		return true
	case in.peer.kind == config.PeerDirect:
		return scopes.DM == config.ScopeMain
	default:
		return scopes.Group == config.ScopeMain
	}
}

// person returns the part of a key that stands for a direct peer.
func (x *index) person(in inbound) string {
	name, linked := x.linkedName(in.channel, in.peer.id)
	switch {
	case linked:
		return escape(name)
	case x.isName[strings.ToLower(in.peer.id)]: // a stranger whose id is the name of a link
		return apart + escape(in.peer.id)
	}
	return escape(in.peer.id)
}

// linkedName returns the name that identityLinks give a direct peer.
func (x *index) linkedName(channel, peerID string) (name string, linked bool) {
	id := strings.ToLower(peerID)
	first, linked := x.links[channel+":"+id]
	// An id such as "telegram:1" on another channel is not that Telegram user.
	if bare, ok := x.links[id]; ok && (!linked || bare < first) && !namesOtherChannel(id, channel) {
		return x.names[bare], true
	}
	if !linked {
		return "", false
	}
	return x.names[first], true
}

// namesOtherChannel tells "telegram:1" from an id that merely has a colon, such as "@ann:example.org".
func namesOtherChannel(id, channel string) bool {
	prefix, _, ok := strings.Cut(id, ":")
	return ok && prefix != channel && prefix == config.NormalizeAccount(prefix) && unicode.IsLetter(rune(prefix[0]))
}

// apart marks a word that would otherwise mean something else. escape never gives it.
const apart = "%-"

// part makes one part of a key from a name, which must not pass for a reserved word.
func part(name string, reserved ...string) string {
	if slices.Contains(reserved, name) {
		return apart + name
	}
	return strings.ReplaceAll(escape(name), ":", "%3A")
}

// escape percent-encodes control characters.
func escape(id string) string {
	var out strings.Builder
	for _, r := range id {
		if r == '%' || unicode.IsControl(r) {
			fmt.Fprintf(&out, "%%%02X", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// ThreadMark names a conversation on a chat platform in a few safe characters.
func ThreadMark(chat *storev1.ChatAddress) string {
	parts := []string{chat.GetChannel(), chat.GetAccountId(), chat.GetPeerId(), chat.GetThreadId()}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}
