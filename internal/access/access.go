// Package access says whom a chat account listens to, and what they may do.
package access

import (
	"cmp"
	"slices"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

// A Rank is what a sender may do. Each includes those before it.
type Rank int

// The ranks.
const (
	Ignored   Rank = iota
	Stranger       // is offered pairing
	Guest          // may talk
	Commander      // may give commands
	Owner          // may answer approvals
)

// RankOf judges the sender of a message, and says whether the bot listens there only when it is mentioned.
func RankOf(cfg *config.Config, account *config.Account, m *channel.Message, paired bool) (_ Rank, needsMention bool) {
	if m.FromBot || m.SenderID == "" {
		return Ignored, false
	}
	platform := account.Platform
	isOwner := cfg.Messages.Owners.Name(platform, m.SenderID)
	// A sender who is let in by name is trusted with commands. One let in by "*", or by being in a room, is not.
	named := isOwner || paired || account.AllowFrom.Name(platform, m.SenderID)
	if m.Direct() {
		access := directAccess(account, m.SenderID, named)
		if access < Guest {
			return access, false
		}
	} else {
		room, listens := roomOf(account, m)
		if !listens || !isHeardIn(account, room, m, isOwner) {
			return Ignored, false
		}
		named = named || room.Users.Name(platform, m.SenderID) || account.GroupAllowFrom.Name(platform, m.SenderID)
		needsMention = *room.RequireMention
	}
	switch {
	case isOwner:
		return Owner, needsMention
	case mayCommand(cfg, platform, m.SenderID, named):
		return Commander, needsMention
	default:
		return Guest, needsMention
	}
}

// directAccess says whether the sender of a direct message is ignored, a stranger, or at least a guest.
func directAccess(account *config.Account, senderID string, named bool) Rank {
	switch {
	case account.DMPolicy == config.AdmitNone:
		return Ignored
	case named, account.AllowFrom.Admit(account.Platform, senderID):
		return Guest
	case account.DMPolicy == config.AdmitPaired:
		return Stranger
	default:
		return Ignored
	}
}

// mayCommand goes by commands.allowFrom for the platform, else for all platforms, else by whether the sender is named.
func mayCommand(cfg *config.Config, platform config.Platform, senderID string, named bool) bool {
	for _, scope := range []string{string(platform), "*"} {
		commanders, isSet := cfg.Messages.Commanders[scope]
		if isSet {
			return commanders.Admit(platform, senderID)
		}
	}
	return named
}

// roomOf merges the entries that cover a conversation, from the outer level inwards,
// and says whether the bot listens there at all.
func roomOf(account *config.Account, m *channel.Message) (_ config.Room, listens bool) {
	room := config.Room{Policy: account.GroupPolicy, RequireMention: &account.RequireMention, Rooms: account.Rooms}
	for level, ids := range m.Rooms {
		entry, listed := room.Rooms.Find(ids...)
		if !listed && mustBeListed(account, level == 0, len(room.Rooms) > 0) {
			return room, false
		}
		if !listed {
			break
		}
		if entry.Enabled != nil && !*entry.Enabled {
			return room, false
		}
		room.Policy = cmp.Or(entry.Policy, room.Policy)
		room.RequireMention = cmp.Or(entry.RequireMention, room.RequireMention)
		room.Rooms = entry.Rooms
		if len(entry.Users)+len(entry.Roles) > 0 {
			room.Users = entry.Users
			room.Roles = entry.Roles
		}
	}
	return room, account.GroupPolicy != config.AdmitNone && room.Policy != config.AdmitNone
}

// mustBeListed says whether a room at one level is closed unless the config's list for that level has it.
func mustBeListed(account *config.Account, outermost, hasList bool) bool {
	// On Telegram the policy is about senders, and only a list of groups, if there is one, is about rooms.
	if account.Platform == config.Telegram {
		return outermost && hasList
	}
	return account.GroupPolicy == config.AdmitListed && (outermost || hasList)
}

// isHeardIn says whether a sender is heard in a room that the bot listens in.
func isHeardIn(account *config.Account, room config.Room, m *channel.Message, isOwner bool) bool {
	switch {
	case len(room.Users)+len(room.Roles) > 0:
		isListed := func(role string) bool { return slices.Contains(room.Roles, role) }
		return room.Users.Admit(account.Platform, m.SenderID) || slices.ContainsFunc(m.Origin.GetRoles(), isListed)
	case room.Policy == config.AdmitAll || isOwner:
		return true
	case len(account.GroupAllowFrom) > 0:
		return account.GroupAllowFrom.Admit(account.Platform, m.SenderID)
	default:
		return account.Platform != config.Telegram || account.AllowFrom.Admit(account.Platform, m.SenderID)
	}
}
