// Package validate checks the parts that requests have in common, and holds the limits on their size.
// Every error is a refusal that names the field.
package validate

import (
	"math"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// Limits on input.
const (
	MaxTextBytes = 1 << 20
	MaxKeyBytes  = 512

	maxURLBytes    = 4096
	maxOriginBytes = 16 << 10
	maxToolNames   = 200
)

// Text refuses a message that is blank or too long.
func Text(field, text string) error {
	switch {
	case len(text) > MaxTextBytes:
		return refusal.New(refusal.Invalid, "%s has %d bytes, and the limit is 1 MiB", field, len(text))
	case strings.TrimSpace(text) == "":
		return refusal.New(refusal.Invalid, "%s is empty", field)
	}
	return nil
}

// Key refuses a key, id or label that is too long or is not one line of text.
func Key(field, key string) error {
	switch {
	case len(key) > MaxKeyBytes:
		return refusal.New(refusal.Invalid, "%s has %d bytes, and the limit is %d", field, len(key), MaxKeyBytes)
	case strings.ContainsFunc(key, unicode.IsControl):
		return refusal.New(refusal.Invalid, "%s holds a control character", field)
	}
	return nil
}

// Budget refuses limits that are negative or are not numbers.
func Budget(budget *broodv1.Budget) error {
	usd := budget.GetMaxCostUsd()
	if budget.GetMaxRuns() < 0 || budget.GetMaxTokens() < 0 || usd < 0 || math.IsNaN(usd) {
		return refusal.New(refusal.Invalid, "budget: a limit must be a number, and not negative")
	}
	return nil
}

// Origin refuses an origin that is too large to be stored with every run of a tree.
func Origin(origin *broodv1.Origin) error {
	size := proto.Size(origin)
	if size > maxOriginBytes {
		return refusal.New(refusal.Invalid, "origin has %d bytes, and the limit is %d", size, maxOriginBytes)
	}
	return Key("origin.channel", origin.GetChannel())
}

// ToolNames refuses a list of tools that is too long, or that has a name which Key refuses.
func ToolNames(names []string) error {
	if len(names) > maxToolNames {
		return refusal.New(refusal.Invalid, "tools has %d names, and the limit is %d", len(names), maxToolNames)
	}
	for _, name := range names {
		if err := Key("tools", name); err != nil {
			return err
		}
	}
	return nil
}

// Webhook checks a caller's webhook, and returns its address. No webhook gives no address.
func Webhook(hook *broodv1.Webhook) (*storev1.Address, error) {
	if hook.GetUrl() == "" {
		return nil, nil
	}
	if !document.IsHTTP(hook.GetUrl()) || len(hook.GetUrl()) > maxURLBytes {
		const format = "webhook.url must be an http or https URL of at most %d bytes"
		return nil, refusal.New(refusal.Invalid, format, maxURLBytes)
	}
	if err := Key("webhook.secret", hook.GetSecret()); err != nil {
		return nil, err
	}
	return &storev1.Address{Kind: &storev1.Address_Webhook{Webhook: hook}}, nil
}

// Agent returns the agent that a request names, or fallback if it names none.
func Agent(cfg *config.Config, id string, fallback *config.Agent) (*config.Agent, error) {
	if strings.TrimSpace(id) == "" {
		return fallback, nil
	}
	if err := Key("agentId", id); err != nil {
		return nil, err
	}
	agent := cfg.Agent(config.NormalizeID(id))
	if agent == nil {
		known := record.Clip(strings.Join(cfg.AgentIDs(), ", "), 500)
		return nil, refusal.New(refusal.NotFound, "there is no agent %q; the agents are %s", id, known)
	}
	return agent, nil
}
