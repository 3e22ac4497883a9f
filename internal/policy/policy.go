// Package policy decides which tools a run may use. A tool must pass every
// layer, and no layer can give back what another took.
package policy

import (
	"cmp"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/models"
	"github.com/brood-agents/brood/internal/route"
)

// Layer names one step of the policy.
type Layer string

// The layers, in the order in which they are asked.
const (
	LayerProfile         Layer = "profile"
	LayerProviderProfile Layer = "provider-profile"
	LayerGlobal          Layer = "global"
	LayerGlobalProvider  Layer = "global-provider"
	LayerAgent           Layer = "agent"
	LayerAgentProvider   Layer = "agent-provider"
	LayerGroup           Layer = "group"
	LayerSender          Layer = "sender"
	LayerSandbox         Layer = "sandbox"
	LayerSubagent        Layer = "subagent"
	LayerSpawn           Layer = "spawn"
	// LayerMakerModel is what the provider layers took from a run of the same agent that this one comes from.
	LayerMakerModel Layer = "maker-model"
	// LayerUnenforceable stands in for a restriction in the config that brood cannot enforce.
	LayerUnenforceable Layer = "unenforceable"
)

// A Query describes a run.
type Query struct {
	Agent           *config.Agent
	Provider, Model string
	Depth           int
	Sandboxed       bool
	Origin          *broodv1.Origin // of the tree's first message; nil if it came from no channel
	// Inherited holds the limits that the run has from its makers: tool lists, other chats, depths and models.
	Inherited *storev1.Rights
}

// QueryFor describes a run of an agent while it uses a model, given as provider/model or empty for none.
func QueryFor(agent *config.Agent, run *broodv1.Run, held *storev1.Rights, modelRef string) Query {
	provider, model, _ := strings.Cut(modelRef, "/")
	return Query{
		Agent:     agent,
		Provider:  provider,
		Model:     model,
		Depth:     int(run.GetDepth()),
		Sandboxed: held.GetSandboxed() || Sandboxed(agent, run.GetSessionKey()),
		Origin:    held.GetOrigin(),
		Inherited: held,
	}
}

// Sandboxed says whether the agent's sandbox.mode covers this session.
func Sandboxed(agent *config.Agent, sessionKey string) bool {
	mode := agent.Sandbox.Mode
	return mode == config.SandboxAll || mode == config.SandboxNonMain && sessionKey != route.MainKey(agent.ID)
}

// NeedsApproval says whether a tool's calls wait for a person. An agent's list adds to the global one.
func NeedsApproval(cfg *config.Config, agent *config.Agent, name Tool) bool {
	tool := lookUp(string(name))
	return tool.in(cfg.Tools.Approve) || tool.in(agent.Tools.Approve)
}

// A Policy is the answer for one run. It is safe for concurrent use.
type Policy struct{ checks []check }

type check struct {
	layer  Layer
	passes filter
}

// A filter reports whether a tool passes one rule.
type filter func(declaration) bool

// Allows says whether the run may use the tool, which need not be a built-in one.
func (p *Policy) Allows(name string) bool { return p.RemovedBy(name) == "" }

// AllowsCallers is Allows for a tool that the tree's caller carries out. That gives a run nothing of
// the operator's, so the config has no say, and only a spawn's own list of tools can leave it out.
func (p *Policy) AllowsCallers(name string) bool {
	tool := lookUp(name)
	return !slices.ContainsFunc(p.checks, func(c check) bool { return c.layer == LayerSpawn && !c.passes(tool) })
}

// RemovedBy returns the first layer that removes the tool, or "".
func (p *Policy) RemovedBy(name string) Layer {
	tool := lookUp(name)
	for _, check := range p.checks {
		if !check.passes(tool) {
			return check.layer
		}
	}
	return ""
}

// For builds the policy of a run.
func For(cfg *config.Config, q Query) *Policy {
	global, own := cfg.Tools, q.Agent.Tools
	globalProvider := providerRule(global, q.Provider, q.Model)
	ownProvider := providerRule(own, q.Provider, q.Model)
	p := &Policy{}
	p.add(LayerProfile, profileFilter(own.ProfileRule, global.ProfileRule))
	p.add(LayerProviderProfile, profileFilter(ownProvider, globalProvider))
	p.addRule(LayerGlobal, global.ToolRule)
	p.addRule(LayerGlobalProvider, globalProvider.ToolRule)
	p.addRule(LayerAgent, own.ToolRule)
	p.addRule(LayerAgentProvider, ownProvider.ToolRule)
	p.addChat(cfg, q.Agent, q.Origin)
	for _, origin := range q.Inherited.GetOtherOrigins() {
		p.addChat(cfg, q.Agent, origin)
	}
	if q.Sandboxed {
		p.add(LayerSandbox, sandboxFilter(override(own.Sandbox.Tools, global.Sandbox.Tools)))
	}
	p.addDepth(cfg, q.Agent, q.Depth)
	for _, list := range q.Inherited.GetTools() {
		p.add(LayerSpawn, func(tool declaration) bool { return tool.in(list.GetAllow()) })
	}
	for _, maker := range q.Inherited.GetMakers() {
		p.addMaker(cfg, q.Agent, maker)
	}
	p.add(LayerUnenforceable, func(tool declaration) bool { return !tool.in(q.Agent.Off) })
	return p
}

