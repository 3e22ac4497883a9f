package submit

import (
	"cmp"
	"maps"
	"path/filepath"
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
		if to, err := route.Resolve(cfg, origin); err == nil && to.ACP != nil && to.SessionKey == sessionKey {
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
	if spec := submit.GetSpec(); outside != nil {
		spec.Runtime, spec.Acp, spec.Models, spec.Thinking = storev1.Runtime_RUNTIME_ACP, outside, nil, ""
	}
}

// spawnRuntime returns the agent that a spawn's run belongs to, and the outside agent, if one does its work.
func spawnRuntime(cfg *config.Config, spawner *config.Agent, req *broodv1.SpawnRequest, anyAgent bool) (*config.Agent, *storev1.AcpAgent, error) {
	asked, err := choose("runtime", req.GetRuntime(), "subagent", "acp")
	if err != nil {
		return nil, nil, err
	}
	name := strings.TrimSpace(req.GetAgentId())
	agent, outside := cmp.Or(spawner, cfg.DefaultAgent), &storev1.AcpAgent{Name: config.NormalizeID(cmp.Or(name, cfg.ACP.DefaultAgent))}
	switch named := cfg.Agent(outside.GetName()); {
	case asked && name == "" && cfg.ACP.DefaultAgent == "":
		return nil, nil, refusal.New(refusal.Invalid, "name the outside agent, or set acp.defaultAgent")
	case !asked || name != "" && named != nil && named.ACP != nil:
		if agent, err = spawnTarget(cfg, spawner, name, anyAgent); err != nil {
			return nil, nil, err
		}
		if agent.ACP == nil {
			return agent, nil, checkOwnFolder(agent, req.GetCwd())
		}
		outside = acpAgent(agent.ACP)
	}
	outside.Model = strings.TrimSpace(req.GetModel())
	if dir := strings.TrimSpace(req.GetCwd()); dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(agent.Workspace, dir)
		}
		if rel, _ := filepath.Rel(agent.Workspace, dir); spawner != nil && !anyAgent && !filepath.IsLocal(rel) {
			return nil, nil, refusal.New(refusal.Forbidden, "cwd must lie in the workspace")
		}
		outside.Cwd = filepath.Clean(dir)
	}
	if fork, _ := choose("context", req.GetContext(), "isolated", "fork"); fork || len(req.GetTools()) > 0 {
		return nil, nil, refusal.New(refusal.Invalid, `an outside agent has its own tools and context, so tools and context "fork" cannot apply`)
	}
	if strings.TrimSpace(req.GetThinking()) != "" {
		return nil, nil, refusal.New(refusal.Invalid, "an outside agent has its own settings, so thinking cannot apply")
	}
	return agent, outside, cmp.Or(validate.Key("model", outside.GetModel()), validate.Key("cwd", req.GetCwd()))
}

// checkOwnFolder refuses a cwd for one of brood's own agents, unless it names the folder that it gets anyway.
func checkOwnFolder(agent *config.Agent, cwd string) error {
	if dir := filepath.Clean(strings.TrimSpace(cwd)); dir == "." || dir == filepath.Clean(agent.Workspace) {
		return nil
	}
	return refusal.New(refusal.Invalid,
		`cwd is only for runtime "acp": a sub-agent works in its agent's workspace. Name the folder in the task`)
}

// SpawnByOwner plans a tree that a conversation's owner hands to an outside agent. It has that conversation's rights, and answers there.
func SpawnByOwner(cfg *config.Config, m Message, req *broodv1.SpawnRequest) (*busv1.Submit, error) {
	here := &storev1.RunRecord{
		Run:  &broodv1.Run{AgentId: m.Agent.ID, SessionKey: m.SessionKey},
		Spec: &storev1.Spec{Rights: rights.Narrow(rights.Operator(), &storev1.Rights{Origin: m.Origin}), Chat: m.ReplyTo.GetChat()},
	}
	submit, err := Spawn(cfg, Parent{Record: here, AnyAgent: true}, req, m.Caller)
	if err != nil {
		return nil, err
	}
	submit.Spec.ReplyTo = m.ReplyTo
	StartTree(submit, cfg.Agent(submit.GetRun().GetAgentId()), nil, m.Caller)
	return submit, nil
}

// CheckACP refuses a run of an outside agent that the config does not allow.
func CheckACP(cfg *config.Config, agent *config.Agent, run *broodv1.Run, spec *storev1.Spec) error {
	switch name, allowed := spec.GetAcp().GetName(), cfg.ACP.Allowed; {
	case !cfg.ACP.Enabled:
		return refusal.New(refusal.Forbidden, "outside agents are off (acp.enabled)")
	case cfg.ACP.Programs[name] == nil:
		return refusal.New(refusal.NotFound, "there is no outside agent %q; acp.agents has %s", name,
			strings.Join(slices.Sorted(maps.Keys(cfg.ACP.Programs)), ", "))
	case len(allowed) > 0 && !slices.Contains(allowed, name) && !slices.Contains(allowed, "*"):
		return refusal.New(refusal.Forbidden, "%s is not in acp.allowedAgents (allowed: %s)", name, strings.Join(allowed, ", "))
	case run.GetDepth() == 0 && strings.HasPrefix(run.GetSessionKey(), acpPrefix(agent)):
		return refusal.New(refusal.Forbidden, "only a spawn can open a session whose name starts with acp:")
	}
	return mayRunAnything(cfg, agent, run, spec, "")
}

// mayCallACP refuses a run that would gain rights through an outside agent. A caller of the API has them all.
func mayCallACP(cfg *config.Config, agent *config.Agent, caller Parent) error {
	if agent == nil {
		return nil
	}
	run, spec := caller.Record.GetRun(), caller.Record.GetSpec()
	err := mayRunAnything(cfg, agent, run, spec, "")
	for _, ref := range modelroute.Models(agent, spec, caller.Session) {
		err = cmp.Or(err, mayRunAnything(cfg, agent, run, spec, ref))
	}
	return err
}

func mayRunAnything(cfg *config.Config, agent *config.Agent, run *broodv1.Run, spec *storev1.Spec, modelRef string) error {
	if spec.GetRights().GetSandboxed() || policy.Sandboxed(agent, run.GetSessionKey()) {
		return refusal.New(refusal.Forbidden, "an outside agent is not confined, so a sandboxed session cannot use one")
	}
	query := PolicyQuery(agent, run, spec)
	query.Provider, query.Model, _ = strings.Cut(modelRef, "/")
	if !policy.For(cfg, query).Allows(string(policy.Exec)) || agent.Exec.Security != config.ExecFull || agent.Exec.Ask == config.AskAlways {
		return refusal.New(refusal.Forbidden, "an outside agent can run any command, and here policy denies or limits exec for agent %s", agent.ID)
	}
	return nil
}
