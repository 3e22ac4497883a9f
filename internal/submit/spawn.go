package submit

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/modelroute"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

const forkedTask = "[Subagent Task] The conversation above is your parent's. Leave its work to it. Your task:\n\n"

// A spawn is a request for a sub-agent that has been checked, with the agents that it concerns.
type spawn struct {
	*broodv1.SpawnRequest
	cfg    *config.Config
	parent Maker

	label                                     string
	outputSchema                              string
	fork, deleteSession, mustSandbox, ownCopy bool

	spawner *config.Agent // nil for a caller of the API
	agent   *config.Agent
	outside *storev1.AcpAgent // set if an outside agent does the work
}

// Spawn makes a sub-agent. With no parent run it starts a tree. The scheduler
// checks what depends on other runs: depth, live children and budgets.
func Spawn(
	cfg *config.Config, parent Maker, req *broodv1.SpawnRequest, caller trace.SpanContext,
) (*busv1.Submit, error) {
	s := &spawn{SpawnRequest: req, cfg: cfg, parent: parent, label: oneLine(req.GetLabel())}
	if err := s.checkFields(); err != nil {
		return nil, err
	}
	if err := s.readOptions(); err != nil {
		return nil, err
	}
	if err := s.findAgents(); err != nil {
		return nil, err
	}
	run := s.run()
	spec, err := s.spec(run.GetSessionKey())
	if err != nil {
		return nil, err
	}
	if err := s.choosePlace(spec, run.GetId()); err != nil {
		return nil, err
	}
	task := req.GetTask()
	if s.fork {
		task = forkedTask + task
	}
	input := []*broodv1.Message{record.NewMessage(record.User, task)}
	submit := &busv1.Submit{Run: run, Spec: spec, Input: input, Fork: s.fork}
	if parent.Record == nil {
		budget, err := requestedBudget(s.agent, req.GetBudget())
		if err != nil {
			return nil, err
		}
		StartTree(submit, budget, caller)
	}
	if s.outside != nil {
		useACP(submit, s.outside)
		if err := mayCallACP(cfg, s.spawner, parent); err != nil {
			return nil, err
		}
		return submit, CheckACP(cfg, s.agent, run, spec)
	}
	if err := chooseModel(cfg, s.agent, submit, req.GetModel(), req.GetThinking()); err != nil {
		return nil, err
	}
	spec.ForkedFrom = s.forkedFrom(spec)
	return submit, modelroute.CheckPrices(cfg, s.agent, spec, nil)
}

func (s *spawn) checkFields() error {
	if err := validate.Text("task", s.GetTask()); err != nil {
		return err
	}
	if err := validate.Key("label", s.label); err != nil {
		return err
	}
	if err := validate.Budget(s.GetBudget()); err != nil {
		return err
	}
	if err := validate.Metadata(s.GetMetadata()); err != nil {
		return err
	}
	if s.GetRunTimeoutSeconds() < 0 {
		return refusal.New(refusal.Invalid, "runTimeoutSeconds cannot be negative")
	}
	return validate.ToolNames(s.GetTools())
}

func (s *spawn) readOptions() error {
	var err error
	s.outputSchema, err = OutputSchema(s.SpawnRequest)
	if err != nil {
		return err
	}
	if err := validate.Schema("outputSchema", s.outputSchema); err != nil {
		return err
	}
	s.fork, err = isSecondChoice("context", s.GetContext(), "isolated", "fork")
	if err != nil {
		return err
	}
	s.deleteSession, err = isSecondChoice("cleanup", s.GetCleanup(), "keep", "delete")
	if err != nil {
		return err
	}
	s.ownCopy, err = isSecondChoice("workspace", s.GetWorkspace(), "shared", "copy")
	if err != nil {
		return err
	}
	s.mustSandbox, err = isSecondChoice("sandbox", s.GetSandbox(), "inherit", "require")
	return err
}

// findAgents sets spawner, agent and outside.
func (s *spawn) findAgents() error {
	var err error
	s.spawner, err = s.parent.agent(s.cfg)
	if err != nil {
		return err
	}
	asksForACP, err := isSecondChoice("runtime", s.GetRuntime(), "subagent", "acp")
	if err != nil {
		return err
	}
	name := strings.TrimSpace(s.GetAgentId())
	if asksForACP && !s.isAgentWithACP(name) {
		return s.useProgram(cmp.Or(name, s.cfg.ACP.DefaultAgent))
	}
	s.agent, err = s.target(name)
	if err != nil {
		return err
	}
	if s.agent.Remote != nil {
		return s.checkForRemote()
	}
	if s.agent.ACP == nil {
		return nil
	}
	s.outside = acpAgent(s.agent.ACP)
	return s.completeOutside()
}

