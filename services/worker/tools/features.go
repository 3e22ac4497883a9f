package tools

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/submit"
)

// Features is the set of things that are switched on for a run, and that decide which
// parameters it is offered. Runs with the same tools and features get the same bytes.
type Features uint8

const (
	otherAgents   Features = 1 << iota // a spawn can, or must, name an agent
	outsideAgents                      // over ACP
	threadBinding
	sandboxes
	otherChats    // the message tool can write beyond the current conversation
	otherSessions // the run sees more than its own tree
)

// when returns the features if they are on, and else none.
func (f Features) when(on bool) Features {
	if on {
		return f
	}
	return 0
}

// Features returns those of the run.
func (e *Env) Features() Features {
	return e.spawnTargetFeatures() |
		(otherAgents | outsideAgents).when(len(e.OutsideAgents()) > 0) |
		threadBinding.when(e.Config.Messages.BindThreads && e.Record.GetSpec().GetChat() != nil) |
		otherChats.when(e.Agent.Reach.SamePlatform || e.Agent.Reach.OtherPlatforms) |
		otherSessions.when(e.seesAgent(e.Agent.ID))
}

// OutsideAgents names those that the run may hand work to.
func (e *Env) OutsideAgents() []string {
	if e.Sandboxed {
		return nil
	}
	return e.Config.ACP.OutsideAgentsFor(e.Agent, e.Rights())
}

// featuresByAgent keeps what spawnTargetFeatures has found under one config, since that may look at every agent.
type featuresByAgent struct{ sync.Map }

func (e *Env) spawnTargetFeatures() Features {
	known := config.Derive(e.Config, func(*config.Config) *featuresByAgent { return &featuresByAgent{} })
	if features, ok := known.Load(e.Agent); ok {
		return features.(Features)
	}
	features := otherAgents.when(e.Agent.Subagents.RequireAgentID)
	for _, target := range append(submit.SpawnTargets(e.Config, e.Agent), e.Agent) {
		mode := target.Sandbox.Mode
		features |= otherAgents.when(target != e.Agent)
		features |= sandboxes.when(mode == config.SandboxAll || mode == config.SandboxNonMain)
	}
	known.Store(e.Agent, features)
	return features
}

func (e *Env) canSpawn() bool {
	isLeaf := int(e.Session.GetDepth()) >= e.Agent.Subagents.MaxDepth
	return !isLeaf && e.Policy.Allows(string(policy.SessionsSpawn))
}

// offers reports whether the run gets a built-in tool.
func (e *Env) offers(tool *Tool) bool {
	return e.Policy.Allows(tool.Name) && (tool.Available == nil || tool.Available(e))
}

// builtinWith returns the built-in tools as they are for a set of features.
func (b *Box) builtinWith(features Features) []*Tool {
	if kept, ok := b.variants.Load(features); ok {
		return kept.([]*Tool)
	}
	var variants []*Tool
	for _, name := range policy.InOfferOrder() {
		variants = append(variants, builtins[name].with(features))
	}
	b.variants.Store(features, variants)
	return variants
}

// with returns a built-in tool that has its schema, and that normalises the arguments of its calls.
func (t *Tool) with(features Features) *Tool {
	variant := *t
	schema, err := json.Marshal(t.params.schema(features))
	if err != nil {
		panic(err) // the params are constants
	}
	variant.Schema = string(schema)
	variant.Prepare = func(ctx context.Context, env *Env, arguments string) (*Call, error) {
		arguments, err := t.params.normalise(arguments, features)
		if err != nil {
			return nil, err
		}
		return t.Prepare(ctx, env, arguments)
	}
	return &variant
}
