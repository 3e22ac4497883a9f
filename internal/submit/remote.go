package submit

import (
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
)

// useRemote hands a run to its agent's remote agent, and refuses the asker's choices that cannot apply there.
func useRemote(agent *config.Agent, submit *busv1.Submit, model, thinking string) error {
	if strings.TrimSpace(model+thinking) != "" {
		return errRemoteCannot(agent, "a model or a level of thinking")
	}
	spec := submit.GetSpec()
	spec.Runtime = storev1.Runtime_RUNTIME_A2A
	spec.Models = nil
	spec.Thinking = ""
	return CheckRemote(agent, spec)
}

func errRemoteCannot(agent *config.Agent, what string) error {
	return refusal.New(refusal.Invalid, "%s is a remote agent, and cannot be given %s", agent.ID, what)
}

// CheckRemote refuses a run of a remote agent that the config does not allow, or whose terms it could not keep.
func CheckRemote(agent *config.Agent, spec *storev1.Spec) error {
	switch remote := agent.Remote; {
	case remote == nil:
		return refusal.New(refusal.WrongState, "the config no longer makes %s a remote agent", agent.ID)
	case remote.Users != config.ForAll && !agent.Trusts(spec.GetRights()):
		return refusal.New(refusal.Forbidden, "the remote agent %s serves only the operator (runtime.users)", agent.ID)
	case spec.GetRights().GetCostLimited() && remote.CostUSD == nil:
		return refusal.New(refusal.Invalid, "the dollar limit cannot be kept, because the remote agent %s has no "+
			"known price: give it runtime.costPerMessageUsd, or set no dollar limit", agent.ID)
	case spec.GetOutputSchema() != "":
		return errRemoteCannot(agent, "an outputSchema")
	default:
		return nil
	}
}

// checkForRemote refuses the options of a spawn that concern how brood would run the child.
func (s *spawn) checkForRemote() error {
	if s.fork || s.ownCopy || s.mustSandbox || len(s.GetTools()) > 0 || strings.TrimSpace(s.GetCwd()) != "" {
		return errRemoteCannot(s.agent, `tools, cwd, context "fork", workspace "copy" or sandbox "require"`)
	}
	return nil
}