// target returns the agent to spawn, if the spawner may. A caller of the API may name any.
func (s *spawn) target(id string) (*config.Agent, error) {
	if !s.byModel() {
		return validate.Agent(s.cfg, id, cmp.Or(s.spawner, s.cfg.DefaultAgent))
	}
	if id == "" && s.spawner.Subagents.RequireAgentID {
		return nil, refusal.New(refusal.Forbidden, "agentId is required (requireAgentId)")
	}
	if id == "" {
		return s.spawner, nil
	}
	var allowed []string
	for _, agent := range SpawnTargets(s.cfg, s.spawner) {
		if agent.ID == config.NormalizeID(id) {
			return agent, nil
		}
		allowed = append(allowed, agent.ID)
	}
	return nil, refusal.New(refusal.Forbidden, "agent %q is not in allowAgents (allowed: %s)",
		record.Clip(id, 64), cmp.Or(strings.Join(allowed, ", "), "none by name"))
}

// byModel reports whether the request's choices may be a model's, and so must stay within its agent's config.
func (s *spawn) byModel() bool { return s.spawner != nil && !s.parent.AnyAgent }

func (s *spawn) run() *broodv1.Run {
	above := s.parent.Record.GetRun()
	id := uid.After(above.GetId())
	key := "agent:" + s.agent.ID + ":subagent:" + id
	if s.outside != nil {
		key = acpPrefix(s.agent) + s.outside.GetName() + ":" + id
	}
	return &broodv1.Run{
		Id:          id,
		SessionKey:  key,
		AgentId:     s.agent.ID,
		ParentRunId: above.GetId(),
		Depth:       above.GetDepth() + 1,
		Label:       s.label,
		Task:        Preview(s.GetTask()),
		Lane:        broodv1.Lane_LANE_SUBAGENT,
		Budget:      s.GetBudget(),
		HasOwnCopy:  s.ownCopy,
		Metadata:    s.GetMetadata(),
	}
}

func (s *spawn) spec(sessionKey string) (*storev1.Spec, error) {
	held, err := s.rights(sessionKey)
	if err != nil {
		return nil, err
	}
	if s.fork && s.agent != s.spawner {
		return nil, refusal.New(refusal.Invalid, `context "fork" needs a parent run of the same agent`)
	}
	above := s.parent.Record.GetSpec()
	spec := &storev1.Spec{
		Rights:         held,
		Models:         s.agent.Subagents.Models,
		Thinking:       string(s.agent.Subagents.Thinking),
		TimeoutSeconds: seconds(cmp.Or(s.spawner, s.agent).Subagents.Timeout),
		DeleteSession:  s.deleteSession,
		Chat:           above.GetChat(),
		Hops:           above.GetHops(),
		OutputSchema:   s.outputSchema,
	}
	if s.RunTimeoutSeconds != nil {
		spec.TimeoutSeconds = s.GetRunTimeoutSeconds()
	}
	if s.agent == s.spawner {
		spec.Thinking = cmp.Or(spec.GetThinking(), above.GetThinking())
		if len(spec.GetModels()) == 0 {
			spec.Models = modelroute.Models(s.agent, above, s.parent.Session)
		}
	}
	return spec, nil
}

func (s *spawn) rights(sessionKey string) (*storev1.Rights, error) {
	inherited := s.parent.rightsForChild(s.spawner)
	own := sandboxOf(s.agent, sessionKey)
	held := rights.Narrow(inherited, own, s.usualModel(),
		rights.OnlyTools(s.GetTools()), rights.AskedBudget(s.GetBudget()))
	switch {
	case s.agent != s.spawner && inherited.GetSandboxed() && !own.GetSandboxed():
		const format = "a sandboxed session cannot spawn agent %s, which is not sandboxed"
		return nil, refusal.New(refusal.Forbidden, format, s.agent.ID)
	case s.mustSandbox && !held.GetSandboxed():
		const format = `sandbox is "require", but agent %s is not sandboxed (sandbox.mode)`
		return nil, refusal.New(refusal.Forbidden, format, s.agent.ID)
	}
	return held, nil
}

// usualModel is the limit that keeps a model from giving another agent more tools by naming a model for it.
// That agent stays within the rules of the model that the config would have given it.
func (s *spawn) usualModel() *storev1.Rights {
	if !s.byModel() || s.agent == s.spawner || strings.TrimSpace(s.GetModel()) == "" {
		return nil
	}
	usual := cmp.Or(slices.Concat(s.agent.Subagents.Models, s.agent.Models)...)
	return &storev1.Rights{Makers: []*storev1.Maker{{AgentId: s.agent.ID, Model: usual}}}
}

// SpawnTargets lists the agents that spawner may name in a spawn.
func SpawnTargets(cfg *config.Config, spawner *config.Agent) []*config.Agent {
	allowed := spawner.Subagents.AllowAgents
	if len(allowed) == 0 {
		return []*config.Agent{spawner}
	}
	return slices.DeleteFunc(slices.Clone(cfg.Agents), func(agent *config.Agent) bool {
		return !slices.Contains(allowed, "*") && !slices.Contains(allowed, agent.ID)
	})
}

// isSecondChoice reads an option that has two values. Blank is the first.
func isSecondChoice(field, value, first, second string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "", first:
		return false, nil
	case second:
		return true, nil
	default:
		const format = "%s is %q, and must be %q or %q"
		return false, refusal.New(refusal.Invalid, format, field, record.Clip(value, 64), first, second)
	}
}
