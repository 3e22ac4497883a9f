package worker

import (
	"cmp"
	"errors"
	"hash/maphash"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/worker/model"
	"github.com/brood-agents/brood/services/worker/prompt"
	"github.com/brood-agents/brood/services/worker/tools"
)

// A setup is what the config in force makes of a run, for one step.
type setup struct {
	*tools.Env
	models  []string // the run's model and its fallbacks
	index   int      // of the one in use
	offered []*tools.Tool
}

func (t *turn) env() (*tools.Env, error) {
	cfg, run := t.Config.Current(), t.rec.GetRun()
	agent, err := validate.Agent(cfg, run.GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	return &tools.Env{
		Box: t.tools, Config: cfg, Agent: agent, Record: t.afterHandOver(), Session: t.state.GetSession().GetSession(),
		Sandboxed: t.rec.GetSpec().GetRights().GetSandboxed() || policy.Sandboxed(agent, run.GetSessionKey()),
	}, nil
}

func (t *turn) setUp(env *tools.Env) (*setup, error) {
	cfg, agent, run, spec := env.Config, env.Agent, t.rec.GetRun(), env.Record.GetSpec()
	s := &setup{Env: env, models: modelroute.Models(agent, spec, env.Session)}
	if len(s.models) == 0 {
		return nil, errors.New("agent " + agent.ID + " has no model: set agents.defaults.model, or ANTHROPIC_API_KEY or OPENAI_API_KEY")
	}
	if err := s.chooseModel(t.rec.GetModelCall()); err != nil {
		return nil, err
	}
	s.Model = model.CapFor(t.fit(s, s.Model), s.thinking())
	s.Policy = policy.For(cfg, policy.QueryFor(agent, run, spec.GetRights(), s.Model.Ref()))
	if !s.Model.NoTools {
		s.offered = t.tools.Offered(s.Env)
	}
	return s, nil
}

// chooseModel sets the model that the scheduler last admitted the run to, or else the first that the config supplies.
func (s *setup) chooseModel(state *storev1.ModelCallState) error {
	var firstErr error
	for i, ref := range s.models {
		m, err := s.Config.Model(s.Agent, ref)
		switch {
		case err != nil:
			firstErr = cmp.Or(firstErr, err)
		case m.Ref() == state.GetModel():
			s.Model, s.index = m, i
			if window := int(state.GetWindow()); window > 0 && window < m.ContextWindow {
				s.Model = m.WithWindow(window)
			}
			return nil
		case s.Model == nil:
			s.Model, s.index = m, i
		}
	}
	if s.Model == nil {
		return firstErr
	}
	return nil
}

func (s *setup) thinking() config.Thinking {
	return cmp.Or(config.Thinking(s.Record.GetSpec().GetThinking()), s.Agent.Thinking)
}

var preambleSeed = maphash.MakeSeed()

type preambleKey struct {
	config        *config.Config // tools may describe themselves by it
	system, tools string
	features      tools.Features
	texts         uint64 // a hash of the tools' descriptions and schemas, which an MCP server may change
}

// preamble returns the system prompt and tools, which are encoded once for all runs that share them.
func (t *turn) preamble(s *setup) *model.Preamble {
	names := make([]string, len(s.offered))
	var texts uint64
	for i, tool := range s.offered {
		names[i] = tool.Name
		texts += maphash.Comparable(preambleSeed, [2]string{tool.Description, tool.Schema})
	}
	key := preambleKey{s.Config, prompt.System(s.Env, names), strings.Join(names, " "), s.Features(), texts}
	preamble, cached := t.preambles.Get(key)
	if !cached {
		described := make([]model.Tool, len(s.offered))
		for i, tool := range s.offered {
			described[i] = model.Tool{Name: tool.Name, Description: tool.Description, Schema: []byte(tool.Schema)}
		}
		preamble = model.NewPreamble(key.system, described)
		t.preambles.Add(key, preamble)
	}
	return preamble
}
