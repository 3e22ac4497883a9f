package worker

import (
	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/worker/runtime"
	"github.com/brood-agents/brood/services/worker/runtime/a2a"
	"github.com/brood-agents/brood/services/worker/runtime/acp"
	"github.com/brood-agents/brood/services/worker/runtime/agent"
	"github.com/brood-agents/brood/services/worker/runtime/mapper"
	"github.com/brood-agents/brood/services/worker/runtime/workflow"
	"github.com/brood-agents/brood/services/worker/tools"
)

// newRuntime returns the runtime that a turn's run asks for.
func (w *Worker) newRuntime(t *turn) runtime.Runtime {
	switch t.state.GetRecord().GetSpec().GetRuntime() {
	case storev1.Runtime_RUNTIME_WORKFLOW:
		memory, known := t.transcript.derived.(*workflow.Memory)
		if !known {
			memory = workflow.NewMemory()
			t.transcript.derived = memory
		}
		return &workflow.Driver{Memory: memory, Draining: t.mustLeave, News: t.News(), Span: t.Span}
	case storev1.Runtime_RUNTIME_MAP:
		return mapper.New(t)
	case storev1.Runtime_RUNTIME_ACP:
		return acp.New(t)
	case storev1.Runtime_RUNTIME_A2A:
		return a2a.New(t)
	default:
		return agent.New(w.agents, t)
	}
}

// envOf returns what the config in force makes of a run. It holds for one step.
func (w *Worker) envOf(state *busv1.Turn) (*tools.Env, error) {
	cfg := w.config()
	rec := state.GetRecord()
	runAgent, err := validate.Agent(cfg, rec.GetRun().GetAgentId(), nil)
	if err != nil {
		return nil, err
	}
	sandboxed := rec.GetSpec().GetRights().GetSandboxed() || policy.Sandboxed(runAgent, rec.GetRun().GetSessionKey())
	return &tools.Env{
		Box:       w.tools,
		Config:    cfg,
		Agent:     runAgent,
		Record:    rec,
		Session:   state.GetSession().GetSession(),
		Sandboxed: sandboxed,
	}, nil
}
