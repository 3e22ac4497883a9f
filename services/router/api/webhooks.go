package api

import (
	"context"
	"net/netip"
	"net/url"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/address"
	"github.com/brood-agents/brood/internal/egress"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/vault"
	"github.com/brood-agents/brood/services/router/auth"
)

// storedWebhook checks a caller's webhook, and returns its address as it is stored, with the secret encrypted.
// No webhook gives no address.
func storedWebhook(ctx context.Context, secrets *vault.Vault, hook *broodv1.Webhook) (*storev1.Address, error) {
	given, err := validate.Webhook(hook)
	if given == nil || err != nil {
		return nil, err
	}
	publicOnly := !auth.From(ctx).IsAdmin()
	if publicOnly && namesPrivateAddress(hook.GetUrl()) {
		return nil, refusal.New(refusal.Forbidden, "webhook.url: only an admin can name an address that is not public")
	}
	sealed, err := secrets.Seal(ctx, hook.GetSecret())
	return address.OfWebhook(&broodv1.Webhook{Url: hook.GetUrl(), Secret: sealed}, publicOnly), err
}

// namesPrivateAddress tells at once what the announcer would find. That also checks what a host's name leads to.
func namesPrivateAddress(webhookURL string) bool {
	parsed, err := url.Parse(webhookURL)
	if err != nil {
		return false
	}
	addr, err := netip.ParseAddr(parsed.Hostname())
	return err == nil && !egress.IsPublic(addr)
}
