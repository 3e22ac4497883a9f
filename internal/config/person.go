package config

import (
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// PersonOf undoes Connection.DirectChat: it returns the id under which the person's own
// messages arrive. It returns "" for an address that does not name a person.
func PersonOf(chat *storev1.ChatAddress) string {
	peer := chat.GetPeerId()
	if chat.GetThreadId() != "" {
		return ""
	}
	switch platform := Platform(chat.GetChannel()); {
	case platform == Telegram && strings.Trim(peer, "0123456789") == "": // a group's id is negative
		return peer
	case (platform == Discord || platform == Feishu) && strings.HasPrefix(peer, UserPrefix):
		return strings.TrimPrefix(peer, UserPrefix)
	case platform == Slack && (strings.HasPrefix(peer, "U") || strings.HasPrefix(peer, "W")):
		return peer
	case platform == WhatsApp && !IsPhoneNumber(peer):
		return peer
	case platform == WhatsApp:
		return "+" + peer
	default:
		return ""
	}
}

// IsPhoneNumber tells a number on WhatsApp, without its plus, from the id of a person who hides theirs, such as US.123.
func IsPhoneNumber(id string) bool { return !strings.Contains(id, ".") }
