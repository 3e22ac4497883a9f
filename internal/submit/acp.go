package submit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/validate"
)

// acpPrefix starts the key of a session that was spawned for an outside agent, whose name comes next.
func acpPrefix(agent *config.Agent) string { return "agent:" + agent.ID + ":acp:" }

// ACPOf returns the outside agent that answers in a session, or nil.
func ACPOf(cfg *config.Config, agent *config.Agent, sessionKey string, origin *broodv1.Origin) *storev1.AcpAgent {
	if rest, spawned := strings.CutPrefix(sessionKey, acpPrefix(agent)); spawned {
		name, _, _ := strings.Cut(rest, ":")
		return &storev1.AcpAgent{Name: name}
	}
	if origin != nil {
		to, err := route.Resolve(cfg, origin)
		if err == nil && to.ACP != nil && to.SessionKey == sessionKey {
			return acpAgent(to.ACP)
		}
	}
	return acpAgent(agent.ACP)
}

func acpAgent(runtime *config.ACPRuntime) *storev1.AcpAgent {
	if runtime == nil {
		return nil
	}
	return &storev1.AcpAgent{Name: runtime.Agent, Cwd: runtime.Dir, Oneshot: runtime.Oneshot()}
}

// useACP hands a run to an outside agent, unless that is nil.
func useACP(submit *busv1.Submit, outside *storev1.AcpAgent) {
	if outside == nil {
		return
	}
	spec := submit.GetSpec()
	spec.Runtime = storev1.Runtime_RUNTIME_ACP
	spec.Acp = outside
	spec.Models = nil
	spec.Thinking = ""
}

// isAgentWithACP reports whether a name is that of an agent in the config whose work an outside agent does.
func (s *spawn) isAgentWithACP(name string) bool {
	agent := s.cfg.Agent(config.NormalizeID(name))
	return name != "" && agent != nil && agent.ACP != nil
}

// useProgram has one of acp.agents do the work, in a run that belongs to the spawner's agent.
func (s *spawn) useProgram(name string) error {
	if name == "" {
		return refusal.New(refusal.Invalid, "name the outside agent, or set acp.defaultAgent")
	}
	s.agent = cmp.Or(s.spawner, s.cfg.DefaultAgent)
	s.outside = &storev1.AcpAgent{Name: config.NormalizeID(name)}
	return s.completeOutside()
}

// completeOutside gives the outside agent the request's model, and refuses what cannot apply to it.
func (s *spawn) completeOutside() error {
	s.outside.Model = strings.TrimSpace(s.GetModel())
	if s.fork || len(s.GetTools()) > 0 {
		return refusal.New(refusal.Invalid,
			`an outside agent has its own tools and context, so tools and context "fork" cannot apply`)
	}
	if strings.TrimSpace(s.GetThinking()) != "" {
		return refusal.New(refusal.Invalid, "an outside agent has its own settings, so thinking cannot apply")
	}
	return validate.Key("model", s.outside.GetModel())
}

// SpawnByOwner makes a tree that a conversation's owner hands to an outside
// agent. It has that conversation's rights, and answers there.
func SpawnByOwner(cfg *config.Config, m Message, req *broodv1.SpawnRequest) (*busv1.Submit, error) {
	conversation := &storev1.RunRecord{
		Run: &broodv1.Run{AgentId: m.Agent.ID, SessionKey: m.SessionKey},
		Spec: &storev1.Spec{
			Rights: rights.Narrow(m.Rights, &storev1.Rights{Origin: m.Origin}),
			Chat:   m.ReplyTo.GetChat(),
		},
	}
	submit, err := Spawn(cfg, Maker{Record: conversation, AnyAgent: true}, req, m.Caller)
	if err != nil {
		return nil, err
	}
	submit.Spec.ReplyTo = m.ReplyTo
	StartTree(submit, AgentBudget(cfg.Agent(submit.GetRun().GetAgentId())), m.Caller)
	return submit, nil
}

// CheckACP refuses a run of an outside agent that the config does not allow.
func CheckACP(cfg *config.Config, agent *config.Agent, run *broodv1.Run, spec *storev1.Spec) error {
	name, allowed := spec.GetAcp().GetName(), cfg.ACP.Allowed
	switch {
	case !cfg.ACP.Enabled:
		return refusal.New(refusal.Forbidden, "outside agents are off (acp.enabled)")
	case cfg.ACP.Programs[name] == nil:
		known := strings.Join(slices.Sorted(maps.Keys(cfg.ACP.Programs)), ", ")
		return refusal.New(refusal.NotFound, "there is no outside agent %q; acp.agents has %s", name, known)
	case !cfg.ACP.Allows(name):
		const format = "%s is not in acp.allowedAgents (allowed: %s)"
		return refusal.New(refusal.Forbidden, format, name, strings.Join(allowed, ", "))
	case spec.GetRights().GetBelowAdmin():
		return refusal.New(refusal.Forbidden, "an outside agent is not confined, so a key below admin cannot use one")
	case !cfg.ACP.Programs[name].Serves(agent, spec.GetRights()):
		const format = `the outside agent %s is not confined, so it serves only the operator, ` +
			`unless acp.agents.%[1]s has users: "all"`
		return refusal.New(refusal.Forbidden, format, name)
	case run.GetDepth() == 0 && strings.HasPrefix(run.GetSessionKey(), acpPrefix(agent)):
		return refusal.New(refusal.Forbidden, "only a spawn can open a session whose name starts with acp:")
	}
	return mayRunAnyCommand(cfg, policy.QueryFor(agent, run, spec.GetRights(), ""))
}

// mayCallACP refuses a run that would gain rights through an outside agent, on
// whichever of its models it is. A caller of the API, whose agent is nil, has them all.
func mayCallACP(cfg *config.Config, agent *config.Agent, caller Maker) error {
	if agent == nil {
		return nil
	}
	run, spec := caller.Record.GetRun(), caller.Record.GetSpec()
	for _, ref := range append([]string{""}, modelroute.Models(agent, spec, caller.Session)...) {
		if err := mayRunAnyCommand(cfg, policy.QueryFor(agent, run, spec.GetRights(), ref)); err != nil {
			return err
		}
	}
	return nil
}

func mayRunAnyCommand(cfg *config.Config, run policy.Query) error {
	if run.Sandboxed {
		return refusal.New(refusal.Forbidden, "an outside agent is not confined, so a sandboxed session cannot use one")
	}
	exec := run.Agent.Exec
	unlimited := exec.Security == config.ExecFull && exec.Ask != config.AskAlways
	if !unlimited || !policy.For(cfg, run).Allows(string(policy.Exec)) {
		const format = "an outside agent can run any command, and here policy denies or limits exec for agent %s"
		return refusal.New(refusal.Forbidden, format, run.Agent.ID)
	}
	return nil
}
