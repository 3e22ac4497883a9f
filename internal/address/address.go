// Package address says what the scheduler must know of the places that deliveries go to.
package address

import (
	"fmt"
	"net/url"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// IsPerson reports whether people read what is sent to an address. They are sent
// text, whereas a program is sent events.
func IsPerson(to *storev1.Address) bool { return to.GetChat() != nil }

// IsSubscriber reports whether an address is one of the config's, and not one that a caller gave.
func IsSubscriber(to *storev1.Address) bool { return to.GetSubscriber() != "" }

// Key tells an address from all others. It may hold a credential.
func Key(to *storev1.Address) string {
	if to.GetWebhook() != nil {
		return to.GetWebhook().GetUrl()
	}
	if task := to.GetRemoteTask(); task != nil {
		return Shown(to) + ":" + task.GetTaskId()
	}
	return Shown(to)
}

// Shown names an address as it is safe to show.
func Shown(to *storev1.Address) string {
	if chat := to.GetChat(); chat != nil {
		name := fmt.Sprintf("%s:%s:%s", chat.GetChannel(), chat.GetAccountId(), chat.GetPeerId())
		if chat.GetThreadId() != "" {
			name += ":thread:" + chat.GetThreadId()
		}
		return name
	}
	if task := to.GetRemoteTask(); task != nil {
		return "a2a:" + task.GetAgentId()
	}
	if IsSubscriber(to) {
		return "webhooks." + to.GetSubscriber()
	}
	// A webhook's path and query often hold its credential.
	webhook, err := url.Parse(to.GetWebhook().GetUrl())
	if err != nil {
		return ""
	}
	return webhook.Scheme + "://" + webhook.Host
}

// Host names the server or the chat account that an address is reached through.
func Host(to *storev1.Address) string {
	if chat := to.GetChat(); chat != nil {
		return chat.GetChannel() + ":" + chat.GetAccountId()
	}
	return Shown(to)
}

// OfWebhook returns the address of a webhook whose secret is already encrypted, or nil if there is no webhook.
func OfWebhook(hook *broodv1.Webhook, publicOnly bool) *storev1.Address {
	if hook.GetUrl() == "" {
		return nil
	}
	return &storev1.Address{Kind: &storev1.Address_Webhook{Webhook: hook}, PublicOnly: publicOnly}
}

// OfChat returns the address of a chat, or nil if there is no chat.
func OfChat(chat *storev1.ChatAddress) *storev1.Address {
	if chat == nil {
		return nil
	}
	return &storev1.Address{Kind: &storev1.Address_Chat{Chat: chat}}
}