func (p *Policy) add(layer Layer, passes filter) { p.checks = append(p.checks, check{layer, passes}) }

// addRule leaves out a rule that takes nothing, as most do.
func (p *Policy) addRule(layer Layer, rule config.ToolRule) {
	if len(rule.Allow)+len(rule.Deny) > 0 {
		p.add(layer, ruleFilter(rule))
	}
}

func (p *Policy) addChat(cfg *config.Config, agent *config.Agent, origin *broodv1.Origin) {
	if origin.GetChannel() == "" {
		return
	}
	for _, rule := range chatRules(cfg, origin) {
		p.addRule(LayerGroup, rule)
	}
	p.addSenders(cfg.Tools)
	p.addSenders(agent.Tools)
}

func (p *Policy) addSenders(tools config.Tools) {
	for _, rule := range tools.BySender {
		p.addRule(LayerSender, rule)
	}
}

func (p *Policy) addDepth(cfg *config.Config, agent *config.Agent, depth int) {
	if depth == 0 {
		return
	}
	isLeaf := depth >= agent.Subagents.MaxDepth
	p.add(LayerSubagent, subagentFilter(cfg.Tools.Subagents.Tools, isLeaf))
	p.addRule(LayerSubagent, agent.Tools.Subagents.Tools)
}

// addMaker takes from a run of an agent what one of its makers had lost to its chat, its depth and its model.
// A model's rules are part of an agent's own policy, and so do not pass to another agent.
func (p *Policy) addMaker(cfg *config.Config, agent *config.Agent, maker *storev1.Maker) {
	makersAgent := cfg.Agent(maker.GetAgentId())
	if makersAgent == nil { // it has left the config, and its own rules with it
		makersAgent = &config.Agent{}
	}
	if maker.GetInChat() {
		p.addSenders(makersAgent.Tools)
	}
	p.addDepth(cfg, makersAgent, int(maker.GetDepth()))

	hasProviderRules := len(cfg.Tools.ByProvider)+len(agent.Tools.ByProvider) > 0
	if hasProviderRules && makersAgent.ID == agent.ID && maker.GetModel() != "" {
		provider, model, _ := strings.Cut(maker.GetModel(), "/")
		global := providerRule(cfg.Tools, provider, model)
		own := providerRule(agent.Tools, provider, model)
		p.add(LayerMakerModel, profileFilter(own, global))
		p.addRule(LayerMakerModel, global.ToolRule)
		p.addRule(LayerMakerModel, own.ToolRule)
	}
}

// providerRule returns a model's entry in byProvider, or else its provider's.
func providerRule(tools config.Tools, provider, model string) config.ProfileRule {
	provider = models.NormalizeProvider(provider)
	if rule, ok := tools.ByProvider[provider+"/"+strings.ToLower(model)]; ok {
		return rule
	}
	return tools.ByProvider[provider]
}

// override lets each list that the agent has, even an empty one, replace the global one.
func override(own, global config.ToolRule) config.ToolRule {
	if own.Allow == nil {
		own.Allow = global.Allow
	}
	if own.AlsoAllow == nil {
		own.AlsoAllow = global.AlsoAllow
	}
	if own.Deny == nil {
		own.Deny = global.Deny
	}
	return own
}

func profileFilter(own, global config.ProfileRule) filter {
	profile := cmp.Or(own.Profile, global.Profile)
	also := override(own.ToolRule, global.ToolRule).AlsoAllow
	return func(tool declaration) bool { return tool.inProfile(profile) || tool.in(also) }
}

func ruleFilter(rule config.ToolRule) filter {
	return func(tool declaration) bool {
		allowed := len(rule.Allow) == 0 || tool.in(rule.Allow) || tool.in(rule.AlsoAllow)
		return allowed && !tool.in(rule.Deny)
	}
}

// sandboxFilter fills in the lists that the config leaves out.
func sandboxFilter(rule config.ToolRule) filter {
	cron := lookUp(string(Cron))
	if rule.Deny == nil && !cron.in(rule.Allow) && !cron.in(rule.AlsoAllow) {
		rule.Deny = []string{string(Cron)}
	}
	if rule.Allow == nil {
		rule.Allow = []string{string(groupFS), string(groupRuntime), string(groupSessions)}
	}
	return ruleFilter(rule)
}

func subagentFilter(rule config.ToolRule, isLeaf bool) filter {
	passes := ruleFilter(rule)
	return func(tool declaration) bool {
		lost := tool.lostBy == anySubagent || isLeaf && tool.lostBy == leafSubagent
		return passes(tool) && (!lost || tool.namedIn(rule.Allow) || tool.namedIn(rule.AlsoAllow))
	}
}
