package agent

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/model"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/services/worker/prompt"
	"github.com/brood-agents/brood/services/worker/tools"
)

// setUp works out the model, the policy and the tools that the config in force gives the run.
func (s *stepMaker) setUp() error {
	cfg, agent := s.Config, s.Agent
	run, spec := s.Record.GetRun(), s.Record.GetSpec()
	s.models = modelroute.Models(agent, spec, s.Session)
	if len(s.models) == 0 {
		const advice = "set agents.defaults.model, or ANTHROPIC_API_KEY or OPENAI_API_KEY"
		return fmt.Errorf("agent %s has no model: %s", agent.ID, advice)
	}
	err := s.chooseModel(s.Record.GetModelCall())
	if err != nil {
		return err
	}
	if spec.Temperature != nil {
		asked := *s.Model
		asked.Temperature = spec.Temperature
		s.Model = &asked
	}
	s.Model = model.CapFor(s.fit(s.Model), s.thinking())
	s.Policy = policy.For(cfg, policy.QueryFor(agent, run, spec.GetRights(), s.Model.Ref()))
	if s.Model.NoTools && !s.takesNoTools() && s.HasCallerTools() && run.GetParentRunId() == "" {
		return fmt.Errorf("the message came with tools, and the model %s takes none", s.Model.Ref())
	}
	s.offered = s.toolsOf(s.Env)
	return nil
}

func (s *stepMaker) toolsOf(env *tools.Env) []*tools.Tool {
	if s.Model.NoTools || s.takesNoTools() {
		return nil
	}
	offered := s.Offered(env)
	if s.Agent.Pruning.IsOn() && len(offered) > 0 {
		offered = append(offered, tools.ResultGet)
	}
	return offered
}

func namesOf(offered []*tools.Tool) []string {
	names := make([]string, len(offered))
	for i, tool := range offered {
		names[i] = tool.Name
	}
	return names
}

// chooseModel sets the model that the scheduler last admitted the run to, or else the first that the config supplies.
func (s *stepMaker) chooseModel(state *storev1.ModelCallState) error {
	var errs []error
	for i, ref := range s.models {
		m, err := s.Config.Model(s.Agent, ref)
		switch {
		case err != nil:
			errs = append(errs, err)
		case m.Ref() == state.GetModel():
			s.Model = m
			s.onFallback = i > 0
			if window := int(state.GetWindow()); window > 0 && window < m.ContextWindow {
				s.Model = m.WithWindow(window)
			}
			return nil
		case s.Model == nil:
			s.Model = m
			s.onFallback = i > 0
		}
	}
	if s.Model == nil {
		return errs[0]
	}
	return nil
}

// fit returns a model as its server has it. Any of the agent's keys will do for the question.
func (s *stepMaker) fit(m *config.Model) *config.Model {
	if m.API != config.Ollama {
		return m // spares every other step the lookup of its keys
	}
	credentials := s.Config.Credentials(s.Agent, m.Provider)
	if len(credentials) == 0 {
		return m
	}
	return s.client.Fit(s.ctx, m, credentials[0].Key)
}

func (s *stepMaker) thinking() config.Thinking {
	return cmp.Or(config.Thinking(s.Record.GetSpec().GetThinking()), s.Agent.Thinking)
}

var preambleSeed = maphash.MakeSeed()

type preambleKey struct {
	config        *config.Config // tools may describe themselves by it
	system, tools string
	features      tools.Features
	texts         uint64 // a hash of the tools' descriptions and schemas, which an MCP server may change
	// These are empty for a preamble that users share.
	userID, notes string
}

// preamble returns the system prompt and tools, which are encoded once for all runs that share them.
func (s *stepMaker) preamble() *model.Preamble {
	env, offered := s.shown()
	names := namesOf(offered)
	var texts uint64
	for _, tool := range offered {
		texts += maphash.Comparable(preambleSeed, [2]string{tool.Description, tool.Schema})
	}
	system := prompt.System(env, names)
	key := preambleKey{
		config: s.Config, system: system.Shared, tools: strings.Join(names, " "),
		features: env.Features(), texts: texts,
	}
	shared := s.sharedPreamble(key, offered)
	if system.Notes == "" {
		return shared
	}
	key.userID = s.Rights().GetUserId()
	key.notes = system.Notes
	preamble, cached := s.preambles.Get(key)
	if !cached {
		preamble = shared.WithNotes(system.Notes)
		s.preambles.Add(key, preamble)
	}
	return preamble
}

func (s *stepMaker) sharedPreamble(key preambleKey, offered []*tools.Tool) *model.Preamble {
	preamble, cached := s.preambles.Get(key)
	if !cached {
		described := make([]model.Tool, len(offered))
		for i, tool := range offered {
			described[i] = model.Tool{Name: tool.Name, Description: tool.Description, Schema: []byte(tool.Schema)}
		}
		preamble = model.NewPreamble(key.system, described)
		s.preambles.Add(key, preamble)
	}
	return preamble
}
