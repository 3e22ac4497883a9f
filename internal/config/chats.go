package config

import (
	"cmp"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
)

// A Chat names the conversations that an entry under "channels" covers, in lower case.
type Chat struct {
	Channel string
	Account string // empty for every account
	Space   string // a guild or team, "*", or empty where the channel has none
	Peer    string // an id or "*"; empty for a whole space
	Direct  bool
}

// ChatTools is the tool policy of such an entry.
type ChatTools struct {
	Tools *ToolRule
	// Always holds rules for some senders, or for a room known only by name. brood
	// cannot tell when they apply, so they narrow every turn that they might be meant for.
	Always []ToolRule
}

// readChats finds the tool policies under "channels", whether or not brood can connect to the channel.
func (l *loader) readChats() {
	l.cfg.Chats = map[Chat]ChatTools{}
	for name, channel := range l.Root.Peek("channels").Members() {
		chat := Chat{Channel: fold(name)}
		l.readRooms(chat, channel)
		for id, account := range channel.Peek("accounts").Members() {
			chat.Account = NormalizeAccount(id)
			l.readRooms(chat, account)
		}
	}
}

func (l *loader) readRooms(parent Chat, v document.Value) {
	for list, rooms := range v.Members() {
		for id, room := range rooms.Members() {
			chat := parent
			id = fold(id)
			switch fold(list) {
			case "groups", "channels", "rooms":
				chat.Peer = id
			case "direct", "dms":
				chat.Peer, chat.Direct = id, true
			case "topics":
				chat.Peer += ":topic:" + id
			case "guilds", "teams":
				chat.Space = id
			default:
				continue
			}
			l.readRoom(chat, room)
			l.readRooms(chat, room)
		}
	}
}

func (l *loader) readRoom(chat Chat, v document.Value) {
	l.Know(v, "tools", "toolsBySender")
	tools, senders := v.Peek("tools"), v.Peek("toolsBySender")
	if !tools.IsSet() && !senders.IsSet() {
		return
	}
	l.MarkUsed(tools)
	l.MarkUsed(senders)
	var own ChatTools
	l.Decode(tools, &own.Tools)
	for _, sender := range l.Each(senders) {
		var rule ToolRule
		l.Decode(sender, &rule)
		own.Always = append(own.Always, rule)
		l.Warn(senders, "%s", sendersWarning)
	}
	if byName(chat.Channel, chat.Space) || byName(chat.Channel, chat.Peer) {
		l.Warn(v, "brood knows rooms by id, so these tool limits hold in every room of %s; "+
			"write the id to narrow them", chat.Channel)
		if own.Tools != nil {
			own = ChatTools{Always: append(own.Always, *own.Tools)}
		}
		chat.Space, chat.Peer = "", ""
	}
	old := l.cfg.Chats[chat]
	l.cfg.Chats[chat] = ChatTools{cmp.Or(own.Tools, old.Tools), append(old.Always, own.Always...)}
}

const sendersWarning = "brood cannot tell senders apart, so each of these limits holds for all of them"

// byName says whether a lower-case key is a room's name rather than its id, on the channels that take both.
func byName(channel, key string) bool {
	switch {
	case key == "" || key == "*":
		return false
	case channel == "discord":
		return strings.Trim(key, "0123456789") != ""
	case channel == "slack":
		startsAsID := strings.Contains("cgd", key[:1]) // a channel, a group or a direct chat
		return !startsAsID || !strings.ContainsAny(key, "0123456789") || strings.ContainsAny(key, "-_ ")
	}
	return false
}
