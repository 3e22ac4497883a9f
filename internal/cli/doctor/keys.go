package doctor

import (
	"context"
	"fmt"
	"slices"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/record"
)

// A keyCheck says each thing once, and calls each model with each key once, however many agents share them.
type keyCheck struct {
	cfg        *config.Config
	callModels bool
	client     *model.Client
	called     map[modelKey]bool
	findings   []Finding
}

type modelKey struct{ model, keyID string }

func checkKeys(ctx context.Context, cfg *config.Config, callModels bool) []Finding {
	check := &keyCheck{cfg: cfg, callModels: callModels, client: model.NewClient(), called: map[modelKey]bool{}}
	defer check.client.Close()
	for _, agent := range cfg.Agents {
		if len(agent.Models) == 0 {
			check.add(failed("an agent has no model",
				"set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a model in agents.defaults.model"))
		}
		for _, name := range slices.Concat(agent.Models, agent.Subagents.Models) {
			check.checkModel(ctx, agent, name)
		}
	}
	return check.findings
}

func (c *keyCheck) add(finding Finding) {
	if !slices.Contains(c.findings, finding) {
		c.findings = append(c.findings, finding)
	}
}

func (c *keyCheck) checkModel(ctx context.Context, agent *config.Agent, name string) {
	described, err := c.cfg.Model(agent, name)
	if err != nil {
		c.add(failed(err.Error(), "name another model, or describe this one under models.providers"))
		return
	}
	credentials := c.cfg.Credentials(agent, described.Provider)
	if len(credentials) == 0 {
		c.add(failed(name+" has no key", models.MissingKey(described.Provider)))
		return
	}
	if !c.callModels {
		c.add(ok(name + " has " + humanize.Plural(len(credentials), "key") + ", not tried (--call tries)"))
		return
	}
	for i, credential := range credentials {
		if c.called[modelKey{name, credential.ID}] {
			continue
		}
		c.called[modelKey{name, credential.ID}] = true
		which := fmt.Sprintf("%s with key %d of agent %s", name, i+1, agent.ID)
		_, err := c.client.Call(ctx, model.Request{
			Model:     c.client.Fit(ctx, described, credential.Key),
			Key:       credential.Key,
			MaxTokens: 16,
			Thinking:  config.ThinkingOff,
			Messages:  []*broodv1.Message{record.NewMessage(record.User, "Say OK.")},
		})
		if err != nil {
			c.add(failed(which+": "+err.Error(), "check the key, the account's balance, and the provider's baseUrl"))
		} else {
			c.add(ok(which + " answers"))
		}
	}
}
