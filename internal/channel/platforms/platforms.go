// Package platforms picks the adapter for an account.
package platforms

import (
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/discord"
	"github.com/brood-agents/brood/internal/channel/feishu"
	"github.com/brood-agents/brood/internal/channel/slack"
	"github.com/brood-agents/brood/internal/channel/telegram"
	"github.com/brood-agents/brood/internal/channel/whatsapp"
	"github.com/brood-agents/brood/internal/config"
)

// Open returns an account's channel. It calls nothing yet.
func Open(c config.Connection) channel.Channel {
	switch c.Platform {
	case config.Telegram:
		return telegram.New(c)
	case config.Discord:
		return discord.New(c)
	case config.Slack:
		return slack.New(c)
	case config.Feishu:
		return feishu.New(c)
	default:
		return whatsapp.New(c)
	}
}
