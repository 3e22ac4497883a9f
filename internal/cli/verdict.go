package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/route"
)

// A configVerdict is what a config comes to, as far as can be told without calling anything.
type configVerdict struct {
	Agents      []agentVerdict `json:"agents"`
	WillNotWork []string       `json:"willNotWork"`
	IgnoredKeys []string       `json:"ignoredKeys"`
}

type agentVerdict struct {
	ID        string `json:"id"`
	CanAnswer bool   `json:"canAnswer"`
	// With is the first model that has a key, or what answers in a model's place.
	With   string `json:"with,omitempty"`
	WhyNot string `json:"whyNot,omitempty"`
	// Channels are the accounts whose messages can reach the agent, as platform:account.
	Channels []string `json:"channels"`
}

// judge also returns the warnings that the verdict does not cover.
func judge(cfg *config.Config) (v configVerdict, otherWarnings []string) {
	v = configVerdict{WillNotWork: []string{}, IgnoredKeys: []string{}}
	for _, agent := range cfg.Agents {
		with, err := answererOf(cfg, agent)
		judged := agentVerdict{ID: agent.ID, CanAnswer: err == nil, With: with, Channels: channelsOf(cfg, agent)}
		if err != nil {
			judged.WhyNot = err.Error()
		}
		v.Agents = append(v.Agents, judged)
	}
	for _, finding := range cfg.Findings {
		switch {
		case finding.Weight == document.Broken || switchesAccountOff(finding):
			v.WillNotWork = append(v.WillNotWork, finding.Text)
		case finding.Weight == document.Harmless:
			v.IgnoredKeys = append(v.IgnoredKeys, finding.Key)
		default:
			otherWarnings = append(otherWarnings, finding.Text)
		}
	}
	v.WillNotWork = append(v.WillNotWork, idleBindings(cfg)...)
	return v, otherWarnings
}

func switchesAccountOff(finding document.Finding) bool {
	return strings.HasPrefix(strings.ToLower(finding.Key), "channels.") && strings.Contains(finding.Message, "is off:")
}

// answererOf names what would write an agent's replies, or says why nothing would.
func answererOf(cfg *config.Config, agent *config.Agent) (string, error) {
	switch {
	case agent.Remote != nil:
		return "the remote agent at " + agent.Remote.URL.Host(), nil
	case agent.ACP == nil:
		return firstModelWithKey(cfg, agent)
	case !cfg.ACP.Enabled:
		return "", errors.New("it is an outside agent, and acp.enabled is not true")
	case cfg.ACP.Programs[agent.ACP.Agent] == nil:
		return "", fmt.Errorf("acp.agents has no %q", agent.ACP.Agent)
	default:
		return "the outside agent " + agent.ACP.Agent, nil
	}
}

func firstModelWithKey(cfg *config.Config, agent *config.Agent) (string, error) {
	_, firstFault := cfg.Model(agent, "")
	for _, ref := range agent.Models {
		model, err := cfg.Model(agent, ref)
		if err != nil {
			continue
		}
		if len(cfg.Credentials(agent, model.Provider)) > 0 {
			return model.Ref(), nil
		}
		if firstFault == nil {
			firstFault = errors.New(models.MissingKey(model.Provider))
		}
	}
	return "", firstFault
}

func channelsOf(cfg *config.Config, agent *config.Agent) []string {
	names := []string{}
	for _, account := range cfg.Accounts {
		// What comes from no particular chat goes to the agent that takes the rest.
		rest, _ := route.Resolve(cfg, &broodv1.Origin{Channel: string(account.Platform), AccountId: account.ID})
		hasSomeChats := slices.ContainsFunc(cfg.Routing.Bindings, func(b config.Binding) bool {
			return b.Agent == agent && bindsAccount(b, account) && cmp.Or(b.PeerID, b.Guild, b.Team) != ""
		})
		if rest.Agent == agent || hasSomeChats {
			names = append(names, account.Name())
		}
	}
	return names
}

func bindsAccount(b config.Binding, account *config.Account) bool {
	return b.Channel == string(account.Platform) && (b.Account == "*" || b.Account == account.ID)
}

// idleBindings names the bindings that no account's messages can match.
func idleBindings(cfg *config.Config) []string {
	var idle []string
	for _, b := range cfg.Routing.Bindings {
		isServed := slices.ContainsFunc(cfg.Accounts, func(a *config.Account) bool { return bindsAccount(b, a) })
		const format = "the agent %s is bound to %q, which is not an account that is on"
		text := fmt.Sprintf(format, b.Agent.ID, b.Channel+":"+b.Account)
		if !isServed && !slices.Contains(idle, text) {
			idle = append(idle, text)
		}
	}
	return idle
}

// lines gives all of a verdict but the keys that do not matter.
func (v configVerdict) lines() []string {
	var lines []string
	for _, agent := range v.Agents {
		if agent.CanAnswer {
			places := strings.Join(append([]string{"the API"}, agent.Channels...), ", ")
			lines = append(lines, fmt.Sprintf("%s can answer, with %s, on %s.", agent.ID, agent.With, places))
		} else {
			lines = append(lines, fmt.Sprintf("%s cannot answer: %s.", agent.ID, agent.WhyNot))
		}
	}
	if len(v.WillNotWork) > 0 {
		lines = append(lines, "", "Will not work:")
	}
	for _, fault := range v.WillNotWork {
		lines = append(lines, "  "+fault)
	}
	return lines
}
